"""A stored dataset is one line of JSON for each item. A file in it is a name and a digest."""

import json
import os
import shutil
from pathlib import Path, PurePath
from typing import Any

from steelyard.core.dataset import Dataset, Item
from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import from_json, simpler, to_json
from steelyard.engine.plan import StoredDataset
from steelyard.store.artifacts import Artifacts
from steelyard.store.files import replacing
from steelyard.store.home import Home

_FILE, _DIGEST = "$file", "sha256"
_FILE_MARK = json.dumps(_FILE).encode()


def store_dataset(dataset: Dataset, artifacts: Artifacts) -> StoredDataset:
    files: dict[PurePath, dict[str, str]] = {}

    def with_files(value: Any) -> Any:
        if not isinstance(value, PurePath):
            return simpler(value)
        if value not in files:
            if not os.path.isfile(value):
                raise ValueError(f"{value} is not a file (to pass a mere path, give it as text)")
            files[value] = {_FILE: value.name, _DIGEST: artifacts.put_file(Path(value))}
        return files[value]

    encode = json.JSONEncoder(default=with_files, separators=(",", ":")).encode
    lines = []
    for item in dataset.items:
        try:
            lines.append(encode((item.id, item.input, item.reference, item.tags)))
        except (TypeError, ValueError, RecursionError, PermissionError) as error:
            raise InputError(
                f"The item {item.id} of {dataset.name} cannot be stored: {error}."
            ) from None
    digest = artifacts.put("\n".join(lines).encode())
    return StoredDataset(name=dataset.name, digest=digest, size=len(lines))


def item_lines(dataset: StoredDataset, artifacts: Artifacts) -> list[bytes]:
    return artifacts.get(dataset.digest).split(b"\n")


def without_reference(line: bytes) -> bytes:
    item_id, item_input, _, _ = from_json(line.decode())
    return to_json([item_id, item_input, None, []]).encode()


class InputFiles:
    """Gives programs copies of a dataset's files, under their own names."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self.decode = json.JSONDecoder(object_hook=self._path_or_object).decode

    def _path_or_object(self, fields: dict[str, Any]) -> Any:
        if fields.keys() != {_FILE, _DIGEST}:
            return fields
        digest, name = os.path.basename(fields[_DIGEST]), os.path.basename(fields[_FILE])
        copy = self._home.cache.folder / "files" / digest / name
        # The date 0 marks a copy that no program has changed.
        if not copy.exists() or copy.stat().st_mtime:
            with self._home.artifacts.open(digest) as stored, replacing(copy) as file:
                shutil.copyfileobj(stored, file)
                file.flush()
                os.utime(file.fileno(), (0, 0))
        return copy


def item_from(line: bytes, files: InputFiles | None = None) -> Item:
    """With `files`, each file is a `Path`. Without, it stays a name and a digest."""
    decode = files.decode if files and _FILE_MARK in line else from_json
    item_id, item_input, reference, tags = decode(line.decode())
    return Item(item_id, item_input, reference, tags or ())
