"""A profile's `[interface]` table, which says how to read what a program offers to a caller."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.tables import NEVER, Pattern, table_of

_Width = Annotated[str, Meta(pattern="^(any|[iu][1-9][0-9]{0,2})$")]


class Interface(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    main: Pattern = NEVER
    """Found in a program that does something when it is run whole."""
    call: Pattern = NEVER
    """Finds a bare call at the top level, which may be a main or only set the program up."""
    implicit: Pattern = NEVER
    """Names of functions that the language itself calls."""
    constructors: list[str] = []
    """Types of node, whose names need not be alike in two languages."""
    exhausted: Pattern = NEVER
    """Found in `TYPE: MESSAGE` of an exception that means a full stack or memory."""
    unavailable: Pattern = NEVER
    """Likewise, of one that means a library which this machine lacks."""
    parameters: Pattern = NEVER
    """Without a grammar: captures the list of parameters, from where a function's name ends."""
    parameter: Pattern = NEVER
    """Captures the type of one."""
    default: Pattern = NEVER
    """Found in one that a call may leave out."""
    receiver: Pattern = NEVER
    """All of a method's first parameter, where that is its object and no argument."""
    ignored: Pattern = NEVER
    """Taken out of a type, such as the sign of a reference."""
    exact_bits: Annotated[int, Meta(ge=8, le=4096)] | None = None
    """Of the largest whole numbers that the language has built in."""
    integers: dict[str, _Width] = {}
    floats: dict[str, Literal[32, 64]] = {}
    texts: list[str] = []
    characters: list[str] = []
    booleans: list[str] = []
    lists: list[Pattern] = []
    """Each captures the type of the items, as those of `maps` and `optional` do."""
    maps: list[Pattern] = []
    optional: list[Pattern] = []


def interface_of(language: Language) -> Interface:
    return table_of(language, "interface", Interface)
