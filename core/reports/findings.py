"""Find where the promise fails, and which groups fare worse than everyone else."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from core.reports.estimates import TAIL, Estimate, is_above
from core.reports.figures import Cohort, Measure

# The chance that a report has any finding at all, where no group differs and the promise holds.
FALSE_ALARMS = 0.05

Code = Literal["promise_fails", "validity_lower", "cost_higher", "advice_rarer", "declined_more"]

# The codes of findings in the order in which they are listed, each with the measure that it is about.
CODES: dict[Code, Measure] = {
    "promise_fails": "validity",
    "validity_lower": "validity",
    "cost_higher": "cost",
    "advice_rarer": "robust_share",
    "declined_more": "declined_share",
}
WORSE_IF_HIGHER = ("cost", "declined_share")
SENTENCES: dict[Code, str] = {
    "promise_fails": "retrains approve {} of the advice, where {} was promised",
    "validity_lower": "retrains approve {} of the advice, against {} for everyone else",
    "cost_higher": "advice costs {} on average, against {} for everyone else",
    "advice_rarer": "{} of the declined get robust advice, against {} for everyone else",
    "declined_more": "{} are declined, against {} of everyone else",
}


@dataclass(frozen=True)
class ReportFinding:
    """A group that fares worse than everyone else or than the promise.

    For all applicants, `column` is null.
    """

    code: Code
    column: str | None
    value: str | None
    message: str


class Contrast(NamedTuple):
    """A group, and the `others` of its column to compare it with. For all applicants, `others` is None."""

    column: str | None
    value: str | None
    own: Cohort
    others: Cohort | None


class Verdict(NamedTuple):
    """The result of all comparisons.

    `findings` are significant after allowing for the number of `comparisons`. The `unconfirmed` would be
    significant only if each were the sole comparison.
    """

    findings: list[ReportFinding]
    unconfirmed: list[ReportFinding]
    comparisons: int


class _Comparison(NamedTuple):
    """A group's estimate against its `baseline`: everyone else's, or the promised validity."""

    code: Code
    contrast: Contrast
    own: Estimate
    baseline: Estimate | float

    def is_worse(self, tail: float) -> bool:
        if isinstance(self.baseline, float):
            return self.own.interval(tail).max < self.baseline
        if CODES[self.code] in WORSE_IF_HIGHER:
            return is_above(self.own, self.baseline, tail)
        return is_above(self.baseline, self.own, tail)

    def finding(self) -> ReportFinding:
        column, value = self.contrast.column, self.contrast.value
        figures = self.own.value, self.baseline if isinstance(self.baseline, float) else self.baseline.value
        sentence = SENTENCES[self.code].format(*(written(CODES[self.code], each) for each in figures))
        who = "Over all applicants" if column is None else f"Where {column} is “{value}”"
        return ReportFinding(self.code, column, value, f"{who}, {sentence}.")


def compare(contrasts: Sequence[Contrast], promise: float | None) -> Verdict:
    """Make every comparison. Each gets an equal part of FALSE_ALARMS, which is Bonferroni's correction."""
    comparisons = [each for code in CODES for each in _comparisons(code, contrasts, promise)]
    verdict = Verdict([], [], len(comparisons))
    for comparison in comparisons:
        if comparison.is_worse(min(FALSE_ALARMS / len(comparisons), TAIL)):
            verdict.findings.append(comparison.finding())
        elif comparison.is_worse(TAIL):
            verdict.unconfirmed.append(comparison.finding())
    return verdict


def _comparisons(code: Code, contrasts: Sequence[Contrast], promise: float | None) -> Iterator[_Comparison]:
    """Yield the comparisons of one kind.

    Validity is compared with the promise if there is one, and else with everyone else's validity.
    """
    if code == ("validity_lower" if promise else "promise_fails"):
        return
    for contrast in contrasts:
        own = contrast.own.estimates.get(CODES[code])
        others = contrast.others.estimates.get(CODES[code]) if contrast.others else None
        if own and (baseline := promise if code == "promise_fails" else others):
            yield _Comparison(code, contrast, own, baseline)


def written(measure: Measure, figure: float) -> str:
    """Return a figure as text.

    A cost has three digits. A share is never rounded to 0% or 100%, and a validity is never rounded up.
    """
    if measure == "cost":
        return f"{figure:,.0f}" if figure >= 99.95 else f"{figure:#.3g}"
    if measure == "validity" and figure >= 0.001:
        figure = math.floor(round(figure * 1000, 6)) / 1000
    return f"{figure:.0%}" if figure in (0, 1) else f"{min(max(figure, 0.001), 0.999):.1%}"
