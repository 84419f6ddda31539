"""A lender's model: the one authority on who is approved."""

import copy
import math
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from onnx import ModelProto

from core.answers import FILE_NO_LONGER_ACCEPTED, Notice
from core.arrays import Array, Mask
from core.decision import Decision, PointScale
from core.errors import InputError, inside, require
from core.features.feature import level_key, require_choice, yes_or_no
from core.features.offer_terms import OfferTerms
from core.features.schema import Schema
from core.models.additive import Additive, read_additive
from core.models.cells import find_cells
from core.models.formats import Format
from core.models.formats.conversion import as_onnx
from core.models.formats.scoring import Scoring
from core.models.networks.lowering import LoweringError, lower
from core.models.networks.network import Network
from core.models.onnx.graph import Output, read_model
from core.models.onnx.mismatches import mismatch_causes
from core.models.onnx.scores import (
    ScoredClasses,
    Scores,
    read_native_scores,
    read_scores,
    read_scores_literally,
)
from core.models.onnx.structure import BLANKING, before_link, is_plain
from core.models.rounding import Rounding
from core.models.trees.packing import pack, stack_trees
from core.models.trees.stacked_trees import StackedTrees
from core.models.trees.trees import Trees, read_trees
from core.models.worst_case.bound import BackedBound, Bound
from core.models.worst_case.cells import CellBound
from core.models.worst_case.network import CURVATURES, NetworkBound, can_relax
from core.models.worst_case.sampled import SampledBound
from core.models.worst_case.trees import TreeBound
from core.timing import cpu_seconds

# A lender's own probability is often rounded to three decimals, and their points to whole ones.
CHECK_TOLERANCE, POINTS_TOLERANCE = 1e-3, 0.501
TIMED_ROWS = 256


