"""`Model` holds a lender's model file, and is the only authority on who is approved."""

import copy
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from core.arrays import Array, Mask
from core.decision import Decision, PointScale, tier_cutoffs
from core.errors import InputError, inside, require
from core.features.feature import require_choice
from core.features.offer_terms import OfferTerms
from core.features.schema import Schema
from core.models.additive import Additive, read_additive
from core.models.formats import Format
from core.models.formats.conversion import as_onnx
from core.models.formats.scoring import Scoring
from core.models.networks.lowering import LoweringError, lower
from core.models.networks.network import Network
from core.models.onnx.classes import approved_class, scored_classes
from core.models.onnx.export_faults import mismatch_causes
from core.models.onnx.graph import Output, read_model
from core.models.onnx.linearity import BLANKING, before_link, is_plain
from core.models.onnx.scores import read_native_scores, read_scores, read_stored_scores
from core.models.rounding import Rounding
from core.models.trees.packing import pack, stack_trees
from core.models.trees.reading import TreeStructure, read_trees
from core.models.trees.stacked_trees import StackedTrees
from core.models.worst_case.selection import BoundSelector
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
        is_stored: bool = False,
        offers: Mapping[str, Any] | None = None,
    ) -> None:
        require_choice(format, Format, "format")
        stated = output
        self.scoring = Scoring.from_json(scoring)
        has_class = (favorable_class, unfavorable_class, favorable_classes) != (None, None, None)
        content, output, notices, self.reason_codes, self.file_rounding = as_onnx(
            content, format, schema, output, self.scoring, has_class=has_class, is_stored=is_stored
        )
        self.format = format
        # This is the output that a variant in ONNX must give. It can differ from `output`, since the graph of
        # a library's own file gives probabilities even where `logit` was stated.
        self.stated_output = stated or output
        require_choice(output, Output, "output")
        scored = scored_classes(output, favorable_class, unfavorable_class, favorable_classes)
        require(
            cutoff is not None or output != "points", "cutoff", "Give the least points that are approved."
        )
        self.schema, self.output, self.cutoff = schema, output, 0.5 if cutoff is None else cutoff
        self.decision = Decision(
            self.cutoff,
            "at_least" if unfavorable_class is None else "at_most",
            PointScale(self.cutoff, points_to_double_odds) if output == "points" else None,
            tier_cutoffs(tiers),
            schema.policy,
        )
        self.offers = None if offers is None else OfferTerms.from_json(offers, tiers, schema)
        proto = read_model(content)
        read = read_stored_scores if is_stored else read_scores
        try:
            scores = (read if format == "onnx" else read_native_scores)(proto, schema, scored, output)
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
        self.favorable_class = approved_class(scored, scores.classes)
        self.session = self.scores.session
        self._stacked: tuple[list[weakref.ref[Model]], StackedTrees | None] = [], None
        self.has_trees = any(
            node.op_type.startswith("TreeEnsemble") for node in self.session.proto.graph.node
        )

    @staticmethod
    def stored(*arguments: Any, **options: Any) -> "Model":
        """Load a model that is already registered, even from a file that would now be refused."""
        return Model(*arguments, **options, is_stored=True)

    def reworded(self, schema: Schema) -> "Model":
        """Return this model under a schema whose features differ only in their words.

        The two share all that has been read from the file. The schema's rules and policy may differ too.
        """
        other = copy.copy(self)
        other.schema, other.decision = schema, replace(self.decision, policy=schema.policy)
        return other

    def predict(self, points: Array) -> Array:
        """Return the lender's score at each of `[n, F]` points, or NaN where the model gives none."""
        return self.scores.values(points) if len(points) else np.empty(0)

    def score(self, points: Array) -> Array:
        """Like `predict`, but run each point alone, since a batch can change a score's last bit."""
        return self.scores.values(points, singly=True) if len(points) else np.empty(0)

    def probability(self, points: Array) -> Array:
        """Return the probability of the favorable outcome, whatever unit the lender's scores are in."""
        return self.decision.probability(self.predict(points))

    @property
    def score_tolerance(self) -> float:
        """How far a score may lie from the one that the lender gives, which is often rounded."""
        return POINTS_TOLERANCE if self.decision.points else CHECK_TOLERANCE

    def check(self, checks: Sequence[Mapping[str, Any]]) -> None:
        """Raise an error unless the file reproduces the lender's own score for each of these rows."""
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
        """Sentences that say what to check when the lender's own scores differ from the file's."""
        return mismatch_causes(self.session.proto, is_export=self.format == "onnx")

    @cached_property
    def row_seconds(self) -> float:
        """The CPU time that `predict` takes for each point of a batch, on this machine."""
        points = self.schema.examples(TIMED_ROWS)
        return cpu_seconds(lambda: self.predict(points)) / len(points)

    @cached_property
    def whole_noise(self) -> Mask:
        """The features whose noise is rounded: integers that reach trees, and integer inputs."""
        rounded = np.array([f.kind == "integer" and self.has_trees for f in self.schema.features])
        for bound in self.session.inputs:
            rounded[[part.column for part in bound.parts]] |= bound.dtype.kind in "iub"
        return rounded & (self.schema.noise > 0)

    @cached_property
    def network(self) -> Network | None:
        """The favorable logit as a network in torch, or None if the graph cannot be lowered to one."""
        return self._lowered if isinstance(self._lowered, Network) else None

    @property
    def why_not_lowered(self) -> str | None:
        """The reason why a model without trees has no `network`, and so gets the gradient-free search."""
        return self._lowered if isinstance(self._lowered, str) else None

    @cached_property
    def _lowered(self) -> Network | str | None:
        """The network, or the reason why there is none. Trees are never lowered."""
        try:
            return None if self.has_trees else lower(self.scores, self.schema)
        except LoweringError as error:
            return str(error)

    @cached_property
    def trees(self) -> TreeStructure | None:
        """The thresholds and trees that were read from the graph, or None if it has no trees."""
        return read_trees(self.scores, self.schema) if self.has_trees else None

    @cached_property
    def stacked_trees(self) -> StackedTrees | None:
        """The model's flat trees in the layout of compiled code, or None if it has no flat trees."""
        return pack(self.trees.flat) if self.trees and self.trees.flat else None

    def stacked_with(self, others: tuple["Model", ...]) -> StackedTrees | None:
        """Return the compiled trees of this model followed by those of its variants.

        The result is None unless all of them have flat trees and share a scale. The last result is cached.
        """
        if not others:
            return self.stacked_trees
        if self._stacked[0] != (key := [weakref.ref(other) for other in others]):
            models = [self, *others]
            packed = [model.stacked_trees for model in models if model.stacked_trees]
            # A scorecard of whole points and one of fractional points can still share a scale.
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
        """True if the graph is known to equal its linear `network` or its flat `trees` at every point.

        Those forms were only measured at some points, and a proof needs them to hold at all.
        """
        is_booster = self.format in ("xgboost", "lightgbm") and self.has_trees
        return is_plain(self.session, self.schema, BLANKING if is_booster else ())

    @cached_property
    def bounds(self) -> BoundSelector:
        """The ways to find this model's lowest score in a box of feature values."""
        cuts = self.trees.cuts if self.trees else {}
        return BoundSelector(
            self.scores,
            self.rounding,
            self.schema,
            self.network,
            self.stacked_trees,
            cuts,
            bool(self.stacked_trees) and self.is_plain,
        )

    @cached_property
    def additive(self) -> Additive | None:
        """The model as an exact sum, or None unless it is trees, a scorecard or a linear model."""
        linear = self.network if self.network and not self.network.layers else None
        source = self.trees.flat if self.trees else linear
        if not source:
            return None
        # After its link function, a PMML regression does nothing but remove the scores of invalid rows.
        is_exact = self.is_plain or (
            self.format == "pmml" and source is linear and is_plain(before_link(self.session), self.schema)
        )
        return read_additive(self.scores, self.schema, source) if is_exact else None

    @property
    def search(self) -> Literal["gradient", "gradient_free"]:
        return "gradient" if self.network else "gradient_free"
