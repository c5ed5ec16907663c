"""What a running script has changed in the user's modules, which importing them would not repeat.

`model.fit(data)`, `train(model)` and `settings.LIMIT = 3` all change what a candidate does. Each
variable that a program uses is compared with a fresh import's, and is published if it differs.
"""

import ast
import os
import re
from contextlib import suppress
from datetime import date
from pathlib import PurePath
from uuid import UUID

from steelyard.core.errors import InputError
from steelyard.engine.effects import Effects
from steelyard.engine.fingerprints import Fingerprint, fingerprint
from steelyard.engine.fresh_import import Imported, as_imported
from steelyard.engine.literals import Literals, Unwritable, reason
from steelyard.engine.live_values import is_a, users_namespaces
from steelyard.engine.slicing import statements_of
from steelyard.engine.sources import Source, imported_sources
from steelyard.engine.variables import (
    Variable,
    is_among,
    is_as_written,
    literal_of,
    names_used,
    variables_of,
)
from steelyard.engine.wire import IN_WORKER

_SETS_BY_COMPUTED_NAME = frozenset({"setattr", "vars", "exec", "__dict__"})


def as_changed(sources: dict[str, Source], entry: str) -> dict[str, Source]:
    """Each with an assignment for every variable that the program uses and would find changed."""
    modules = {name: namespace for name, namespace in users_namespaces() if name in sources}
    if not modules or os.environ.get(IN_WORKER) == str(os.getpid()):
        return sources
    blocks = {name: _statements(source) for name, source in sources.items()}
    variables = [v for name in modules for v in variables_of(name, modules[name], blocks[name])]
    changeable = [each for each in variables if literal_of(each) or not is_as_written(each)]
    if not changeable:
        return sources
    files = {name: source for name, source in sources.items() if not source.is_captured}
    effects = Effects({name: blocks[name] for name in files}, entry)
    # An import may be slow, and most scripts only hand their program to `evaluate`.
    if effects.named.isdisjoint({*_SETS_BY_COMPUTED_NAME, *(each.name for each in variables)}):
        return sources
    used = names_used(entry, blocks.values())
    in_doubt = [
        each
        for each in changeable
        # An import may change a literal, and the script may have changed it back.
        if is_among(each, used) and (not is_as_written(each) or each.name in effects.acted_on)
    ]
    if not in_doubt:
        return sources
    return sources | _Comparison(files, in_doubt, effects, used).amended()


def _statements(source: Source) -> list[ast.stmt]:
    with suppress(InputError):  # it may be imported only on another Python
        return list(statements_of(source.parse()))
    return []


class _Comparison:
    """`used` are the names and attributes in the program's own code."""

    def __init__(
        self, files: dict[str, Source], variables: list[Variable], effects: Effects, used: set[str]
    ) -> None:
        self._files, self._variables, self._effects, self._used = files, variables, effects, used
        self._typed = "".join(source.text for source in files.values())

    def amended(self) -> dict[str, Source]:
        """One file at a time, as a later one may be made from what an earlier one now holds."""
        files = dict(self._files)
        outdated: set[str] = set()  # amended since `self._files`, or made from one that is
        for module in self._imported().order:
            source, own = files[module], [each for each in self._variables if each.module == module]
            if not outdated.isdisjoint(re.findall(r"\w+", source.text)):
                outdated.update(module.split("."))
                if own:
                    self._files, outdated = dict(files), set()
            if text := "".join(map(self._assignment, own)):
                outdated.update(module.split("."))
                files[module] = source._replace(text=source.text + text)
                # A value may be of a class from a file that the program does not import.
                files = imported_sources(source, [ast.parse(text)]) | files
        return files

    def _imported(self, *, again: bool = False) -> Imported:
        return as_imported(self._files, [each.place for each in self._variables], again=again)

    def _is_changed(self, variable: Variable, here: Fingerprint) -> bool:
        there = self._imported().values[variable.place]
        if self._seems_changed(variable, here):
            return here != there or here.is_partial
        if here == there:
            return False
        if there and there == self._imported(again=True).values[variable.place]:
            return True
        # No two imports agree on it. Random weights may have been trained, but a clock has not.
        is_a_draw = is_a(variable.value, str | int | float | PurePath | date | UUID)
        is_a_generator = "random" in type(variable.value).__module__.split(".")
        return variable.name in self._effects.named and not (is_a_draw or is_a_generator)

    def _seems_changed(self, variable: Variable, here: Fingerprint) -> bool:
        """Of what cannot be looked into, the script may only ask what the program asks."""
        asks_more = here.is_partial and self._effects.methods[variable.name] - self._used
        return bool(asks_more) or variable.name in self._effects.acted_on

    def _assignment(self, variable: Variable) -> str:
        """Empty if a worker's own import will serve."""
        here = fingerprint(variable.value)
        if not self._is_changed(variable, here):
            return ""
        try:
            if here.is_partial:
                raise Unwritable("or holds something that cannot be copied")
            literals = Literals(source=self._typed)
            literals.note_secrets({variable.name: variable.value})
            return f"\n{variable.target} = {literals.expression(variable.value)}\n"
        except (Unwritable, RecursionError) as error:
            if self._would_serve_as_imported(variable, here):
                return ""
            origin = self._files[variable.module].origin
            what, advice = reason(error, f"Make that change in {origin}, or in a `setup`.")
            raise InputError(
                f"This script may have changed {variable.module}.{variable.target}, whose value "
                f"cannot be published: it is {what}. {advice}"
            ) from None

    def _would_serve_as_imported(self, variable: Variable, here: Fingerprint) -> bool:
        """A client also differs for having an id of its own, or for having been used."""
        there = self._imported().values[variable.place]
        if there is None or self._seems_changed(variable, here):
            return False
        if there == fingerprint(None):  # the program may have made it on its first call
            return variable.name not in self._effects.named_apart
        if here.arrays != there.arrays:
            return False
        if here.outline == there.outline:
            return True
        again = self._imported(again=True).values[variable.place]
        return again is not None and again.outline != there.outline
