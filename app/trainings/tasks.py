"""The steps of a training. A chunk is one group of networks: the steps still to take, and a checkpoint."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import groupby
from operator import attrgetter

import numpy as np
from pydantic import ValidationError

from app.jobs.steps import JobPlan, JobResult
from app.models.schemas import Definition
from app.models.tasks import REFERENCE_CELLS, REFERENCE_ROWS, warnings_of
from app.pool.workspace import Workspace, build_model
from app.tables.examples import read_examples
from app.trainings.schemas import TrainingResult, TrainingSettings, variant_name
from core.drafting.meanings import budget_share, plan_defaults
from core.errors import InputError
from core.explanation.reference import MIN_APPROVED, Reference
from core.features.schema import Schema
from core.training.checkpoint import Checkpoint
from core.training.examples import Examples
from core.training.training import Chunk, Trained, Training
from model_store.chunks import ChunkResult, Commit, keep_examples, kept_examples
from model_store.database import Connection
from model_store.encoding import decode, encode
from model_store.errors import Conflict
from model_store.files import add_file, file_id_of, open_file
from model_store.formats import TrainingParams, TrainingStep
from model_store.jobs import StoredJob
from model_store.models import FIRST_VARIANT, StoredModel, Variant, add_model, find_model
from model_store.revisions import Revision, read_definition
from model_store.variants import add_variant

NO_DEFAULTS = (
    f"The model approves under {MIN_APPROVED} of the file's rows, too few to derive sigma and tau from, so "
    "requests get the paper's values."
)


def plan(workspace: Workspace, job: StoredJob) -> JobPlan:
    params = decode(TrainingParams, job.params)
    with open_file(workspace.database, params.file_id) as stream:
        examples = read_examples(
            stream, params.label, params.favorable_class, params.features, params.leave_out
        )
    # A draft that could not be registered fails here, and not after the work.
    define(params, examples)
    training = Training(examples, params.recipe, params.numbers, workspace.device)
    if params.live:
        training.require_same_outcome(workspace.model(params.live))
    workspace.database.transact(keep_examples, job.id, examples.to_bytes())
    parts = [list(steps) for _, steps in groupby(training.chunks(), attrgetter("part"))]
    return JobPlan(sum(steps[-1].epoch * len(steps[-1].numbers) for steps in parts), map(_pack, parts))


def run(workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult:
    (step, *later), checkpoint = _unpack(chunk)
    epochs = step.epoch - (Checkpoint.from_bytes(checkpoint).epoch if checkpoint else 0)
    checkpoint = _training(workspace, job).run(step, checkpoint)
    done = epochs * len(step.numbers)
    return ChunkResult(done, rest=_pack(later, checkpoint)) if later else ChunkResult(done, output=checkpoint)


def finish(workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
    params, training = decode(TrainingParams, job.params), _training(workspace, job)
    warnings: list[str] = []
    if params.live:
        definition, _ = workspace.database.read(read_definition, params.live)
        live = workspace.model(params.live)
        trained = training.finish_variants(list(outputs), live, live.favorable_class)
        register = variants_commit(job.model_id, params, definition, trained)
    else:
        trained = training.finish(list(outputs), params.cutoff)
        register, warnings = model_commit(job.model_id, params, training.examples, trained)
    held_out = _held_out_csv(training)
    result = _result(training, trained, file_id_of(held_out), warnings)
    return JobResult(result, partial(_commit, [held_out, *trained.files.values()], register))


def _pack(steps: Sequence[Chunk], checkpoint: bytes = b"") -> bytes:
    stored = [TrainingStep(step.part, step.numbers, step.epoch, step.twin) for step in steps]
    return encode(stored) + b"\n" + checkpoint


def _unpack(chunk: bytes) -> tuple[list[Chunk], bytes]:
    steps, _, checkpoint = chunk.partition(b"\n")
    return [Chunk(s.part, s.numbers, s.epoch, s.twin) for s in decode(list[TrainingStep], steps)], checkpoint


def _training(workspace: Workspace, job: StoredJob) -> Training:
    params = decode(TrainingParams, job.params)
    examples = Examples.from_bytes(workspace.database.read(kept_examples, job.id))
    return Training(examples, params.recipe, params.numbers, workspace.device)


def _held_out_csv(training: Training) -> bytes:
    schema, text = training.examples.schema, io.StringIO()
    writer = csv.DictWriter(text, schema.names)
    writer.writeheader()
    writer.writerows(map(schema.row, training.held_out))
    return text.getvalue().encode()


def _result(
    training: Training, trained: Trained, held_out_file_id: str, warnings: Sequence[str]
) -> TrainingResult:
    recipe = asdict(training.recipe)
    if training.recipe.objective == "standard":
        recipe["loss_weights"] = None
    result = {
        "variants": [variant_name(number) for number in trained.files if number],
        "metrics": trained.metrics,
        "tradeoff": trained.tradeoff,
        "held_out_file_id": held_out_file_id,
        "declined_row": trained.declined_row,
        "settings": {name: recipe[name] for name in TrainingSettings.model_fields},
        "warnings": [*trained.metrics.cautions(), *warnings],
        "notes": training.examples.notes,
    }
    return decode(TrainingResult, encode(result))


def _commit(files: Sequence[bytes], register: Commit, connection: Connection) -> None:
    for content in files:
        add_file(connection, content)
    register(connection)


def define(params: TrainingParams, examples: Examples) -> str:
    """Return a new model's definition, after the same validation as a registration gets."""
    rules = [*params.rules, *examples.rules]
    fields = {"features": examples.features, "rules": rules, "cutoff": params.cutoff}
    if params.features is None:
        fields["monthly_budget_share"] = budget_share(examples.features)
    try:
        definition = Definition.model_validate({"favorable_class": "1", **fields})
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        cause = f"The drafted {place} cannot be registered: {error.errors()[0]['msg']}."
        raise InputError("file_id", f"{cause} Give each column a short name, on one line.") from None
    Schema.from_json(examples.features, rules)
    return definition.model_dump_json(exclude_none=True)


