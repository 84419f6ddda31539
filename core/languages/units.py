"""Write a number with its unit, as a language does."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from babel import numbers

from core.languages.catalog import Catalog

PERCENTAGES = ("percent", "share")
DURATIONS = ("months", "years")
# For each count of digits, the format of a small number, and the size up to which it needs no exponent.
PLAIN_FORMS = [(f"%.{digits}g", 10.0 ** (digits - 2)) for digits in range(18)]


def is_currency(unit: str) -> bool:
    return len(unit) == 3 and unit.isupper() and numbers.is_currency(unit)


def is_free_text(unit: str) -> bool:
    return unit not in PERCENTAGES + DURATIONS and not is_currency(unit)


class NumberFormat:
    """Writes every digit of a number, so that the caller decides on any rounding.

    Babel takes several times as long for a number as an answer has for a sentence. So it is asked once for
    the language's separators, and for what stands before and after the digits.
    """

    def __init__(self, catalog: Catalog, unit: str | None, size: int = 1) -> None:
        """A number is written `size` times as large, as an amount that is counted in thousands is."""
        self._size = 100 if unit == "share" else size
        self._catalog, self._unit, self._decimals, locale = catalog, unit, 0, catalog.locale
        separators = {",": numbers.get_group_symbol(locale), ".": numbers.get_decimal_symbol(locale)}
        self._separators = str.maketrans({ours: its for ours, its in separators.items() if its != ours})
        write: Callable[..., str] = numbers.format_decimal
        if unit in PERCENTAGES:
            write = numbers.format_percent
        elif unit and is_currency(unit):
            write = partial(numbers.format_currency, currency=unit)
            self._decimals = numbers.get_currency_precision(unit)
        self._is_plain = not self._decimals and self._size == 1 and unit not in DURATIONS
        after = f" {unit}" if unit and is_free_text(unit) else ""
        self._affixes = [_affixes(write(sign, locale=locale), after) for sign in (1, -1)]

    def __call__(self, number: Decimal) -> str:
        before, after = self._affixes[number < 0]
        text = before + self._digits(number) + after
        return self._catalog.counted(self._unit, float(number), text) if self._unit in DURATIONS else text

    def plainly(self, number: float, digits: int) -> str | None:
        """The number to so many digits, or None where it needs a `Decimal`, which is much slower."""
        size, (form, limit) = abs(number), PLAIN_FORMS[digits]
        if not (self._is_plain and (1e-4 <= size < limit or size == 0)):
            return None
        before, after = self._affixes[1 if number < 0 else 0]
        text = form % size if size < 999 else f"{size:,.{digits}g}"
        return before + (text.translate(self._separators) if self._separators else text) + after

    def difference(self, number: Decimal) -> str:
        """The distance between two values. That between percentages is in percentage points."""
        if self._unit not in PERCENTAGES:
            return self(number)
        count = float(number.scaleb(2) if self._unit == "share" else number)
        return self._catalog.counted("percentage_points", count, self._digits(number))

    def _digits(self, number: Decimal) -> str:
        """A whole amount of money has no cents, and any other has all of them."""
        size = abs(number if self._size == 1 else number * self._size)
        whole, _, decimals = f"{size:,f}".partition(".")
        decimals = decimals.rstrip("0")
        text = f"{whole}.{decimals.ljust(self._decimals, '0')}" if decimals else whole
        return text.translate(self._separators)


def _affixes(sample: str, suffix: str) -> tuple[str, str]:
    """What stands around the digits of a sample. A currency's letters are kept apart from them."""
    before, after = re.split(r"\d(?:[.,]?\d)*", sample)
    return before + "\N{NO-BREAK SPACE}" * before[-1:].isalpha(), after + suffix
