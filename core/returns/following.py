"""Compare a returning applicant with the plans that they were given.

A plan is exact, and the letter's words are not: they round an amount, and say "wait 9 months" where the plan
has 2.75 years in the job. A real row is not exact either, since a bureau counts whole months and rounds its
ratios. So one who did what the words said has followed the plan, even where their row differs in such digits.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from core.answers import Change
from core.arrays import Array
from core.explanation.sentences import Sentences
from core.features.schema import Schema
from core.letters.wording import change_of

# The JSON of an answer, or of one of its alternatives.
Json = Mapping[str, Any]

# A value that differs from the plan's by at most this share of the planned change is the plan's, rounded.
ROUNDING = 0.1
# A number that passed through float32 is off by up to this share of it.
NOISE = 2e-7


class Progress:
    """How far an applicant who was at the point `own`, and is now at `point`, has come with one plan.

    `months_passed` are the whole months since the plan was given.
    """

    def __init__(self, schema: Schema, plan: Json, own: Array, point: Array, months_passed: int = 0) -> None:
        self._schema, self._own, self._point, self._months_passed = schema, own, point, months_passed
        self._changes = list(map(change_of, plan["changes"]))
        self._goal, self._months = schema.point(plan["counterfactual"]), plan.get("months") or 0
        self._is_unknown, self._has_ranges = schema.is_unknown(point), plan.get("ranges_proved") is not None
        # A change that only follows from others was never asked for.
        self._asked = [change for change in self._changes if not change.follows]
        self.unmet = [change for change in self._asked if not self._is_made(change)]

    @property
    def share_left(self) -> float:
        """The share of the plan that is still to be done, as the mean over its changes."""
        return sum(map(self._share_left, self.unmet)) / max(len(self._asked), 1)

    @property
    def is_early(self) -> bool:
        """True if every step was taken, and all that is missing is time, in which nothing went wrong."""
        has_steps = any(not change.by_itself for change in self._asked)
        return has_steps and all(c.by_itself and self._share_left(c) <= 1 for c in self.unmet)

    @property
    def is_within_ranges(self) -> bool | None:
        """Whether every change lies in its range, or None if the plan has no ranges.

        A change without a range, such as that of a level, has to be met exactly. A follower may be rounded.
        """
        return all(map(self._is_within, self._changes)) if self._has_ranges else None

    @property
    def months_left(self) -> int:
        """The months that the rest of the plan takes, at the plan's own pace."""
        return max(map(self._months_for, self.unmet), default=0)

    def remaining(self, sentences: Sentences) -> list[Change]:
        """Return the changes that are not made yet. Each leads from today's value to the plan's own goal."""
        changes = [replace(change, before=self._value_now(change)) for change in self.unmet]
        return [replace(c, text=sentences.change(c, changes, self.months_left)) for c in changes]

    def as_planned(self) -> Array:
        """Return the applicant's point, with the plan's values wherever it differs only by rounding or time.

        A plan often lies right at a tree's threshold, where a digit would otherwise decide. Every value that
        the plan does not touch, and every larger difference, stays as the applicant has it.
        """
        schema, own, point, goal = self._schema, self._own, self._point, self._goal
        gap, change = np.abs(point - goal), np.abs(goal - own)
        is_step = (change > 0) & (schema.ages_by == 0) & ~schema.windows.has_window
        is_near = is_step & (gap <= np.maximum(ROUNDING * change, schema.step * ~schema.is_integer))
        is_near |= is_step & schema.is_follower & schema.agrees(point, goal)
        for column in np.flatnonzero(schema.ages_by).tolist():
            is_near[column] = self._has_only_aged(column)
        is_near &= schema.is_own_number & ~self._is_unknown & ~schema.is_unknown(goal)
        return schema.derive(np.where(is_near, goal, point), point)

    def _is_made(self, change: Change) -> bool:
        """To go further the same way is to make a change too."""
        column = self._schema.columns[change.feature]
        value, goal = self._point[column], self._goal[column]
        if self._is_unknown[column]:
            return False
        # The applicant was asked for the value, and not told which would pass.
        if change.before is None or self._is_within(change):
            return True
        if self._schema.is_category[column]:
            return False
        if change.by_itself and self._has_aged_enough(column):
            return True
        return bool((goal - value) * np.sign(goal - self._start(change)) <= NOISE * abs(goal))

    def _is_within(self, change: Change) -> bool:
        column = self._schema.columns[change.feature]
        value, goal = self._point[column], self._goal[column]
        if change.follows and self._schema.agrees(value, goal):
            return True
        return bool(change.range.min <= value <= change.range.max if change.range else value == goal)

    def _start(self, change: Change) -> float:
        """Return where a change starts from. Advice to slow a feature's aging points against that aging."""
        column = self._schema.columns[change.feature]
        aging = 0 if change.by_itself else self._months * self._schema.ages_by[column]
        return float(self._own[column] + aging)

    def _has_aged_enough(self, column: int) -> bool:
        """Return whether a feature that ages has come as far as the plan's wait takes it.

        It may be short by less than a month. Once the months have really passed, it may be short by a month,
        or by less than one unit where it is counted in whole ones, such as years. It never goes back, as it
        does after a change of job or a new late payment.
        """
        pace, value = self._schema.ages_by[column], self._point[column]
        short, gained = np.sign(pace) * np.array([self._goal[column] - value, value - self._own[column]])
        if not pace or gained < 0:
            return False
        if self._months_passed < self._months:
            return bool(gained > 0 and short < abs(pace) * (1 - ROUNDING))
        return bool(short <= abs(pace) * (1 + ROUNDING) or (short < 1 and value % 1 == 0))

    def _has_only_aged(self, column: int) -> bool:
        """Return whether time alone explains the way from the plan's value of a feature to today's."""
        pace, months_beyond = self._schema.ages_by[column], max(self._months_passed - self._months, 0)
        # A plan leaves a protected feature as it was, and is verified with it aged too.
        months_beyond += self._months * self._schema.is_protected[column]
        beyond = np.sign(pace) * (self._point[column] - self._goal[column])
        most = max(abs(pace) * (months_beyond + 1), self._schema.step[column]) * (1 + ROUNDING)
        return bool(beyond <= most and self._has_aged_enough(column) if beyond < 0 else beyond <= most)

    def _share_left(self, change: Change) -> float:
        """It is above 1 where the value has moved the wrong way."""
        column = self._schema.columns[change.feature]
        way = self._goal[column] - self._start(change)
        if self._is_unknown[column] or self._schema.is_category[column] or not abs(way) > 0:
            return 1.0
        return float((self._goal[column] - self._point[column]) / way)

    def _months_for(self, change: Change) -> int:
        column, share = self._schema.columns[change.feature], self._share_left(change)
        feature = self._schema.features[column]
        if change.by_itself and feature.window_months:
            # A count that is still there after the plan's months, or has risen, has a new event in it.
            is_on_course = share <= 1 and self._months_passed < self._months
            return self._months - self._months_passed if is_on_course else feature.window_months
        entry = feature.meaning_entry
        is_at_once = self._is_unknown[column] or (entry and entry.changes == "chosen")
        return 0 if is_at_once else math.ceil(round(share * self._months, 6))

    def _value_now(self, change: Change) -> Any:
        column = self._schema.columns[change.feature]
        value = float(self._point[column])
        return None if self._is_unknown[column] else self._schema.features[column].value(value)


def nearest(plans: Sequence[Progress]) -> Progress | None:
    """Return the plan with which the applicant has come furthest. Of equal ones, it is the first."""
    return min(plans, key=lambda plan: (bool(plan.unmet), plan.share_left), default=None)
