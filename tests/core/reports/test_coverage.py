"""Reports on synthetic applicants, whose true figures are known."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtri

from core.reports.estimates import counted_share, judged_share, weighted_mean, weighted_share
from core.reports.findings import written
from core.reports.groups import Grouping
from core.reports.outcomes import Outcome
from core.reports.sampling import draw_sample
from core.reports.summary import summarize, take_census

JUDGES, FOLDS = 20, 5
MEASURES = "declined_share", "robust_share", "cost", "validity"


class Truth(NamedTuple):
    declined_share: float = 0.4
    robust_share: float = 0.8
    cost: float = 1.44
    validity: float = 0.95


def approvals(random, validities, judges):
    """A verdict rests on the applicant, the judge's harshness and chance, whose variances sum to 1."""
    count = len(validities)
    own, harshness = random.normal(size=(count, 1)), random.normal(size=judges)
    return (
        0.6 * own + 0.48 * harshness + 0.64 * random.normal(size=(count, judges)) < ndtri(validities)[:, None]
    )


def report(seed, sizes, truths, promise=0.95, sample=2000, bands=1):
    """The first column has these groups. The second has `bands` that have nothing to do with anything."""
    random = np.random.default_rng(seed)
    members = np.column_stack([np.repeat(range(len(sizes)), sizes), random.integers(bands, size=sum(sizes))])
    truth = Truth(*np.array(truths)[members[:, 0]].T)
    is_declined = random.random(len(members)) < truth.declined_share
    rows, weights = draw_sample(members[is_declined], sample, seed)
    groups = members[is_declined][rows]
    truth = Truth(*np.array(truths)[groups[:, 0]].T)
    is_robust = random.random(len(rows)) < truth.robust_share
    costs = random.gamma(1.5, truth.cost / 1.5)
    is_asked = np.arange(len(rows))[:, None] % FOLDS == np.arange(JUDGES) % FOLDS
    letters = np.where(is_asked, np.where(approvals(random, truth.validity, JUDGES), "y", "n"), "-")
    outcomes = [
        Outcome(weight, own, "robust", cost, "".join(verdicts))
        if robust
        else Outcome(weight, own, "not_found", 0)
        for weight, own, robust, cost, verdicts in zip(
            weights.tolist(), groups.tolist(), is_robust, costs, letters.tolist(), strict=True
        )
    ]
    groupings = [
        Grouping(name, list(map(str, range(column.max() + 1))), column, [])
        for name, column in zip(("sex", "band"), members.T, strict=True)
    ]
    return summarize(take_census(is_declined, groupings), outcomes, [1] * JUDGES, promise)


def holds(interval, truth):
    return interval.min <= truth <= interval.max


def found(result):
    return {(finding.code, finding.column, finding.value) for finding in result.findings}


def test_a_plain_share_has_the_exact_binomial_interval():
    for count, total in (0, 10), (3, 10), (40, 200), (25, 25):
        exact = stats.binomtest(count, total).proportion_ci()
        for share in (
            counted_share(count, total),
            weighted_share(np.arange(total) < count, np.full(total, 7.0)),
        ):
            interval = share.interval()
            assert (interval.min, interval.max) == pytest.approx(tuple(exact), abs=1e-6)


@pytest.mark.parametrize("count", [10, 30, 300])
@pytest.mark.parametrize("costs", [stats.expon(), stats.lognorm(0.75), stats.uniform()])
def test_the_interval_of_a_mean_cost_covers(count, costs):
    draws = costs.rvs((1000, count), random_state=0)
    coverage = np.mean([holds(weighted_mean(own, np.ones(count)).interval(), costs.mean()) for own in draws])
    assert 0.93 <= coverage <= 0.99


@pytest.mark.parametrize(
    ("count", "judges", "validity", "least"),
    [
        *(
            (*size, validity, 0.93)
            for size in [(30, 20), (300, 5), (300, 30)]
            for validity in (0.5, 0.85, 0.99)
        ),
        # The worst case that is known: most declines come from retrains harsher than any of the judges.
        (2000, 10, 0.99, 0.87),
    ],
)
def test_the_interval_of_validity_covers_though_judges_differ(count, judges, validity, least):
    random, asked = np.random.default_rng(0), np.ones((count, judges), dtype=bool)
    tables = (approvals(random, np.full(count, validity), judges) for _ in range(400))
    shares = [judged_share(table, asked, np.ones(count), np.ones(judges)) for table in tables]
    assert np.mean([holds(share.interval(), validity) for share in shares]) >= least


