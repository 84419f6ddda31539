import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr

from core.ranks import rank_correlation, ranks


def test_ranks_and_their_correlation_are_scipy_s():
    first, second = np.random.default_rng(0).normal(size=(2, 200)).cumsum(0).round(1)
    for values in (first, np.array([np.inf, 0.0, -0.0, -np.inf, np.inf]), np.array([1, np.nan, 2])):
        np.testing.assert_array_equal(ranks(values), rankdata(values))
    assert rank_correlation(first, second) == pytest.approx(spearmanr(first, second).statistic)
