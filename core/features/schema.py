"""A model's features and rules, and the conversion between rows and points.

A *row* maps feature names to values, as a client sends it. A *point* is a float64 vector with the position
of every feature in order (see `Feature`). Arrays of points have the features on their last axis.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, Self

import numpy as np

from core.arrays import Array, Mask, differs
from core.errors import Fault, InputError, inside, require
from core.features.feature import FLOAT32_MAX, Derived, Feature, FeatureList, Row, Value, is_number
from core.features.formulas import refuse
from core.features.labels import check_currency
from core.features.money import Money
from core.features.policy import policy_from_json
from core.features.rules import Rule, rule_from_json
from core.features.windows import Windows

MAX_FEATURES = 2000
CAPS = ("max_change", "max_change_share", "per_month")
# Aging that falls short of a whole step by this share still counts as one. So twelve months at an `ages_by`
# of 0.083 make a year.
NEARLY_A_STEP = 0.005


class Derivation(NamedTuple):
    column: int
    formula: Derived
    sources: list[int]


class PositionSet:
    """A set of positions for each of `width` features, in which many points can be looked up at once.

    The `positions` of column `c` run from the index `starts[c]` up to `starts[c + 1]`.
    """

    def __init__(self, positions: Mapping[int, Sequence[float]], width: int) -> None:
        owners = sorted(column for column, listed in positions.items() if listed)
        self._owners, sizes = np.array(owners, dtype=np.intp), [len(positions[column]) for column in owners]
        self._columns = np.repeat(self._owners, sizes)
        self.starts = np.searchsorted(self._columns, np.arange(width + 1))
        self.positions = np.array([each for column in owners for each in positions[column]], dtype=float)
        # The most positions that any one feature has.
        self.most = max(sizes, default=0)

    def contains(self, points: Array) -> Mask:
        found = np.zeros(points.shape, dtype=bool)
        if self.most:
            hits = points[..., self._columns] == self.positions
            found[..., self._owners] = np.logical_or.reduceat(hits, self.starts[self._owners], axis=-1)
        return found


class Schema(FeatureList):
    """The features in order and the rules between them, with their fields as arrays over the features."""

    def __init__(
        self,
        features: Sequence[Feature],
        rules: Sequence[Mapping[str, Any]] = (),
        policy: Sequence[Mapping[str, Any]] = (),
        currency: str | None = None,
        monthly_budget_share: float | None = None,
    ) -> None:
        require(0 < len(features) <= MAX_FEATURES, "features", f"Give from 1 to {MAX_FEATURES} features.")
        require(any(f.model_input for f in features), "features", "No feature is an input of the model.")
        super().__init__(features)
        self.derivations = self._order_derivations()
        # For each derived feature and each follower, the columns that it reads. A column is listed after
        # those.
        self.sources = self._order_sources()
        self.followers = [column for column in self.sources if features[column].formula]
        self.is_follower = np.array([f.follows is not None for f in features])
        self.currency, self.monthly_budget_share = currency, monthly_budget_share
        self.money, self.windows = Money(features, monthly_budget_share), Windows(features)
        self.has_windows = bool(self.windows.has_window.any())
        self._check_money()

        self.low, self.high = np.array([f.bounds for f in features], dtype=float).T.copy()
        self.unit = np.array([f.cost_scale for f in features], dtype=float)
        self.noise = np.array([f.noise_unit for f in features], dtype=float)
        self.has_levels = np.array([f.has_levels for f in features])
        self.is_category = np.array([f.kind == "category" for f in features])
        self.is_derived = np.array([f.derived is not None for f in features])
        # The features that cannot change by themselves, since they result from others.
        self.is_dependent = self.is_derived | self.is_follower
        self.is_own_number = ~self.has_levels & ~self.is_derived
        self.is_integer = np.array([f.kind == "integer" for f in features])
        self.is_clipped = np.array([f.clip or bool(f.special_values) for f in features]) & (self.noise > 0)
        self.is_protected = np.array([f.protected for f in features])
        self.is_reviewed = all(f.reviewed for f in features)
        self.ages_by = np.array([f.ages_by or 0 for f in features], dtype=float)
        self._has_aging = bool(self.ages_by.any())
        self.step = np.array([f.step or float(f.kind != "real") for f in features])
        self.has_steps = bool(self.step.any())
        # Steps are kept as fractions, so that three steps of 0.1 are 0.3 and not 0.30000000000000004.
        fractions = [Fraction(s).limit_denominator(10**9) if s > 1e-6 else Fraction(s) for s in self.step]
        self.step_ratio = np.array([fraction.as_integer_ratio() for fraction in fractions], dtype=float).T
        self.specials = {c: f.special_positions for c, f in enumerate(features) if f.special_values}
        self.special_positions = PositionSet(self.specials, len(features))
        self.may_rise = np.array([f.change in ("any", "increase") for f in features])
        self.may_fall = np.array([f.change in ("any", "decrease") for f in features])
        self.may_ask = np.array([f.if_missing == "ask" and not f.protected for f in features])
        self.weight = np.array([f.weight for f in features], dtype=float)
        self.min_change = np.array([f.min_change or 0 for f in features]) * ~self.is_dependent
        self.has_min_changes = bool(self.min_change.any())
        # True if the features say what an applicant does, so that advice is a plan of real actions.
        self.has_actions = any(f.meaning or f.follows or f.window_months or f.min_change for f in features)
        # True if followers, a budget or the loan's payment tie such actions together.
        self.has_joint_steps = bool(self.followers or monthly_budget_share or self.money.payment_columns)
        # Each kind of cap on a change that some feature has, by its field's name. A feature without it has
        # infinity.
        self.caps = {
            name: np.array([np.inf if cap is None else cap for cap in caps], dtype=float)
            for name in CAPS
            if (caps := [None if f.follows else getattr(f, name) for f in features]).count(None) < len(caps)
        }
        # For each feature, the Python types of the values that need no conversion to be positions.
        self._plain = [
            () if f.has_levels else (int,) if f.kind == "integer" else (float, int) for f in features
        ]

        self.rules: list[Rule] = []
        for number, fields in enumerate(rules):
            with inside(f"rules.{number}"):
                self.rules.append(rule_from_json(fields, self))
        # Solvers keep the policy as they keep any rule, so it is among the rules too.
        self.policy = policy_from_json(policy, self)
        self.rules += self.policy
        # The features that a rule mentions, and all that they are derived from.
        self.is_ruled = np.zeros(len(features), dtype=bool)
        self.is_ruled[self.underlying([column for rule in self.rules for column in rule.columns])] = True
        # The ruled features, and those that any derived feature or follower reads.
        self.is_linked = self.is_ruled.copy()
        self.is_linked[[source for sources in self.sources.values() for source in sources]] = True

    @classmethod
    def from_json(
        cls,
        features: Sequence[Mapping[str, Any]],
        rules: Sequence[Mapping[str, Any]] = (),
        policy: Sequence[Mapping[str, Any]] = (),
        currency: str | None = None,
        monthly_budget_share: float | None = None,
    ) -> Self:
        """Build a schema from the fields of a registration body that have these names."""
        parsed = []
        for number, fields in enumerate(features):
            with inside(f"features.{number}"):
                parsed.append(Feature.from_json(fields))
        return cls(parsed, rules, policy, currency, monthly_budget_share)

    def _check_money(self) -> None:
        check_currency(self.currency)
        if (share := self.monthly_budget_share) is not None:
            require(is_number(share) and 0 < share <= 1, "monthly_budget_share", "Must be above 0, up to 1.")
            message = "It is a share of the applicant's income. Give a feature the meaning 'income'."
            require(self.money.income is not None, "monthly_budget_share", message)

    def column_meaning(self, meaning: str) -> int | None:
        """Return the first column that has this meaning, if any has."""
        return next((column for column, f in enumerate(self.features) if f.meaning == meaning), None)

    def monthly_income(self, points: Array) -> Array:
        """Return the monthly income at each point, or NaN where it is not known."""
        return self.money.monthly_income(points)

    def _order_sources(self) -> dict[int, list[int]]:
        sources = {derivation.column: derivation.sources for derivation in self.derivations}
        for column, feature in enumerate(self.features):
            if not (formula := feature.formula):
                continue
            with inside(f"features.{column}.follows"):
                for name, place in (formula.recalls | formula.reads).items():
                    if name not in self.columns:
                        refuse(place, f"No feature is named '{name}'.")
                    if (read := self.features[self.columns[name]]).has_levels and not read.level_amounts:
                        refuse(place, f"The levels of '{name}' are not numbers.")
                if feature.name in formula.reads:
                    refuse(formula.reads[feature.name], "A feature cannot follow itself. Put it in was().")
            sources[column] = [self.columns[name] for name in formula.reads]
        try:
            return {c: sources[c] for c in TopologicalSorter(sources).static_order() if c in sources}
        except CycleError as error:
            names = " → ".join(self.names[column] for column in error.args[1])
            first = next(column for column in error.args[1] if self.features[column].formula)
            message = f"Features follow each other in a circle: {names}."
            raise InputError(f"features.{first}.follows", message) from None

    def follow(self, points: Array, own: Array) -> Array:
        """Set the features that follow formulas, in place, for applicants whose `own` points broadcast.

        Such a feature keeps the applicant's value where nothing that its formula reads has moved, where the
        formula has no value, and where the applicant's value is missing or special.
        """
        for column in self.followers:
            formula, read = self.features[column].formula, self.sources[column]
            assert formula
            self.derive(points, own)
            points[..., column] = own[..., column]
            if (has_moved := differs(points[..., read], own[..., read]).any(-1)).any():
                values = formula.value(partial(self._amounts, points), partial(self._amounts, own))
                points[..., column] = self._followed(column, values, has_moved, own)
        return self.derive(points, own)

    def _followed(self, column: int, values: Array, has_moved: Any, own: Array) -> Array:
        """Return a follower's positions, given its formula's values and where what it reads has moved."""
        feature = self.features[column]
        # Adding 0 turns -0.0 into 0.0.
        values = (np.rint(values) if feature.kind == "integer" else np.round(values, 9)) + 0.0
        is_known = np.abs(feature.amounts(values) + 0 * feature.amounts(own[..., column])) <= FLOAT32_MAX
        return np.where(has_moved & is_known, values, own[..., column])

    @staticmethod
    def agrees(sent: Array, exact: Array) -> Mask:
        """Return which values are the exact ones, as a lender may have rounded them."""
        return np.abs(sent - exact) <= 0.005 + 0.01 * np.abs(exact)

    def _amounts(self, points: Array, name: str) -> Array:
        return self.features[self.columns[name]].amounts(points[..., self.columns[name]])

    def _order_derivations(self) -> list[Derivation]:
        found = {}
        for column, feature in enumerate(self.features):
            if feature.derived:
                with inside(f"features.{column}.derived"):
                    sources = [self.column(name) for name in feature.derived.sources]
                    numeric = not any(self.features[source].has_levels for source in sources)
                    require(numeric, "", "A derived feature follows real and integer features only.")
                found[column] = Derivation(column, feature.derived, sources)
        try:
            order = list(TopologicalSorter({c: d.sources for c, d in found.items()}).static_order())
        except CycleError as error:
            names = " → ".join(self.names[column] for column in error.args[1])
            raise InputError(
                "features", f"Derived features follow each other in a circle: {names}."
            ) from None
        return [found[column] for column in order if column in found]

    def point(self, row: Row) -> Array:
        """Validate a row and return its point. An error names every feature at fault."""
        return np.array(self.read(row)[0], dtype=float)

    def read(self, row: Row) -> tuple[list[float], dict[str, Value]]:
        """Validate a row, and return its positions together with the row in full.

        The full row has every feature, with numbers as they were sent and levels as the model declared them.
        """
        positions: list[Any] = list(map(row.get, self.names))
        whole, faults = dict(zip(self.names, positions, strict=True)), []
        if not row.keys() <= whole.keys():
            faults = [Fault(name, "Not a feature of this model.") for name in row if name not in whole]
        others = [
            column
            for column, value in enumerate(positions)
            if type(value) not in self._plain[column] or not -FLOAT32_MAX <= value <= FLOAT32_MAX
        ]
        for column in others:
            try:
                positions[column] = _position(self.features[column], row)
            except InputError as error:
                faults.append(Fault(self.names[column], error.faults[0].message))
        if faults:
            raise InputError(*faults[0], *faults[1:])
        if self.derivations:
            point = np.array(positions, dtype=float)
            for derivation in self.derivations:
                self._fill_derived(point, derivation)
            positions = point.tolist()
        for column in others:
            if (feature := self.features[column]).has_levels or not is_number(whole[feature.name]):
                whole[feature.name] = feature.value(positions[column])
        return positions, whole

    def _fill_derived(self, point: Array, derivation: Derivation) -> None:
        """Compute a derived feature that the client left out, or check the value that it sent.

        A sent value is kept if it roughly agrees with its sources, since lenders round theirs.
        """
        feature, sent = self.features[derivation.column], point[derivation.column]
        value = float(derived_values(derivation, point))
        sources = " and ".join(derivation.formula.sources)
        if math.isnan(sent):
            excused = feature.nullable or np.isnan(point[derivation.sources]).any()
            remedy = "Send the value that your model gets in this case, or register the feature as nullable."
            message = f"Has no finite value, given {sources}. {remedy}"
            require(excused or not math.isnan(value), feature.name, message)
            point[derivation.column] = value
        else:
            agrees = math.isnan(value) or self.agrees(sent, np.array(value))
            require(agrees, feature.name, f"Does not follow from {sources}. Correct it or leave it out.")

    def row(self, point: Array) -> dict[str, Value]:
        return {f.name: f.value(position) for f, position in zip(self.features, point.tolist(), strict=True)}

    def derive(self, points: Array, anchor: Array) -> Array:
        """Recompute derived features in place, wherever their sources differ from `anchor`."""
        for derivation in self.derivations:
            moved = differs(points[..., derivation.sources], anchor[..., derivation.sources]).any(-1)
            kept = anchor[..., derivation.column]
            points[..., derivation.column] = np.where(moved, derived_values(derivation, points), kept)
        return points

    def aged(self, points: Array, months: Array, features: Mask) -> Array:
        """Return `[B, F]` points after `[B]` months in which these features only age.

        A feature ages by whole steps, and stops at the end of its range. A missing or special value stays.
        """
        if not (self._has_aging and (self.ages_by * features).any()):
            return points
        gains, step = months[:, None] * self.ages_by * features, np.where(self.step > 0, self.step, 1)
        gains = np.where(self.step > 0, np.trunc(gains / step + np.sign(gains) * NEARLY_A_STEP) * step, gains)
        aged = np.where(gains == 0, points, np.round(points + gains, 9))
        aged = aged.clip(np.fmin(self.low, points), np.fmax(self.high, points))
        return self.derive(np.where(self.is_unknown(points) | self.is_unknown(aged), points, aged), points)

    def underlying(self, columns: Sequence[int]) -> list[int]:
        """Return the columns, and all columns that they are derived from."""
        return self._with_sources(columns, self.is_derived)

    def driving(self, columns: Sequence[int]) -> list[int]:
        """Return the columns, and all whose change in a plan would change them."""
        return self._with_sources(columns, self.is_dependent)

    def _with_sources(self, columns: Sequence[int], is_traced: Mask) -> list[int]:
        found = set(columns)
        for column, sources in reversed(self.sources.items()):
            if column in found and is_traced[column]:
                found.update(sources)
        return sorted(found)

    def is_unknown(self, points: Array) -> Mask:
        """Return which values are missing or special."""
        return (
            np.isnan(points) | self.special_positions.contains(points) if self.specials else np.isnan(points)
        )

    def examples(self, count: int, seed: int = 0) -> Array:
        """Return synthetic points, uniform over the features' ranges, for trying out a model file."""
        random = np.random.default_rng(seed)
        low, high = np.where(self.is_derived, 0, self.low), np.where(self.is_derived, 0, self.high)
        points = random.uniform(
            low - self.has_levels * 0.499, high + self.has_levels * 0.499, (count, len(self))
        )
        points = np.where([f.kind != "real" for f in self.features], np.round(points) + 0.0, points)
        for derivation in self.derivations:
            points[:, derivation.column] = np.nan_to_num(derived_values(derivation, points))
        return points


def _position(feature: Feature, row: Row) -> float:
    if feature.derived and row.get(feature.name) is None:
        return math.nan
    require(feature.name in row, "", "Missing. A row gives every feature; null is a missing value.")
    return feature.position(row[feature.name])


def derived_values(derivation: Derivation, points: Array) -> Array:
    """Return a derived feature's values by its formula, with NaN where that has no finite value."""
    with np.errstate(all="ignore"):
        values = derivation.formula.value([points[..., source] for source in derivation.sources])
    return np.where(np.abs(values) <= FLOAT32_MAX, values, np.nan)
