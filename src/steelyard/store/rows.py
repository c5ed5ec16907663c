"""Reads users' files of JSON objects: one to a line or in one array, plain or gzipped."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from steelyard.core.errors import InputError

MAX_ROW_CHARACTERS = 64_000_000
MAX_NESTING = 100

_BLOCK_CHARACTERS = 1 << 16
_SPACE = re.compile(r"\s*")
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_decoder = json.JSONDecoder()


class Row(NamedTuple):
    place: str
    fields: dict[str, Any]

    def get(self, name: str, default: Any = None) -> Any:
        """The field of that name or, failing that, of that name in another letter case."""
        if name in self.fields:
            return self.fields[name]
        alike = (value for key, value in self.fields.items() if key.strip().lower() == name)
        return next(alike, default)

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    """A file's bytes, unpacked if it is gzipped. Errors in reading become messages."""
    try:
        with open(path, "rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Copy it again.") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


@contextmanager
def opened_text(path: Path) -> Iterator[IO[str]]:
    with opened(path) as file:
        encoding = json.detect_encoding(file.peek(4)[:4])
        try:
            yield io.TextIOWrapper(file, encoding, errors="surrogateescape")
        except UnicodeError:
            raise InputError(f"{path} is not text. Save it as UTF-8.") from None


def read_rows(path: Path) -> Iterator[Row]:
    """Memory holds one row at a time, however the file is laid out."""
    with opened_text(path) as text:
        scanner = _Scanner(path, text)
        while start := scanner.peek():
            if start == "[":
                yield from scanner.array()
            else:
                yield scanner.row()


def file_stem(path: Path) -> str:
    suffixes = r"(?i)(\.(jsonl|ndjson|json|csv|tsv|txt|parquet|pq))?(\.gz)?$"
    return re.sub(suffixes, "", path.name) or path.name


def check_nesting(row: Row, value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is list or type(inner) is dict
        ]
        if not level:
            return
    raise row.error(_TOO_DEEP)


_TOO_DEEP = f"the row is nested more than {MAX_NESTING} levels deep, which is the limit."


class _Scanner:
    def __init__(self, path: Path, text: IO[str]) -> None:
        self._path, self._text = path, text
        self._buffer, self._position, self._line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not space or a byte order mark, or "" at the end."""
        while True:
            self._advance(_SPACE.match(self._buffer, self._position).end())  # type: ignore[union-attr]
            if self._buffer.startswith("\ufeff", self._position):  # files joined with `cat`
                self._position += 1
            elif self._position < len(self._buffer) or not self._read_more():
                return self._buffer[self._position : self._position + 1]

    def array(self) -> Iterator[Row]:
        self._position += 1
        while self.peek() != "]":
            yield self.row()
            if self.peek() == ",":
                self._position += 1
            elif self.peek() != "]":
                raise self._error("the array needs a comma or a closing bracket here.")
        self._position += 1

    def row(self) -> Row:
        if self.peek() != "{":
            found = self._buffer[self._position :].partition("\n")[0][:40]
            raise self._error(
                f"a row must be a JSON object in braces, but here is {found!r}. Fix or remove it."
            )
        fields, end = self._object()
        if end - self._position > MAX_ROW_CHARACTERS:
            raise self._too_long()
        if not self._buffer.isascii() and UNDECODED_BYTE.search(self._buffer, self._position, end):
            raise self._error("the text is not UTF-8. Save the file as UTF-8.")
        row = Row(self._place(), fields)
        self._advance(end)
        return row

    def _object(self) -> tuple[dict[str, Any], int]:
        while True:
            try:
                return _decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                # No token spans lines, so an error with a line end after it is not a short read.
                if self._buffer.find("\n", error.pos) >= 0 or not self._read_more():
                    raise self._invalid(error) from None
            except RecursionError:
                raise self._error(_TOO_DEEP) from None
            except ValueError:
                raise self._error("a number has more than 4,300 digits, the limit.") from None

    def _invalid(self, error: json.JSONDecodeError) -> InputError:
        # A row that is cut short shows only on the next line. An indented row shows in place.
        if (
            error.doc[self._position : error.pos].partition("\n")[0].strip() == "{"
            and error.colno > 1
        ):
            self._line += error.doc.count("\n", self._position, error.pos)
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        return self._error(f"this is not valid JSON ({cause}). Fix or remove the row.")

    def _read_more(self) -> bool:
        pending = self._buffer[self._position :]
        if len(pending) > MAX_ROW_CHARACTERS:
            raise self._too_long()
        more = self._text.read(max(_BLOCK_CHARACTERS, min(len(pending), MAX_ROW_CHARACTERS // 4)))
        if more:
            self._buffer, self._position = pending + more, 0
        return bool(more)

    def _advance(self, position: int) -> None:
        self._line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _too_long(self) -> InputError:
        return self._error(f"the row is over the limit of {MAX_ROW_CHARACTERS:,} characters.")

    def _place(self) -> str:
        return f"{self._path}, line {self._line}"

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self._place()}: {cause}")
