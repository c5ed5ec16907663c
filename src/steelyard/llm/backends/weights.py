"""Finds a local model's files, in a folder or on the Hugging Face Hub, and digests them."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from msgspec import Struct

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.llm.faults import ModelError
from steelyard.llm.model import Loading, Model

_SETTINGS = (
    "config.json",
    "*_config.json",
    "*.index.json",
    "params.json",
    "adapter_model.*",
    "added_tokens.json",
    "chat_template.*",
    "merges.txt",
    "special_tokens_map.json",
    "tekken.json",
    "tokenizer*",
    "vocab*",
    "*.model",
    "*.tiktoken",
)
_TENSORS = ("*.safetensors", "*.bin", "*.pt", "*.pth")
_TRAINING_STATE = ("*optim*", "rng_state*", "scaler.*", "scheduler.*", "training_args.*")


class Source(Struct, frozen=True):
    """A folder, or a repository on the Hub at one commit."""

    name: str
    """What to load. Not a Hub model's folder: transformers picks some tokenizers by their id."""
    commit: str | None
    folder: Path
    """Of a Hub model, it need not hold the tensors yet. The commit pins them."""
    files: tuple[Path, ...]

    def read(self, name: str) -> dict[str, Any]:
        return _read_object(self.folder / name)


class Weights(Struct, frozen=True, kw_only=True):
    base: Source
    adapter: Source | None = None
    gguf_file: str | None = None
    borrowed_code: tuple[Source, ...] = ()
    """Other repositories, whose code the model's configuration names."""

    @property
    def tokenizer(self) -> Source:
        if self.adapter and self.adapter.read("tokenizer_config.json"):
            return self.adapter
        return self.base

    def digest(self) -> str:
        """Local files are read in full each time, since sizes and dates can stay the same."""
        with ThreadPoolExecutor(8) as pool:
            return digest_json(
                self.gguf_file,
                *(
                    [s.commit, [f.name for f in s.files], list(pool.map(_digest_file, s.files))]
                    for s in self._sources()
                ),
            )

    def stamps(self) -> list[tuple[Path, int, int, int]]:
        """What any write to a local file alters. Unlike its mtime, its ctime cannot be set back."""
        files = [file for s in self._sources() if s.commit is None for file in s.files]
        stats = {file: file.stat() for file in files}
        return [(file, s.st_ino, s.st_size, s.st_ctime_ns) for file, s in stats.items()]

    def _sources(self) -> list[Source]:
        return [self.base, *([self.adapter] if self.adapter else []), *self.borrowed_code]


def find_weights(model: Model) -> Weights:
    name, loading, gguf_file = model.name, model.loading, model.loading.gguf_file
    if (path := Path(name).expanduser()).suffix == ".gguf" and path.is_file():
        name, gguf_file = str(path.parent), path.name
    base, adapter = _find_source(name, model.revision, loading, gguf_file), None
    if not gguf_file and (settings := base.read("adapter_config.json")):
        adapter = base
        if not (base_name := settings.get("base_model_name_or_path")):
            raise InputError(f"The adapter_config.json of {name} does not name its base model.")
        base = _find_source(base_name, settings.get("revision"), loading)
    if not (gguf_file or base.read("config.json") or base.read("params.json")):
        raise InputError(
            f"{base.name} has no config.json. Name a checkpoint's own folder, or give --gguf-file."
        )
    lenders = sorted(set(_code_lenders(base))) if loading.trust_remote_code else []
    borrowed = tuple(_download(lender, None, ["*.py"]) for lender in lenders)
    return Weights(base=base, adapter=adapter, gguf_file=gguf_file, borrowed_code=borrowed)


def _find_source(
    name: str, revision: str | None, loading: Loading, gguf_file: str | None = None
) -> Source:
    patterns = [*_SETTINGS, *(["*.py"] if loading.trust_remote_code else [])]
    if not (folder := Path(name).expanduser()).is_dir():
        return _download(name, revision, patterns)
    folder = folder.resolve()
    files = _matching(folder, patterns)
    if gguf_file:
        if not (folder / gguf_file).is_file():
            raise InputError(f"--gguf-file is {gguf_file}, and {name} has no such file.")
        files.add(folder / gguf_file)
    else:
        files |= _matching(folder, _TENSORS) - _matching(folder, _TRAINING_STATE)
        files |= {file for file in _named_tensors(folder) if file.is_file()}
    if loading.trust_remote_code:
        for package in folder.glob("*/__init__.py"):
            files |= set(package.parent.rglob("*.py"))
    return Source(str(folder), None, folder, tuple(sorted(files)))


def _download(name: str, revision: str | None, patterns: Sequence[str]) -> Source:
    from huggingface_hub import errors, snapshot_download

    try:
        folder = Path(
            snapshot_download(
                name, revision=revision, allow_patterns=list(patterns), ignore_patterns="*/*"
            )
        )
    except errors.GatedRepoError:
        raise ModelError(
            f"{name} is gated: accept its terms on the Hugging Face Hub, and set HF_TOKEN."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name} has no revision {revision!r} on the Hugging Face Hub.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"{name} is neither a folder nor a model on the Hugging Face Hub "
            "(a private one needs HF_TOKEN)."
        ) from None
    except Exception as error:  # its HTTP client's errors have no base in common with its own
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"{name} is not a folder, and could not be had from the Hugging Face Hub: {cause}"
        ) from None
    return Source(name, folder.name, folder, tuple(sorted(_matching(folder, patterns))))


def _matching(folder: Path, patterns: Sequence[str]) -> set[Path]:
    return {
        file
        for file in folder.iterdir()
        if any(fnmatch(file.name, pattern) for pattern in patterns) and file.is_file()
    }


def _named_tensors(folder: Path) -> Iterator[Path]:
    """An index or the configuration may point to any name, in any folder."""
    for index in folder.glob("*.index.json"):
        yield from (
            folder / name for name in set(_read_object(index).get("weight_map", {}).values())
        )
    if name := _read_object(folder / "config.json").get("transformers_weights"):
        yield folder / name


def _code_lenders(source: Source) -> Iterator[str]:
    for name in "config.json", "tokenizer_config.json":
        classes = source.read(name).get("auto_map", {})
        for entry in classes.values() if isinstance(classes, dict) else [classes]:
            for reference in [entry] if isinstance(entry, str) else entry:
                if reference and "--" in reference:
                    yield reference.partition("--")[0]


def _read_object(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (TypeError, ValueError):
        raise InputError(f"{path} does not hold a JSON object.") from None


def _digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
