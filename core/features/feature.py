"""One feature of an applicant: its values, its limits, and what a change of it costs."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self, get_args

import numpy as np

from core.arrays import Array
from core.errors import InputError, inside, require
from core.features.formulas import Formula
from core.features.labels import (
    check_reasons,
    check_text,
    check_translated_unit,
    check_unit,
    translated_fields,
)
from core.meanings import MEANINGS, Meaning

Level = str | int | float
Value = Level | None
Row = Mapping[str, Value]
Kind = Literal["real", "integer", "ordinal", "category"]
Direction = Literal["any", "increase", "decrease", "none"]
IfMissing = Literal["keep", "ask"]
Encoding = Literal["one_hot", "index", "value"]
Period = Literal["week", "month", "year"]

MONTHS_IN: dict[Period, float] = {"week": 12 / 52, "month": 1, "year": 12}
MAX_WINDOW_MONTHS = 1200
FLOAT32_MAX = float(np.finfo(np.float32).max)
BOOLEAN = (bool, np.bool_)
YES_NO_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "t"), True),
    **dict.fromkeys(("false", "no", "n", "f"), False),
}


def is_number(value: object) -> bool:
    """Return whether the value is a number that float32 can hold. Booleans, NaN and infinities are not."""
    is_real = type(value) in (float, int) or (isinstance(value, Real) and not isinstance(value, bool))
    return is_real and -FLOAT32_MAX <= value <= FLOAT32_MAX  # type: ignore[operator]


def require_choice(value: object, choices: Any, field: str) -> None:
    """Raise an error unless the value is a member of a `Literal` type."""
    if value not in get_args(choices):
        raise InputError(field, f"Must be one of {', '.join(get_args(choices))}.")


def level_key(level: Level) -> str | float:
    """Return the key by which levels are compared. The spellings `2`, `2.0` and `"2"` share one."""
    try:
        number = float(level)
    except (ValueError, OverflowError):
        return str(level)
    return number if math.isfinite(number) else str(level)


def yes_or_no(level: Level) -> bool | None:
    """Return True for the likes of 1, "Y" and "true", False for their opposites, and else None."""
    key = level_key(level)
    return (
        YES_NO_WORDS.get(key.strip().casefold()) if isinstance(key, str) else {0.0: False, 1.0: True}.get(key)
    )


@dataclass(frozen=True)
class Derived:
    """How a derived feature is computed from other features. Exactly one field is given."""

    ratio: Sequence[str] | None = None
    product: Sequence[str] | None = None
    linear: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        given = [form for form in (self.ratio, self.product, self.linear) if form]
        require(len(given) == 1, "", "Give exactly one of ratio, product and linear.")
        require(not self.ratio or len(self.ratio) == 2, "ratio", "Name a numerator and a denominator.")
        require(all(map(is_number, (self.linear or {}).values())), "linear", "Use finite coefficients.")

    @property
    def sources(self) -> list[str]:
        return list(self.ratio or self.product or self.linear or ())

    def value(self, sources: Sequence[Any]) -> Any:
        """Return the feature's value from the values of `sources`, which are numpy arrays or tensors."""
        if self.linear:
            return sum(factor * source for factor, source in zip(self.linear.values(), sources, strict=True))
        return sources[0] / sources[1] if self.ratio else math.prod(sources)

    def span(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the lowest and highest `value` over ranges of the sources, which are on the first axis."""
        ends = np.stack([low, high], axis=1)
        if self.linear:
            terms = [factor * pair for factor, pair in zip(self.linear.values(), ends, strict=True)]
            return np.min(terms, 1).sum(0), np.max(terms, 1).sum(0)
        span = ends[0]
        for least, most in ends[1:]:
            if self.ratio:
                # A denominator whose range ends at 0 approaches it from one side, which decides the sign.
                corners = [
                    span / np.where(least == 0, 1e-300, least),
                    span / np.where(most == 0, -1e-300, most),
                ]
                corners = [
                    np.where((least < 0) & (most > 0), s * np.inf, c)
                    for s, c in zip((-1, 1), corners, strict=True)
                ]
            else:
                corners = [span * least, span * most]
            span = np.stack([np.min(corners, (0, 1)), np.max(corners, (0, 1))])
        return span[0], span[1]

    def slopes(self, sources: Sequence[Any]) -> list[Any]:
        """Return the derivative of `value` with respect to each source."""
        if self.linear:
            return list(self.linear.values())
        if self.ratio:
            return [1 / sources[1], -sources[0] / sources[1] ** 2]
        return [math.prod([*sources[:i], *sources[i + 1 :]]) for i in range(len(sources))]


@dataclass(frozen=True)
class Feature:
    """A column of an applicant's row. Its fields are those of the HTTP API.

    Inside `core` a value is a float, its *position*: the number itself, the index of a level, or NaN for
    a missing value.
    """

    name: str
    kind: Kind = "real"
    min: float | None = None
    max: float | None = None
    scale: float | None = None
    noise: float | None = None
    step: float | None = None
    change: Direction = "any"
    weight: float = 1
    values: Sequence[Level] = ()
    encoding: Encoding | None = None
    nullable: bool = False
    special_values: Sequence[Level] = ()
    derived: Derived | None = None
    model_input: bool = True
    clip: bool = False
    label: str | None = None
    reason_code: str | None = None
    max_change: float | None = None
    max_change_share: float | None = None
    per_month: float | None = None
    ages_by: float | None = None
    if_missing: IfMissing = "keep"
    protected: bool = False
    reviewed: bool = True
    unit: str | None = None
    value_labels: Mapping[str, str] = dataclass_field(default_factory=dict)
    translations: Mapping[str, Mapping[str, Any]] = dataclass_field(default_factory=dict)
    meaning: str | None = None
    per: Period | None = None
    follows: str | None = None
    window_months: int | None = None
    min_change: float | None = None
    reasons: Mapping[str, str] = dataclass_field(default_factory=dict)

    def __post_init__(self) -> None:
        require(self.name, "name", "A feature needs a name.")
        require_choice(self.kind, Kind, "kind")
        require_choice(self.change, Direction, "change")
        for field in ("min", "max", "scale", "noise", "step", "weight"):
            value = getattr(self, field)
            require(value is None or is_number(value), field, "Must be a finite number within float32.")
        for field in ("scale", "step", "weight"):
            value = getattr(self, field)
            require(value is None or value >= 1e-30, field, "Must be above 0.")
        require((self.noise or 0) >= 0, "noise", "Must be 0 or more.")
        if any(isinstance(level, BOOLEAN) for level in self.values or ()):
            both = len(self.values) == 2 and all(isinstance(level, BOOLEAN) for level in self.values)
            require(both, "values", "True and false can be levels only together, with no others.")
            object.__setattr__(self, "values", [int(level) for level in self.values])
        if self.has_levels:
            self._check_levels()
        else:
            self._check_number()
        self._check_reach()
        self._check_meaning()
        self._check_words()

    def _check_meaning(self) -> None:
        is_listed = self.meaning is None or self.meaning in MEANINGS
        require(is_listed, "meaning", "The catalogue has no such meaning. GET /v1/meanings lists them.")
        if self.per is not None:
            require_choice(self.per, Period, "per")
        if (window := self.window_months) is not None:
            is_whole = is_number(window) and window == int(window) and 1 <= window <= MAX_WINDOW_MONTHS
            require(is_whole, "window_months", f"Must be a whole number from 1 to {MAX_WINDOW_MONTHS:,}.")
            is_count = not (self.has_levels or self.derived or self.follows or self.ages_by)
            message = "Only a number that neither ages, follows nor is derived can count events."
            require(is_count, "window_months", message)
        if self.formula:
            is_free = not (self.has_levels or self.derived or self.ages_by)
            require(is_free, "follows", "Only a number that neither ages nor is derived can follow others.")

    def _check_words(self) -> None:
        if self.unit is not None:
            check_unit(self.unit, "unit")
        self._check_value_labels(self.value_labels, "value_labels")
        check_reasons(self.reasons, "reasons")
        units, translated = [self.unit], ("label", "value_labels", "unit", "reasons")
        for field, name, value in translated_fields(self.translations, translated):
            if name == "reasons":
                check_reasons(value, field)
            elif name == "value_labels":
                self._check_value_labels(value, field)
            elif name == "unit":
                check_translated_unit(value, self.unit, field)
                units.append(value)
            else:
                check_text(value, field)
        is_text = self.has_levels and not self.numbers
        require(
            not (is_text and any(units)), "unit", f"'{self.name}' has levels of text, which have no unit."
        )

    def _check_value_labels(self, labels: Any, field: str) -> None:
        require(isinstance(labels, Mapping), field, "Give an object with a text for each level.")
        for level, text in labels.items():
            check_text(text, f"{field}.{level}")
            with inside(f"{field}.{level}"):
                self.labelled_position(level)

    def labelled_position(self, level: Level) -> float:
        """Return the position of a key of `value_labels`.

        JSON writes each key as text, even a number or true.
        """
        key, answer = level_key(level), yes_or_no(level)
        return self.yes_no[answer] if self.yes_no and answer is not None else self.position(key)

    def _check_reach(self) -> None:
        for field in ("max_change", "max_change_share", "per_month", "min_change"):
            self.check_cap(field, getattr(self, field))
        require(self.ages_by is None or is_number(self.ages_by), "ages_by", "Must be a finite number.")
        can_age = not self.has_levels and not self.derived
        require(can_age or not self.ages_by, "ages_by", "Only a number that is not derived can age.")
        require_choice(self.if_missing, IfMissing, "if_missing")
        if self.if_missing == "ask":
            require(
                not self.derived, "if_missing", "A derived feature follows others. Ask for those instead."
            )
            require(self.nullable, "if_missing", f"'{self.name}' is never missing, since it is not nullable.")

    def check_cap(self, field: str, value: float | None) -> None:
        """Validate a limit on the size of a change. For an ordinal, the limit counts levels."""
        if value is not None:
            require(is_number(value) and value >= 0, field, "Must be a finite number, 0 or more.")
            is_share = field == "max_change_share"
            fits = self.kind != "category" and not (is_share and self.has_levels)
            require(
                fits, field, f"'{self.name}' has levels, which have no {'share' if is_share else 'distance'}."
            )

    def _check_number(self) -> None:
        for field in ("values", "encoding"):
            require(
                not getattr(self, field), field, f"'{self.name}' needs kind ordinal or category for this."
            )
        for field in ("min", "max"):
            require(self.derived or getattr(self, field) is not None, field, f"'{self.name}' needs a range.")
        require(self.bounds[0] <= self.bounds[1], "min", f"The min of '{self.name}' is above its max.")
        require(all(map(is_number, self.special_values)), "special_values", "Must be finite numbers.")
        whole = self.kind != "integer" or float(self.step or 1).is_integer()
        require(whole, "step", f"'{self.name}' is an integer, so its step is a whole number.")
        require(not self.derived or self.kind == "real", "kind", "A derived feature is real.")
        require(not self.derived or not self.step, "step", "A derived feature follows others, with no step.")

    def _check_levels(self) -> None:
        for field in ("min", "max", "scale", "noise", "step", "derived"):
            require(not getattr(self, field), field, f"'{self.name}' has levels, and this is for numbers.")
        require(self.values, "values", f"List the levels of '{self.name}'.")
        plain = all(isinstance(level, str) or is_number(level) for level in self.values)
        require(plain, "values", "Levels are text or finite numbers.")
        require(len(self._index) == len(self.values), "values", f"'{self.name}' lists a level twice.")
        ordered = self.kind == "ordinal" or self.change in ("any", "none")
        require(ordered, "change", f"'{self.name}' is a category, with no order. Make it an ordinal.")
        if self.encoding:
            require_choice(self.encoding, Encoding, "encoding")
        require(self.encoding != "value" or self.numbers, "encoding", "'value' needs numeric levels.")
        listed = all(level_key(level) in self._index for level in self.special_values)
        require(listed, "special_values", f"List the special levels of '{self.name}' in its values too.")

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        given = {name: value for name, value in fields.items() if value is not None}
        if "derived" in given:
            with inside("derived"):
                given["derived"] = Derived(**given["derived"])
        return cls(**given)

    @cached_property
    def has_levels(self) -> bool:
        return self.kind in ("ordinal", "category")

    @cached_property
    def meaning_entry(self) -> Meaning | None:
        """The catalogue's entry for the feature's `meaning`."""
        return MEANINGS[self.meaning] if self.meaning else None

    @cached_property
    def money_size(self) -> int:
        """How much money a value of 1 is. That is 1000 for an amount whose `unit` is `thousands`."""
        is_money = self.meaning_entry and self.meaning_entry.unit == "money"
        return 1000 if is_money and self.unit == "thousands" else 1

    @cached_property
    def formula(self) -> Formula | None:
        with inside("follows"):
            return None if self.follows is None else Formula(self.follows)

    @cached_property
    def level_amounts(self) -> list[float] | None:
        """The number that each level names, as `term_60` and "60 months" name 60. A special level has NaN.

        It is None if some level names no number, or several.
        """
        if self.numbers or not self.has_levels:
            return self.numbers
        found = [re.findall(r"\d+(?:\.\d+)?", str(level)) for level in self.values]
        for position in self.special_positions:
            found[int(position)] = ["nan"]
        return [float(each[0]) for each in found] if all(len(each) == 1 for each in found) else None

    def amounts(self, positions: Array) -> Array:
        """Return the numbers that these positions stand for, with NaN for a missing or special value."""
        if self.special_values:
            is_special = np.equal.outer(positions, self.special_positions).any(-1)
            positions = np.where(is_special, np.nan, positions)
        if not self.has_levels:
            return positions
        levels = np.rint(np.minimum(np.maximum(positions, 0), len(self.values) - 1))
        return self._amount_table[np.fmax(levels, -1).astype(int)]

    @cached_property
    def _amount_table(self) -> Array:
        """The amount of each level, and then NaN for a missing value."""
        return np.array([*(self.level_amounts or [np.nan] * len(self.values)), np.nan])

    @cached_property
    def _index(self) -> dict[str | float, int]:
        return {level_key(level): index for index, level in enumerate(self.values)}

    @cached_property
    def numbers(self) -> list[float] | None:
        """The levels as numbers, or None if any of them is not a number."""
        keys = [key for key in self._index if isinstance(key, float) and is_number(key)]
        return keys if len(keys) == len(self.values) else None

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest position that advice may ask for."""
        if self.has_levels:
            return 0, len(self.values) - 1
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    @cached_property
    def cost_scale(self) -> float:
        """The size of a change that costs the feature's `weight`."""
        width = 1 if self.kind == "category" or self.derived else self.bounds[1] - self.bounds[0]
        return self.scale or width or 1

    @cached_property
    def noise_unit(self) -> float:
        """The unit of the feature's noise, which σ multiplies.

        It is 0 for levels, constants and derived features.
        """
        if self.has_levels or self.derived or self.min == self.max:
            return 0
        return self.cost_scale if self.noise is None else self.noise

    @cached_property
    def yes_no(self) -> dict[bool, float]:
        """The positions of no and yes, by False and True.

        It is empty unless the feature has just those values.
        """
        if not self.has_levels:
            is_flag = (self.kind == "integer" or self.step == 1) and set(self.bounds) <= {0, 1}
            return {False: 0.0, True: 1.0} if is_flag else {}
        special = set(map(level_key, self.special_values))
        levels = [(yes_or_no(key), index) for key, index in self._index.items() if key not in special]
        found: dict[bool, float] = {answer: index for answer, index in levels if answer is not None}
        return found if len(found) == len(levels) == 2 else {}

    @cached_property
    def special_positions(self) -> list[float]:
        return [self.position(value) for value in self.special_values]

    def position(self, value: object) -> float:
        """Return a value's position, or raise an `InputError` that says which values are allowed."""
        if value is None:
            require(self.nullable, "", "Cannot be null: the feature is not nullable.")
            return math.nan
        if isinstance(value, BOOLEAN):
            allowed = f"one of {', '.join(map(str, self.values))}" if self.has_levels else "a number"
            require(self.yes_no, "", f"True and false are only for a yes/no feature. Give {allowed}.")
            return self.yes_no[bool(value)]
        if self.has_levels:
            key = level_key(value) if isinstance(value, str) or is_number(value) else None  # type: ignore[arg-type]
            if key not in self._index:
                raise InputError("", f"Not a level. Allowed: {', '.join(map(str, self.values))}.")
            return self._index[key]
        if isinstance(value, str) and self.yes_no and value.casefold() in ("true", "false"):
            # A table's True and False may be drafted as 1 and 0, and its rows still hold them as text.
            return self.yes_no[value.casefold() == "true"]
        require(is_number(value), "", "Must be a finite number that float32 can hold.")
        number = float(value)  # type: ignore[arg-type]
        whole = self.kind != "integer" or number.is_integer() or number in self.special_values
        require(whole, "", "Must be a whole number.")
        return number

    def value(self, position: float) -> Value:
        """Return the value at a position. A level has the type that it was declared with."""
        if math.isnan(position):
            return None
        if self.has_levels:
            return self.values[int(position)]
        return int(position) if self._is_whole and position.is_integer() else position

    @cached_property
    def _is_whole(self) -> bool:
        return self.kind == "integer" or float(self.step or 0.5).is_integer()


class FeatureList:
    """Features in order, which can be looked up by name."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = tuple(features)
        self.names = [feature.name for feature in features]
        self.columns = {name: column for column, name in enumerate(self.names)}
        for column, name in enumerate(self.names):
            require(self.columns[name] == column, f"features.{column}.name", f"'{name}' is listed twice.")

    def __len__(self) -> int:
        return len(self.features)

    def column(self, name: str) -> int:
        if name not in self.columns:
            raise InputError("", f"No feature is named '{name}'. The features are: {', '.join(self.names)}.")
        return self.columns[name]
