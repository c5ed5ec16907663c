"""The ways a request fails. None of them is ever a score."""

from steelyard.core.errors import PlatformError


class ModelError(PlatformError):
    """Asking again cannot help: a bad key, an unknown model, a spent quota."""


class Setback(Exception):
    """Asking again may help."""

    def __init__(
        self,
        cause: str,
        *,
        retry_after_s: float | None = None,
        overloaded: bool = False,
        maybe_billed: bool = False,
    ) -> None:
        super().__init__(cause)
        self.retry_after_s = retry_after_s
        """How long the provider asked us to wait."""
        self.overloaded = overloaded
        """Whether fewer requests at once would help, as after a 429 or a timeout."""
        self.maybe_billed = maybe_billed
        """Whether the model may have done the work, as when a connection drops."""


class Adjusted(Exception):
    """The provider rejected a setting, and the backend now does without it. Ask again at once."""