class Model:
    """A model file, bound to its features and run by onnxruntime, with the lender's decision on its scores.

    The arguments are the fields of a registration. The score is the probability of `favorable_class`, of
    `favorable_classes` together, or of `unfavorable_class`, for which a low score is approved. With the
    `output` points, it is the file's own number and no class is named. `tiers` are `{name, cutoff, apr}`.
    `scoring` has the fields of `Scoring`, which say what a booster's file leaves out, and `offers` has those
    of `OfferTerms`.
    """

    def __init__(
        self,
        content: bytes,
        schema: Schema,
        favorable_class: str | None = None,
        cutoff: float | None = None,
        output: Output | None = None,
        *,
        format: Format = "onnx",
        unfavorable_class: str | None = None,
        favorable_classes: Sequence[str] | None = None,
        points_to_double_odds: float = 20,
        tiers: Sequence[Mapping[str, Any]] = (),
        scoring: Mapping[str, Any] | None = None,
        offers: Mapping[str, Any] | None = None,
    ) -> None:
        require_choice(format, Format, "format")
        stated = output
        self.scoring = Scoring.from_json(scoring)
        content, output, notices, self.reason_codes = as_onnx(
            content, format, schema, output, self.scoring, is_stored=isinstance(self, _StoredModel)
        )
        self.format = format
        # What a variant in ONNX must give. A library's own file gives probabilities even for `logit`.
        self.stated_output = stated or output
        require_choice(output, Output, "output")
        scored = _scored_classes(output, favorable_class, unfavorable_class, favorable_classes)
        require(
            cutoff is not None or output != "points", "cutoff", "Give the least points that are approved."
        )
        self.schema, self.output, self.cutoff = schema, output, 0.5 if cutoff is None else cutoff
        self.decision = Decision(
            self.cutoff,
            "at_least" if unfavorable_class is None else "at_most",
            PointScale(self.cutoff, points_to_double_odds) if output == "points" else None,
            _tier_cutoffs(tiers),
            schema.policy,
        )
        self.offers = None if offers is None else OfferTerms.from_json(offers, tiers, schema)
        proto = read_model(content)
        try:
            scores = (self._read if format == "onnx" else read_native_scores)(proto, schema, scored, output)
        except InputError:
            raise
        except Exception as error:  # A malformed graph can fail anywhere in onnx or onnxruntime.
            raise InputError(
                "file_id", f"The model does not run on rows of these features: {error}"
            ) from None
        if scale := self.decision.points:
            is_whole = not (np.nan_to_num(scores.session.table_or_nan(schema.examples(1024), 1)) % 1).any()
            self.decision = replace(self.decision, points=scale._replace(is_whole=is_whole))
        self.scores = replace(scores, decision=self.decision, notices=[*notices, *scores.notices])
        self.favorable_class = _favorable_class(scored, scores)
        self.session, self._format = self.scores.session, format
        self._stacked: tuple[list[weakref.ref[Model]], StackedTrees | None] = [], None
        self.has_trees = any(
            node.op_type.startswith("TreeEnsemble") for node in self.session.proto.graph.node
        )

    def _read(self, proto: ModelProto, schema: Schema, scored: ScoredClasses, output: Output) -> Scores:
        return read_scores(proto, schema, scored, output)

    @staticmethod
    def stored(*arguments: Any, **options: Any) -> "Model":
        """Load a model that is already registered, even from a file that would now be refused."""
        return _StoredModel(*arguments, **options)

    def predict(self, points: Array) -> Array:
        """The score at each of `[n, F]` points, in the lender's terms, or NaN where the model gives none."""
        return self.scores.values(points) if len(points) else np.empty(0)

    def score(self, points: Array) -> Array:
        """`predict` with each point run alone, since the last bit can depend on the size of the batch."""
        return self.scores.values(points, singly=True) if len(points) else np.empty(0)

    def probability(self, points: Array) -> Array:
        """The probability of the favorable outcome, whatever the lender's scores are stated in."""
        return self.decision.probability(self.predict(points))

    @property
    def score_tolerance(self) -> float:
        """How far a score may lie from the lender's own, which is often rounded."""
        return POINTS_TOLERANCE if self.decision.points else CHECK_TOLERANCE

    def check(self, checks: Sequence[Mapping[str, Any]]) -> None:
        """Hold the file to rows with the lender's own scores."""
        for number, check in enumerate(checks):
            expected, field = check["score"], f"checks.{number}.score"
            require(self.decision.points or 0 <= expected <= 1, field, "A probability is from 0 to 1.")
            with inside(f"checks.{number}.input"):
                score = self.score(self.schema.point(check["input"])[None])[0]
            if abs(score - expected) <= self.score_tolerance:
                continue
            is_flipped = not self.decision.points and abs(1 - score - expected) <= CHECK_TOLERANCE
            causes = "Check favorable_class." if is_flipped else self.mismatch_causes
            raise InputError(field, f"The file scores this row {score:.4f}, not {expected:.4f}. {causes}")

    @property
    def mismatch_causes(self) -> str:
        """What to look at where the lender's own scores differ from the file's."""
        return mismatch_causes(self.session.proto, is_export=self.format == "onnx")

    @cached_property
    def row_seconds(self) -> float:
        """What `predict` takes for each point of a batch, on this machine."""
        points = self.schema.examples(TIMED_ROWS)
        return cpu_seconds(lambda: self.predict(points)) / len(points)

    @cached_property
    def whole_noise(self) -> Mask:
        """The features whose noisy values are rounded: integers, for trees and for integer inputs."""
        rounded = np.array([f.kind == "integer" and self.has_trees for f in self.schema.features])
        for bound in self.session.inputs:
            rounded[[part.column for part in bound.parts]] |= bound.dtype.kind in "iub"
        return rounded & (self.schema.noise > 0)

    @cached_property
    def network(self) -> Network | None:
        """The favorable logit in torch, where the graph lowers and the result agrees with onnxruntime."""
        return self._lowered if isinstance(self._lowered, Network) else None

    @property
    def why_not_lowered(self) -> str | None:
        """Why a model without trees has no `network`, and so gets the gradient-free search."""
        return self._lowered if isinstance(self._lowered, str) else None

    @cached_property
    def _lowered(self) -> Network | str | None:
        """The network, or the reason why there is none. Trees are never lowered."""
        try:
            return None if self.has_trees else lower(self.scores, self.schema)
        except LoweringError as error:
            return str(error)

    @cached_property
    def trees(self) -> Trees | None:
        """What the searches and proofs can use of the model's trees, if it has any."""
        return read_trees(self.scores, self.schema) if self.has_trees else None

    @cached_property
    def stacked_trees(self) -> StackedTrees | None:
        """The model's flat trees as compiled code takes them, if it has such trees."""
        return pack(self.trees.flat) if self.trees and self.trees.flat else None

    def stacked_with(self, others: tuple["Model", ...]) -> StackedTrees | None:
        """The flat trees of the model and its variants, if all have them. The last result is kept."""
        if not others:
            return self.stacked_trees
        if self._stacked[0] != (key := [weakref.ref(other) for other in others]):
            models = [self, *others]
            packed = [model.stacked_trees for model in models if model.stacked_trees]
            # A card of whole points and one of fractions can share a scale.
            decisions = [model.decision for model in models]
            scales = {
                (own.points and own.points._replace(is_whole=False), own.approved_when) for own in decisions
            }
            is_alike = len(packed) == len(models) and len(scales) == 1
            self._stacked = key, stack_trees(packed) if is_alike else None
        return self._stacked[1]

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.scores, self.schema)

    @cached_property
    def is_plain(self) -> bool:
        """Whether a linear `network`, or the leaves of `trees`, hold at every point, as a proof needs."""
        is_booster = self._format in ("xgboost", "lightgbm") and self.has_trees
        return is_plain(self.session, self.schema, BLANKING if is_booster else ())

    @cached_property
    def bounds(self) -> list[Bound]:
        """The ways to the lowest score in a box, with a proof first if the model has one."""
        scores, schema, found = self.scores, self.schema, list[Bound]()
        if self._tree_bound and self._tree_bound.is_proof:
            return [self._tree_bound]
        if self.network and can_relax(self.network) and is_plain(self.session, schema, CURVATURES):
            found.append(NetworkBound(self.network, scores, schema))
        elif cells := find_cells(scores, schema):
            found.append(CellBound(cells, scores, schema, self.rounding))
        return [*found, self._tree_bound or SampledBound(scores, schema, self.rounding, 24, 12)]

    @cached_property
    def search_bound(self) -> Bound:
        """The quick way to the lowest score in a small box, which a search asks for at many points."""
        if self._tree_bound:
            return self._tree_bound
        if isinstance(exact := self.bounds[0], CellBound):
            return BackedBound(self.schema, exact, self.bounds[1])
        return SampledBound(self.scores, self.schema, self.rounding, *((2, 5) if self.network else (6, 12)))

    @cached_property
    def _tree_bound(self) -> TreeBound | None:
        if not (self.trees and self.stacked_trees):
            return None
        return TreeBound(self.stacked_trees, self.trees.cuts, self.schema, self.rounding, self.is_plain)

    @cached_property
    def additive(self) -> Additive | None:
        """The model as a sum, if it is trees, a scorecard or a linear model and can be read exactly."""
        linear = self.network if self.network and not self.network.layers else None
        source = self.trees.flat if self.trees else linear
        if not source:
            return None
        # After its link, a PMML regression only takes the scores of invalid rows away.
        is_exact = self.is_plain or (
            self._format == "pmml" and source is linear and is_plain(before_link(self.session), self.schema)
        )
        return read_additive(self.scores, self.schema, source) if is_exact else None

    @property
    def search(self) -> Literal["gradient", "gradient_free"]:
        return "gradient" if self.network else "gradient_free"


