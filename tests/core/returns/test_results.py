from datetime import date

import numpy as np
import pytest
from scipy.stats import binomtest

from core.returns.monitor import PromiseCount, is_broken
from core.returns.results import Alike, summarize


def share_stopped(validity, promised, applicants, runs=150):
    """Look after every failure, as the service does."""
    random, stopped = np.random.default_rng(0), 0
    for _ in range(runs):
        failures = np.flatnonzero(random.random(applicants) > validity) + 1
        stopped += any(is_broken([PromiseCount(promised, n, n - k)]) for k, n in enumerate(failures, 1))
    return stopped / runs


def test_repeated_looks_seldom_stop_a_promise_that_holds_and_soon_one_that_fails():
    assert share_stopped(0.95, 0.95, 600) <= 0.05
    assert share_stopped(0.8, 0.95, 100) >= 0.95
    assert not is_broken([PromiseCount(0.95, 9, 0)]) and is_broken([PromiseCount(0.95, 10, 0)])


def loans(count, defaults, score, day=None):
    flags = [bool(day)] * 5 + [False, True]
    parts = (defaults, True), (count - defaults, False)
    return [Alike(n, day, None, *flags, defaulted, score) for n, defaulted in parts]


def test_loans_approved_at_once_are_compared_at_the_followers_scores():
    at_once = [*loans(100, 20, 0.8), *loans(900, 18, 0.95)]
    followers = [*loans(30, 3, 0.8, date(2026, 1, 5)), *loans(10, 1, 0.95, date(2026, 2, 5))]
    overall, months = summarize(at_once + followers)
    assert overall.like_score_default_rate == pytest.approx(0.75 * 0.2 + 0.25 * 0.02)
    assert [(each.month, each.sent) for each in months] == [("2026-01", 30), ("2026-02", 10)]
    assert [each.like_score_default_rate for each in months] == pytest.approx([0.2, 0.02])
    exact = binomtest(4, 40).proportion_ci()
    assert list(vars(overall.followed_default_rate_interval).values()) == pytest.approx(list(exact))
