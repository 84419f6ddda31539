import io

import numpy as np
import pytest
import torch

from core.training.generator import Limits
from core.training.network import Stack, initial_parameters


@pytest.fixture
def random_stack():
    """Makes networks whose biases are not zero either."""

    def make(widths, count=1):
        random = np.random.default_rng(1)
        vectors = np.stack([initial_parameters(widths, random) for _ in range(count)])
        return Stack(widths, vectors + random.normal(0, 0.1, vectors.shape), torch.device("cpu"))

    return make


@pytest.fixture
def as_module():
    """Copies one network of a stack into torch's own layers, for autograd."""

    def copy(stack, index=0):
        layers = []
        for weight, bias in zip(stack.weights, stack.biases, strict=True):
            layer = torch.nn.Linear(*reversed(weight.shape[1:]))
            layer.load_state_dict({"weight": weight[index], "bias": bias[index, :, 0]})
            layers += [layer, torch.nn.ReLU()]
        return torch.nn.Sequential(*layers[:-1])

    return copy


@pytest.fixture
def limits_for():
    """Makes limits from each column's direction."""

    def make(rows, directions, reach=10.0, device="cpu"):
        may_fall, may_rise = (
            torch.tensor([[d in ("any", way) for d in directions]] * rows, device=device)
            for way in ("decrease", "increase")
        )
        high = torch.full((len(directions),), reach, device=device)
        return Limits(-high, high, may_fall, may_rise)

    return make


@pytest.fixture(scope="session")
def loans():
    """A synthetic table as columns of text, with a category, missing incomes and the code −9."""
    random = np.random.default_rng(0)
    income, age = random.normal(50_000, 10_000, 400), random.integers(20, 70, 400)
    late, housing = random.poisson(2, 400), random.choice(["own", "rent", "other"], 400)
    margin = (income - 50_000) / 5000 - (late - 2) + 2 * (housing == "own") + (age - 45) / 10 - 0.5
    return {
        "income": ["" if row % 20 == 3 else f"{value:.0f}" for row, value in enumerate(income)],
        "age": list(map(str, age)),
        "late": ["-9" if row % 25 == 4 else str(value) for row, value in enumerate(late)],
        "housing": housing.tolist(),
        "default": np.where(margin + random.normal(0, 0.3, 400) > 0, "0", "1").tolist(),
    }


@pytest.fixture(scope="session")
def as_csv():
    def write(columns, separator=","):
        rows = [columns, *zip(*columns.values(), strict=True)]
        return io.BytesIO("\n".join(map(separator.join, rows)).encode())

    return write
