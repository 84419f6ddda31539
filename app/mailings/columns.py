"""Read an applicant's name, address and credit report from the columns of a batch's file."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from app.tables.dates import begins_with_day, read_whole_date
from app.tables.spelling import read_number
from core.columns import MISSING, find_name, fold, is_placeholder
from core.errors import InputError, require
from core.languages.catalog import LANGUAGES, catalog_of
from core.letters.particulars import Jurisdiction

Columns = Mapping[str, Sequence[str]]

_WHOSE = "(recipient|applicant|borrower|customer|client|mailing|postal|home)?"
_BUREAU = "(credit|bureau|creditbureau|fico|vantage|schufa)"
_AGENCY = "(credit)?(agency|bureau)"
# The usual names of each detail's column, in small letters without spaces or signs.
USUAL_NAMES = {
    "name": f"{_WHOSE}(full)?name|recipient|nombre(completo)?|empfänger",
    "address": rf"{_WHOSE}(street|(street)?addr(ess)?)(line)?\d?|apt|apartment"
    "|strasse|anschrift|adresse|dirección|calle",
    "city": f"{_WHOSE}(addr(ess)?)?(city|town)|ort|stadt|ciudad|localidad",
    "state": f"{_WHOSE}(addr(ess)?)?(state|province)|provincia",
    "postal_code": f"{_WHOSE}(addr(ess)?)?(zip(code)?|post(al)?code)|plz|postleitzahl|códigopostal",
    "country": f"{_WHOSE}country|land|país",
    "language": "(preferred|letter)?language|sprache|idioma",
    "agency_name": f"{_AGENCY}name|{_AGENCY}",
    "agency_address": f"{_AGENCY}address",
    "agency_phone": f"{_AGENCY}(tele)?phone",
    "score": f"{_BUREAU}score|fico",
    "score_date": f"{_BUREAU}?scoredate|{_BUREAU}date",
    "score_min": f"{_BUREAU}?scoremin",
    "score_max": f"{_BUREAU}?scoremax",
    "score_provider": f"{_BUREAU}?scoreprovider",
    "key_factors": rf"({_BUREAU}?score|{_BUREAU}|key)factors?\d?|factor\d",
}
NAME_PARTS = (
    f"{_WHOSE}(first|given)name|vorname|nombre",
    f"{_WHOSE}middle(name|initial)",
    f"{_WHOSE}((last|family)name|surname)|nachname|apellidos?",
)
HOUSE_NUMBER = re.compile("hausnummer|hausnr|housenumber")
# The street, and the town with any state and ZIP code, in one cell.
WHOLE_ADDRESS = re.compile(r"(.{1,240}?), *([^,]{1,120}(?:, ?[A-Z]{2}(?:,? [\d-]{5,10})?)?)")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def find_columns(given: Columns, extras: Sequence[str], features: Sequence[str]) -> dict[str, list[str]]:
    """Return the columns of each detail: those that are `given`, and else those with a usual name.

    A column that the model reads comes second, since a feature such as `state` may be coded.
    """
    names = [*extras, *features]
    found = {
        detail: [find_name(column, names, f"columns.{detail}") for column in columns]
        for detail, columns in given.items()
    }
    taken = {column for columns in found.values() for column in columns}

    def named(pattern: str, among: Sequence[str]) -> list[str]:
        return [name for name in among if name not in taken and re.fullmatch(pattern, _plain(name))]

    first, middle, last = (named(pattern, extras) for pattern in NAME_PARTS)
    # A German table has the family name under "Name", beside "Vorname".
    if first and (last := last or [name for name in named("name", extras) if _plain(first[0]) == "vorname"]):
        found.setdefault("name", [*first[:1], *middle[:1], *last[:1]])
    for detail, pattern in USUAL_NAMES.items():
        if detail not in found:
            columns = named(pattern, extras) or (
                named(pattern, features) if detail in ("score", "state") else []
            )
            message = f"It could be any of {', '.join(columns)}. Name the column."
            require(len(columns) < 2 or detail in ("address", "key_factors"), f"columns.{detail}", message)
            found[detail] = columns
    if "address" not in given and found["address"]:
        found["address"][1:1] = named(HOUSE_NUMBER.pattern, extras)
    for detail in ("name", "address"):
        message = f"No column has a usual name for it. Choose from: {', '.join(extras) or 'none'}."
        require(found[detail], f"columns.{detail}", message)
    return {detail: columns for detail, columns in found.items() if columns}


def is_day_first(cells: Iterable[str], jurisdiction: Jurisdiction) -> bool:
    """True if dates such as 03/04/2026 begin with the day.

    Where no cell shows it, the local habit decides.
    """
    return begins_with_day(cells, "columns.score_date", usual=jurisdiction == "eu")


class RowReader:
    """Reads one row. Its results are JSON data, which the schemas of a single letter then check."""

    def __init__(self, cells: Mapping[str, Any], columns: Columns) -> None:
        self._cells, self._columns = cells, columns

    def recipient(self, jurisdiction: Jurisdiction) -> dict[str, Any]:
        lines: list[str] = []
        for column in self._columns["address"]:
            if lines and HOUSE_NUMBER.fullmatch(_plain(column)):
                lines[-1] += f" {self._cell(column)}"
            else:
                lines += _lines(self._cell(column))
        parts = {name: self.text(name) for name in ("city", "state", "postal_code")}
        require(lines, "address", "Is empty.")
        for name in ("city", "postal_code"):
            require(parts[name] or name not in self._columns, name, "Is empty.")
        city, state, code = parts.values()
        if not city:
            # The town is then within the address, and a column of states says nothing new.
            lines[-1] += "" if code in " ".join(lines) else f" {code}"
            if len(lines) == 1 and (whole := WHOLE_ADDRESS.fullmatch(lines[0])):
                lines = list(whole.groups())
            require(
                len(lines) > 1, "address", "Has no town. Put it after a comma, or in a column of its own."
            )
        elif jurisdiction == "us":
            # A spreadsheet drops the zeros with which a ZIP code may begin.
            code = code.zfill(5) if code.isdigit() and len(code) in (3, 4) and state else code
            lines.append(f"{', '.join(filter(None, [city, state]))} {code}".strip())
        else:
            lines.append(" ".join(filter(None, [code, city, state and f"({state})"])))
        return {"name": self.text("name"), "address": [*lines, *_lines(self.text("country"))]}

    def language(self) -> str | None:
        """A cell may have a code such as `es-MX`, or a language's name in any of ours."""
        if not (text := fold(self.text("language"))):
            return None
        locales = [catalog_of(language).locale for language in LANGUAGES]
        for language in LANGUAGES:
            if re.split("[- ]", text)[0] in (language, *(fold(each.languages[language]) for each in locales)):
                return language
        raise InputError("language", f"Must be one of the languages {', '.join(LANGUAGES)}.")

    def credit_report(self, shared: Mapping[str, Any], day_first: bool) -> dict[str, Any] | None:
        """`shared` is the mailing's own `credit_report`. Another agency in a row gets none of its address."""
        agency = shared.get("agency", {})
        if (name := self.text("agency_name")) and fold(name) != fold(agency.get("name", "")):
            agency = {"name": name}
        own_agency = {"address": _lines(self.text("agency_address")), "phone": self.text("agency_phone")}
        own = {
            "agency": agency | {name: value for name, value in own_agency.items() if value},
            **{name: self._number(name) for name in ("score", "score_min", "score_max")},
            "score_date": self._date(day_first),
            "score_provider": self.text("score_provider") or None,
            "key_factors": _lines(re.sub("[;|]", "\n", self.text("key_factors", "\n"))) or None,
        }
        report = {**shared, **{name: value for name, value in own.items() if value is not None}}
        return report if report["agency"] or "score" in report else None

    def text(self, detail: str, separator: str = " ") -> str:
        return separator.join(filter(None, map(self._cell, self._columns.get(detail, ()))))

    def _cell(self, column: str) -> str:
        """Only a spreadsheet's own marks for no value count as empty, since Na and Null are family names."""
        text = "" if self._cells.get(column) is None else str(self._cells[column]).strip()
        return "" if is_placeholder(text) or text in ("N/A", "#N/A", "n/a", "NULL", "NaN", "nan") else text

    def _number(self, detail: str) -> float | None:
        text = self.text(detail)
        number = read_number(text, "," if re.search(r",\d\d?$", text) else ".")
        require(not math.isinf(number), detail, "Not a number.")
        return None if math.isnan(number) else number

    def _date(self, day_first: bool) -> date | None:
        if (text := self.text("score_date")).casefold() in MISSING:
            return None
        return read_whole_date(text, day_first, "score_date")


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
