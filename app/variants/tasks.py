"""Run a new variant's file for the first time, in the sandbox."""

import json

import numpy as np

from app.models.tasks import Candidate, load_candidate, reference_sample, warnings_of
from app.pool.workspace import Workspace, build_model
from core.errors import InputError, renamed, require
from model_store.files import find_file, open_file, read_file
from model_store.formats import ModelSnapshot
from model_store.models import find_model
from model_store.revisions import read_definition

COMPARED_ROWS = 1000
# A variant whose scores correlate with the live model's below this has swapped classes. Real retrains of any
# kind agree far better.
REVERSED_CORRELATION = -0.5


def inspect_variant(
    workspace: Workspace, live: ModelSnapshot, file_id: str, format: str
) -> tuple[str, list[dict[str, str]]]:
    """Check a new variant's file against its model, and return its kind of search and its warnings."""
    from app.models.reference import require_right_class, require_scores
    from core.models.table_checks import (
        parsed_file,
        require_applicable,
        require_known_codes,
        require_no_omissions,
        require_same_start,
    )

    definition, reference = workspace.database.read(read_definition, live)
    model = load_candidate(workspace, Candidate(definition, file_id, format))
    file = parsed_file(read_file(workspace.database, file_id), model)
    content = read_file(workspace.database, live.file_id)
    live_model = build_model(content, definition, live.format_of(live.file_id), stored=True)
    try:
        require_applicable(file, model)
        require_no_omissions(file, model.schema, reference)
    except InputError as error:
        message = f"The model's scoring holds for every variant, and only a revision changes it. {error}"
        raise InputError("file_id", message) from None
    if model.scoring.inferred_codes:
        require_known_codes(file, parsed_file(content, live_model), model.schema)
    if model.scoring.offset:
        require_same_start(file, parsed_file(content, live_model))
    if reference is not None:
        points = np.random.default_rng(0).permutation(reference)[:COMPARED_ROWS]
        ours, theirs = (np.nan_to_num(each.probability(points)) for each in (live_model, model))
        correlation = np.corrcoef(ours, theirs)[0, 1] if np.ptp(ours) and np.ptp(theirs) else 0
        message = (
            "The file ranks the model's reference applicants the other way round from the live one. "
            "Train it on the same outcome as the live file, with the same labels for its classes."
        )
        require(correlation > REVERSED_CORRELATION, "file_id", message)
    if reference_file_id := workspace.database.read(find_model, live.model_id).revision.reference_file_id:
        with open_file(workspace.database, reference_file_id) as stream:
            records, sample = reference_sample(stream, model.schema)
            require_scores(records, file, model, "file_id")
            with renamed(dict.fromkeys(("favorable_class", "unfavorable_class", "output"), "file_id")):
                require_right_class(records, sample, model, json.loads(definition), is_stored=True)
    return model.search, warnings_of(model, reference)


def compare_variant(workspace: Workspace, candidate: Candidate, column: str) -> dict[str, float]:
    """Hold a file to the lender's own scores, which are in a `column` of the candidate's reference file."""
    from core.models.parity import compare_scores

    model = load_candidate(workspace, candidate)
    table = workspace.database.read(find_file, candidate.reference_file_id or "", "scores_file_id")
    with open_file(workspace.database, table.id) as stream, renamed({"reference_file_id": "scores_file_id"}):
        records, _ = reference_sample(stream, model.schema)
        return compare_scores(model, records.with_numbers(column, "score_column")).summary
