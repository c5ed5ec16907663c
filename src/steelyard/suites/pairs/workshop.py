"""Builds untrusted programs in any language, in the sandbox, compiler included."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError, PlatformError
from steelyard.core.wording import printable, shortened
from steelyard.process import sandbox as caps
from steelyard.process.building import BuildFailed, Lacking, Recipe, build, version_of
from steelyard.process.confined import Confinement, Invocation, confined
from steelyard.process.installation import Whereabouts, find_installation
from steelyard.process.sandbox import Sandbox, SandboxMode
from steelyard.process.scratch import Scratch
from steelyard.process.toolchains import Toolchain, Toolchains
from steelyard.process.watch import Overrun
from steelyard.store.documents import read_text
from steelyard.store.home import Home
from steelyard.suites.pairs.calling import Program
from steelyard.suites.pairs.driver import Form, Function, driver_of, glue_for
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.parsing import folded

BUILD_LIMIT_S = 60.0
COMPILER_MEMORY_BYTES = 2 << 30
PROGRAM_MEMORY_BYTES = 1 << 30

_KEPT_MESSAGE_CHARACTERS = 4000
# It holds the bundled tasks' answers.
_PACKAGE = Path(__file__).parents[2]


class Workshop:
    def __init__(self, home: Home, toolchains: Toolchains, sandbox: SandboxMode = "on") -> None:
        self._home, self._toolchains = home, toolchains
        self._sandbox = Sandbox(mode=sandbox, hidden=(str(home.folder), str(_PACKAGE)))
        self._benches: dict[str, _Bench] = {}

    def require(self, language: Language) -> dict[str, str]:
        """What its results depend on: the tools' versions, and the driver. Raises `Lacking`."""
        return self._bench(language).versions()

    @contextmanager
    def built(
        self, language: Language, source: str, functions: Sequence[Function] = ()
    ) -> Iterator[Program]:
        """Only the `functions` are sure to be callable. Raises `BuildFailed` or `Lacking`."""
        bench = self._bench(language)
        wanted = list(dict.fromkeys(Function(folded(name), arity) for name, arity in functions))
        with closing(Scratch()) as scratch:
            yield bench.program(scratch, source, wanted)

    def compiles(self, language: Language, source: str) -> str | None:
        """None, or the compiler's message."""
        with closing(Scratch()) as scratch:
            return self._bench(language).complaint(scratch, source)

    def _bench(self, language: Language) -> "_Bench":
        if language.name not in self._benches or self._benches[language.name].language != language:
            caps.require(self._sandbox.mode)
            bench = _Bench(language, self._toolchains, self._sandbox, self._home)
            self._benches[language.name] = bench
        return self._benches[language.name]


