"""The `[driver]` table of a profile, and the source files that it makes of a program."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, field

from steelyard.core.errors import InputError
from steelyard.process.installation import Whereabouts
from steelyard.process.toolchains import Template
from steelyard.store.documents import converted, read_text, read_toml
from steelyard.suites.pairs.language import BUNDLED, Language
from steelyard.suites.pairs.parsing import Parsed, folded

_LENT = ("host", "host_flags", "locate", "located", "program", "needs")


class Function(NamedTuple):
    name: str
    arity: int


class Form(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A way to hand a program to its compiler."""

    when: str | None = None
    """It is tried if this is found in the compiler's last message, or if it is the first."""
    rewrites: list[tuple[str, str]] = []
    flags: list[str] = []

    def rewritten(self, source: str) -> str:
        for pattern, replacement in self.rewrites:
            source = re.sub(pattern, replacement, source)
        return source


class Glue(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A driver that is compiled as part of the program, for a language without reflection."""

    file: str
    """It is appended, with its `{calls}` and `{main}` filled in."""
    call: str
    argument: str
    main: str
    scopes: dict[str, str] = {}
    """Types of node that qualify a function's name, and the field that holds their own."""
    separator: str = "."


class Driver(Whereabouts, frozen=True, kw_only=True, forbid_unknown_fields=True):
    extends: str | None = None
    file: str | None = None
    forms: list[Form] = field(default_factory=list)
    host: str | None = None
    """A program of its own, which is given the path of the one to load."""
    host_toolchain: str | None = None
    host_flags: list[str] = field(default_factory=list)
    check: Template = ""
    """Arguments with which the host checks the syntax of a language that is not compiled."""
    glue: Glue | None = None
    processes: Literal["one", "many"] = "one"
    sample: str | None = None
    """A program that builds, unless the toolchain or the sandbox is at fault."""
    here: str = "."

    @property
    def calls_functions(self) -> bool:
        return bool(self.host or self.glue)


def driver_of(language: Language) -> Driver:
    place, fields = Path(language.here), language.driver
    driver = converted(place, {"here": language.here, **fields}, Driver, "driver")
    if driver.extends:
        path = BUNDLED / driver.extends / "driver.toml"
        if not path.is_file():
            raise InputError(f"{place}: `driver.extends` names no bundled language. Correct it.")
        toolchain = read_toml(path.with_name("profile.toml"))["toolchain"]
        theirs = read_toml(path)["driver"]
        lent = {key: value for key, value in theirs.items() if key in _LENT}
        lent |= {"host_toolchain": toolchain, "host": str(path.parent / lent.get("host", ""))}
        if not Path(lent["host"]).is_file():
            raise InputError(f"{place}: {driver.extends} has no host for `driver.extends` to use.")
        merged = lent | fields | {"here": language.here, "reads": theirs["reads"] + driver.reads}
        driver = converted(place, merged, Driver, "driver")
    try:
        re.compile(driver.located)
        for form in driver.forms:
            re.compile(form.when or "")
            form.rewritten("")
    except re.error as error:
        raise InputError(f"{place}: a pattern of `driver` is wrong: {error}.") from None
    return driver


def glue_for(language: Language, glue: Glue, source: str, functions: Sequence[Function]) -> str:
    """Functions that the source lacks are left out, so they are missing when called."""
    paths = _paths(language, glue, source)
    calls = [
        _filled(
            glue.call,
            name=folded(name),
            arity=str(arity),
            function=paths[folded(name)],
            arguments=", ".join(_filled(glue.argument, index=str(n)) for n in range(arity)),
        )
        for name, arity in dict.fromkeys(functions)
        if folded(name) in paths
    ]
    main = glue.main if paths.get("main") == "main" else ""
    return _filled(read_text(Path(language.here, glue.file)), calls="\n".join(calls), main=main)


def _paths(language: Language, glue: Glue, source: str) -> dict[str, str]:
    """How each function is named from the top of the file. The outermost of a name wins."""
    parsed = Parsed(language, source)
    if parsed.root is None:
        return {folded(name): name for name in parsed.structure.functions}
    found = []
    for function in parsed.matching(language.syntax.functions):
        parts, node = [parsed.name_of(function)], parsed.parent_of(function)
        while node and node.type not in language.syntax.functions:
            if node.type in glue.scopes:
                scope = node.child_by_field_name(glue.scopes[node.type])
                parts.insert(0, scope.text.decode() if scope and scope.text else "")
            node = parsed.parent_of(node)
        if node is None:  # else it is local to another
            found.append(parts)
    found.sort(key=len, reverse=True)
    return {folded(parts[-1]): glue.separator.join(parts) for parts in found}


def _filled(template: str, **values: str) -> str:
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)