def test_a_known_gap_is_covered_and_found_through_a_stratified_sample():
    sizes, truths = (6000, 400), (Truth(validity=0.99), Truth(0.55, 0.55, 2.2, 0.75))
    declined = np.array(sizes) * [truth.declined_share for truth in truths]
    advised = declined * [truth.robust_share for truth in truths]
    weights = sizes, declined, advised, advised
    overall = Truth(
        *(np.average(each, weights=own) for each, own in zip(zip(*truths, strict=True), weights, strict=True))
    )
    runs, covered, findings = 200, Counter(), Counter()
    for seed in range(runs):
        result = report(seed, sizes, truths, sample=400)
        findings.update(found(result))
        for place, (figures, truth) in enumerate(
            zip([result.overall, *result.groups], [overall, *truths], strict=False)
        ):
            for measure in MEASURES:
                covered[place, measure] += holds(
                    getattr(figures, f"{measure}_interval"), getattr(truth, measure)
                )
    assert min(covered.values()) >= 0.93 * runs and covered.total() >= 0.945 * runs * len(covered)
    codes = "promise_fails", "cost_higher", "advice_rarer", "declined_more"
    assert set(findings) == {(code, "sex", "1") for code in codes}
    assert min(findings.values()) >= 0.9 * runs


@pytest.mark.parametrize("promise", [0.95, None])
def test_many_comparisons_of_equal_groups_seldom_give_a_finding(promise):
    results = [report(seed, (500, 200, 60), [Truth()] * 3, promise, bands=6) for seed in range(150)]
    assert min(result.comparisons for result in results) >= 30
    assert np.mean([bool(result.findings) for result in results]) <= 0.05
    # Without the correction for their number, far more reports would raise an alarm.
    assert np.mean([bool(result.unconfirmed) for result in results]) >= 0.2


def test_without_a_promise_validity_is_held_against_everyone_elses():
    result = report(0, (1500, 600), [Truth(validity=0.99), Truth(validity=0.7)], promise=None)
    assert [each for each in found(result) if each[0] == "validity_lower"] == [("validity_lower", "sex", "1")]


def test_a_small_group_is_said_to_be_so_and_a_tiny_one_has_no_figures():
    large, small, tiny, _ = report(0, (500, 50, 12), [Truth()] * 3).groups
    assert (large.too_small, small.too_small, tiny.too_small) == (False, True, True)
    assert small.cost and tiny.declined and tiny.declined_share == tiny.declined / 12
    assert (tiny.robust_share, tiny.cost, tiny.validity, tiny.statuses) == (None, None, None, {})


def test_levers_and_reasons_are_weighted_and_rounding_is_no_finding():
    def outcomes(weight, group, **fields):
        return [Outcome(weight, [group], "robust", 0.1, **fields)] * 20

    both = outcomes(3, 0, levers=[("debt", "decrease")], reasons=["A"])
    both += outcomes(1, 1, levers=[("debt", "increase"), ("income", "increase")], reasons=["B", "A"])
    census = take_census(np.ones(80, bool), [Grouping("c", ["x", "y"], np.repeat([0, 1], [60, 20]), [])])
    result = summarize(census, both, [], None)
    assert [tuple(vars(each).values()) for each in result.overall.levers] == [
        ("debt", 1, "decrease"),
        ("income", 0.25, "increase"),
    ]
    assert {each.code: each.share for each in result.overall.reasons} == {"A": 1, "B": 0.25}
    assert result.overall.validity is None and not result.findings and not result.unconfirmed


def test_to_supply_a_value_is_another_lever_than_to_raise_it():
    ways = ["increase"] * 30 + ["supply"] * 10
    outcomes = [Outcome(1, [], "robust", 0.1, levers=[("income", way)]) for way in ways]
    levers = summarize(take_census(np.ones(40, bool), []), outcomes, [], None).overall.levers
    assert [(each.direction, each.share) for each in levers] == [("increase", 0.75), ("supply", 0.25)]


def test_rounding_never_flatters():
    assert [written("validity", each) for each in (0.9496, 0.99999, 1, 0)] == ["94.9%", "99.9%", "100%", "0%"]
    assert [written("cost", each) for each in (0.012345, 2, 1234.5)] == ["0.0123", "2.00", "1,234"]
