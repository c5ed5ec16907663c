"""Which files sandboxed code may touch, as a Landlock ruleset."""

import os
import site
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgpack
from landlockpy import AccessFS, Ruleset, Scope

from steelyard.process.interpreter import import_path

_SYSTEM = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/nix/store",
    "/etc/ld.so.cache",
    "/etc/mime.types",
    "/usr/share/zoneinfo",
    "/dev/urandom",
    "/dev/zero",
)
_SYSTEM_PROGRAMS = ("/bin", "/usr/bin", "/usr/libexec", "/usr/include")
# These packages ship benchmark solutions.
_ANSWER_PACKAGES = ("human_eval", "evalplus")

_WRITE = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_SCRATCH = (
    _WRITE
    | AccessFS.READ_DIR
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_DIR
    | AccessFS.MAKE_SYM
    | AccessFS.REMOVE_FILE
    | AccessFS.REMOVE_DIR
    | AccessFS.REFER
)


def ruleset(scratch: Path, hidden: Sequence[str]) -> Ruleset:
    """Read Python and system libraries, less the `hidden` paths. Write only in `scratch`."""
    packages = (*import_path(), *site.getsitepackages([sys.base_prefix]))
    answers = [Path(folder, name) for folder in packages for name in _ANSWER_PACKAGES]
    kept_out = [path.resolve() for path in (*map(Path, hidden), *answers) if path.exists()]
    rules = Ruleset(scoped=Scope.SIGNAL)
    for root in _readable_roots():
        if root.is_dir():
            rules.allow_path(root, AccessFS.READ_DIR)
        for path in _without(root, kept_out):
            rules.allow_path(path, AccessFS.READ_FILE)
    rules.allow_path(os.devnull, _WRITE)
    rules.allow_path(scratch, _SCRATCH)
    return rules


def allow_start(rules: Ruleset, programs: Sequence[Path]) -> None:
    """For a server that is confined before Python has started and imported Steelyard."""
    own = [Path(__file__).parents[1], Path(msgpack.__file__).parent]
    python = [Path(sys.executable), Path(sys.prefix, "pyvenv.cfg")]
    for package in own:
        rules.allow_path(package.parent, AccessFS.READ_DIR)
    for path in filter(Path.exists, (*programs, *python, *own)):
        rules.allow_path(path.resolve(), AccessFS.READ_FILE | AccessFS.EXECUTE)
    for root in filter(Path.is_dir, _readable_roots()):  # for the dynamic loader
        rules.allow_path(root, AccessFS.EXECUTE)


def _readable_roots() -> set[Path]:
    # Conda and pyenv keep the shared libraries of extension modules under their own prefix.
    paths = map(Path, (*import_path(), os.path.join(sys.base_prefix, "lib"), *_SYSTEM))
    return {path.resolve() for path in paths if os.path.exists(path)}


def _without(root: Path, kept_out: Sequence[Path]) -> Iterator[Path]:
    """Paths that cover `root` except for `kept_out`. Landlock can only allow, never deny."""
    if root in kept_out:
        return
    if not any(path.is_relative_to(root) for path in kept_out):
        yield root
        return
    for child in root.iterdir():
        if not child.is_symlink():
            yield from _without(child, kept_out)


def command_paths(reads: Sequence[str]) -> list[str]:
    """All that a confined command may read and run, both as it is named and as it resolves."""
    libraries = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    named = (*reads, *_SYSTEM, *_SYSTEM_PROGRAMS, *libraries)
    return list({form(path) for path in named for form in (os.path.normpath, os.path.realpath)})


def command_ruleset(scratch: Path, reads: Sequence[str], hidden: Sequence[str]) -> Ruleset:
    """Read and run `command_paths`, less the `hidden` ones. Write only in `scratch`."""
    kept_out = [Path(path).resolve() for path in hidden]
    rules = Ruleset(scoped=Scope.SIGNAL)
    for root in {Path(path).resolve() for path in command_paths(reads) if os.path.exists(path)}:
        if root.is_dir():
            rules.allow_path(root, AccessFS.READ_DIR)
        for path in _without(root, kept_out):
            rules.allow_path(path, AccessFS.READ_FILE | AccessFS.EXECUTE)
    rules.allow_path(os.devnull, _WRITE)
    rules.allow_path(scratch, _SCRATCH)
    return rules
