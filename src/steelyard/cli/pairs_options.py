"""The options that the `pairs` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from steelyard.cli.flags import words_in

if TYPE_CHECKING:
    from steelyard.suites.pairs.corpus import Corpus

LanguagesOption = Annotated[
    str, Option(metavar="A,B", help="The two languages. A ratio above 1 favours the first.")
]
ProfileOption = Annotated[
    list[Path] | None, Option(help="A language of your own: NAME.toml, or a folder.")
]
ToolchainsOption = Annotated[list[Path] | None, Option(help="A TOML file of toolchains.")]


def corpus_options(
    manifest: Annotated[
        Path | None,
        Argument(help="A manifest of pairs, or its folder. By default, the bundled one."),
    ] = None,
    languages: LanguagesOption = "",
    profile: ProfileOption = None,
) -> "Corpus":
    from steelyard.store.home import Home
    from steelyard.suites.pairs.corpus import open_corpus

    return open_corpus(manifest, Home(), words_in(languages), profile or ())
