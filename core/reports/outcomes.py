"""What a report keeps of one search. Only a challenger needs the applicant's row, until the report ends."""

from collections.abc import Sequence
from typing import NamedTuple

from core.answers import NO_COUNTEROFFER, Answer, Notice, Status
from core.explanation.movement import Movement, movement_of
from core.features.feature import Row
from core.features.schema import Schema


class PlanRows(NamedTuple):
    """A plan as a challenger scores it. Its `steps` are the changes that do not follow from others."""

    input: Row
    counterfactual: Row
    steps: Sequence[tuple[str, Movement]]


class Outcome(NamedTuple):
    """It stands for `weight` declined applicants, and `groups` has its group's index in each column.

    `verdicts` are as in a calibration's `Trial`, and empty where no advice was judged. `offered` is the
    amount of the largest counteroffer. It is 0 where there is none, and None where none was looked for.
    """

    weight: float
    groups: Sequence[int]
    status: Status
    cost: float
    verdicts: str = ""
    levers: Sequence[tuple[str, Movement]] = ()
    reasons: Sequence[str] = ()
    warnings: Sequence[Notice] = ()
    offered: float | None = None
    plan: PlanRows | None = None


def outcome_of(
    schema: Schema, answer: Answer, weight: float, groups: Sequence[int], verdicts: str, *, keeps_rows: bool
) -> Outcome:
    """Reduce an answer to its outcome. A feature that only ages or follows is no lever."""
    steps = [
        (change.feature, movement_of(schema.features[schema.column(change.feature)], change))
        for change in answer.changes
        if not change.follows
    ]
    levers = [step for step in steps if step[1] != "wait"]
    plan = (
        PlanRows(answer.input, answer.counterfactual, steps)
        if keeps_rows and steps and answer.counterfactual
        else None
    )
    reasons = list(dict.fromkeys(reason.code for reason in answer.reasons))
    warnings = [warning for warning in answer.warnings if warning.code != NO_COUNTEROFFER]
    without_offer = 0 if len(warnings) < len(answer.warnings) else None
    offered = answer.counteroffers[0].amount if answer.counteroffers else without_offer
    return Outcome(
        weight, groups, answer.status, answer.cost or 0, verdicts, levers, reasons, warnings, offered, plan
    )
