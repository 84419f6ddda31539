"""Set a notice as a tagged PDF for the archive (PDF/UA-1 and PDF/A-2a), with typst and `notice.typ`.

Users' text reaches typst only as JSON data, so it is never read as markup. The font is Libertinus Serif,
from typst's wheel. A character that it lacks is taken from typst's other fonts, or from the system's.
"""

import json
import re
from dataclasses import asdict
from datetime import datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from core.errors import InputError
from core.letters.notice import DeclineNotice

_TEMPLATE = Path(__file__).with_name("notice.typ").read_bytes()
LOGO_PIXELS_PER_INCH = 300
_LOGO_PAGE = b"""
#set page(width: 60mm, height: 18mm, margin: 0pt, fill: white)
#context {
  let logo = image.with(read("logo", encoding: none))
  if measure(logo(height: 18mm)).width > 60mm { logo(width: 60mm) } else { logo(height: 18mm) }
}
"""


class MissingGlyph(Exception):
    """No font has the notice's character with this `code_point`."""

    def __init__(self, code_point: int) -> None:
        super().__init__()
        self.code_point = code_point


@cache
def _fonts() -> Any:
    import typst

    return typst.Fonts(include_system_fonts=True)


def _compile(source: bytes, logo: bytes, **options: Any) -> bytes:
    """typst takes an image only from a file. The folder that it may read has that and the source, no more."""
    import typst

    with TemporaryDirectory(prefix="trex-letter-") as name:
        (main := Path(name, "main.typ")).write_bytes(source)
        Path(name, "logo").write_bytes(logo)
        return typst.compile(main, root=main.parent, font_paths=_fonts(), **options)


def as_pdf(notice: DeclineNotice, logo: bytes | None, made_at: datetime) -> bytes:
    """The `logo` comes from `printable_logo`. The notice's words stay in memory."""
    from typst import TypstError

    data = {"notice": json.dumps(asdict(notice) | {"has_logo": bool(logo)})}
    options = {"pdf_standards": ["a-2a", "ua-1"], "timestamp": int(made_at.timestamp())}
    try:
        return _compile(_TEMPLATE, logo or b"", sys_inputs=data, **options)
    except TypstError as error:
        # The standards forbid the empty box that would otherwise be printed.
        if found := re.search(r'(?:the text|codepoint) `"(?:\\u\{(\w+)\}|(.))', error.message):
            raise MissingGlyph(int(found[1], 16) if found[1] else ord(found[2])) from None
        raise


def printable_logo(content: bytes) -> bytes:
    """Return an image as a PNG of the size in which it is printed, which keeps every letter small."""
    from typst import TypstError

    try:
        return _compile(_LOGO_PAGE, content, format="png", ppi=LOGO_PIXELS_PER_INCH)
    except TypstError:
        raise InputError(
            "", "This is no image that can be printed. Upload a PNG, JPEG or SVG file."
        ) from None
