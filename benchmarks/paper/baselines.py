"""T-Rex, SNS and ROAR, for a batch of applicants.

A network maps `[..., F]` points in [0, 1] to the `[..., 1]` favorable logit, and approves at 0 or more.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

Network = Callable[[Tensor], Tensor]

SAMPLES = 1000
STEP_SIZE = 0.01
TREX_SIGMA = 0.05
# Its authors stop after 20 steps, within a radius of 1. Either would end the walk short of a high threshold.
TREX_STEPS, TREX_RADIUS = 200, 2.0
# Applicants whose samples are scored together. More would leave the processor's cache.
TREX_ROWS = 2
SNS_STEPS, SNS_SHARES = 100, 20
ROAR_STEPS, ROAR_RATE = 300, 0.03


class Linear(NamedTuple):
    """Each applicant's local model of the logit: `[B, F]` weights and `[B]` biases."""

    weights: Tensor
    biases: Tensor


def stability(network: Network, points: Tensor, random: torch.Generator) -> Tensor:
    """`mean[m(x + z) − |m(x) − m(x + z)|]` over fresh Gaussian `z`."""
    noise = TREX_SIGMA * torch.randn(SAMPLES, points.shape[1], generator=random)
    around = network(points[:, None] + noise).sigmoid()[..., 0]
    return (around - (network(points).sigmoid() - around).abs()).mean(1)


def trex(network: Network, starts: Tensor, thresholds: Sequence[float]) -> Iterator[Tensor]:
    """T-Rex (Hamman et al., 2023): where the ascent of the stability first reaches each rising threshold."""
    random = torch.Generator().manual_seed(0)
    points, steps = starts.clone(), torch.zeros(len(starts))
    for threshold in thresholds:
        for rows in torch.arange(len(starts)).split(TREX_ROWS):
            while len(rows := rows[steps[rows] < TREX_STEPS]):
                values, slopes = _with_slopes(lambda some: stability(network, some, random), points[rows])
                rows, slopes = rows[values < threshold], slopes[values < threshold]
                points[rows] = _step(points[rows], slopes, STEP_SIZE, starts[rows], TREX_RADIUS)
                steps[rows] += 1
        yield points.clone()


def sns(network: Network, starts: Tensor, radius: float) -> Tensor:
    """SNS (Black et al., 2021): the last approved point of an ascent of `Σ m((i/20) · x)` within the radius.

    The step grows with a large radius, so that half of the steps reach the ball's edge.
    """
    shares = torch.arange(1, SNS_SHARES + 1)[:, None, None] / SNS_SHARES
    size = max(STEP_SIZE, 2 * radius / SNS_STEPS)
    points = approved = starts
    for _ in range(SNS_STEPS):
        _, slopes = _with_slopes(lambda some: network(shares * some).sigmoid().sum((0, 2)), points)
        points = _step(points, slopes, size, starts, radius)
        approved = torch.where(network(points) >= 0, points, approved)
    return approved


def local_linear(network: Network, origins: Tensor, spread: float) -> Linear:
    """The least-squares fit to the logit on Gaussian samples around each applicant."""
    noise = spread * torch.randn(SAMPLES, origins.shape[1], generator=torch.Generator().manual_seed(0))
    logits = torch.cat([network(origin + noise) for origin in origins], dim=1)
    fit = torch.linalg.lstsq(torch.cat([noise, torch.ones(SAMPLES, 1)], dim=1), logits).solution.T
    return Linear(fit[:, :-1], fit[:, -1] - (fit[:, :-1] * origins).sum(1))


def roar(local: Linear, origins: Tensor, order: int, settings: Sequence[tuple[float, float]]) -> Tensor:
    """ROAR (Upadhyay et al., 2021): Adam on `−log sigmoid(w·x + b − δ(‖x‖₁ + 1)) + λ · cost`.

    Gives `[S, B, F]` points for S `settings` of δ and λ. The rate falls to nothing, or the jitter around
    unchanged features would count as cost.
    """
    delta, price = torch.tensor(settings).T[..., None]
    points = origins.repeat(len(settings), 1, 1).requires_grad_()
    adam = torch.optim.Adam([points], ROAR_RATE, betas=(0.9, 0.9))
    for step in range(ROAR_STEPS):
        adam.param_groups[0]["lr"] = ROAR_RATE * (1 - step / ROAR_STEPS)
        adam.zero_grad()
        worst = (local.weights * points).sum(-1) + local.biases - delta * (points.sum(-1) + 1)
        (price * (points - origins).norm(order, dim=-1) - logsigmoid(worst)).sum().backward()
        adam.step()
        points.detach().clamp_(0, 1)
    return points.detach()


def _with_slopes(function: Callable[[Tensor], Tensor], points: Tensor) -> tuple[Tensor, Tensor]:
    points = points.detach().requires_grad_()
    values = function(points)
    return values.detach(), torch.autograd.grad(values.sum(), points)[0]


def _step(points: Tensor, slopes: Tensor, size: float, centers: Tensor, radius: float) -> Tensor:
    """Along the unit gradient, then back into the ℓ2 ball and the box."""
    offsets = points + size * normalize(slopes, dim=1, eps=1e-30) - centers
    return (centers + offsets.renorm(2, 0, radius)).clamp(0, 1)
