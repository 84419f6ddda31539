"""Make a notice's three documents. They have the same words in the same order."""

import base64
from datetime import datetime

from app.http.printable import PrintablePage
from core.letters.layout import as_pdf
from core.letters.notice import DeclineNotice, LetterPart
from model_store.letters import Documents

PAGE = PrintablePage("app.letters", "notice", has_images=True)


def documents_of(notice: DeclineNotice, logo: bytes | None, made_at: datetime) -> Documents:
    html = PAGE.render(notice=notice, logo=logo and base64.b64encode(logo).decode())
    return Documents(as_pdf(notice, logo, made_at), html.encode(), _as_text(notice).encode())


def _as_text(notice: DeclineNotice) -> str:
    """Lines are not wrapped, so that the text fits any mail or template."""
    head = LetterPart(lines=notice.sender), LetterPart(lines=notice.recipient, facts=notice.details)
    blocks = [*_blocks(head[0]), *_blocks(head[1]), notice.banner, notice.title]
    blocks += [block for part in notice.parts for block in _blocks(part)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _blocks(part: LetterPart) -> list[str]:
    facts = (f"{label}: {value}" for label, value in part.facts)
    items = (f"{f'{n}.' if part.is_numbered else '-'} {item}" for n, item in enumerate(part.items, 1))
    return [part.heading, *part.paragraphs, "\n".join(part.lines), "\n".join(facts), "\n".join(items)]
