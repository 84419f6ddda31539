"""Logging that keeps applicants' values out."""

import logging
import traceback
from typing import Any


class Formatter(logging.Formatter):
    """Gives an exception's type and place but not its message, in which libraries quote their input."""

    def formatException(self, exc_info: Any) -> str:
        lines: list[str] = []
        error = exc_info[1]
        while error is not None:
            lines[:0] = [*traceback.format_tb(error.__traceback__), f"{type(error).__qualname__}\n"]
            error = error.__cause__
        return "".join(lines).rstrip()


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
