"""The size of a live model's trees, and boosted trees of that size, grown by LightGBM."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Indices
from core.errors import InputError
from core.features.schema import Schema
from core.models.formats.booster import Rule, Tree, with_scoring
from core.models.formats.builder import GraphBuilder, Number
from core.models.formats.lightgbm import trees_of
from core.models.formats.scoring import Scoring
from core.models.formats.tree_ensemble import Node, Split, SplitCondition, TreeEnsemble
from core.models.onnx.inputs import matrix, matrix_parts
from core.models.trees.flat_trees import FlatTrees
from core.refits.family import Family, Fit, Recipe, Scaling
from core.refits.logistic import fit_logistic
from core.refits.thresholds import Placement, distinct, usual_side

# A refit of a larger model has fewer trees and, past the second limit, smaller ones.
MAX_TOTAL_LEAVES, MAX_LEAVES, MAX_TREES = 20_000, 400, 500
# How many of the live model's trees are looked at for their shape.
MEASURED_TREES = 24
# The learning rate is tuned until a step would change it by less than this factor.
RATE_TOLERANCE = 1.1
# The shape is measured on at most so many loans.
MEASURED_ROWS = 20_000
# Leaves of fewer rows than this come from a recipe that bounds their weight instead, as XGBoost's does.
FEW_ROWS = 10
FIXED = {"num_threads": 1, "deterministic": True, "force_row_wise": True, "verbosity": -1, "max_bin": 127}


class TreeShape(NamedTuple):
    trees: int
    leaves: int
    depth: int
    leaf_rows: int


USUAL_SHAPE = TreeShape(trees=100, leaves=16, depth=6, leaf_rows=20)


def shape_of(flat: FlatTrees, points: Array) -> TreeShape:
    """Return the number of trees, the size of the larger ones, and how many rows a small leaf holds."""
    roots = flat.roots[:: math.ceil(len(flat.roots) / MEASURED_TREES)]
    leaves, depths = zip(*(_size(flat, root) for root in roots), strict=True)
    stride = math.ceil(len(points) / MEASURED_ROWS)
    counts = stride * np.unique(replace(flat, roots=roots).leaves(points[::stride]), return_counts=True)[1]
    most_leaves = max(2, math.ceil(np.quantile(leaves, 0.9)))
    return TreeShape(len(flat.roots), most_leaves, max(1, *depths), int(np.quantile(counts, 0.02)))


def _size(flat: FlatTrees, root: int) -> tuple[int, int]:
    """Return a tree's number of leaves and its depth."""
    level, leaves, depth = np.array([root]), set[int](), -1
    while len(level):
        is_leaf = flat.inside[level] == level
        leaves.update(level[is_leaf].tolist())
        level, depth = np.union1d(flat.inside[level[~is_leaf]], flat.outside[level[~is_leaf]]), depth + 1
    return len(leaves), depth


@dataclass(frozen=True)
class TreeFit(Fit):
    """A LightGBM booster on some `columns` of the schema's matrix."""

    schema: Schema
    columns: Indices
    booster: Any
    placement: Placement
    # For each column, how its missing values are told and filled in, which is as in the live model.
    scorings: Sequence[Scoring]

    def _inputs(self, points: Array) -> Array:
        return _prepared(matrix(self.schema, points)[:, self.columns], self.scorings)

    def totals(self, points: Array) -> Array:
        return self.booster.predict(self._inputs(points), raw_score=True, num_threads=1)

    def add_to(self, graph: GraphBuilder, scaling: Scaling) -> str:
        ensemble, trees = TreeEnsemble(graph, 1), trees_of(self.booster.model_to_string())

        @cache
        def condition(rule: Rule) -> SplitCondition:
            column = rule.column
            moved = rule._replace(threshold=self.placement.moved(column, rule.threshold))
            number, rule = with_scoring(
                graph, Number(int(self.columns[column])), moved, self.scorings[column]
            )
            return SplitCondition(number.column, rule.threshold, (), rule.missing_goes_left)

        def node(tree: Tree, index: int) -> Node:
            if not isinstance(own := tree.nodes[index], tuple):
                return scaling.slope * own + scaling.shift / len(trees)
            return Split(condition(own[0]), node(tree, own[1]), node(tree, own[2]))

        for tree in trees:
            ensemble.add_tree(node(tree, 0))
        return ensemble.add_to_graph()

    def step_variance(self, points: Array) -> float:
        """Return the sum over the trees of the variance of each one's output."""
        inputs = self._inputs(points)
        reached = self.booster.predict(inputs, pred_leaf=True, num_threads=1).reshape(len(points), -1)
        total = 0.0
        for tree, leaves in enumerate(reached.T):
            values = np.array([self.booster.get_leaf_output(tree, leaf) for leaf in range(leaves.max() + 1)])
            total += values[leaves].var()
        return total


