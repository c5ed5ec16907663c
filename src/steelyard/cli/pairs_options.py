"""The options that the `pairs` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from steelyard.cli.code_options import SandboxChoice
from steelyard.cli.flags import words_in

if TYPE_CHECKING:
    from steelyard.suites.pairs.corpus import Corpus
    from steelyard.suites.pairs.tools import ToolChoice

LanguagesOption = Annotated[
    str, Option(metavar="A,B", help="The two languages. A ratio above 1 favours the first.")
]
ProfileOption = Annotated[
    list[Path] | None, Option(help="A language of your own: NAME.toml, or a folder.")
]
CheckFlag = Annotated[bool, Option("--check", help="Run `pairs check` first.")]
TimeoutOption = Annotated[float, Option(help="Seconds for one call.")]


def corpus_options(
    manifest: Annotated[
        Path | None,
        Argument(help="A manifest of pairs, or its folder. By default, the bundled one."),
    ] = None,
    filter: Annotated[str, Option("--filter", help="Only pairs with this in CATEGORY/NAME.")] = "",
    languages: LanguagesOption = "",
    profile: ProfileOption = None,
) -> "Corpus":
    from steelyard.store.home import Home
    from steelyard.suites.pairs.corpus import open_corpus

    return open_corpus(manifest, Home(), words_in(languages), profile or ()).filtered(filter)


def tool_options(
    toolchains: Annotated[list[Path] | None, Option(help="A TOML file of toolchains.")] = None,
    sandbox: Annotated[
        SandboxChoice, Option(help="Use none only in a throw-away container.")
    ] = SandboxChoice.ON,
) -> "ToolChoice":
    from steelyard.suites.pairs.tools import ToolChoice

    return ToolChoice(toolchains or (), "none" if sandbox is SandboxChoice.NONE else "on")
