"""Fetching one file over HTTP."""

import hashlib
from pathlib import Path

_TIMEOUT_S = 30


class DownloadError(Exception):
    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


def download(url: str, target: Path, sha256: str | None = None) -> None:
    import pooch

    try:
        pooch.HTTPDownloader(timeout=_TIMEOUT_S)(url, str(target), None)
    except OSError as error:  # the errors of `requests` are among them
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP status {status}" if status else error.strerror or "no connection"
        raise DownloadError(cause, status) from None
    with open(target, "rb") as file:
        if sha256 and hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            raise DownloadError("it does not have the published checksum")
