"""Write logs as one JSON object a line, and keep applicants' values out of them."""

import logging
import os
import sys
import threading
import time
import traceback
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic_core import to_json

SPOOL_LINES = 10_000
SPOOL_SECONDS = 0.1

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class Formatter(logging.Formatter):
    """Formats a record as JSON. It omits an exception's message, in which libraries quote their input."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = _trace(record.exc_info[1])
        return to_json(entry).decode()


def _trace(error: BaseException | None) -> str:
    lines: list[str] = []
    while error is not None:
        lines[:0] = [*traceback.format_tb(error.__traceback__), f"{type(error).__qualname__}\n"]
        error = error.__cause__
    return "".join(lines).rstrip()


class Spool(logging.Handler):
    """Writes the log from a thread. If nobody reads it, the oldest lines are lost and no request stalls."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._lines: deque[str] = deque(maxlen=SPOOL_LINES)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(self.format(record) + "\n")

    def close(self) -> None:
        self._closing.set()
        self._thread.join(1)
        super().close()

    def _keep_writing(self) -> None:
        while self._lines or not self._closing.is_set():
            time.sleep(SPOOL_SECONDS)
            text = "".join([self._lines.popleft() for _ in range(len(self._lines))]).encode()
            with suppress(OSError):
                while text:
                    text = text[os.write(self._descriptor, text) :]


def configure_logging() -> None:
    """Log warnings and errors, and write each at once. Commands and worker processes use this."""
    _log_to(logging.StreamHandler())


def configure_service_logging(level: str) -> None:
    """Set up the service's log.

    `level` applies only to our loggers, since libraries log URLs and SQL at info.
    """
    logging.root.handlers.clear()
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    _log_to(Spool(sys.stderr.fileno()))
    for package in ("app", "model_store"):
        logging.getLogger(package).setLevel(level.upper())


def _log_to(handler: logging.Handler) -> None:
    handler.setFormatter(Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
