"""The errors that reach users. A message is a sentence that names the cause and the fix."""


class SteelyardError(Exception):
    """Base of every error that Steelyard raises on purpose."""

    exit_status = 3


class InputError(SteelyardError):
    """A file, flag or definition that the user gave cannot be used."""

    exit_status = 2


class UnsupportedError(SteelyardError):
    """This machine cannot do what was asked."""

    exit_status = 2


class PlatformError(SteelyardError):
    """A fault of ours or of the machine. It is never a score."""


class ProgramError(PlatformError):
    """An evaluator, a reducer or a `setup` failed. It is never a score either."""


class Outage(PlatformError):
    """A server or a database is away. The same work may succeed once it is back."""


class IncompleteError(SteelyardError):
    """An evaluation stopped without a summary. Its finished trials are kept."""

    def __init__(self, cause: str, evaluation_id: str, way_on: str | None = None) -> None:
        way_on = way_on or f"To go on: steelyard benchmark resume {evaluation_id[:8]}"
        super().__init__(
            f"{cause}\nEvaluation {evaluation_id} is incomplete, and its finished trials are kept. "
            + way_on
        )
        self.cause = cause
        self.evaluation_id = evaluation_id
