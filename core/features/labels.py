"""Validate the words that a lender gives for applicants to read."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from core.errors import require
from core.languages.catalog import check_language
from core.languages.units import is_currency, is_free_text

MAX_UNIT = 64
REASON_DIRECTIONS = ("too_high", "too_low", "missing", "level")


def check_text(text: object, field: str) -> None:
    require(isinstance(text, str) and text.strip(), field, "Must be text, and not empty.")


def check_reasons(reasons: Any, field: str) -> None:
    choices = f"Give a sentence for any of {', '.join(REASON_DIRECTIONS)}."
    require(isinstance(reasons, Mapping), field, choices)
    for direction, text in reasons.items():
        require(direction in REASON_DIRECTIONS, f"{field}.{direction}", choices)
        if text is not None:
            check_text(text, f"{field}.{direction}")


def check_unit(unit: Any, field: str) -> None:
    check_text(unit, field)
    require(len(unit) <= MAX_UNIT, field, f"Must have at most {MAX_UNIT} characters.")


def check_translated_unit(unit: Any, original: str | None, field: str) -> None:
    check_unit(unit, field)
    keeps_meaning = unit == original or (is_free_text(unit) and original != "share")
    require(keeps_meaning, field, "Would change what the number means. Translate only a unit's name.")


def translated_fields(translations: object, allowed: Collection[str]) -> Iterator[tuple[str, str, Any]]:
    """Yield the path, name and value of each field in `{language: {name: value}}`."""
    require(isinstance(translations, Mapping), "translations", "Give an object with an entry per language.")
    for language, fields in translations.items():  # type: ignore[attr-defined]
        path, choices = f"translations.{language}", f"A translation has only {', '.join(allowed)}."
        check_language(language, path)
        require(isinstance(fields, Mapping), path, choices)
        for name, value in fields.items():
            require(name in allowed, f"{path}.{name}", choices)
            if value is not None:
                yield f"{path}.{name}", name, value


def check_currency(currency: object) -> None:
    is_code = currency is None or (isinstance(currency, str) and is_currency(currency))
    require(is_code, "currency", "Must be a currency's code in capitals, such as USD or EUR.")


def cap_in_words(name: str, cap: float) -> str:
    """Return how far one of a feature's caps lets it move, such as "at most 600 a month"."""
    if name == "max_change_share":
        return f"at most {100 * cap:g}% of the applicant's own value"
    return f"at most {cap:,.10g}" + " a month" * (name == "per_month")
