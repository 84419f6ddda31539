from datetime import date

import numpy as np
import pytest
from scipy.special import expit, logit, ndtr, ndtri
from scipy.stats import beta

from core.calibration import bounds
from core.calibration.backtest import Replay, discount_for, discounted
from core.calibration.curve import Tally, Trial, choose, curve, tally
from core.calibration.grid import MAX_TAUS, next_tau

EQUAL = [1.0] * 19


def flat(tau, bound, robust=200, cost=1.0):
    return Tally(tau, range(robust), cost, bound, bound)


def test_with_no_failure_the_bound_is_near_the_exact_one_for_the_applicants():
    trials = [Trial(number, 0.5, "y" * 19) for number in range(200)]
    [point] = curve([tally(0.2, trials, EQUAL)], 250, EQUAL)
    assert (point.validity, point.cost, point.robust_share) == (1, 0.5, 0.8)
    assert 0.975 < point.validity_lower_bound <= beta.ppf(0.05, 200, 1)


def test_failures_that_come_from_one_adviser_widen_the_bound():
    def bound(fails):
        trials = [Trial(number, 1, ("n" if fails(number) else "y") * 19) for number in range(400)]
        return tally(0.2, trials, EQUAL, advisers=10).bound

    assert bound(lambda number: number < 200 and number % 10 == 0) < bound(lambda number: number < 20) - 0.02


@pytest.mark.parametrize("validity", [0.5, 0.75, 0.9, 0.97, 0.99, 0.999])
def test_the_counts_that_are_asked_for_are_just_enough(validity):
    for needed, ceiling in (
        (bounds.applicants_needed(validity), bounds.applicants_ceiling),
        (bounds.judges_needed(validity), bounds.judges_ceiling),
    ):
        assert ceiling(needed - 1) < validity <= ceiling(needed)


def test_judges_count_by_weight_and_only_where_they_were_asked():
    trials = [Trial(0, 1, "yn-"), Trial(1, 3, "y-y")]
    assert tally(0.2, trials, [1, 4, 2])[2:4] == (2, (1 + 1 + 2) / (1 + 4 + 1 + 2))


def test_one_heavy_judge_promises_no_more_than_one_judge():
    for weights in ([1.0], [1e6, *EQUAL]):
        [point] = curve([flat(0.2, 1.0)], 200, weights)
        assert point.validity_lower_bound == pytest.approx(0.75, abs=1e-4)


@pytest.mark.parametrize("judges", [5, 19])
def test_the_bound_covers_the_truth_though_few_judges_differ_widely(judges):
    """A verdict is a sum of normal effects, of which the judge has 40% of the variance."""
    random, margin = np.random.default_rng(judges), 1.6
    judged = np.arange(200)[:, None] % 5 == np.arange(judges) % 5
    found = []
    for _ in range(200):
        parts = (((1, judges), 0.4), ((200, 1), 0.2), ((200, judges), 0.4))
        approved = sum(random.normal(0, variance**0.5, shape) for shape, variance in parts) < margin
        found.append(bounds.lower_bound(approved & judged, judged, [1.0] * judges))
    assert np.mean(np.array(found) > ndtr(margin)) <= 0.05
    assert np.median(found) > 0.78


def test_a_lucky_tau_is_not_chosen():
    points = curve([flat(0.4, 0.975), flat(0.3, 0.95), flat(0.2, 0.972), flat(0.1, 0.98)], 200, EQUAL)
    assert [choose(points, target).tau for target in (0.9, 0.97, 0.98)] == [0.4, 0.2, 0.1]
    assert choose(points, 0.981) is None


def test_a_tau_that_few_reach_neither_bears_a_promise_nor_spoils_one():
    tallies = [flat(1, 0.5, 1000), flat(0.2, 0.92, 900), flat(0.1, 1.0, 240), flat(0.01, 0.3, 3)]
    assert [p.validity_lower_bound for p in curve(tallies, 5000, EQUAL)] == [0.5, 0.92, 0, 0]


def explore(validity, least_tau=0.0):
    """The points of a study whose cost is linear in the log-odds of τ."""
    tried, tallies = [], []
    while tau := next_tau(curve(tallies, 200, EQUAL), tried):
        tried.append(tau)
        margin = -logit(min(tau, 0.999))
        tallies += [flat(tau, validity(margin), cost=max(1 + margin, 1))] * (tau >= least_tau)
    assert len(tried) == len(set(tried)) <= MAX_TAUS
    return curve(tallies, 200, EQUAL)


@pytest.mark.parametrize("spread", [0.05, 0.5, 4, 6])
def test_the_grid_finds_cheap_promises_however_confident_the_model_is(spread):
    points = explore(lambda margin: min(1.0, ndtr(margin / spread) + 1e-9))
    for target, margin in ((0.9, 1.2816 * spread), (0.97, 1.8808 * spread)):
        assert 1 <= choose(points, target).cost / (1 + margin) < 1.08


def test_the_grid_goes_on_past_a_tau_that_no_judge_approves():
    assert choose(explore(lambda margin: float(margin > 1)), 0.97).tau == pytest.approx(expit(-1), abs=0.02)


def test_the_grid_closes_in_on_the_last_tau_within_reach():
    points = explore(lambda margin: expit(2 * margin), least_tau=0.13)
    assert 0.13 <= choose(points, 0.97).tau < 0.15


@pytest.mark.parametrize("spread", [0.5, 4])
def test_the_grid_also_splits_the_gaps_of_modest_targets(spread):
    points = explore(lambda margin: min(1.0, ndtr(margin / spread) + 1e-9))
    for target in (0.6, 0.7, 0.8, 0.85):
        assert 1 <= choose(points, target).cost / (1 + spread * ndtri(target)) < 1.15


def explore_with_losses(validity, robust):
    """Like `explore`, where smaller τ lose the dearest applicants, which keeps the mean cost level."""
    tried, tallies = [], []
    while tau := next_tau(curve(tallies, 200, EQUAL), tried):
        tried.append(tau)
        tallies.append(flat(tau, validity(tau), robust(tau)))
    return curve(tallies, 200, EQUAL)


def test_level_mean_costs_do_not_hide_the_gap_that_holds_the_target():
    points = explore_with_losses(lambda tau: 0.5 + 0.5 * (tau < 0.23), lambda tau: min(200, int(800 * tau)))
    assert 0.21 < choose(points, 0.95).tau < 0.23


def test_a_target_is_found_between_a_tau_that_is_too_lax_and_one_that_too_few_reach():
    points = explore_with_losses(
        lambda tau: 0.96 + 0.04 * (tau < 0.23), lambda tau: 200 if tau > 0.15 else 60 if tau > 0.05 else 1
    )
    assert choose(points, 0.98).robust_share == 1


def replays(*kept):
    return [
        Replay(date(2020, 1, 1), date(2021, 1, 1), 5000, 0.95, 0.3, 10**6, 1, each, each) for each in kept
    ]


def test_history_discounts_a_bound_by_just_what_past_promises_fell_short():
    assert discount_for([]) == discount_for(replays(0.93, 0.98)) == 0
    assert discounted(0.95, discount_for(replays(0.91, 0.93))) == pytest.approx(0.92, abs=1e-4)
    # The mean is kept here, but one date is more than five points short.
    assert discounted(0.9, discount_for(replays(0.88, 1, 1))) == pytest.approx(0.88, abs=1e-4)
