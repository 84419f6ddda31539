"""The parts of a refit, each against a closed form or brute force."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from core import InputError, Model
from core.refits.backpropagation import NetworkTrainer, forward
from core.refits.fitting import family_of, fit_refit, fit_sample
from core.refits.history import Period, fit_past_model, periods_in
from core.refits.logistic import fit_logistic, log_loss
from core.refits.planning import plan_refits
from tests.core.networks import linear, unit_features

LIVE = linear(unit_features(2), [4, 2], -2, cutoff=0.6)
_random = np.random.default_rng(0)
POINTS = _random.random((3000, 2))
OUTCOMES = _random.random(3000) < LIVE.predict(POINTS)


@pytest.fixture(scope="module")
def plan():
    return plan_refits(LIVE, POINTS, OUTCOMES, seed=0)


def load(content):
    return Model(content, LIVE.schema, "1", LIVE.cutoff)


def test_the_logistic_fit_is_the_minimum_of_the_weighted_loss_with_its_penalty():
    weights = np.random.default_rng(1).poisson(1, 3000) * 1.0
    *slopes, intercept = fit_logistic(POINTS, OUTCOMES, weights, ridge=30)
    errors = weights * (expit(POINTS @ slopes + intercept) - OUTCOMES)
    assert [*(errors @ POINTS + 30 * np.array(slopes)), errors.sum()] == pytest.approx([0, 0, 0], abs=0.02)


def test_backpropagation_gives_the_gradient_of_the_log_loss():
    training, weights = (
        NetworkTrainer([2, 3, 1], ["Tanh"], np.random.default_rng(0)),
        np.linspace(0.5, 1.5, 50),
    )

    def loss(vector):
        first, second = vector[:9].reshape(3, 3), vector[9:].reshape(4, 1)
        logits = forward(POINTS[:50], [(first[:-1], first[-1]), (second[:-1], second[-1])], ["Tanh"])[-1]
        return log_loss(logits[:, 0], OUTCOMES[:50], weights) / 50

    vector = np.concatenate([part for affine in training.affines for part in affine], axis=None, dtype=float)
    found = training.gradient(POINTS[:50], OUTCOMES[:50] * 1.0, weights)
    assert found == pytest.approx(approx_fprime(vector, loss), abs=1e-5)


def test_a_file_depends_only_on_its_number_and_child(plan):
    files = [fit_refit(LIVE, plan, POINTS, OUTCOMES, *key) for key in [(0,), (1,), (0, 0), (0, 1), (0, 1)]]
    assert len(set(files)) == 4 and files[-1] == files[-2]


def test_refits_of_a_refit_scatter_around_it_as_refits_do_around_the_table(plan):
    family, corners = family_of(LIVE, plan, POINTS, OUTCOMES), np.array([[0, 0], [1, 0], [0, 1.0]])
    parents = np.array([fit_sample(family, plan, [0, number]).totals(corners) for number in range(40)])
    children = np.array([fit_sample(family, plan, [0, number], 0).totals(corners) for number in range(40)])
    # A child that was independent of its parent would lie twice as far from it, in variance.
    assert 0.65 < np.mean((children - parents) ** 2) / parents.var(0).mean() < 1.45


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        (~OUTCOMES, "swapped"),
        (np.arange(3000) % 2 == 0, "hardly"),
        (LIVE.predict(POINTS) >= 0.6, "own decisions"),
    ],
)
def test_a_wrong_label_is_refused_with_its_cause(outcomes, cause):
    with pytest.raises(InputError, match=cause):
        plan_refits(LIVE, POINTS, outcomes, seed=0)


def test_a_past_model_declines_the_given_share_and_a_later_one_can_keep_its_cutoff(plan):
    past = fit_past_model(LIVE, plan, POINTS, OUTCOMES, declined=0.25)
    assert np.mean(load(past.file).predict(POINTS) < 0.6) == pytest.approx(0.25, abs=0.005)
    later = fit_past_model(LIVE, past.plan, POINTS, OUTCOMES & (np.arange(3000) % 5 > 0), declined=0.25)
    assert np.mean(load(later.file).predict(POINTS) < 0.6) == pytest.approx(0.25, abs=0.005)
    assert np.mean(load(later.at_old_cutoff).predict(POINTS) < 0.6) > 0.35


def test_periods_last_a_year_and_a_retrain_sees_nothing_after_its_day():
    days = np.arange(3000) // 2 * 1.0
    assert periods_in(days, OUTCOMES) == [Period(771, 1136), Period(953, 1318), Period(1135, 1500)]
    assert periods_in(days[:1200], OUTCOMES[:1200]) == []
    latest, every = (days[Period(771, 1136).later_loans(days, on_all)] for on_all in (False, True))
    assert (latest.min(), latest.max(), every.min(), every.max()) == (365, 1135, 0, 1135)
