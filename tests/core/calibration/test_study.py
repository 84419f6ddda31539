"""Retrains that shift the live model's logit, so that every verdict has a closed form."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit, ndtr

from benchmarks.bounds import Case, Simulation
from core import Explainer, InputError, Model, Schema, Settings
from core.calibration.coverage import least_taus
from core.calibration.curve import Trial, best_validity, choose, tally
from core.calibration.locks import LockStudy
from core.calibration.sample import draw_sample
from core.calibration.study import Study, calibrate
from core.calibration.validation import CrossValidation, DoubleBootstrap, Holdout
from tests.core.networks import declined, linear, unit_features

VARIANTS = Settings(source="variants")


def shifted(*shifts):
    return [(linear(unit_features(2), [8, 4], shift - 6), 1.0) for shift in (0, *shifts)]


def applicants(model, count):
    return dict(enumerate(declined(model, count)))


def test_a_variant_never_judges_advice_that_was_hedged_against_it():
    variants = shifted(0.5, 0.5, -2)
    live = variants[0][0]
    validation = CrossValidation(live, variants, replace(VARIANTS, theta=1e4))
    # Below a worst loss of a half, every variant that was hedged against approves.
    assert [t.verdicts for t in validation.run(applicants(live, 6), 0.49)] == ["y--", "-y-", "--n"] * 2


def test_neither_the_live_file_nor_a_copy_nor_a_candidate_is_a_judge():
    (live, _), (other, _), (candidate, _) = shifted(-2, 1)
    validation = CrossValidation(
        live, [(live, 1), (other, 1), (live, 2), (other, 0.5), (candidate, 0)], VARIANTS
    )
    assert validation.weights == [1.5]
    with pytest.raises(InputError, match="retrain"):
        CrossValidation(live, [(live, 1), (candidate, 0)], VARIANTS)


@pytest.mark.parametrize("method", ["constrained", "stepwise"])
def test_the_neighborhood_is_judged_on_the_answers_that_requests_get(method):
    variants, settings = shifted(-0.5, -1.2, -3), Settings(sigma=0.05, samples=200, method=method)
    live = variants[0][0]
    rows = applicants(live, 4)
    trials = CrossValidation(live, variants, settings).run(rows, 0.2)
    assert [trial.verdicts for trial in trials] == ["yyn"] * 4
    alone = [Explainer(live).explain(row, settings).cost for row in rows.values()]
    assert [trial.cost for trial in trials] == pytest.approx(alone, rel=1e-3)


def test_the_curve_is_the_share_of_shifts_that_the_margin_outlasts():
    shifts = np.array([0.9, 0.3, -0.13, -0.61, -1.45, -2.9])
    variants = shifted(*shifts)
    live = variants[0][0]
    # With so little spread the risk is the loss, so an answer's logit is that of 1 − τ.
    points = calibrate(
        CrossValidation(live, variants, Settings(source="uniform", spread=1e-6)), declined(live, 12)
    )
    for point in points:
        margin = max(-logit(point.tau), 0)
        assert np.mean(margin + shifts > 0) <= point.validity <= np.mean(margin + 0.06 + shifts > 0)
        assert point.validity_lower_bound <= point.validity and point.robust_share == 1
    assert points[0].validity == pytest.approx(2 / 6) and points[-1].validity == 1
    assert points[0].cost < points[len(points) // 2].cost < points[-1].cost


def test_only_robust_answers_count_and_slices_change_nothing():
    features = [{"name": "x0", "min": 0, "max": 1, "change": "none"}, {"name": "x1", "min": 0, "max": 1}]
    live, other = (linear(features, [8, 4], bias) for bias in (-6, -7))
    rows = [{"x0": x0, "x1": 0} for x0 in (0.1, 0.3, 0.6, 0.7)]
    validation = CrossValidation(live, [(other, 1)], Settings(source="uniform", spread=1e-6))
    study = Study(rows)
    for tau in (1, 0.1):
        study.begin(validation, tau)
        while study.waiting:
            study.advance(validation, study.waiting[:1])
    closest, strict = study.points(validation)
    assert (closest.robust_share, closest.validity, strict.robust_share, strict.validity) == (0.75, 0, 0.5, 1)
    assert strict.cost == pytest.approx((logit(0.9) + 6 - 8 * 0.65) / 4, rel=0.01)


def finish(part, validation, target):
    while part.begin_next_tau(validation, target):
        part.advance(validation, part.waiting)
    return part.points(validation)


@pytest.mark.parametrize("spread", [0.1, 0.6, 3])
def test_a_pilot_finds_a_cheap_promise_with_few_searches_of_the_whole_sample(spread):
    simulation = Simulation(Case(20, 0.1, advisers=10), np.random.default_rng(0))
    simulation.spread, study = spread, Study([{}] * 300)
    point = choose(finish(study, simulation, 0.9), 0.9)
    assert 0.9 < ndtr(-logit(point.tau) / spread) < 0.965 and len(study.taus) <= 3


def test_a_target_out_of_reach_ends_at_about_the_last_tau_that_enough_applicants_reach():
    class Limited(Simulation):
        def run(self, applicants, tau):
            return super().run(applicants, tau) if tau > 0.3 else []

    simulation = Limited(Case(20, 0.1), np.random.default_rng(0))
    simulation.spread = 0.7
    points = finish(Study([{}] * 300), simulation, 0.95)
    assert choose(points, 0.95) is None and 0.3 < choose(points, best_validity(points)).tau < 0.33


def test_a_lock_that_leaves_few_with_advice_is_promised_no_more_than_they_show():
    """Without x0, only the two applicants who already have much of it can be approved."""
    variants = shifted(0.2, -0.1, -0.2, 0.1)
    validation = CrossValidation(variants[0][0], variants, VARIANTS)
    study = Study([{"x0": x0, "x1": 0.1} for x0 in [0.6, 0.6, *[0.1] * 28]])
    finish(study, validation, 0.85)
    locks = finish(LockStudy(study, ["x0", "x1"]), validation, 0.85)
    # Two applicants without a failure show a validity of √0.05 at 95% confidence.
    assert (locks["x0"][0].robust_share, locks["x0"][0].validity) == (2 / 30, 1)
    assert best_validity(locks["x0"]) <= 0.05**0.5
    assert choose(locks["x1"], 0.85).robust_share == 1


def test_a_lock_that_falls_short_at_the_promised_tau_gets_one_smaller_tau():
    """The judges agree with the live model on x0, and take up to 0.18 off the logit for x1."""
    live, *judges = (linear(unit_features(2), [16, 12 - n / 25], -6) for n in range(10))
    validation = Holdout(live, Explainer(live), judges, Settings(source="uniform", spread=1e-6))
    study = Study([{"x0": n / 1000, "x1": 0} for n in range(30)])
    study.begin(validation, 0.459)
    study.advance(validation, study.waiting)
    locked = LockStudy(study, ["x0"])
    assert choose(study.points(validation), 0.85) and not choose(finish(locked, validation, 0.85)["x0"], 0.85)
    study.begin(validation, locked.spare_tau(validation, 0.85))
    study.advance(validation, study.waiting)
    assert -logit(choose(finish(locked, validation, 0.85)["x0"], 0.85).tau) > 0.18
    assert locked.spare_tau(validation, 0.999) is None


def test_a_stand_in_advises_those_whom_it_declines_and_the_other_refits_judge():
    variants = shifted(1, -1, 0.2)
    live, generous, harsh, _ = (model for model, _ in variants)
    stand_ins, settings = [generous, harsh], Settings(source="uniform", spread=1e-6)
    validation = DoubleBootstrap(live, variants, stand_ins, lambda fold: Explainer(stand_ins[fold]), settings)
    rows = draw_sample(validation, np.random.default_rng(0).random((400, 2)), 40).rows
    logits = np.array([8 * row["x0"] + 4 * row["x1"] - 6 for row in rows])
    assert logits[::2].max() < -1 < 0 < logits[1::2].max() < 1
    # Advice that only just passes one of them has the logit −1 or 1 in the live model.
    assert [t.verdicts for t in validation.run(dict(enumerate(rows[:4])), 1)] == ["-nn", "y-y"] * 2


def test_validity_is_that_of_the_worse_end_of_the_ranges():
    def tally_of(*verdicts):
        return tally(0.3, [Trial(n, 1, each) for n, each in enumerate(verdicts * 20)], [1] * 5)

    mixed, far_ends_alone = tally_of("yyyya", "yyyay", "yyfyy"), tally_of("yyyyn", "yyyny", "yyyyy")
    assert mixed.validity == pytest.approx(13 / 15) and mixed.bound == far_ends_alone.bound


def test_a_judge_is_asked_about_the_far_end_of_a_range_too():
    schema = Schema.from_json([{"name": "income", "min": 0, "max": 100, "change": "increase", "step": 1}])
    card = 'feature,bin,points\nincome,"(-inf, 50)",0\nincome,"[50, {0})",100\nincome,"[{0}, inf)",0'
    live, judge = (Model(card.format(end).encode(), schema, cutoff=90, format="points") for end in (80, 60))

    def verdict(**settings):
        holdout = Holdout(live, Explainer(live), [judge], replace(VARIANTS, **settings))
        return holdout.run({0: {"income": 30}}, 1)[0].verdicts

    assert (verdict(), verdict(tolerance=0.1)) == ("y", "a")


def test_one_tau_holds_in_a_small_group_that_retrains_treat_worse():
    """Retrains take 1.5 off the logit where x2 is 1, which it is for one applicant in twenty."""
    features = [*unit_features(2), {"name": "x2", "min": 0, "max": 1, "change": "none"}]
    live, *judges = (linear(features, [8, 4, -1.5 * (n > 0)], n / 100 - 6) for n in range(9))
    validation = Holdout(live, Explainer(live), judges, Settings(source="uniform", spread=1e-6))
    points = np.column_stack([np.random.default_rng(0).uniform(0, 0.4, (4000, 2)), np.arange(4000) % 20 == 0])
    groups = {("x2", "1"): points[:, 2] == 1, ("x2", "rare"): np.arange(4000) % 130 == 1}
    study = Study(*draw_sample(validation, points, 120, groups))
    for tau in (1, 0.4, 0.15):
        study.begin(validation, tau)
        study.advance(validation, study.waiting)
    assert choose(study.points(validation), 0.8).tau == 0.15
    assert choose(replace(study, groups=()).points(validation), 0.8).tau >= 0.4
    assert study.points(validation)[1].validity == pytest.approx(
        np.mean([not r["x2"] for r in study.rows[:120]])
    )
    assert [(own.applicants, own.measured) for own in study.group_curves(validation)] == [
        (120, True),
        (31, False),
    ]


def test_advice_that_is_already_safe_enough_is_not_searched_again():
    features = [
        {"name": "x0", "min": 0, "max": 1, "step": 0.5},
        {"name": "x1", "min": 0, "max": 1, "change": "none"},
    ]
    live, judge = (linear(features, [8, 4], bias) for bias in (-6, -7))
    validation = Holdout(live, Explainer(live), [judge], Settings(source="uniform", spread=1e-6))
    # With x0 at 1 their logits are 2.4 and 3.2, and at a half the third one's is 0.4.
    rows = [{"x0": 0, "x1": x1} for x1 in (0.1, 0.3, 0.6)]
    study = Study(rows)
    study.begin(validation, 1)
    study.advance(validation, study.waiting)
    study.begin(validation, 0.2)
    assert study.waiting == [2]
    study.advance(validation, study.waiting)
    assert study.tallies[-1].trials == validation.run(dict(enumerate(rows)), 0.2)
    assert least_taus(validation, [0.2, 0.05, 0.01], rows) == [0.2, 0.05, 0.05]
