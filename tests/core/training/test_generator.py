import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from core.training.generator import Found, draw_members, draw_targets, energy_weight, find, make_tuples
from core.training.recipe import Search

DIRECTIONS = ("any", "none", "increase", "decrease")


def search_by_autograd(f, start, target, search, reach):
    """One search, as the paper writes it."""
    x = nearby = start
    for step in range(search.steps):
        if f(x).softmax(0)[target] >= search.threshold:
            break
        x = x.clone().requires_grad_()
        energy = -f(x)[target]
        decay = 0.1 * (step + 2) ** -0.9 * (search.generator == "ecco")
        loss = cross_entropy(f(x), target) + search.distance_weight * (x - start).abs().sum()
        (gradient,) = torch.autograd.grad(loss + 5 * decay * (energy + 0.001 * energy**2), x)
        free, _, rising, falling = -search.step_size * gradient
        x = (x.detach() + torch.tensor([free, 0, max(rising, 0), min(falling, 0)])).clamp(-reach, reach)
        nearby = x if (x - start).abs().max() <= search.radius else nearby
    return x, f(x).softmax(0)[target] >= search.threshold, nearby


@pytest.mark.parametrize("generator", ["ecco", "generic"])
def test_searches_in_a_batch_are_the_papers_one_at_a_time(random_stack, as_module, limits_for, generator):
    network, search = (
        random_stack((4, 8, 3)),
        Search(generator=generator, threshold=0.5, distance_weight=0.01),
    )
    starts, targets = (
        torch.rand(12, 4, generator=torch.Generator().manual_seed(0)) * 2 - 1,
        torch.arange(12) % 3,
    )
    found = find(network, starts, torch.eye(3)[targets], limits_for(12, DIRECTIONS, reach=1.0), search)
    f = as_module(network)
    each = [search_by_autograd(f, *pair, search, reach=1) for pair in zip(starts, targets, strict=True)]
    torch.testing.assert_close(found, Found(*map(torch.stack, zip(*each, strict=True))))
    assert 3 <= found.mature.sum() < 12
    assert (found.nearby != found.points).any() and (found.nearby != starts).any()


def test_an_immutable_column_never_moves_and_the_others_keep_their_way(random_stack, limits_for):
    starts = torch.randn(500, 4, generator=torch.Generator().manual_seed(0))
    targets, limits = torch.eye(2)[torch.arange(500) % 2], limits_for(500, DIRECTIONS, reach=1.0)
    found = find(random_stack((4, 8, 2)), starts, targets, limits, Search(step_size=1, threshold=0.99))
    for points in (found.points, found.nearby):
        free, frozen, rising, falling = (points - starts).T
        assert (frozen == 0).all()
        assert free.min() < 0 < free.max()
        assert rising.min() == 0 < rising.max()
        assert falling.min() < 0 == falling.max()
        assert (points.abs() <= starts.abs().clamp(min=1)).all()


@pytest.mark.parametrize(("steps", "expected"), [(12, 0), (30, 0.1 * 6**-0.9), (50, 0.2 * 7**-0.9)])
def test_the_energy_weight_decays_as_published(steps, expected):
    assert energy_weight(Search(steps=steps), 4) == pytest.approx(5 * expected)


def test_the_divergence_sees_only_changes_that_the_applicant_can_make(limits_for):
    points, real = torch.ones(3, 4), torch.tensor([[3.0] * 4, [-2.0] * 4, [5.0] * 4])
    found = Found(points, torch.tensor([True, True, False]), points / 2)
    tuples = make_tuples(found, real, torch.eye(3), torch.eye(3), limits_for(3, DIRECTIONS))
    assert tuples.real.tolist() == [[3, 1, 3, 1], [-2, 1, 1, -2], [5, 5, 5, 5]]
    assert tuples.counterfactual.tolist() == [[1, 1, 1, 1], [1, 1, 1, 1], [5, 5, 5, 5]]
    assert (tuples.adversarial == 0.5).all()


def test_targets_are_the_other_classes_and_members_have_their_label():
    random, labels = np.random.default_rng(0), np.array([2, 0, 1, 0, 2, 2])
    targets = draw_targets(np.ones(200, dtype=int), 3, random)
    members = draw_members(labels, targets, random)
    assert (labels[members] == targets).all()
    assert set(members) == {0, 1, 3, 4, 5}
