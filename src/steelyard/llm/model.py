"""Which model to ask, and the interface of the backend that asks it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.llm.messages import Request, Response


class Loading(Struct, frozen=True, kw_only=True):
    """How a backend loads local weights. None leaves the choice to its library."""

    trust_remote_code: bool = False
    dtype: str | None = None
    device_map: str | None = None
    attn_implementation: str | None = None
    gguf_file: str | None = None
    tp: int = 1
    enable_prefix_caching: bool = True
    enable_chunked_prefill: bool | None = None
    num_ctx: int | None = None


class Model(Struct, frozen=True, kw_only=True):
    name: str
    backend: str
    base_url: str | None = None
    revision: str | None = None
    """A revision on the Hugging Face Hub. Elsewhere, the user's label for what is served."""
    verify_certificate: bool = True
    timeout_s: float = 600.0
    loading: Loading = Loading()

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise InputError("--model is empty. Give a model's name.")
        if not 0 < self.timeout_s < 1e7:
            raise InputError(f"--request-timeout is {self.timeout_s}. Give seconds, above 0.")


class Abilities(Struct, frozen=True, kw_only=True):
    chats: bool = True
    continues: bool = False
    """Whether it takes a prompt without `chat`."""
    prefills: bool = False
    choices: int = 1
    """The most in one request. It may fall, once a server has refused more."""
    prompts: int = 1
    """The most requests in one call of `complete`."""
    concurrency: int = 32
    """How many calls to make at once, unless the user says."""


class Backend(ABC):
    """Making one needs no key, sends nothing and loads no weights.

    A backend never retries, sleeps or caches: the request layer does, once for all of them.
    """

    endpoint: str = ""
    """Where requests really go, the library's environment variables considered. Empty if local."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def abilities(self) -> Abilities:
        """It is called often. A local backend may load its tokenizer to know."""

    @abstractmethod
    def content(self) -> str | None:
        """What pins the model's behaviour: a digest of its weights, or a snapshot's name at its
        maker's own endpoint. None if another model may answer to the same name tomorrow.
        """

    @abstractmethod
    def start(self) -> None:
        """Find the key or load the weights. It is called once, in the main thread, if needed."""

    @abstractmethod
    def complete(self, requests: Sequence[Request]) -> list[Response]:
        """Threads call it at once. It raises `Setback` or, if waiting cannot help, `ModelError`."""

    def release(self) -> None:  # noqa: B027
        """Free the memory of a model that will be asked nothing more."""

    def secrets(self) -> Sequence[str]:
        """The keys in use, which the request layer strikes from whatever it keeps or shows."""
        return ()
