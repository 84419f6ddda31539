"""Whether an applicant did what their advice said."""

from collections.abc import Mapping, Sequence
from typing import Any

from core.arrays import Array
from core.features.schema import Schema


def unmet(schema: Schema, plan: Mapping[str, Any], point: Array) -> list[str]:
    """Return the features whose advised change `point` has not made.

    To go further the same way is to make it. A change that only follows from others was never asked for.
    """
    months, asked = plan.get("months") or 0, [each for each in plan["changes"] if not each.get("follows")]
    return [change["feature"] for change in asked if not _is_made(schema, change, months, point)]


def within_ranges(schema: Schema, plans: Sequence[Mapping[str, Any]], point: Array) -> bool | None:
    """Whether `point` lies in all the ranges of one of the plans, or None where they have no ranges.

    A change without a range, such as that of a level, has to be met exactly. A follower may be rounded.
    """
    ranged = [plan for plan in plans if plan.get("ranges_proved") is not None]
    found = (all(_is_within(schema, change, point) for change in plan["changes"]) for plan in ranged)
    return any(found) if ranged else None


def _is_made(schema: Schema, change: Mapping[str, Any], months: int, point: Array) -> bool:
    column = schema.columns[change["feature"]]
    before, after = (schema.features[column].position(change[end]) for end in ("before", "after"))
    if schema.is_unknown(point)[column]:
        return False
    # The applicant was asked for the value, and not told which would pass.
    if change["before"] is None:
        return True
    if schema.is_category[column]:
        return point[column] == after
    # Advice to slow a feature's aging points against it.
    start = before if change.get("by_itself") else before + months * schema.ages_by[column]
    return point[column] >= after if after > start else point[column] <= after


def _is_within(schema: Schema, change: Mapping[str, Any], point: Array) -> bool:
    column = schema.columns[change["feature"]]
    if change.get("follows") and schema.agrees(point[column], change["after"]):
        return True
    if ends := change.get("range"):
        return ends["min"] <= point[column] <= ends["max"]
    return point[column] == schema.features[column].position(change["after"])
