"""What building and running two languages' programs takes, on whichever machine does it."""

from typing import Any

from msgspec import Struct

from steelyard.process import sandbox
from steelyard.process.building import Lacking
from steelyard.process.sandbox import SandboxMode
from steelyard.process.toolchains import Toolchain, Toolchains
from steelyard.store.home import Home
from steelyard.store.trees import Folders, folders_of
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.workshop import Workshop


class Tools(Struct, frozen=True):
    languages: tuple[Language, Language]
    toolchains: dict[str, Toolchain]
    sandbox: SandboxMode

    def workshop(self, home: Home) -> Workshop:
        toolchains = Toolchains()
        toolchains.by_name |= self.toolchains
        return Workshop(home, toolchains, self.sandbox)

    @property
    def folders(self) -> Folders:
        return folders_of([*self.languages, *self.toolchains.values()])


def versions_of(tools: Tools, home: Home) -> list[dict[str, Any] | str]:
    """For each language, its tools' versions or else what this machine lacks."""
    sandbox.require(tools.sandbox)
    workshop = tools.workshop(home)
    found: list[dict[str, Any] | str] = []
    for language in tools.languages:
        try:
            found.append(workshop.require(language))
        except Lacking as error:
            found.append(str(error).rstrip("."))
    return found