class _Bench:
    """The tools of one language."""

    def __init__(
        self, language: Language, toolchains: Toolchains, sandbox: Sandbox, home: Home
    ) -> None:
        self.language, self._sandbox, self._home = language, sandbox, home
        self._driver = driver = driver_of(language)
        own = _toolchain(toolchains, language.toolchain or language.name)
        if driver.host_toolchain:
            # Its compiler may well run on the same runtime, and need the same settings.
            lender = _toolchain(toolchains, driver.host_toolchain)
            own = replace(own, environment=lender.environment | own.environment)
            self._tools = find_installation(own, Whereabouts(reads=driver.reads))
            self._runner = find_installation(lender, driver)
            programs = self._tools.programs | self._runner.programs
            self._tools = self._tools._replace(programs=programs)
        else:
            self._tools = self._runner = find_installation(own, driver)
        reads = (path for each in (self._tools, self._runner) for path in each.own + each.libraries)
        self._reads = list(dict.fromkeys(reads))
        self._file = driver.file or f"program{next(iter(language.extensions), '.txt')}"
        self._is_proven = False

    def versions(self) -> dict[str, str]:
        toolchains = self._tools.toolchain, self._runner.toolchain
        glue = self._driver.glue
        files = filter(None, (self._driver.host, glue.file if glue else None))
        texts = [read_text(Path(self._driver.here, file)) for file in files]
        versions = {each.name: version_of(each) or "" for each in toolchains}
        own = self._tools.toolchain
        commands = [(each.build, each.run, each.flags, each.environment) for each in toolchains]
        stamp = [] if Path(own.here).is_relative_to(_PACKAGE) else self._tools.stamp()
        digest = digest_json(self.language.driver, texts, commands, versions, stamp)
        first_lines = {name: text.partition("\n")[0] for name, text in versions.items()}
        return first_lines | {"driver": digest[:16]}

    def program(self, scratch: Scratch, source: str, functions: list[Function]) -> Program:
        unfit = {}
        message = self._build(scratch, source, functions)
        if message and functions and self._driver.glue:
            # Either the source is at fault, or a function's types do not fit JSON data.
            message = self._build(scratch, source, [])
            if not message:
                tried = {each: self._build(scratch, source, [each]) for each in functions}
                unfit = {function: why for function, why in tried.items() if why}
                message = self._build(scratch, source, [f for f in functions if f not in unfit])
        if message:
            self._prove()
            raise BuildFailed(message)
        rules = Confinement(
            replace(self._sandbox, memory_bytes=PROGRAM_MEMORY_BYTES),
            [*self._reads, str(scratch.path)],
            starts_processes=self._driver.processes == "many",
        )
        command = self._run_command(scratch.path)
        return Program(command, rules, driven=self._driver.calls_functions, unfit=unfit)

    def complaint(self, scratch: Scratch, source: str) -> str | None:
        if not (self._tools.toolchain.build or self._driver.check):
            raise Lacking(f"{self.language.title} has no compiler, and its driver no `check`")
        if message := self._build(scratch, source, []):
            self._prove()
        return message

    def _prove(self) -> None:
        """Before a program is blamed, the profile's own must build."""
        if self._driver.sample and not self._is_proven:
            with closing(Scratch()) as scratch:
                if message := self._build(scratch, self._driver.sample, []):
                    raise PlatformError(
                        f"The toolchain of {self.language.title} cannot build even its profile's "
                        f"sample. It may need more `reads` in the sandbox: {message}"
                    )
            self._is_proven = True

    def _build(self, scratch: Scratch, source: str, functions: list[Function]) -> str | None:
        """None, or what the compiler says of the last form that was tried."""
        glue = self._driver.glue
        ending = "\n" + glue_for(self.language, glue, source, functions) if glue else ""
        form, *others = self._driver.forms or [Form()]
        while message := self._compile(scratch, form.rewritten(source) + ending, form.flags):
            fitting = [each for each in others if re.search(each.when or "", message)]
            if not fitting:
                return shortened(message, _KEPT_MESSAGE_CHARACTERS)
            others.remove(form := fitting[0])
        return None

    def _compile(self, scratch: Scratch, text: str, flags: list[str]) -> str | None:
        folder, toolchain = scratch.path, self._tools.toolchain
        scratch.empty()
        (folder / self._file).write_bytes(text.encode(errors="replace"))
        if toolchain.build:
            command = self._tools.invocation(toolchain.build, _places(folder / self._file), flags)
        elif self._driver.check:
            command = self._run_command(folder, toolchain.words(self._driver.check, {}))
        else:
            return None
        sandbox = replace(self._sandbox, memory_bytes=COMPILER_MEMORY_BYTES)
        rules = Confinement(sandbox, self._reads, compiler=True, starts_processes=True)
        with confined(command, rules, scratch) as compiler:
            try:
                compiler.run(BUILD_LIMIT_S)
            except Overrun as overrun:
                return f"The compiler {overrun}."
        if compiler.exit_code:
            said = (compiler.printed + compiler.errors).decode(errors="replace")
            said = printable(said.replace(f"{folder}{os.sep}", "").strip())
            return said or f"The compiler ended with status {compiler.exit_code}."
        for made in folder.iterdir():  # a linker may not set modes
            if made.is_file() and not made.is_symlink():
                made.chmod(0o700)
        return None

    def _run_command(self, folder: Path, more: Sequence[str] = ()) -> Invocation:
        """It also puts the host in the folder, as the sandbox hides where that is kept."""
        places, run = _places(folder / self._file), self._runner.toolchain.run
        if not self._driver.host:
            return self._runner.invocation(run, places)
        if not (host := folder / ".host").exists():
            host.mkdir()
            for file in self._host_files:
                shutil.copy(file, host)
        own = _places(host / Path(self._driver.host).name)
        command = self._runner.invocation(run, own, self._driver.host_flags)
        loaded = places["output" if self._tools.toolchain.build else "source"]
        return command._replace(arguments=[*command.arguments, loaded, *more])

    @cached_property
    def _host_files(self) -> list[Path]:
        """The host is the profile's own code, so it is built once, outside the sandbox."""
        source = Path(self._driver.here, self._driver.host or "")
        if not source.is_file():
            raise InputError(f"{source}, the `driver.host` of {self.language.title}, is no file.")
        if not self._runner.toolchain.build:
            return [source]
        try:
            recipe = Recipe(self._runner.toolchain, source, (), source.parent)
            return list(build(recipe, self._home.builds).folder.iterdir())
        except BuildFailed as failure:
            raise PlatformError(f"The driver {source} {failure}") from None


def _toolchain(toolchains: Toolchains, name: str) -> Toolchain:
    if (toolchain := toolchains.get(name)) is None:
        raise Lacking(f"no toolchain named {name} is defined")
    return toolchain


def _places(source: Path) -> dict[str, str]:
    folder = source.parent
    return {
        "source": str(source),
        "name": source.stem,
        "folder": str(folder),
        "output": str(folder / "program"),
    }
