"""Put a report together from the counts of a file and the outcomes of its searches."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from core.answers import Notice
from core.arrays import Mask
from core.reports.challenger import Challenge
from core.reports.estimates import Share
from core.reports.figures import Cohort, Figures, GroupFigures
from core.reports.findings import Contrast, ReportFinding, compare
from core.reports.groups import Grouping
from core.reports.impact import impact_ratios
from core.reports.outcomes import Outcome


class GroupCount(NamedTuple):
    value: str
    applicants: int
    declined: int
    proxy_auc: float | None = None


@dataclass(frozen=True)
class Census:
    """The counts that need no search: those of all usable rows, and those of each column's groups."""

    applicants: int
    declined: int
    columns: dict[str, list[GroupCount]]


@dataclass(frozen=True, kw_only=True)
class ReportResult:
    """The figures and findings of a report.

    `promise` is the validity that this advice is promised, if any.

    `findings` hold after allowing for all the `comparisons` that were made: where no group differs and the
    promise holds, at most one report in 20 has any. The `unconfirmed` would hold only as the sole comparison.

    `challenger` is null unless the table has the outcomes of enough past loans.
    """

    overall: Figures
    groups: list[GroupFigures]
    promise: float | None
    findings: list[ReportFinding]
    unconfirmed: list[ReportFinding]
    comparisons: int
    warnings: list[Notice]
    challenger: Challenge | None = None


def take_census(
    is_declined: Mask, groupings: Sequence[Grouping], aucs: Mapping[str, Sequence[float | None]] | None = None
) -> Census:
    """`aucs` has the `proxy_auc` of each column's groups."""

    def counts(grouping: Grouping) -> list[GroupCount]:
        members, size = grouping.members, len(grouping.values)
        both = (np.bincount(each, minlength=size).tolist() for each in (members, members[is_declined]))
        return list(map(GroupCount, grouping.values, *both, aucs[grouping.column] if aucs else [None] * size))

    return Census(len(is_declined), int(is_declined.sum()), {each.column: counts(each) for each in groupings})


def summarize(
    census: Census,
    outcomes: Sequence[Outcome],
    judges: Sequence[float],
    promise: float | None,
    warnings: Sequence[Notice] = (),
) -> ReportResult:
    """Return the report. `judges` has the judges' weights, and the answers' own warnings join `warnings`."""
    everyone = Cohort(census.applicants, census.declined, outcomes, judges)
    contrasts, groups = [Contrast(None, None, everyone, None)], []
    for place, (column, counts) in enumerate(census.columns.items()):
        for index, (value, applicants, declined, _) in enumerate(counts):
            inside = [outcome for outcome in outcomes if outcome.groups[place] == index]
            outside = [outcome for outcome in outcomes if outcome.groups[place] != index]
            own = Cohort(applicants, declined, inside, judges)
            others = Cohort(census.applicants - applicants, census.declined - declined, outside, judges)
            contrasts.append(Contrast(column, value, own, others))
        groups += _group_figures(column, counts, [each.own for each in contrasts[-len(counts) :]])
    return ReportResult(
        overall=Figures(**everyone.fields()),
        groups=groups,
        promise=promise,
        warnings=[*warnings, *_commonest_warnings(outcomes)],
        **compare(contrasts, promise)._asdict(),
    )


def _group_figures(
    column: str, counts: Sequence[GroupCount], cohorts: Sequence[Cohort]
) -> list[GroupFigures]:
    rates: dict[str, dict[str, Share]] = defaultdict(dict)
    for count, cohort in zip(counts, cohorts, strict=True):
        for name, rate in cohort.rates.items():
            rates[name][count.value] = rate
    ratios = {name: impact_ratios(own) for name, own in rates.items()}
    figures = []
    for count, cohort in zip(counts, cohorts, strict=True):
        fields: dict[str, Any] = cohort.fields()
        fields.update({name: own.get(count.value) for name, own in ratios.items()})
        figures.append(GroupFigures(column=column, value=count.value, proxy_auc=count.proxy_auc, **fields))
    return figures


def _commonest_warnings(outcomes: Sequence[Outcome]) -> list[Notice]:
    """Return one warning for each code among the outcomes, with its most common message."""
    messages: dict[str, Counter[str]] = defaultdict(Counter)
    for warning in (warning for outcome in outcomes for warning in outcome.warnings):
        messages[warning.code][warning.message] += 1
    notices = []
    for code, counts in messages.items():
        count, message = counts.total(), counts.most_common(1)[0][0]
        extent = f"In {count:,} of {len(outcomes):,} answers, for example: "
        notices.append(Notice(code, message if counts[message] == len(outcomes) else extent + message))
    return notices
