from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from core.risk.entropic import effective_samples, entropic_risk

losses = arrays(float, 12, elements=st.floats(0, 1))
thetas = st.floats(-6, 6).map(lambda power: 10**power)


@given(losses, losses, thetas)
def test_risk_is_monotone(first, second, theta):
    assert entropic_risk(first, theta) <= entropic_risk(np.maximum(first, second), theta) + 1e-12


@given(losses, st.floats(-1, 1), thetas)
def test_risk_is_translation_invariant(values, shift, theta):
    assert entropic_risk(values + shift, theta) == pytest.approx(
        entropic_risk(values, theta) + shift, abs=1e-12
    )


@given(losses, losses, st.floats(0, 1), thetas)
def test_risk_is_convex(first, second, share, theta):
    mixed = entropic_risk(share * first + (1 - share) * second, theta)
    assert mixed <= share * entropic_risk(first, theta) + (1 - share) * entropic_risk(second, theta) + 1e-12


@given(losses)
def test_risk_runs_from_the_mean_to_the_worst(values):
    assert entropic_risk(values, 1e-6) == pytest.approx(values.mean(), abs=1e-6)
    assert entropic_risk(values, 1e6) == pytest.approx(values.max(), abs=3e-6)


@pytest.mark.parametrize("theta", [1e-6, 1, 100, 1e6])
@pytest.mark.parametrize("size", [1, 1e-6])
def test_risk_keeps_its_digits(theta, size):
    random = np.random.default_rng(0)
    values, weights = random.random(8) * size, np.array([1, 1, 2, 4, 8, 16, 32, 64]) / 128
    with localcontext(prec=60):
        terms = (
            Decimal(w) * (Decimal(theta) * Decimal(v)).exp() for w, v in zip(weights, values, strict=True)
        )
        expected = float(sum(terms).ln() / Decimal(theta))
    assert entropic_risk(values, theta, weights) == pytest.approx(expected, rel=1e-9)


def test_effective_samples_count_those_that_carry_the_risk():
    assert effective_samples(np.full(50, 0.3), 1) == pytest.approx(50)
    assert effective_samples(np.array([0.9] * 3 + [0.1] * 47), 100) == pytest.approx(3)
