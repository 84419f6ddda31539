"""What runs in the sandbox or a worker: the first run of an uploaded file, and the search for an example."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from app.models.schemas import OTHER_CLASS
from app.pool.workspace import Workspace, build_model
from app.tables.records import Records, Sample
from core.arrays import Array
from core.errors import InputError, inside, require
from core.examples import pick_declined, synthetic_applicants
from core.features.feature import Row
from core.features.schema import Schema
from core.letters.layout import printable_logo
from core.settings import Settings
from model_store.files import find_file, open_file, read_file
from model_store.formats import ModelSnapshot
from model_store.revisions import read_definition

if TYPE_CHECKING:
    from core import Model

MAX_MODEL_BYTES = 128 * 2**20
MAX_LOGO_BYTES = 5 * 2**20
LOGO_FIELD = "creditor.logo_file_id"
REFERENCE_ROWS = 5000
REFERENCE_CELLS = 1_000_000


class Candidate(NamedTuple):
    """A file with the definition that it is to have, and what to check it against."""

    definition: str
    file_id: str
    format: str
    checks: Sequence[Mapping[str, Any]] = ()
    reference_file_id: str | None = None
    # True if the file is a variant already.
    is_stored: bool = False
    # The stored comparison with `score_column`, if that column has the scores of an earlier live file.
    parity: Mapping[str, Any] | None = None


class Inspection(NamedTuple):
    """What trying a file showed.

    `definition` is completed from it, and `defaults` come from `reference_sample`.
    """

    definition: str
    search: str
    warnings: Sequence[Mapping[str, str]]
    reference_sample: Array | None = None
    defaults: Mapping[str, float] = {}
    parity: Mapping[str, Any] | None = None


def inspect(workspace: Workspace, candidate: Candidate, derive_defaults: bool) -> Inspection:
    """Load a file under a new definition, compare it with the checks, and read its reference data."""
    from app.models.reference import require_right_class, require_scores, scoring_from, scoring_notices
    from core.explanation.reference import Reference
    from core.models.parity import compare_scores
    from core.models.table_checks import (
        noting_omissions,
        parsed_file,
        require_applicable,
        require_known_bins,
        require_no_omissions,
    )
    from core.risk.defaults import defaults_without_data

    model, fields = load_candidate(workspace, candidate), json.loads(candidate.definition)
    if logo_file_id := fields.get("creditor", {}).get("logo_file_id"):
        read_logo(workspace, logo_file_id)
    file = parsed_file(read_file(workspace.database, candidate.file_id), model)
    require_applicable(file, model)
    if candidate.reference_file_id is None:
        require_no_omissions(file, model.schema, None)
        model.check(candidate.checks)
        defaults = defaults_without_data(model) if derive_defaults else {}
        return Inspection(_completed(fields, model), model.search, warnings_of(model, None), None, defaults)
    workspace.database.read(find_file, candidate.reference_file_id, "reference_file_id")
    with open_file(workspace.database, candidate.reference_file_id) as stream:
        records, (points, numbers, notices) = reference_sample(stream, model.schema)
        parity = candidate.parity
        column = None if parity else fields.get("score_column")
        found = scoring_from(records, column, file, model) if file and column else model.scoring
        if file and found and found != model.scoring:
            notices += scoring_notices(model.scoring, found)
            fields, file = fields | {"scoring": found.to_json()}, replace(file, scoring=found)
            model = load_candidate(workspace, candidate._replace(definition=json.dumps(fields)))
        require_scores(records, file, model, "reference_file_id")
        if column:
            with noting_omissions(file, model, points):
                comparison = compare_scores(model, records.with_numbers(column, "score_column"))
            parity = {**comparison.summary, "file_id": candidate.file_id}
            notices += comparison.notices
        require_no_omissions(file, model.schema, points)
        if not (parity or candidate.is_stored):
            require_known_bins(file, model.schema, points)
        model.check(candidate.checks)
        require_right_class(records, Sample(points, numbers, []), model, fields, candidate.is_stored)
    defaults = Reference(model, points).defaults() if derive_defaults else {}
    warnings = [*warnings_of(model, points), *map(vars, notices)]
    return Inspection(_completed(fields, model), model.search, warnings, points, defaults, parity)


def _completed(fields: dict[str, Any], model: "Model") -> str:
    """Return the definition with what the file decides: its output, the other class, and its reason codes."""
    implied: dict[str, Any] = {"cutoff": model.cutoff, "output": model.output}
    if "favorable_class" not in fields:
        implied[OTHER_CLASS] = model.favorable_class
    for feature in fields["features"]:
        if code := model.reason_codes.get(feature["name"]):
            feature.setdefault("reason_code", code)
    return json.dumps(fields | implied)


def load_candidate(workspace: Workspace, candidate: Candidate) -> "Model":
    """Load a file, and run it on as many rows as a request does."""
    from core import warming

    content = read_model_file(workspace, candidate.file_id, "file_id")
    model = build_model(content, candidate.definition, candidate.format, stored=candidate.is_stored)
    _try_a_full_batch(model)
    # What is compiled here is kept on disk, so that no worker has to stop answering in order to compile it.
    warming.warm_up(warming.needed_by(model))
    return model


def read_model_file(workspace: Workspace, file_id: str, field: str) -> bytes:
    """Return an uploaded model's bytes. If it is missing or too large, the error names `field`."""
    size = workspace.database.read(find_file, file_id, field).size
    require(size <= MAX_MODEL_BYTES, field, f"A model's file has at most {MAX_MODEL_BYTES // 2**20} MiB.")
    return read_file(workspace.database, file_id)


@lru_cache(8)
def read_logo(workspace: Workspace, file_id: str) -> bytes:
    """Return an uploaded image as a letter prints it. Its first reading must take place in the sandbox."""
    size = workspace.database.read(find_file, file_id, LOGO_FIELD).size
    require(size <= MAX_LOGO_BYTES, LOGO_FIELD, f"A logo has at most {MAX_LOGO_BYTES // 2**20} MiB.")
    with inside(LOGO_FIELD):
        return printable_logo(read_file(workspace.database, file_id))


def warnings_of(model: "Model", reference_points: Array | None) -> list[dict[str, str]]:
    """Return the warnings about a file, in the form that its variant stores."""
    from core.models.diagnostics import model_warnings

    return [vars(notice) for notice in model_warnings(model, reference_points)]


def _try_a_full_batch(model: "Model") -> None:
    """Run as many rows as a request does, so that a graph that is too large fails here."""
    try:
        model.session.table(model.schema.examples(Settings().samples))
    except Exception as error:  # onnxruntime's errors share no base class.
        raise InputError("file_id", f"The model does not run on {Settings().samples} rows: {error}") from None


def reference_sample(stream: IO[bytes], schema: Schema) -> tuple[Records, Sample]:
    try:
        records = Records(stream, schema)
        return records, records.sample(min(REFERENCE_ROWS, REFERENCE_CELLS // len(schema)))
    except InputError as error:
        raise InputError("reference_file_id", str(error)) from None


def example(workspace: Workspace, snapshot: ModelSnapshot, synthetic: bool, seed: int) -> Row:
    """Return an example applicant: a row of the model's reference data, unless it is to be synthetic."""
    model = workspace.model(snapshot)
    _, sample = workspace.database.read(read_definition, snapshot)
    points = synthetic_applicants(model.schema) if synthetic or sample is None else sample
    return pick_declined(model, points, seed)