class _StoredModel(Model):
    """A file that is refused today is taken at face value, as it was when it was accepted, with a warning."""

    def _read(self, proto: ModelProto, schema: Schema, scored: ScoredClasses, output: Output) -> Scores:
        untouched = copy.deepcopy(proto)
        try:
            return read_scores(proto, schema, scored, output)
        except InputError as error:
            message = f"This file would not be accepted now, and its scores may be wrong. {error}"
        return read_scores_literally(
            untouched, schema, scored, output, Notice(FILE_NO_LONGER_ACCEPTED, message)
        )


def _scored_classes(
    output: Output, favorable: str | None, unfavorable: str | None, several: Sequence[str] | None
) -> ScoredClasses:
    fields = {"favorable_class": favorable, "unfavorable_class": unfavorable, "favorable_classes": several}
    given = [name for name, value in fields.items() if value is not None]
    if output == "points":
        require(not given, "".join(given[:1]), "Points belong to no class. Leave this out.")
        return ScoredClasses([], "output")
    require(len(given) == 1, ["favorable_class", *given][-1], f"Give exactly one of {', '.join(fields)}.")
    require(several is None or several, "favorable_classes", "Name at least one class.")
    return ScoredClasses(several or [str(fields[given[0]])], given[0])


def _favorable_class(scored: ScoredClasses, scores: Scores) -> str:
    """The one class that is approved, or "" where there is no single one."""
    labels = scored.labels
    if scored.field == "unfavorable_class":
        named = {level_key(labels[0]), yes_or_no(labels[0])} if len(scores.classes) == 2 else None
        labels = [str(label) for label in scores.classes if named and level_key(label) not in named]
    return labels[0] if len(labels) == 1 else ""


def _tier_cutoffs(tiers: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    cutoffs: dict[str, float] = {}
    for number, tier in enumerate(tiers):
        require(
            tier.get("name") and tier["name"] not in cutoffs,
            f"tiers.{number}.name",
            "Give each tier its own name.",
        )
        require(
            tier.get("cutoff") not in cutoffs.values(),
            f"tiers.{number}.cutoff",
            "Another tier has this cutoff.",
        )
        cutoffs[tier["name"]] = tier.get("cutoff", math.nan)
    return cutoffs
