"""Hold the settings of a lender's training and scoring code that a model's file does not record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from core.arrays import Array
from core.errors import require
from core.features.feature import Feature, is_number
from core.models.formats.fields import plain
from core.models.formats.matching import listed, match_levels


@dataclass(frozen=True)
class Scoring:
    """This is the `scoring` of a registration. A setting that is None has not been stated.

    `codes` has, for a feature, the number that the library is given for each level. `missing_values` are
    numbers that count as missing, and `fill_value` is the number that the library is given in place of a
    missing value. `offset` is added to the log-odds of the second class, or to points. With
    `best_iteration`, the trees that were grown after the best round of early stopping are left out.
    `special_codes` are the numbers that get the points of a scorecard's rows named Special.

    `inferred_codes` names the features whose `codes` were found from scores. Those are certain only as far
    as the scored trees tell codes apart.
    """

    codes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    missing_values: Sequence[float] | None = None
    fill_value: float | None = None
    offset: float | None = None
    best_iteration: bool | None = None
    special_codes: Sequence[float] | None = None
    inferred_codes: Sequence[str] | None = None

    def __post_init__(self) -> None:
        numbers = {
            "codes": [code for codes in self.codes.values() for code in codes.values()],
            "missing_values": self.missing_values or (),
            "special_codes": self.special_codes or (),
            "fill_value": [self.fill_value or 0],
            "offset": [self.offset or 0],
        }
        for name, values in numbers.items():
            require(all(map(is_number, values)), f"scoring.{name}", "Give only finite numbers.")

    @classmethod
    def from_json(cls, fields: Mapping[str, Any] | None) -> Self:
        """Read the settings from JSON data, in which null stands for a setting that is still to be stated."""
        fields = fields or {}
        codes = {name: own for name, own in (fields.get("codes") or {}).items() if own is not None}
        return cls(**{**fields, "codes": codes})

    def to_json(self) -> dict[str, Any]:
        """Return the settings that are stated."""
        return {name: value for name, value in vars(self).items() if value not in (None, {})}

    def effects(self) -> dict[str, str]:
        """Describe each setting that can change a score, by the setting's name."""
        orders = (
            f"'{name}' has the codes {listed([f'{level} = {plain(code)}' for level, code in codes.items()])}"
            for name, codes in self.codes.items()
        )
        missing = " and ".join(str(plain(value)) for value in self.missing_values or ())
        special = " and ".join(str(plain(code)) for code in self.special_codes or ())
        found = {
            "special_codes": special and f"a value of {special} gets the points of the row Special",
            "codes": "; ".join(orders),
            "missing_values": missing and f"a value of {missing} counts as missing",
            "fill_value": self.fill_value is not None and f"a missing value counts as {self.fill_value:g}",
            "offset": self.offset and f"an offset of {self.offset:+g} is added",
            "best_iteration": self.best_iteration and "the trees after the best round are left out",
        }
        return {name: text for name, text in found.items() if text and isinstance(text, str)}

    def codes_of(self, feature: Feature) -> Array:
        """Return the stated code of each of a feature's levels, followed by NaN for null."""
        codes = self.codes[feature.name]
        matches, numbers = match_levels(feature, list(codes)), list(codes.values())
        lacking = [level for level, match in zip(feature.values, matches, strict=True) if match is None]
        require(not lacking, f"scoring.codes.{feature.name}", f"Give a code for {listed(lacking)} too.")
        return np.array([*(numbers[match or 0] for match in matches), np.nan])

    def prepared(self, values: Array) -> Array:
        """Return numbers as the library's trees see them, after `missing_values` and `fill_value`."""
        is_missing = np.isnan(values) | np.isin(values, self.missing_values or ())
        return np.where(is_missing, np.nan if self.fill_value is None else self.fill_value, values)
