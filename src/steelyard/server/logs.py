"""A server's log: one JSON object to a line, on standard error."""

import logging
import sys
import traceback
from datetime import UTC, datetime

from steelyard.core.jsonvalues import to_json


def log(event: str, level: str = "info", **fields: object) -> None:
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    sys.stderr.write(to_json({"time": time, "level": level, "event": event, **fields}) + "\n")


def log_fault(error: BaseException, **fields: object) -> None:
    log("fault", "error", **fields, traceback="".join(traceback.format_exception(error)))


class LibraryLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log(record.name, record.levelname.lower(), message=self.format(record))
