"""Looks a call up in effect manifests."""

import re
from collections.abc import Sequence

from steelyard.suites.pairs.coverage.calls import CONSTRUCTOR, Call
from steelyard.suites.pairs.coverage.manifests import Manifest, Members, TypeEffects


class Resolver:
    def __init__(self, manifests: Sequence[Manifest]) -> None:
        """A later manifest's entry replaces the whole type."""
        self._types = {each.type: each for manifest in manifests for each in manifest.mappings}
        self._namespaces = [manifest.namespace_defaults for manifest in reversed(manifests)]

    def type_of(self, call: Call) -> str | None:
        """The first of the names it may have that a manifest knows."""
        return next((name for name in call.candidates if name in self._types), None)

    def effects_of(self, call: Call) -> list[str] | None:
        """By signature, name, `*`, the type's default and its namespace's. None if unknown."""
        if not call.candidates:
            return None
        if name := self.type_of(call):
            declared = self._types[name]
            for effects in _of_member(declared, call), declared.default_effects:
                if effects is not None:
                    return effects
        return self._of_namespace((name or call.receiver).rpartition(".")[0])

    def _of_namespace(self, namespace: str) -> list[str] | None:
        parts = namespace.split(".")
        wider = (".".join(parts[:length]) + ".*" for length in range(len(parts), 0, -1))
        keys = [namespace, *wider] if namespace else []
        return next((each[key] for each in self._namespaces for key in keys if key in each), None)


def _of_member(declared: TypeEffects, call: Call) -> list[str] | None:
    members, name = declared.methods, call.member
    if name == CONSTRUCTOR:
        members, name = declared.constructors, ""
    elif name[:4] in ("get_", "set_") and name not in members:
        accessors = declared.getters if name[0] == "g" else declared.setters
        members, name = (accessors, name[4:]) if accessors else (members, name)
    overloads = _overloads(members, name, call.arguments)
    # Where an argument's type cannot be told, an entry for every overload is the better guess.
    is_certain = call.arguments is not None and None not in call.arguments
    if overloads and (is_certain or name not in members):
        return sorted({code for effects in overloads for code in effects})
    return members.get(name, members.get("*"))


def _overloads(
    members: Members, name: str, arguments: tuple[str | None, ...] | None
) -> list[list[str]]:
    """The effects of each signature that the arguments may fit."""
    found = []
    for key, effects in members.items():
        if key.startswith(f"{name}("):
            listed = re.sub(r"<.*?>+|\s", "", key[len(name) + 1 :].removesuffix(")"))
            wanted = list(map(_short, listed.split(","))) if listed else []
            if arguments is None or (
                len(wanted) == len(arguments)
                and all(a is None or _short(a) == w for a, w in zip(arguments, wanted, strict=True))
            ):
                found.append(effects)
    return found


def _short(type_name: str) -> str:
    return type_name.partition("`")[0].rpartition(".")[2]
