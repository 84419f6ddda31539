"""Print for commands. Users' text is never read as markup, nor obeyed by the terminal."""

import math
import re
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

# These are control characters other than tab and newline, marks that reverse the writing, and lone
# surrogates.
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class CommandFailed(Exception):
    """Ends a command with this message and exit status 1."""


def printable(text: str) -> str:
    """Return the text with every character that a terminal would obey spelled out, such as `\\x1b`."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


class _PlainConsole(Console):
    def render_str(self, text: str, **options: Any) -> Text:
        """Make text printable. Rich passes every string through here, a table's cells and headings too."""
        return super().render_str(printable(text), **options)


def console(stderr: bool = False) -> Console:
    return _PlainConsole(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str | None = None) -> None:
    console().print(text, style=style, soft_wrap=True)


def warn(text: str, heading: str = "Warning") -> None:
    console(stderr=True).print(f"{heading}: {text}", soft_wrap=True)


def write_out(lines: Iterable[bytes], output: Path | None) -> None:
    """Write UTF-8 text to a file or to the standard output. For a terminal, it is made printable first."""
    with output.open("wb") if output else nullcontext(sys.stdout.buffer) as file:
        file.writelines((printable(line.decode()).encode() for line in lines) if file.isatty() else lines)


def percent(share: float) -> str:
    """Write a share as a percentage. It is rounded down, so that it never claims more than was reached."""
    return f"{math.floor(round(share * 1000, 6)) / 10:.1f}%"
