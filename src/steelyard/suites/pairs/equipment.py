"""A study's tools, on the machine that builds and runs its programs."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from steelyard.core.jsonvalues import to_json
from steelyard.process import sandbox
from steelyard.process.building import Lacking
from steelyard.process.toolchains import Toolchains
from steelyard.store.home import Home
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.tools import Tools
from steelyard.suites.pairs.workshop import Workshop


def equipped(settings: Mapping[str, Any]) -> tuple[Workshop, tuple[Language, Language]]:
    """From an evaluation's settings. A worker keeps its workshop, which has found the tools."""
    return _equipped(to_json(settings))


@cache
def _equipped(settings: str) -> tuple[Workshop, tuple[Language, Language]]:
    tools = msgspec.json.decode(settings, type=Tools)
    return _workshop(tools, Home()), tools.languages


def versions_of(tools: Tools, home: Home) -> list[dict[str, Any] | str]:
    workshop = _workshop(tools, home)
    return [versions_in(workshop, language) for language in tools.languages]


def versions_in(workshop: Workshop, language: Language) -> dict[str, Any] | str:
    """Its tools' versions, or else what this machine lacks."""
    try:
        return workshop.require(language)
    except Lacking as error:
        return str(error).rstrip(".")


def _workshop(tools: Tools, home: Home) -> Workshop:
    sandbox.require(tools.sandbox)
    toolchains = Toolchains()
    toolchains.by_name |= tools.toolchains
    return Workshop(home, toolchains, tools.sandbox)
