"""The fields of a model that its notices need: the creditor, its commitment, and the lender's own wording."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any
from zoneinfo import available_timezones

from pydantic import AfterValidator, Field, create_model

from app.http.fields import WHOLE, Body, Paragraphs, Text
from core.languages.catalog import check_language
from core.letters.blocks import BLOCKS, PLAIN_BLOCKS, check_block
from core.letters.particulars import Jurisdiction

# What a window envelope can show.
MAX_ADDRESS_LINES, MAX_LINE_LENGTH = 5, 120

# Marks that come along with pasted text, and would hide or reverse a part of an address.
INVISIBLE = re.compile("[\\u200b\\ufeff\\u202a-\\u202e\\u2066-\\u2069]")

_timezones = cache(available_timezones)


def _tidy(line: str) -> str:
    if not (line := " ".join(unicodedata.normalize("NFC", INVISIBLE.sub("", line)).split())):
        raise ValueError("Must not be blank")
    return line


def _timezone(name: str) -> str:
    if name not in _timezones():
        raise ValueError("Must be the name of a time zone, such as America/Chicago or Europe/Berlin")
    return name


Line = Annotated[Text, Field(max_length=MAX_LINE_LENGTH), AfterValidator(_tidy)]
Address = Annotated[
    list[Line], Field(max_length=MAX_ADDRESS_LINES, description="Its lines, without the name.")
]


class Institution(Body):
    name: Line
    address: Address = Field([])
    phone: Line | None = None


class Creditor(Institution):
    """The lender, as its notices name it."""

    jurisdiction: Jurisdiction = Field(description="It chooses the law, the paper, and how numbers read.")
    regulator: Institution | None = Field(None, description="The supervising agency. A US notice needs it.")
    timezone: Annotated[Text, AfterValidator(_timezone)] = Field("UTC", description="It dates the letters.")
    logo_file_id: Text | None = Field(None, description="An uploaded PNG, JPEG or SVG file.")


class Honor(Body):
    """Your commitment: one who follows a letter's plan in time is also assessed by the model that gave it."""

    grace_months: Annotated[int, Field(ge=0, le=120), WHOLE] = Field(
        3, description="A letter is honored for its plan's months and so many more."
    )


if TYPE_CHECKING:
    LetterWords = Body
else:
    LetterWords = create_model(
        "LetterWords",
        __base__=Body,
        __doc__="The lender's own text for any block of a letter. `GET /v1/letters/wording` lists them.",
        **{
            name: (Paragraphs | None, Field(None, description=each.description))
            for name, each in BLOCKS.items()
        },
    )


def check_wording(letter: Mapping[str, Any] | None, *, has_creditor: bool) -> None:
    """Raise an error unless the lender's own wording, which `letter` has by language, can be used."""
    for language, words in (letter or {}).items():
        check_language(language, f"letter.{language}")
        for name, text in words.model_dump(exclude_none=True).items():
            if has_creditor or name not in PLAIN_BLOCKS:
                check_block(name, text, f"letter.{language}.{name}")