class Trees(Family):
    """The base of boosted trees and forests. It reads the shape of the trees off the live model."""

    @cached_property
    def flat(self) -> FlatTrees | None:
        return self.model.trees.flat if self.model.trees else None

    @cached_property
    def columns(self) -> Indices:
        """The matrix's columns, less those of features that no live tree tests."""
        parts = matrix_parts(self.loans.schema)
        owners = np.repeat([part.column for part in parts], [part.width for part in parts])
        tested = self.flat.feature[~self.flat.is_leaf] if self.flat else owners
        return np.flatnonzero(np.isin(owners, tested))

    @cached_property
    def shape(self) -> TreeShape:
        """The live model's shape, within the limits."""
        shape = shape_of(self.flat, self.loans.points) if self.flat else USUAL_SHAPE
        leaves = min(shape.leaves, MAX_LEAVES)
        trees = min(shape.trees, MAX_TREES, MAX_TOTAL_LEAVES // leaves)
        # Trees that are cut down get larger leaves, so that they still divide all the rows evenly.
        leaf_rows = len(self.loans) // (4 * leaves) if leaves < shape.leaves else 1
        return TreeShape(trees, leaves, shape.depth, max(shape.leaf_rows, leaf_rows))

    @cached_property
    def placement(self) -> Placement:
        side = usual_side(self.flat.bins, self.loans.schema, self.loans.points) if self.flat else "halfway"
        return Placement(side, [distinct(self.loans.matrix[:, column]) for column in self.columns])


class BoostedTrees(Trees):
    name, uses_threads = "boosted trees", True

    def is_own(self) -> bool:
        return self.flat is not None

    def recipes(self) -> Iterator[Recipe]:
        names = ("num_iterations", "num_leaves", "max_depth", "min_data_in_leaf")
        recipe: Recipe = {
            **dict(zip(names, self.shape, strict=True)),
            "objective": "binary",
            "learning_rate": 0.1,
        }
        if self.shape.leaf_rows < FEW_ROWS:
            recipe |= {"lambda_l2": 1, "min_sum_hessian_in_leaf": 1}
        yield recipe

    def fit(self, recipe: Recipe, weights: Array, random: np.random.Generator) -> TreeFit:
        lightgbm, drawn = _lightgbm(), weights > 0
        # A row that is drawn twice is one row of twice the weight.
        leaf_rows = round(recipe["min_data_in_leaf"] * drawn.mean())
        settings = {**recipe, **FIXED, "min_data_in_leaf": max(1, leaf_rows), "seed": random.integers(2**31)}
        inputs = _prepared(self.loans.matrix[drawn][:, self.columns], self._scorings)
        outcomes = self.loans.is_favorable[drawn]
        table = lightgbm.Dataset(inputs, outcomes * 1.0, weight=weights[drawn])
        booster = lightgbm.train(settings, table, keep_training_booster=True)
        return TreeFit(self.loans.schema, self.columns, booster, self.placement, self._scorings)

    @cached_property
    def _scorings(self) -> list[Scoring]:
        """Return each column's scoring: the live model's for a number, and the default for a level."""
        parts = matrix_parts(self.loans.schema)
        is_number = np.repeat([part.table is None for part in parts], [part.width for part in parts])
        return [self.model.scoring if own else Scoring() for own in is_number[self.columns]]

    def tuned(self, recipe: Recipe, fit: Fit) -> Recipe | None:
        """Move the learning rate towards that at which the trees take steps as large as the live model's.

        The rate that brings the scores nearest would be too low, since a smooth fit is near to any other.
        """
        assert isinstance(fit, TreeFit)
        if (flat := self.flat) is None:
            return None
        points = self.loans.points[:: math.ceil(len(self.loans) * len(flat.roots) / 400_000)]
        # The sum grows about in step with the rate, which must rise where there are fewer trees.
        wanted = np.nansum(flat.value[flat.leaves(points)].var(0)) * len(flat.roots) / self.shape.trees
        factor = (wanted * self._log_odds_per_total() ** 2 / max(fit.step_variance(points), 1e-12)) ** 0.75
        if 1 / RATE_TOLERANCE < factor < RATE_TOLERANCE:
            return None
        return {**recipe, "learning_rate": float(np.clip(recipe["learning_rate"] * factor, 1e-3, 1))}

    def _log_odds_per_total(self) -> float:
        """Return 1 for probabilities. Points may be on any scale, which is estimated from the outcomes."""
        if not self.model.decision.points:
            return 1.0
        totals = np.nan_to_num(self.live_totals(self.loans.points))[:, None]
        return float(fit_logistic(totals, self.loans.is_favorable, self.loans.weights, 1e-6)[0])


def _prepared(inputs: Array, scorings: Sequence[Scoring]) -> Array:
    """Return the columns as the lender's own training would see them."""
    if not any(scoring.missing_values or scoring.fill_value is not None for scoring in scorings):
        return inputs
    return np.column_stack([own.prepared(values) for own, values in zip(scorings, inputs.T, strict=True)])


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        cure = "Install OpenMP: `brew install libomp` on macOS, or the package libgomp1 on Debian."
        raise InputError("", f"Refits of trees need LightGBM, which does not load here. {cure}") from error
    return lightgbm
