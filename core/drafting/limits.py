"""The fields that a column's meaning gives it in a draft: its unit, and how far and how fast it can move."""

import math
import re
from typing import Any

import numpy as np

from core.drafting.amounts import Counting
from core.drafting.recognition import Evidence, Guess
from core.languages.catalog import LANGUAGES, catalog_of
from core.meanings.concepts import MONTHS_IN, read

Fields = dict[str, Any]

# How much of each unit of time passes in a month.
AGES_BY = {"month": 1, "year": 1 / 12, "week": 4.33, "day": 30}
# Where a name gives no unit: nothing about a person lasts more years, or more months, than these.
MOST_YEARS, MOST_MONTHS = 70, 1000
# A ratio whose median is above this is a percentage.
LARGEST_SHARE = 1.5
# A table with so many rows and so few different terms shows all the terms that the lender offers.
ENOUGH_ROWS, MOST_TERMS = 200, 8
# An amount of money moves by the power of ten that goes about so many times into a typical one.
STEPS_IN_TYPICAL = 60


def described(feature: Fields, guess: Guess, column: Evidence, counting: Counting) -> Fields:
    """Return the feature, frozen, with its meaning, its unit, and what time does to it."""
    meaning, fields = guess.meaning, feature | {"meaning": guess.meaning.name, "change": "none"}
    if "values" in feature or guess.fit == "coded":
        return fields | (_worded_terms(feature) if meaning.loan == "term" else {})
    if meaning.unit == "ratio":
        fields["unit"] = "share" if column.typical <= LARGEST_SHARE else "percent"
    if counting.per:
        fields["per"] = counting.per
    if counting.size == 1000:
        fields["unit"] = "thousands"
    if meaning.unit == "time" and (unit := _time_unit(guess, column)):
        fields["unit"] = f"{unit}s"
        if meaning.changes in ("passes", "protected"):
            # Some tables count time backwards from the application, as in -900 days employed.
            fields["ages_by"] = AGES_BY[unit] * (-1 if np.median(column.numbers) < 0 else 1)
    if meaning.changes == "drops_out" and (window := _window(guess)) and 0 in column.distinct:
        # Below zero are codes, such as for an unused card. Having no event is all that time does.
        fields |= {"change": "decrease", "window_months": window, "min": 0}
    return fields


def _window(guess: Guess) -> int | None:
    named = (math.ceil(MONTHS_IN[each]) for each in guess.reading.concepts if each in MONTHS_IN)
    return guess.reading.window_months or next(named, None) or guess.meaning.limits.get("window_months")


def _time_unit(guess: Guess, column: Evidence) -> str | None:
    """Return the unit that the name gives, or else the one that the values leave little doubt about."""
    if stated := next((each for each in guess.reading.concepts if each in AGES_BY), None):
        return stated
    highest = np.quantile(column.numbers, 0.99)
    if guess.meaning.loan == "term":
        return "month" if highest > 10 else "year"
    if guess.meaning.changes == "protected":
        return "year" if guess.reading.has("age") and 30 <= highest <= 130 else None
    if highest <= MOST_YEARS:
        return None if guess.meaning.name.startswith("time_since") else "year"
    return "month" if highest <= MOST_MONTHS else "day"


def counts_years(feature: Fields) -> bool:
    """Return True if a length of time is in years, going by its unit or the text of its levels."""
    levels = (read(re.sub(r"\d", "", str(level))) for level in feature.get("values", ()))
    return feature.get("unit") == "years" or any(level.has("year") for level in levels)


def _worded_terms(feature: Fields) -> Fields:
    """Return words in every language for terms such as `term_60`, if each of them names one number."""
    numbers = {str(level): re.findall(r"\d+", str(level)) for level in feature.get("values", ())}
    if not numbers or any(len(found) != 1 or re.search("[<>+]", level) for level, found in numbers.items()):
        return {}
    unit = "years" if counts_years(feature) else "months"
    if unit == "months" and max(int(found[0]) for found in numbers.values()) <= 10:
        return {}
    labels = {
        language: {level: catalog_of(language).counted(unit, int(n)) for level, [n] in numbers.items()}
        for language in LANGUAGES
    }
    english = labels.pop("en")
    return {"value_labels": english, "translations": {k: {"value_labels": v} for k, v in labels.items()}}


def as_step(feature: Fields, guess: Guess, column: Evidence, high_budget: float | None) -> Fields:
    """Return a `described` feature with the limits of its meaning, if an applicant can move it.

    `high_budget` is the monthly budget of a high earner. It is the pace for one whose income is missing.
    """
    meaning, limits = guess.meaning, dict(guess.meaning.limits)
    if "change" not in limits:
        return feature
    if meaning.loan == "term" and ("values" in feature or guess.fit == "measured"):
        return _as_term(feature, column, limits)
    if "values" in feature or guess.fit == "coded" or feature["min"] == feature["max"]:
        return feature
    ones = 1000 if feature.get("unit") == "thousands" else 1
    if meaning.unit == "ratio":
        size = 100.0 if feature["unit"] == "percent" else 1.0
        step = max(size / 100, feature.get("step", 0))
    else:
        size = column.typical
        step = max(10.0 ** round(math.log10(size / STEPS_IN_TYPICAL)), 1 / ones)
        step = max(step, 1) if feature.get("kind") == "integer" else step
    limits |= {
        "step": _plain(step),
        "min_change": _plain(step * math.ceil(limits["min_change"] * size / step)),
    }
    if meaning.unit == "money":
        limits["min_change"] = _plain(max(step, float(f"{limits['min_change']:.1g}")))
    if "per_month" in limits:
        pace = high_budget / ones if high_budget and meaning.takes_money else limits["per_month"] * size
        limits["per_month"] = _plain(float(f"{pace:.2g}"))
    if not feature.get("nullable"):
        limits.pop("if_missing", None)
    return feature | limits


def _as_term(feature: Fields, column: Evidence, limits: Fields) -> Fields:
    """A plan may choose only a term that the lender offers, as far as the table shows that."""
    choice = {"change": "any", "weight": limits["weight"]}
    if "values" in feature:
        return feature | (choice if "value_labels" in feature else {})
    if feature.get("unit") not in ("months", "years") or feature["min"] == feature["max"]:
        return feature
    shows_all = len(column.numbers) >= ENOUGH_ROWS and len(column.distinct) <= MOST_TERMS
    if shows_all and "special_values" not in feature:
        dropped = ("min", "max", "scale", "noise", "step", "clip")
        kept = {key: value for key, value in feature.items() if key not in dropped}
        levels = {"kind": "ordinal", "values": list(map(_plain, column.distinct)), "encoding": "value"}
        return kept | levels | choice
    steps = (12, 6, 3) if feature["unit"] == "months" else ()
    step = next((step for step in steps if (column.numbers % step == 0).mean() >= 0.7), 6 if steps else 1)
    return feature | limits | {"step": step}


def _plain(number: float) -> int | float:
    number = float(f"{number:.12g}")
    return int(number) if number.is_integer() else number
