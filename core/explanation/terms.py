"""How one feature and its values are written in one language."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np

from core.answers import Change, Range
from core.features.feature import Feature, Value
from core.languages.catalog import Catalog
from core.languages.units import NumberFormat, is_currency

# A feature's own `label`, `value_labels` and `reasons`, and a policy's `text`, are in this language.
OWN_LANGUAGE = "en"

# Significant digits: of a present value without a unit and with one, of a goal, and of a range's end.
BARE_DIGITS, UNIT_DIGITS, EXACT_DIGITS, RANGE_DIGITS = 6, 3, 15, 4
# Rounding may ask this much more of an applicant, as a share of the change.
MOST_ROUNDING = 0.01
# The size of a step is rounded to a tenth of the feature's `step` below so many of those.
FEW_STEPS = 100
# Seventeen digits hold any float.
CONTEXTS = {
    rounding: [Context(digits, rounding) for digits in range(RANGE_DIGITS, 18)]
    for rounding in (ROUND_CEILING, ROUND_FLOOR)
}


class Terms:
    """What a translation lacks comes from the feature's own `label`, `value_labels` and `unit`.

    `words` are those of the feature's meaning, and an amount of money without a unit is in the `currency`.

    With `keeps_codes`, a level that has no label is written bare, and yes and no as the feature's own values.
    """

    def __init__(
        self, feature: Feature, catalog: Catalog, keeps_codes: bool, currency: str | None = None
    ) -> None:
        translation = feature.translations.get(catalog.language) or {}
        self.feature, self._catalog, self._keeps_codes = feature, catalog, keeps_codes
        entry, is_own = feature.meaning_entry, catalog.language == OWN_LANGUAGE
        self.words = entry.words(catalog.language) if entry else {}
        own_label = translation.get("label") or (feature.label if is_own else None)
        self.label: str = own_label or self.words.get("label") or feature.label or feature.name
        self.has_label = bool(own_label or self.words)
        self.reasons = {**(feature.reasons if is_own else {}), **(translation.get("reasons") or {})}
        self._is_money = bool(entry and entry.unit == "money" and not feature.has_levels)
        self._unit = translation.get("unit") or feature.unit or (currency if self._is_money else None)
        if feature.money_size != 1:
            self._unit = currency
        if entry and entry.loan == "term" and not self._unit and (feature.numbers or not feature.has_levels):
            self._unit = "months"
        self.number = NumberFormat(catalog, self._unit, feature.money_size)
        self.is_yes_no = bool(feature.yes_no) and not (keeps_codes or self._unit)
        self.is_level = feature.has_levels or self.is_yes_no
        answers = feature.yes_no.items() if self.is_yes_no else ()
        self._labels = {position: catalog["words"]["yes" if yes else "no"] for yes, position in answers}
        for labels in (feature.value_labels, translation.get("value_labels") or {}):
            self._labels |= {feature.labelled_position(level): text for level, text in labels.items()}
        self.has_worded_values = bool(self._unit or self._labels)

    def value(self, value: Value, *, is_exact: bool = False) -> str:
        """A level by its label, or a number with its unit. Cents are never rounded away."""
        position = self.feature.position(value) if self._labels or self.is_level else value
        label = self._labels.get(position)  # type: ignore[arg-type]
        if self.is_level and label:
            return self._catalog["words"]["quoted"].format(label)
        if self.is_level and not self._unit:
            # Bare, a band would read "from 0 to 200 to 200 or more".
            has_bands = any(" to " in str(level) for level in self.feature.values)
            is_bare = (self._keeps_codes and not has_bands) or self.feature.numbers
            return str(value) if is_bare else self._catalog["words"]["quoted"].format(value)
        number: Any = self.feature.numbers[int(position)] if self.is_level else position  # type: ignore[index, arg-type]
        digits = EXACT_DIGITS if is_exact else UNIT_DIGITS if self._unit else BARE_DIGITS
        text = self.number.plainly(number, digits) or self.number(_shortened(number, digits))
        return f"{text} ({label})" if label else text

    def say(self, sentence: str, **blanks: str) -> str:
        """Fill in a sentence. It gets the meaning's label, with which it agrees in number and case."""
        text = sentence.format(label=self.words.get("label") or self.label, **blanks)
        return text[:1].upper() + text[1:]

    def amount(self, value: Value) -> float:
        """Return the number that a value stands for, or NaN."""
        return float(self.feature.amounts(np.array(self.feature.position(value), dtype=float)))

    def bare(self, value: Value) -> str:
        """Return a value exactly, or by its label without quotation marks."""
        return self._labels.get(self.feature.position(value)) or self.value(value, is_exact=True)

    def rounded(self, number: float) -> str:
        """Return a number as a person would say it: whole amounts and percentages, or else three digits."""
        places = {"share": 2 + (abs(number) < 0.1), "percent": int(abs(number) < 10)}.get(self._unit or "")
        if self._is_money or (self._unit and is_currency(self._unit)):
            places = 0 if self.feature.money_size == 1 else 3
        if places is None:
            places = max(0, UNIT_DIGITS - 1 - Decimal(number).adjusted())
        return self.number(Decimal(f"{number:.{places}f}"))

    def round_size(self, size: Decimal) -> Decimal:
        """Return the size of a step as a round number. It is rounded up, so that it is enough."""
        step = Decimal(str(self.feature.step or 0))
        if not step or size < step:
            return size
        step = step if size >= FEW_STEPS * step else step / 10
        return (size / step).to_integral(ROUND_CEILING) * step

    def round_amount(self, size: Decimal) -> str:
        """Return the words for the `round_size` of a step, with "about" where that is not exact."""
        rounded = self.round_size(size)
        if rounded == size:
            return self.number(size)
        return self._catalog["goal"]["about"].format(self.number(rounded))

    def open_goal(self, change: Change) -> str | None:
        """Return "at least" or "at most" a value, if a change's range runs to the feature's own limit."""
        if (within := change.range) is None or self.feature.has_levels:
            return None
        start, end, (low, high) = self.amount(change.before), self.amount(change.after), self.feature.bounds
        if not (within.max >= high if end > start else within.min <= low) or end == 0:
            return None
        value = self.bare(change.after)
        return self._catalog["goal"]["at_least" if end > start else "at_most"].format(low=value, high=value)

    def reached(self, before: float, after: float, within: Range | None) -> str:
        """The value after waiting. A long one, such as 13 months in years, is rounded into its range."""
        slack, rises = MOST_ROUNDING * abs(after - before), after > before
        if within:
            rises = after - within.min <= within.max - after
            slack = min(slack, within.max - within.min)
        rounded, exact = _rounded(after, rises, slack), self.value(after, is_exact=True)
        if _shortened(after, BARE_DIGITS) == Decimal(str(after)) or float(rounded) == after:
            return exact
        return self._catalog["goal"]["about"].format(self.number(rounded))

    def goal(self, before: float, after: float, within: Range | None) -> str:
        """The values to aim for. "At least" and "at most" hold right up to the feature's own limit."""
        if within is None or within.min == within.max:
            return self.value(after, is_exact=True)
        rises = after - within.min <= within.max - after
        near, far = (within.min, within.max) if rises else (within.max, within.min)
        is_stepped = self.feature.step or self.feature.kind == "integer"
        slack = 0 if is_stepped else min(MOST_ROUNDING * abs(after - before), abs(far - near) / 4)
        goals, start = self._catalog["goal"], self.number(_rounded(near, rises, slack))
        if far >= self.feature.bounds[1] if rises else far <= self.feature.bounds[0]:
            return goals["at_least"].format(low=start) if rises else goals["at_most"].format(high=start)
        end = self.number(_rounded(far, not rises, abs(far - near) / 4))
        return goals["between"].format(low=start if rises else end, high=end if rises else start)


def _shortened(number: float, digits: int) -> Decimal:
    exact = Decimal(str(number))
    if isinstance(number, int):
        return exact
    return Decimal(f"{number:.{max(digits, exact.adjusted() + 3)}g}")


def _rounded(number: float, upward: bool, slack: float) -> Decimal:
    """The shortest number of a few digits or more that lies at most `slack` above, or below, this one."""
    exact = Decimal(str(number))
    for context in CONTEXTS[ROUND_CEILING if upward else ROUND_FLOOR] if slack else ():
        if abs(float(rounded := context.plus(exact)) - number) <= slack:
            return rounded
    return exact
