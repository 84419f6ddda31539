import math

import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from core.training.network import Stack
from core.training.objective import Batch, Tuples
from core.training.recipe import LossWeights

LN3 = math.log(3)


def rows(*values):
    return torch.tensor([values], dtype=torch.float32)


@pytest.fixture
def worked():
    """One row and two tuples, for a network whose logits are its inputs. The second search was immature."""
    tuples = Tuples(
        counterfactual=rows([5, 1], [2, 7]),
        real=rows([9, 3], [2, 7]),
        target=rows([0, 1], [1, 0]),
        adversarial=rows([0, 0], [LN3, 0]),
        truth=rows([1, 0], [0, 1]),
    )
    return Batch(rows([0, LN3]), rows([0, 1]), tuples)


def test_each_term_has_the_value_worked_by_hand(worked):
    terms = {name: term.item() for name, term in worked.terms(worked.inputs().mT).items()}
    assert terms == pytest.approx(
        {
            "cross-entropy": math.log(4 / 3),
            "divergence": ((1 - 3) + 0) / 2,
            "adversarial": (math.log(2) + math.log(4)) / 2,
            "ridge": ((1 + 9) + (4 + 4)) / 2,
        }
    )


@pytest.mark.parametrize(
    ("weights", "counterfactual", "real", "adversarial"),
    [
        (LossWeights(0, 0, 0), [[0, 0], [0, 0]], [[0, 0], [0, 0]], [[0, 0], [0, 0]]),
        (LossWeights(1, 0, 0), [[0, 1 / 2], [1 / 2, 0]], [[0, -1 / 2], [-1 / 2, 0]], [[0, 0], [0, 0]]),
        (LossWeights(0, 1, 0), [[0, 0], [0, 0]], [[0, 0], [0, 0]], [[-1 / 4, 1 / 4], [3 / 8, -3 / 8]]),
        (LossWeights(0, 0, 1), [[0, 1], [2, 0]], [[0, 3], [2, 0]], [[0, 0], [0, 0]]),
    ],
    ids=["cross-entropy", "divergence", "adversarial", "ridge"],
)
def test_each_term_has_the_gradient_worked_by_hand(worked, weights, counterfactual, real, adversarial):
    expected = rows([1 / 4, -1 / 4], *counterfactual, *real, *adversarial)
    torch.testing.assert_close(worked.slope(worked.inputs().mT, weights).mT, expected)


@pytest.mark.parametrize("widths", [(4, 2), (4, 6, 2), (4, 6, 5, 3)])
def test_the_gradient_by_the_parameters_is_autograds(random_stack, as_module, widths):
    random = torch.Generator().manual_seed(0)
    x, (found, real, nearby) = (
        torch.randn(2, 7, 4, generator=random),
        torch.randn(3, 2, 5, 4, generator=random),
    )
    y, target, truth = (torch.randint(widths[-1], (2, count), generator=random) for count in (7, 5, 5))
    classes, targets, truths = (one_hot(labels, widths[-1]).float() for labels in (y, target, truth))
    batch = Batch(x, classes, Tuples(found, real, targets, nearby, truths))
    stack = random_stack(widths, count=2)
    gradient = Stack(widths, stack.vectors(), stack.flat.device)
    activations = stack.forward(batch.inputs())
    stack.backward(activations, batch.slope(activations[-1], LossWeights(0.5, 0.25, 0.1)), gradient)

    for index in range(2):
        f = as_module(stack, index)
        fake, true = (-f(points[index])[range(5), target[index]] for points in (found, real))
        loss = cross_entropy(f(x[index]), y[index]) + 0.25 * cross_entropy(f(nearby[index]), truth[index])
        (loss + 0.5 * (true - fake).mean() + 0.1 * (true**2 + fake**2).mean()).backward()
        expected = torch.cat([parameter.grad.flatten() for parameter in f.parameters()])
        torch.testing.assert_close(torch.from_numpy(gradient.vectors()[index]), expected)
