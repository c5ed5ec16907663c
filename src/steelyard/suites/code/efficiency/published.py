"""The published EvalPerf dataset, from the Hugging Face Hub."""

import os
import tempfile
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from steelyard.core.errors import PlatformError
from steelyard.store.downloads import DownloadError, download
from steelyard.store.home import Home
from steelyard.store.locks import locked

NAME = "evalperf"

_REPOSITORY = "datasets/evalplus/evalperf"


class _Stored(Struct):
    oid: str
    """The file's SHA-256."""


class _Entry(Struct):
    path: str
    lfs: _Stored | None = None


def published_files(home: Home) -> list[Path]:
    """The Parquet files of its `test` split. The first download pins them."""
    folder = home.downloads / NAME
    with locked(home.locks / NAME):
        if not folder.exists():
            home.downloads.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=home.downloads) as temporary:
                _fetch(Path(temporary, NAME))
                Path(temporary, NAME).rename(folder)
    return sorted(folder.glob("*.parquet"))


def _fetch(folder: Path) -> None:
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    folder.mkdir()
    try:
        download(
            f"{hub}/api/{_REPOSITORY}/tree/main?recursive=true", listing := folder / "tree.json"
        )
        entries = msgspec.json.decode(listing.read_bytes(), type=list[_Entry])
        shards = [
            each for each in entries if each.path.endswith(".parquet") and "test" in each.path
        ]
        if not shards:
            raise DownloadError("it lists no Parquet file of the test split")
        for number, shard in enumerate(sorted(shards, key=lambda each: each.path)):
            url = f"{hub}/{_REPOSITORY}/resolve/main/{quote(shard.path)}"
            download(url, folder / f"{number:05}.parquet", shard.lfs.oid if shard.lfs else None)
    except (DownloadError, msgspec.DecodeError) as error:
        raise PlatformError(
            f"{hub}/{_REPOSITORY} could not be downloaded: {error}. "
            "Try again, or give a copy on this machine as --dataset."
        ) from None
