"""What the judge says about a sample."""

from collections.abc import Callable
from types import CodeType
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from steelyard.suites.code.shape import line_at

Status = Literal["pass", "fail", "timeout"]
FailureKind = Literal[
    "wrong_answer",
    "exception",
    "syntax_error",
    "missing_entry_point",
    "missing_module",
    "empty",
    "time",
    "memory",
    "crash",
    "blocked",
]


class Failure(Struct, frozen=True, omit_defaults=True):
    """Why a sample failed. Values are shortened `repr`s."""

    kind: FailureKind
    message: str
    test: int | None = None
    """The index of the input, or None if the program failed to load."""
    input: str | None = None
    expected: str | None = None
    got: str | None = None
    line: int | None = None
    module: str | None = None
    """The module that is not installed."""
    output: str = ""
    """The start of what the sample printed."""
    site: tuple[int, int] | None = None
    """The code object and instruction behind `line`, to find it in a differently written copy."""

    def __str__(self) -> str:
        text = self.message if self.line is None else f"{self.message} (line {self.line})"
        details = {"input": self.input, "expected": self.expected, "got": self.got}
        return "; ".join([text, *(f"{name} {value}" for name, value in details.items() if value)])


class TestsVerdict(Struct, frozen=True, omit_defaults=True):
    """The verdict on the base tests, or on the plus tests."""

    status: Status
    failure: Failure | None = None
    """The first failure."""
    failed_tests: tuple[int, ...] = ()
    """The index of the first failing input, or of all of them with `test_details`."""


class Verdict(Struct, frozen=True):
    base: TestsVerdict
    plus: TestsVerdict | None
    """None with `base_only`."""

    @property
    def passed(self) -> bool:
        """Whether the sample passed every test that it was given."""
        return self.failure is None

    @property
    def failure(self) -> Failure | None:
        return self.base.failure or (self.plus.failure if self.plus else None)

    @property
    def missing_modules(self) -> set[str]:
        failures = (self.base.failure, self.plus and self.plus.failure)
        return {failure.module for failure in failures if failure and failure.module}


PASSED = TestsVerdict("pass")


def verdict_of(failures: list[Failure]) -> TestsVerdict:
    if not failures:
        return PASSED
    tests = tuple(failure.test for failure in failures if failure.test is not None)
    return TestsVerdict("timeout" if failures[0].kind == "time" else "fail", failures[0], tests)


def relocated(verdict: Verdict, code: Callable[[], CodeType | None]) -> Verdict:
    """The verdict for another sample of the same shape, with the lines of that sample."""

    def moved(tests: TestsVerdict) -> TestsVerdict:
        if tests.failure and tests.failure.site and (compiled := code()):
            line = line_at(compiled, tests.failure.site)
            return replace(tests, failure=replace(tests.failure, line=line))
        return tests

    return Verdict(moved(verdict.base), verdict.plus and moved(verdict.plus))
