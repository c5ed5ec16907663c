"""The toolchains of a study, as data that can go to a worker."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from steelyard.core.errors import UnsupportedError
from steelyard.process.sandbox import SandboxMode
from steelyard.process.toolchains import Toolchain
from steelyard.store.home import Home
from steelyard.store.toolchain_files import read_toolchains
from steelyard.store.trees import folders_of
from steelyard.suites.pairs.language import Language

if TYPE_CHECKING:
    from steelyard.engine.beginning import RunOptions
    from steelyard.engine.venue import Venue


class Tools(Struct, frozen=True):
    languages: tuple[Language, Language]
    toolchains: dict[str, Toolchain]
    sandbox: SandboxMode

    def versions(self, venue: "Venue") -> tuple[list[dict[str, Any] | str], str | None]:
        """For each language, its tools' versions or else what is lacking. Also whose they are."""
        from steelyard.suites.pairs.equipment import versions_of

        return venue.on_a_worker(versions_of, self, self._folders)

    def required(self, venue: "Venue") -> dict[str, dict[str, Any]]:
        """The versions by language. It refuses one that cannot be run."""
        versions, worker = self.versions(venue)
        required = {}
        for language, found in zip(self.languages, versions, strict=True):
            if isinstance(found, str):
                raise UnsupportedError(
                    f"{language.title} cannot be run {f'on {worker}' if worker else 'here'}: "
                    f"{found}. Install its toolchain, or name one with --toolchains."
                )
            required[language.name] = found
        return required

    def given_to(self, options: "RunOptions") -> "RunOptions":
        """They become the settings of the evaluation."""
        settings = msgspec.to_builtins(self)
        return msgspec.structs.replace(options, settings=settings, folders=self._folders)

    @property
    def _folders(self) -> dict[str, list[str]]:
        return folders_of([*self.languages, *self.toolchains.values()])


class ToolChoice(Struct, frozen=True):
    files: Sequence[Path] = ()
    sandbox: SandboxMode = "on"

    def tools(self, languages: tuple[Language, Language], folder: Path, home: Home) -> Tools:
        """`folder` is the manifest's."""
        return Tools(languages, read_toolchains(home, folder, self.files).by_name, self.sandbox)
