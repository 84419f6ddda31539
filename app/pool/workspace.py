"""What a worker keeps between tasks: its database, its device, and the models that it used last."""

import hashlib
import json
from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakValueDictionary

import core
from app.config import CACHE_BYTES
from app.pool.memory import MemoryBudget, release_memory
from app.pool.messages import Report
from core.arrays import Array
from core.features.schema import Schema
from core.letters.holds import Hold, OwnWords, find_holds
from core.letters.wording import Record
from model_store.database import Database
from model_store.files import bytes_of, read_file
from model_store.formats import ModelSnapshot
from model_store.models import schema_of
from model_store.revisions import read_definition

# The fields of a definition that are arguments of `Model`.
DECISION_FIELDS = (
    "favorable_class",
    "favorable_classes",
    "unfavorable_class",
    "cutoff",
    "output",
    "points_to_double_odds",
    "tiers",
    "scoring",
    "offers",
)
# The fields of a feature that play no part in loading a file.
WORDS = ("label", "reason_code", "reviewed", "value_labels", "translations", "reasons")
# Files of less than this size together load within a request's usual timeout.
LARGE_BYTES = 2**19

if TYPE_CHECKING:
    from core import Explainer, Model
    from core.explanation.reference import Reference


def build_model(
    content: bytes,
    definition: str,
    format: str = "onnx",
    schema: Schema | None = None,
    *,
    stored: bool = False,
) -> "Model":
    """Load a file as a model of a stored definition. The variants of one model share its `schema`.

    A `stored` file is a variant already, so it loads even if it would be refused as a new one.
    """
    fields = json.loads(definition)
    decision = {name: fields[name] for name in DECISION_FIELDS if name in fields}
    load = core.Model.stored if stored else core.Model
    return load(content, schema or schema_of(definition), format=format, **decision)  # type: ignore[arg-type]


def _loading_key(definition: str) -> str:
    """Return the parts of a definition that the loading of a file depends on."""
    fields = json.loads(definition)
    features = [{name: each[name] for name in each if name not in WORDS} for each in fields["features"]]
    names = (*DECISION_FIELDS, "currency", "monthly_budget_share")
    return json.dumps([features, *map(fields.get, names)], sort_keys=True)


