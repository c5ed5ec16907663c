"""The published HumanEval+ and MBPP+ files: which exist, and how to get them."""

import gzip
import hashlib
import os
import re
import tempfile
import zlib
from pathlib import Path
from typing import Literal, NamedTuple

from steelyard.core.errors import InputError, PlatformError
from steelyard.store.downloads import DownloadError, download
from steelyard.store.files import replacing
from steelyard.store.home import Home

Variant = Literal["", "Mini", "NoExtreme"]

_DEFAULT_HOST = "https://github.com"


class Family(NamedTuple):
    title: str
    file_stem: str
    id_prefix: str
    default_version: str
    override_variable: str
    highest_number: int
    costly_tasks: tuple[int, ...]
    """Those whose inputs keep a typical solution busy the longest, costliest first."""


FAMILIES = {
    "humaneval": Family(
        "HumanEval+",
        "HumanEvalPlus",
        "HumanEval",
        "v0.1.10",
        "HUMANEVAL_OVERRIDE_PATH",
        163,
        (139, 15, 130, 36, 83, 59, 94),
    ),
    "mbpp": Family(
        "MBPP+",
        "MbppPlus",
        "Mbpp",
        "v0.2.0",
        "MBPP_OVERRIDE_PATH",
        974,
        (599, 255, 392, 271, 603, 123, 592, 389, 589, 300, 84, 583),
    ),
}

# SHA-256 of the uncompressed file. A release that is not here is pinned by its first download.
_CHECKSUMS = {
    "HumanEvalPlus-v0.1.10": "42526ec0e7d5f3ee0b06d6ced98f8c8bae3d76519151bfb3d36f79010645bd7f",
    "HumanEvalPlus-Mini-v0.1.10": (
        "78fbba8865b20c5a979cda6e02fd72538e1762e65980af7d1a6e93c3e87e93af"
    ),
    "HumanEvalPlus-NoExtreme-v0.1.10": (
        "3c5aa88735e442f327030f7097f9443ee173419e0db2a75b1c12730415398e88"
    ),
    "HumanEvalPlus-v0.1.9": "50d50fda1ecf4c9168d762456ae29c1d8b8b922e68c66964f7891c98d93a04b7",
    "HumanEvalPlus-Mini-v0.1.9": "d2e5c6eddeacde99ede12d38fd204d358ca6eff0c4af12c7597289dd94f1ab71",
    "HumanEvalPlus-NoExtreme-v0.1.9": (
        "5ae3d4866725ecf5ff0caa636cc48566279575fb64dbfd1b0d6b94175c45ef0d"
    ),
    "MbppPlus-v0.2.0": "b54e762755248ca411b523c917fa9f93c07b5ff2966bf60b3917b853926a3dad",
    "MbppPlus-NoExtreme-v0.2.0": "2682a29850fb17185106b2f40e72d1ebe7091b7393c576cff71b60e83c42ed33",
    "MbppPlus-v0.1.0": "a855b9de667baea8e2f8aa61f898767a7336872208a85222b35622545e819fe9",
    "MbppPlus-NoExtreme-v0.1.0": "6121d9ab442babcb4e365829f46bdb0ef4e1f89e10f23e0aad487bc20ce9ce66",
}


class Release(NamedTuple):
    family: Family
    variant: Variant
    version: str

    @property
    def file_stem(self) -> str:
        return "-".join(filter(None, (self.family.file_stem, self.variant)))

    @property
    def name(self) -> str:
        return f"{self.file_stem}-{self.version}"

    @property
    def url(self) -> str:
        host = os.environ.get("STEELYARD_RELEASE_HOST", _DEFAULT_HOST).rstrip("/")
        project = f"evalplus/{self.family.file_stem.lower()}_release"
        return f"{host}/{project}/releases/download/{self.version}/{self.file_stem}.jsonl.gz"


def choose_release(family: Family, *, mini: bool, noextreme: bool, version: str) -> Release:
    if mini and noextreme:
        raise InputError("--mini and --noextreme name different datasets. Give one of them.")
    if mini and family is FAMILIES["mbpp"]:
        raise InputError("MBPP+ has no Mini variant. Leave out --mini, or use --noextreme.")
    version = family.default_version if version == "default" else "v" + version.removeprefix("v")
    if not re.fullmatch(r"v\d+(\.\d+)*", version):
        raise InputError(f"--version must look like {family.default_version}, not {version[1:]!r}.")
    return Release(family, "Mini" if mini else "NoExtreme" if noextreme else "", version)


def release_name(checksum: str) -> str | None:
    return next((name for name, known in _CHECKSUMS.items() if known == checksum), None)


def downloaded(release: Release, home: Home) -> Path:
    """The release's file, fetched on first use and checked on every use."""
    path = home.downloads / f"{release.name}.jsonl.gz"
    pin = path.with_name(f"{release.name}.sha256")
    pinned = _CHECKSUMS.get(release.name) or (pin.read_text().strip() if pin.exists() else None)
    if path.exists() and pinned and _checksum(path) == pinned:
        return path
    home.downloads.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.downloads) as folder:
        fetched = Path(folder, path.name)
        _fetch(release, fetched)
        found = _checksum(fetched)
        if found is None or found != (pinned or found):
            raise PlatformError(
                f"{release.url} does not have the published checksum. {_way_out(release)}"
            )
        with replacing(pin, durable=True) as file:
            file.write(found.encode())
        fetched.replace(path)
    return path


def _fetch(release: Release, target: Path) -> None:
    try:
        download(release.url, target)
    except DownloadError as error:
        if error.status == 404:
            raise InputError(f"There is no {release.url}. Check --version.") from None
        raise PlatformError(
            f"{release.url} could not be downloaded: {error}. {_way_out(release)}"
        ) from None


def _way_out(release: Release) -> str:
    return f"Try again, or set {release.family.override_variable} to a copy on this machine."


def _checksum(path: Path) -> str | None:
    """None unless the file is whole and gzipped, which an error page is not."""
    try:
        with gzip.open(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return None
