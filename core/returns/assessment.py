"""Assess a returning applicant twice: by the live model, and by the model and cutoff that advised them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from core.answers import Change, Notice
from core.applicant import scored_point
from core.arrays import Array, differs
from core.errors import Fault, InputError
from core.explanation.sentences import sentences_for
from core.features.feature import Row
from core.features.schema import Schema
from core.returns.following import Json, Progress, nearest

if TYPE_CHECKING:
    from core.models.model import Model

STILL_NEEDED = "The live model no longer has this feature, and the model that gave the advice needs it."


@dataclass(frozen=True, kw_only=True)
class Assessed:
    """What the two models say of a returning applicant.

    `plan` is the number of the plan that was followed, or else of that nearest to done. The first is 0.
    `as_planned` names the features for which `score_then` took the plan's value, from which the applicant's
    differs only by rounding or by time. `failed_policy` has the codes of today's rules that fail.
    """

    followed: bool
    plan: int | None
    remaining: Sequence[Change]
    remaining_months: int
    within_ranges: bool | None
    approved_then: bool
    approved_now: bool
    score_then: float | None
    score_now: float
    as_planned: Sequence[str]
    failed_policy: Sequence[str]
    warnings: Sequence[Notice]

    def decision(self, *, is_committed: bool) -> Literal["approved", "honored", "declined"]:
        """Return the decision. `is_committed` says that the letter has a commitment that still runs."""
        if self.approved_now:
            return "approved"
        is_owed = is_committed and self.followed and self.approved_then
        return "honored" if is_owed and not self.failed_policy else "declined"


def assess_return(
    adviser: "Model", live: "Model", advice: Json, row: Row, months_passed: int, language: str
) -> Assessed:
    """Assess the `row` of one who got this `advice`, which is the JSON of an answer, from the `adviser`."""
    schema, tier = adviser.schema, advice["settings"].get("tier")
    plans = [advice, *advice["alternatives"]] if advice["changes"] else []
    # The two models may have different features, so each gets its own part of the row.
    dropped = set(schema.names).difference(live.schema.names)
    point_now, score_now = scored_point(live, {name: row[name] for name in row if name not in dropped})
    point, warnings = _point_then(schema, advice, plans, {**live.schema.row(point_now), **row})
    own, then, now = schema.point(advice["input"]), *(m.decision.for_advice(tier) for m in (adviser, live))
    failed_policy = [rule.code for rule in now.failed_policy(point_now)]

    def judged(point: Array) -> tuple[float, bool]:
        """A rule that the policy no longer has does not count against the applicant."""
        score = float(adviser.predict(point[None])[0])
        return score, bool(then.passes(score) and not (failed_policy and then.failed_policy(point)))

    score_then, approved_then = (None, False) if warnings else judged(point)
    progress = [Progress(schema, plan, own, point, months_passed) for plan in plans]
    done = [each for each in progress if not each.unmet or (approved_then and each.is_early)]
    best, as_planned = done[0] if done else nearest(progress), []
    for each in done if not (approved_then or warnings) else ():
        score, approved_then = judged(planned := each.as_planned())
        if approved_then:
            best, score_then = each, score
            as_planned = [
                name for name, has in zip(schema.names, differs(planned, point), strict=True) if has
            ]
            break
    ranged = [each.is_within_ranges for each in progress if each.is_within_ranges is not None]
    return Assessed(
        followed=bool(done),
        plan=progress.index(best) if best else None,
        remaining=best.remaining(sentences_for(schema, language)) if best and not done else [],
        remaining_months=best.months_left if best and not done else 0,
        within_ranges=any(ranged) if ranged else None,
        approved_then=approved_then,
        approved_now=bool(now.passes(score_now)) and not failed_policy,
        score_then=score_then,
        score_now=score_now,
        as_planned=as_planned,
        failed_policy=failed_policy,
        warnings=warnings,
    )


def _point_then(schema: Schema, advice: Json, plans: Sequence[Json], row: Row) -> tuple[Array, list[Notice]]:
    """Return a row's point for the model that gave the advice, and a warning if that model cannot score it.

    A feature that has been dropped since must still be sent, unless neither the score nor a plan rests on it.
    """
    inputs = [column for column, feature in enumerate(schema.features) if feature.model_input]
    needed = {schema.names[column] for column in schema.underlying(inputs)}
    needed |= {change["feature"] for plan in plans for change in plan["changes"] if not change.get("follows")}
    names = [feature.name for feature in schema.features if not feature.derived]
    if absent := [Fault(name, STILL_NEEDED) for name in names if name in needed and name not in row]:
        raise InputError(*absent[0], *absent[1:])
    given = {name: row[name] if name in row else advice["input"][name] for name in names}
    # A derived value is taken as it was sent wherever it fits, since lenders round theirs.
    for whole in ({name: row[name] for name in schema.names if name in row} | given, given):
        try:
            return schema.point(whole), []
        except InputError as error:
            unknown = [fault.field for fault in error.faults]
    message = f"The model that gave the advice cannot score this value of {', '.join(unknown)}."
    warning = Notice("unscorable_then", message)
    earlier = {name: advice["input"][name] for name in unknown if name in given}
    return schema.point(given | earlier if earlier else advice["input"]), [warning]
