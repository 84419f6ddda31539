"""Random forests and single trees, as large as the live model's, grown by scikit-learn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.arrays import Array
from core.models.formats.builder import GraphBuilder
from core.models.formats.tree_ensemble import Node, Split, SplitCondition, TreeEnsemble
from core.models.onnx.inputs import matrix
from core.refits.family import Fit, Recipe, Scaling
from core.refits.trees import Trees

# The share of a table's rows that one tree's bootstrap sample holds.
IN_BAG = 1 - 1 / math.e
# On a larger table, each tree draws only so many rows.
MAX_TREE_ROWS = 20_000


@dataclass(frozen=True)
class ForestFit(Fit):
    family: Trees
    forest: Any

    def totals(self, points: Array) -> Array:
        return self.forest.predict(matrix(self.family.loans.schema, points)[:, self.family.columns])

    def add_to(self, graph: GraphBuilder, scaling: Scaling) -> str:
        ensemble = TreeEnsemble(graph, 1)
        for estimator in self.forest.estimators_:
            ensemble.add_tree(self._root(estimator.tree_, scaling))
        return ensemble.add_to_graph()

    def _root(self, tree: Any, scaling: Scaling) -> Node:
        """Convert a fitted tree. It is built from its last node up, since children come after parents."""
        values = (scaling.slope * tree.value[:, 0, 0] + scaling.shift).clip(0, 1) / len(self.forest)
        nodes: list[Node] = values.tolist()
        for index in np.flatnonzero(tree.children_left >= 0)[::-1]:
            column, takes_missing = tree.feature[index], bool(tree.missing_go_to_left[index])
            threshold = self.family.placement.moved(column, float(tree.threshold[index]))
            condition = SplitCondition(int(self.family.columns[column]), threshold, (), takes_missing)
            nodes[index] = Split(
                condition, nodes[tree.children_left[index]], nodes[tree.children_right[index]]
            )
        return nodes[0]


class Forest(Trees):
    name = "forest"
    is_logit = False
    # On samples of the table's own size, refits varied too little, and a quarter of their promises failed.
    sample_shares = (0.6, 0.25)

    def is_own(self) -> bool:
        return self.flat is not None and not self.flat.is_logit and self.model.stated_output == "probability"

    def recipes(self) -> Iterator[Recipe]:
        trees, leaves, depth, leaf_rows = self.shape
        sizes: Recipe = {"n_estimators": trees, "max_leaf_nodes": leaves, "max_depth": depth}
        if trees == 1:
            yield {**sizes, "min_samples_leaf": leaf_rows, "bootstrap": False}
            return
        share = min(1, MAX_TREE_ROWS / len(self.loans))
        sizes |= {"min_samples_leaf": max(1, round(IN_BAG * share * leaf_rows)), "max_samples": share * 1.0}
        yield from ({**sizes, "max_features": features} for features in ("sqrt", 1.0))

    def fit(self, recipe: Recipe, weights: Array, random: np.random.Generator) -> ForestFit:
        from sklearn.ensemble import RandomForestRegressor

        # A row that was drawn twice is given twice, since the least size of a leaf counts rows.
        draws = weights / self.loans.weights
        rows = np.repeat(np.arange(len(draws)), np.rint(draws / draws[draws > 0].min()).astype(int))
        # Squared error on outcomes of 0 and 1 splits as Gini impurity does.
        forest = RandomForestRegressor(**recipe, random_state=random.integers(2**31))
        inputs, outcomes = self.loans.matrix[rows][:, self.columns], self.loans.is_favorable[rows] * 1.0
        return ForestFit(self, forest.fit(inputs, outcomes, sample_weight=self.loans.weights[rows]))