def model_commit(
    model_id: str, params: TrainingParams, examples: Examples, trained: Trained
) -> tuple[Commit, list[str]]:
    """Return the commit that registers the new model, and any warnings.

    The table becomes its reference data.
    """
    definition = define(params, examples)
    base = build_model(trained.files[0], definition)
    size = min(REFERENCE_ROWS, REFERENCE_CELLS // len(examples.schema), len(examples.points))
    points = np.random.default_rng(0).choice(examples.points, size, replace=False)
    try:
        defaults, warnings = Reference(base, points).defaults(), []
    except InputError:
        defaults, warnings = {}, [NO_DEFAULTS]
    if params.features is None:
        defaults |= plan_defaults(examples.features)
    variants = {variant.name: variant for variant in _variants(trained, base.search, 1)}
    variants[FIRST_VARIANT] = replace(variants[FIRST_VARIANT], warnings=warnings_of(base, points))
    model = StoredModel(
        id=model_id,
        fingerprint=params.fingerprint,
        revision=Revision(definition=definition, reference_file_id=params.file_id),
        defaults=defaults,
        live_variant=FIRST_VARIANT,
        variants=variants,
    )
    return partial(add_model, model=model, reference=points), warnings


def variants_commit(model_id: str, params: TrainingParams, definition: str, trained: Trained) -> Commit:
    search = build_model(trained.files[params.numbers[0]], definition).search
    variants = _variants(trained, search, params.live.revision if params.live else 1)
    return partial(_add_variants, model_id, params.fingerprint, variants)


def _variants(trained: Trained, search: str, revision: int) -> list[Variant]:
    """Return a variant for each trained network. It has parity, since there are no other scores for it."""
    return [
        Variant(
            name=variant_name(number),
            file_id=file_id_of(content),
            weight=1.0,
            search=search,
            parity={"revision": revision},
        )
        for number, content in trained.files.items()
    ]


def _add_variants(
    model_id: str, fingerprint: str, variants: Sequence[Variant], connection: Connection
) -> None:
    model = find_model(connection, model_id)
    if model.fingerprint != fingerprint:
        raise Conflict("model_changed", "The model was replaced meanwhile. Train the variants again.")
    for variant in variants:
        add_variant(connection, model, variant)
