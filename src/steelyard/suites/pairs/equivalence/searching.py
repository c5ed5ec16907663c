"""Runs one subject on both sides, in search of a small input on which they differ."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import shortened
from steelyard.suites.pairs.calling import CRASH, TIMEOUT, Outcome, Program, Raised
from steelyard.suites.pairs.equivalence.agreement import Match, are_alike, match_of
from steelyard.suites.pairs.equivalence.outline import Outline
from steelyard.suites.pairs.equivalence.shrinking import simpler_arguments
from steelyard.suites.pairs.equivalence.subjects import Arguments, Subject, size_of
from steelyard.suites.pairs.equivalence.verdicts import Difference

_PROBES = 6
_CAUTIOUS_BATCH = 6
_MOST_TIMEOUTS = 3
_SHRINKING_ROUNDS = 16
_SHRINKING_BATCH = 48
_SMALL = 12
_PATIENCE = 3
_RERUNS = 2
_LONGEST_CAUSE = 200
_REPEATS_IN_A_RERUN = 8
_CALLS_WITHOUT_ARGUMENTS = 8
_NOT_COMPARED = {
    "fs:r": "reads files",
    "fs:w": "writes files",
    "net": "uses the network",
    "proc": "starts processes",
}
_UNCLEAR = (Match.TOO_LARGE, Match.TOO_SMALL, Match.UNREADABLE)


class Searched(NamedTuple):
    agreed: int = 0
    set_aside: int = 0
    difference: Difference | None = None
    doubt: str | None = None
    """Why the agreement is no evidence."""
    varies: bool = False
    is_set_up: bool = False
    """Whether it is a main that shows nothing, as one that only fills a table."""


class _Call(NamedTuple):
    arguments: Arguments
    outcomes: tuple[Outcome, ...]
    match: Match

    @property
    def timed_out(self) -> bool:
        return any(each.stopped == TIMEOUT for each in self.outcomes)


class Search:
    def __init__(
        self,
        sides: Sequence[Outline],
        programs: Sequence[Program],
        subject: Subject,
        limit_s: float,
    ) -> None:
        self._sides, self._programs = sides, programs
        self._subject, self._limit_s = subject, limit_s
        self._given = [each for each in subject.given if subject.admits(each)]

    def run(self, generated: list[Arguments]) -> Searched:
        """`generated` has the smallest first."""
        seen: list[_Call] = []
        # A few of every size go first, to show early whether large inputs run out of time.
        step = max(len(generated) // _PROBES, 1)
        probes = self._given + generated[::-step][::-1]
        others = [each for at, each in enumerate(generated) if (len(generated) - 1 - at) % step]
        inputs, timeouts = probes + others, 0
        if inputs == [[]]:  # its results may still go their own ways, as a counter's do
            inputs *= _CALLS_WITHOUT_ARGUMENTS
        end = len(inputs) if self._subject.function else len(probes)
        while batch := inputs[len(seen) : end]:
            calls = self._call(batch, once=not seen)
            for at, call in enumerate(calls):
                if self._differs(call):
                    return self._confirmed(calls[: at + 1])
            seen += calls
            timeouts += sum(call.timed_out for call in calls)
            if timeouts >= _MOST_TIMEOUTS and len(seen) > len(probes) and calls[-1].timed_out:
                break  # the rest are larger still
            size = _CAUTIOUS_BATCH if timeouts or not self._subject.function else len(inputs)
            end = len(probes) if len(seen) < len(probes) else len(seen) + size
        return self._endless(seen) or self._agreement(seen, len(generated))

    def _call(
        self, inputs: list[Arguments], patience: float = 1, *, once: bool = False
    ) -> list[_Call]:
        """With `once`, the calls end with the first that costs a side its process."""
        function, limit_s = self._subject.function, self._limit_s * patience
        columns = []
        for program in self._programs:
            columns.append(
                program.call_each(function, inputs, limit_s, once=once)
                if function
                else [_exit_as_raise(program.run_whole(stdin, limit_s)) for (stdin,) in inputs]
            )
            inputs = inputs[: len(columns[-1])]
        interfaces = [side.interface for side in self._sides]
        rows = zip(inputs, zip(*columns, strict=False), strict=True)
        return [_Call(arguments, row, match_of(row, interfaces)) for arguments, row in rows]

    def _differs(self, call: _Call) -> bool:
        if call.match in (Match.TOO_LARGE, Match.ONE_MISSING):
            return call.arguments in self._given and self._is_known_here(call)
        # Standard input has no type, so raising is how a program says that it cannot take one.
        if call.match is Match.ONE_RAISED:
            return bool(self._subject.function) or call.arguments in self._given
        return call.match is Match.DIFFERENT

    def _is_known_here(self, call: _Call) -> bool:
        """A function that a side has, but that its driver cannot reach, is no difference."""
        return call.match is not Match.ONE_MISSING or not all(
            side.defines(self._subject.name) for side in self._sides
        )

    def _confirmed(self, calls: list[_Call]) -> Searched:
        """The last call differs. That counts only if each side does the same again."""
        last, inputs = calls[-1], [call.arguments for call in calls]
        (alone,) = self._call([last.arguments])
        stands_alone = all(map(are_alike, alone.outcomes, last.outcomes))
        before = [] if stands_alone or not self._subject.function else inputs[:-1]
        repeats = _REPEATS_IN_A_RERUN if self._subject.function else 2
        reruns = [
            self._call([*before, *[last.arguments] * repeats])[len(before) :]
            for _ in range(_RERUNS)
        ]
        for at, side in enumerate(self._sides):
            first, second = ([call.outcomes[at] for call in rerun] for rerun in reruns)
            if not (are_alike(first[0], last.outcomes[at]) and all(map(are_alike, first, second))):
                doubt = f"the output of {self._subject.name} varies by itself in {side.title}"
                return Searched(doubt=doubt, varies=True)
        return Searched(difference=self._shown(last if before else self._shrunk(last), len(before)))

    def _shrunk(self, call: _Call) -> _Call:
        if call.arguments in self._given or not self._subject.function:
            return call
        for _ in range(_SHRINKING_ROUNDS):
            simpler = {
                to_json(each): each
                for each in simpler_arguments(call.arguments)
                if size_of(each) < size_of(call.arguments) and self._subject.admits(each)
            }
            tried = self._call(sorted(simpler.values(), key=size_of)[:_SHRINKING_BATCH])
            better = next((each for each in tried if each.match is call.match), None)
            # Alone, since the calls before it may have left something behind.
            if not better or (better := self._call([better.arguments])[0]).match is not call.match:
                break
            call = better
        return call

    def _endless(self, seen: list[_Call]) -> Searched | None:
        """Slow is not different. But on a small input, a side that never answers is."""
        lopsided = (call.arguments for call in seen if call.match is Match.ONE_EXHAUSTED)
        smallest = min(lopsided, key=size_of, default=None)
        if smallest is None or size_of(smallest) > _SMALL or not self._subject.function:
            return None
        (call,) = self._call([smallest], _PATIENCE)
        if call.match is Match.ONE_EXHAUSTED or self._differs(call):
            return Searched(difference=self._shown(call, 0))
        return None

    def _agreement(self, seen: list[_Call], generated: int) -> Searched:
        counts, name = Counter(call.match for call in seen), self._subject.name
        agreed = counts[Match.SAME] + counts[Match.SILENT] + counts[Match.RAISED]
        lopsided = counts[Match.ONE_EXHAUSTED] + counts[Match.ONE_RAISED]
        inputs, doubt = len(self._subject.given) + generated, None
        effects = {effect for call in seen for each in call.outcomes for effect in each.effects}
        if unseen := [deed for effect, deed in _NOT_COMPARED.items() if effect in effects]:
            doubt = f"{name} {' and '.join(unseen)}, which cannot be compared"
        elif any(c.match is Match.ONE_EXHAUSTED and c.arguments in self._given for c in seen):
            doubt = f"one side of {name} did not finish on a given input"
        elif counts[Match.SAME] or counts[Match.TOO_SMALL]:
            if lopsided > agreed and self._subject.function:
                doubt = f"one side of {name} did not finish on most inputs"
            elif sum(counts[match] for match in _UNCLEAR) > counts[Match.SAME]:
                doubt = f"the results of {name} could not be compared on most inputs"
            elif self._may_await_state(seen):
                doubt = (
                    f"{name} gives one result on every input, and may read what another function "
                    "changes, but functions are called apart"
                )
        elif counts[Match.SILENT]:
            doubt = f"{name} returns nothing, prints nothing and changes no argument"
        elif counts[Match.UNREADABLE] or counts[Match.ONE_MISSING]:
            doubt = f"{name} cannot be compared ({_cause(seen)})"
        elif seen:
            doubt = f"{name} raised or did not finish on every input"
        else:
            doubt = f"no input fits the types of {name} on both sides"
        agreed = min(agreed, inputs)
        is_silent = counts[Match.SILENT] == len(seen) and not effects
        is_set_up = is_silent and not (self._subject.function or self._given)
        return Searched(agreed, inputs - agreed, doubt=doubt, is_set_up=is_set_up)

    def _may_await_state(self, seen: list[_Call]) -> bool:
        """As `contains` does, which says no to everything until `add` is called."""
        first, *others = (call.outcomes[0] for call in seen if call.match is Match.SAME)
        is_constant = self._subject.function and all(are_alike(first, o, 0) for o in others)
        return bool(is_constant) and any(s.shares_a_name(self._subject.name) for s in self._sides)

    def _shown(self, call: _Call, after_calls: int) -> Difference:
        names = (side.language.name for side in self._sides)
        return Difference(
            function=self._subject.function and self._subject.name,
            input=call.arguments,
            results=dict(zip(names, map(_result, call.outcomes), strict=True)),
            generated=call.arguments not in self._given,
            after_calls=after_calls,
        )


def _cause(seen: list[_Call]) -> str:
    unread = next(call for call in seen if call.match in (Match.UNREADABLE, Match.ONE_MISSING))
    said = (o.raised.message if o.raised else o.detail or o.stopped for o in unread.outcomes)
    return shortened(" ".join("; ".join(filter(None, said)).split()), _LONGEST_CAUSE)


def _exit_as_raise(outcome: Outcome) -> Outcome:
    """A status other than 0 is how a whole program raises."""
    if outcome.stopped == CRASH and outcome.detail.startswith("it ended with status"):
        return Outcome(raised=Raised("exit", outcome.detail), printed=outcome.printed)
    return outcome


def _result(outcome: Outcome) -> dict[str, Any]:
    fields = msgspec.to_builtins(outcome)
    return {name: fields[name] for name in ("value", "raised", "stopped", "printed", "changed")}