class Workspace:
    """A worker's database, device and cache of loaded models.

    `report` tells the pool when a load begins and ends, since that time does not count against the task.
    """

    def __init__(
        self,
        database: Database,
        device: str,
        report: Callable[[Report], None] = lambda _: None,
        cache_bytes: int = CACHE_BYTES,
    ) -> None:
        self.database, self.device, self._report = database, device, report
        self._cache_bytes = cache_bytes
        # The explainers are kept in the order of their last use.
        self._explainers: OrderedDict[ModelSnapshot, Explainer] = OrderedDict()
        self._file_sizes: WeakKeyDictionary[Model, int] = WeakKeyDictionary()
        self._letter_words: WeakKeyDictionary[Model, OwnWords] = WeakKeyDictionary()
        # A model stays loaded as long as an explainer holds it, and the explainers of one revision share it.
        self._models: WeakValueDictionary[tuple[str, int, str], Model] = WeakValueDictionary()
        # The same models with `_loading_key` in place of the revision, so that new words reload nothing.
        self._loaded: WeakValueDictionary[tuple[str, str, str], Model] = WeakValueDictionary()
        self._references: WeakValueDictionary[tuple[object, ...], Reference] = WeakValueDictionary()

    def explainer(self, snapshot: ModelSnapshot) -> "Explainer":
        if snapshot not in self._explainers:
            self._report(Report("loading"))
            self._make_room(snapshot)
            self._explainers[snapshot] = self._load(snapshot)
            self._report(Report("alive"))
        self._explainers.move_to_end(snapshot)
        # An explainer also grows as it is used, since it keeps its noise samples.
        self._make_room(snapshot)
        return self._explainers[snapshot]

    def prepare(self, snapshot: ModelSnapshot) -> None:
        """The task that loads a model ahead of its requests."""
        self.explainer(snapshot).prepare()

    def show_life(self) -> None:
        """Restart the task's clock. A task that may take long calls this now and then."""
        self._report(Report("alive"))

    def show_slowness(self) -> None:
        """Say that the task will take long, so that other tasks need not wait for it."""
        self._report(Report("slow"))

    def abandon(self, result: object) -> None:
        """Give the task this result, and have the process killed. Call it from another thread."""
        self._report(Report("abandoned", result))

    def model(self, snapshot: ModelSnapshot) -> "Model":
        """Return the snapshot's live model."""
        self.explainer(snapshot)
        return self._models[snapshot.fingerprint, snapshot.revision, snapshot.file_id]

    def holds(self, snapshot: ModelSnapshot, record: Record) -> list[Hold]:
        """Return what keeps the advice in a record of this snapshot from going to the applicant."""
        model = self.model(snapshot)
        return find_holds(record, model.schema, self._letter_words[model])

    def variants(self, snapshot: ModelSnapshot) -> "list[tuple[Model, float]]":
        """Return the snapshot's hedged models, with their weights."""
        self.explainer(snapshot)
        return [
            (self._models[snapshot.fingerprint, snapshot.revision, file], weight)
            for file, weight in snapshot.hedged
        ]

    def _load(self, snapshot: ModelSnapshot) -> "Explainer":
        if self.database.read(bytes_of, snapshot) >= LARGE_BYTES:
            self.show_slowness()
        definition, sample = self.database.read(read_definition, snapshot)
        live = self._model(snapshot, snapshot.file_id, definition, None)
        self._letter_words[live] = json.loads(definition).get("letter", {})
        variants = [(self._model(snapshot, file, definition, live.schema), w) for file, w in snapshot.hedged]
        reference = None if sample is None else self._reference(live, definition, sample)
        return core.Explainer(live, variants, reference, self.device)

    def _reference(self, model: "Model", definition: str, sample: Array) -> "Reference":
        """Return the model's past applicants, without scoring them again if only words have changed."""
        from core.explanation.reference import Reference

        policy = [(rule.get("when"), rule["require"]) for rule in json.loads(definition).get("policy", ())]
        # Only reworded models share a session, and a reference keeps its model's alive.
        key = id(model.session), json.dumps(policy), hashlib.sha256(sample.tobytes()).digest()
        earlier = self._references.get(key)
        reference = self._references[key] = earlier.reworded(model) if earlier else Reference(model, sample)
        return reference

    def _model(
        self, snapshot: ModelSnapshot, file_id: str, definition: str, schema: Schema | None
    ) -> "Model":
        key = snapshot.fingerprint, snapshot.revision, file_id
        if (model := self._models.get(key)) is None:
            format = snapshot.format_of(file_id)
            if earlier := self._loaded.get(
                loading := (snapshot.fingerprint, file_id, _loading_key(definition))
            ):
                model, size = earlier.reworded(schema or schema_of(definition)), self._file_sizes[earlier]
            else:
                content = read_file(self.database, file_id)
                model, size = build_model(content, definition, format, schema, stored=True), len(content)
            self._models[key], self._loaded[loading], self._file_sizes[model] = model, model, size
        return model

    def _make_room(self, wanted: ModelSnapshot) -> None:
        """Drop the explainers that were used longest ago, until the budget holds.

        The wanted model's last hedged explainer stays too, so that one variant never evicts all the others.
        """
        while self._budget.is_exceeded_by(len(self._explainers), sum(self._file_sizes.values())):
            hedged = [each for each in self._explainers if each.hedged and each.model_id == wanted.model_id]
            others = (each for each in self._explainers if each not in (wanted, *hedged[-1:]))
            if (oldest := next(others, None)) is None:
                return
            del self._explainers[oldest]
            release_memory()

    @cached_property
    def _budget(self) -> MemoryBudget:
        """The memory budget. It is measured from the first load on, so that the libraries do not count."""
        import core.explainer  # noqa: F401

        return MemoryBudget(self._cache_bytes)
