"""Estimate how much margin points near a center gain over it, up to a common factor."""

import numpy as np

from core.arrays import Array
from core.models.trees.stacked_trees import StackedTrees, totals
from core.problem.problem import Problem
from core.solvers.black_box.options import OPTIONS

# The most values that are held at once.
BLOCK_VALUES = 1 << 21


class GainEstimator:
    """Reads the gains off the trees' leaves where every model has them, and else runs the models."""

    def __init__(self, problem: Problem) -> None:
        self.problem, tau, source = problem, problem.tau, problem.source
        self.models = source.models if tau[0] < 1 else [problem.model]
        self.is_noisy = bool(tau[0] < 1) and source.has_noise
        self._trees = [model.stacked_trees for model in self.models if model.stacked_trees]
        self.reads_leaves = len(self._trees) == len(self.models)
        # True if the margin at one point takes many runs of a model.
        self.is_expensive = self.is_noisy or len(self.models) > 1

    def gains(self, center: Array, points: Array) -> Array:
        size = max(1, BLOCK_VALUES // (len(center) * OPTIONS.leaf_samples)) if self.reads_leaves else 128
        gains = np.full(len(points), -np.inf)
        for start in range(0, len(points), size):
            if self.problem.clock.expired():
                break
            block = np.concatenate([center[None], points[start : start + size]])
            values = (
                self._read(block) if self.reads_leaves else self.problem.estimate(block, OPTIONS.gain_samples)
            )
            gains[start : start + size] = values[1:] - values[0]
        return gains

    def _read(self, points: Array) -> Array:
        """Return a value for each point, from the compiled trees. Their differences are the gains.

        A gain is a mean over the scores behind the risk. Where approval is the tighter limit, the live
        model's own gain counts for half.
        """
        problem, clouds = self.problem, points[:, None]
        if not self.is_expensive:
            return _mean_logits(self._trees[0], clouds)
        if self.is_noisy:
            offsets = problem.source.search_offsets(OPTIONS.leaf_samples)
            total = _mean_logits(self._trees[0], problem.source.around(points, offsets))
        else:
            losses = np.array([problem.decision.loss(model.predict(points[:1]))[0] for model in self.models])
            weights = (losses + 1e-9) * np.exp(min(problem.source.theta, 5) * losses)
            total = np.average([_mean_logits(trees, clouds) for trees in self._trees], 0, weights)
        approval = problem.decision.margin(problem.model.predict(points[:1]))
        if approval[0] < problem.estimate(points[:1], OPTIONS.leaf_samples)[0] + 0.1:
            return (total + _mean_logits(self._trees[0], clouds)) / 2
        return total


def _mean_logits(trees: StackedTrees, clouds: Array) -> Array:
    """Return the mean logit of each of `[n, k, F]` clouds of points, up to a constant."""
    points = np.ascontiguousarray(clouds.reshape(-1, clouds.shape[-1]))
    means = totals(trees, points).reshape(len(clouds), -1).mean(1)
    # Near the middle, a logit moves four times as fast as its probability.
    return means if trees.is_logit[0] else 4 * means
