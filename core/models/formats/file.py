"""Define what the parser of every format returns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from core.errors import InputError, require
from core.features.feature import Level
from core.features.schema import MAX_FEATURES, Schema
from core.models.formats.builder import GraphBuilder
from core.models.formats.fields import Field, draft_feature
from core.models.formats.recognition import Format
from core.models.formats.scoring import Scoring

MAX_CLASSES = 1000


@dataclass(kw_only=True)
class ModelFile(ABC):
    """A model file holds what was parsed from a file, and builds the model's graph for some features.

    `fields` are the model's inputs, in its own order. `classes` label the columns of its probabilities, and
    are empty for points. `scoring` has the lender's settings that the file does not record. `fault` is a
    reason to refuse the file at registration, though a model that was stored with it still loads.
    """

    format: Format
    fields: Sequence[Field]
    classes: Sequence[str] = ()
    scoring: Scoring = field(default_factory=Scoring)
    fault: InputError | None = None

    def __post_init__(self) -> None:
        check_size(len(self.fields), len(self.classes))

    @property
    def output(self) -> Literal["probability", "points"]:
        return "probability" if self.classes else "points"

    @property
    def names(self) -> list[str] | None:
        """Return the names of the inputs, or None where the model was trained on unnamed columns."""
        return [field.name for field in self.fields] if all(field.name for field in self.fields) else None

    @property
    def reason_codes(self) -> dict[str, str]:
        """Return the reason code of each input that has one, by the input's name."""
        return {field.name: field.reason_code for field in self.fields if field.reason_code}

    @property
    def settings(self) -> list[str]:
        """Return the names of the settings of `Scoring` that apply to this file."""
        return [] if self.classes else ["offset"]

    @property
    def rounding(self) -> float:
        """Return how far a score may lie from the lender's own because the file's numbers are rounded."""
        return 0

    def with_named_class(self) -> Self:
        """Return the file as it is read for a lender who names a class, and so decides by its probability.

        That differs only for a file that gives both a probability and points.
        """
        return self

    def fields_for(self, levels: Mapping[str, Sequence[Level]]) -> Sequence[Field]:
        """Return the inputs as they read beside a table, in which each named one has these `levels`."""
        return self.fields

    def fault_for(self, schema: Schema) -> InputError | None:
        """Return the reason why the file cannot be registered with these features, if there is one."""
        return self.fault

    def draft_features(self) -> list[dict[str, Any]]:
        """Return the `features` of a registration body, from the file alone."""
        require(self.names, "features", "The file does not name its features. Give them, or a table of data.")
        return [draft_feature(field) for field in self.fields]

    def warnings_for(self, schema: Schema) -> dict[str, str]:
        """Return warnings about how the file fits these features, as a message for each code."""
        return {}

    def to_onnx(self, schema: Schema) -> bytes:
        """Return the model as one graph, from the schema's float64 matrix to `probabilities` or `points`."""
        graph = GraphBuilder(schema)
        return graph.serialize(self.add_to(graph), self.format, self.classes)

    def add_to(self, graph: GraphBuilder) -> str:
        """Add the model with its `scoring` to a graph, and return the name of the tensor with its scores."""
        scores = self._add_scores(graph)
        if self.scoring.offset and not self.classes:
            return graph.add("Add", scores, float(self.scoring.offset))
        return scores

    @abstractmethod
    def _add_scores(self, graph: GraphBuilder) -> str:
        """Add the model's operators to the graph, and return the name of the tensor with its scores."""


def check_size(fields: int, classes: int) -> None:
    """Hold a model to the limits. A parser calls this before it allocates by a count from the file."""
    message = f"The model has {fields:,} inputs. From 1 to {MAX_FEATURES:,} are allowed."
    require(0 < fields <= MAX_FEATURES, "file_id", message)
    require(classes <= MAX_CLASSES, "file_id", f"The model has more than {MAX_CLASSES:,} classes.")
