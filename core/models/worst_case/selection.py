"""Choose the ways to find a model's lowest score in a box, by the kind of model."""

from dataclasses import dataclass
from functools import cached_property

from core.arrays import Array
from core.features.schema import Schema
from core.models.networks.network import Network
from core.models.onnx.linearity import is_plain
from core.models.onnx.scores import Scores
from core.models.rounding import Rounding
from core.models.trees.stacked_trees import StackedTrees
from core.models.worst_case.bound import BackedBound, Bound
from core.models.worst_case.cells import CellBound, find_cells
from core.models.worst_case.network import CURVATURES, NetworkBound, can_relax
from core.models.worst_case.sampled import SampledBound
from core.models.worst_case.trees import TreeBound


@dataclass
class BoundSelector:
    """The bounds of one model. `trees_are_exact` says that `trees` give its score at every point."""

    scores: Scores
    rounding: Rounding
    schema: Schema
    network: Network | None
    trees: StackedTrees | None
    cuts: dict[int, Array]
    trees_are_exact: bool

    @cached_property
    def for_ranges(self) -> list[Bound]:
        """The bounds to try in turn for the ranges of advice. A proof comes first, if the model has one."""
        scores, schema, found = self.scores, self.schema, list[Bound]()
        if self._of_trees and self._of_trees.is_proof:
            return [self._of_trees]
        if self.network and can_relax(self.network) and is_plain(scores.session, schema, CURVATURES):
            found.append(NetworkBound(self.network, scores, schema))
        elif cells := find_cells(scores, schema):
            found.append(CellBound(cells, scores, schema, self.rounding))
        return [*found, self._of_trees or SampledBound(scores, schema, self.rounding, 24, 12)]

    @cached_property
    def for_search(self) -> Bound:
        """A quick bound for small boxes, which a search asks for at many points."""
        if self._of_trees:
            return self._of_trees
        if isinstance(exact := self.for_ranges[0], CellBound):
            return BackedBound(self.schema, exact, self.for_ranges[1])
        return SampledBound(self.scores, self.schema, self.rounding, *((2, 5) if self.network else (6, 12)))

    @cached_property
    def _of_trees(self) -> TreeBound | None:
        if not self.trees:
            return None
        return TreeBound(self.trees, self.cuts, self.schema, self.rounding, self.trees_are_exact)
