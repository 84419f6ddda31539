"""Check a file against the rows, scores and outcomes of its model's reference table, in the sandbox."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from app.tables.records import Records, Sample
from core.answers import Notice
from core.columns import fold
from core.models.formats.booster import Booster
from core.models.formats.file import ModelFile
from core.models.formats.matching import match_by_name
from core.models.formats.scoring import Scoring
from core.models.model import Model
from core.models.outcomes import check_outcomes, is_outcome_name
from core.models.scoring_search import find_scoring
from core.models.table_checks import describe_found, unscored_error, unscored_features

# The search for a scoring reads the rows that have a score, up to about this many cells.
SEARCHED_CELLS = 5_000_000
MAX_OUTCOME_COLUMNS = 5


def scoring_from(records: Records, column: str, file: ModelFile, model: Model) -> Scoring | None:
    """Return the scoring that reproduces the lender's scores in `column`, if there is one."""
    points, scores = [], []
    for own_points, own_scores, _ in records.with_numbers(column, "score_column"):
        points.append(own_points[~np.isnan(own_scores)])
        scores.append(own_scores[~np.isnan(own_scores)])
        if sum(map(np.size, points)) > SEARCHED_CELLS:
            break
    return find_scoring(file, model, np.concatenate(points), np.concatenate(scores))


def scoring_notices(stated: Scoring, found: Scoring) -> list[Notice]:
    return [Notice("scoring_found", message)] if (message := describe_found(stated, found)) else []


def require_scores(records: Records, file: ModelFile | None, model: Model, field: str) -> None:
    """Refuse a file that leaves any row of the table without a score. A booster scores every row."""
    if isinstance(file, Booster):
        return
    count, valid, names = 0, 0, list[str]()
    for part in records.parts():
        is_unscored = np.isnan(model.predict(part.points))
        count, valid = count + int(is_unscored.sum()), valid + len(part.points)
        if is_unscored.any() and not names:
            names = unscored_features(model, part.points, is_unscored)
    if file and valid < len(records):
        # Features that were drafted from the file reject such rows before the model sees them, so those count
        # too.
        refusals = _refusals_of_file(file, model)
        for record in records:
            faults = record.error.faults if record.error else ()
            own = [name for name, message in faults if message.startswith(refusals.get(name, ()))]
            count, names = count + bool(own), list(dict.fromkeys([*names, *own]))
    if count:
        raise unscored_error(field, count, len(records), names)


def _refusals_of_file(file: ModelFile, model: Model) -> dict[str, tuple[str, ...]]:
    """Return, for each feature, the beginnings of the fault messages that mean a gap in the file.

    A row with such a fault has a value for which the file has no bin either.
    """
    found = {}
    sources = match_by_name([own.name for own in file.fields], model.schema, allow_unused=True)
    for own, source in zip(file.fields, sources, strict=True):
        is_closed = 0 < len(own.levels) <= len(source.feature.values) and not own.takes_other_levels
        found[source.feature.name] = ("Not a level",) * is_closed + ("Has no value",) * (
            not own.takes_missing
        )
    return found


def require_right_class(
    records: Records, sample: Sample, model: Model, definition: Mapping[str, Any], is_stored: bool
) -> None:
    """Check the model against its `label`, or else against columns that are named like outcomes.

    A model that `is_stored` keeps its label when it is given a table that lacks that column.
    """
    label, names = definition.get("label"), records.extra_names
    if label and is_stored and fold(label) not in map(fold, names):
        label = None
    outcomes = [name for name in names if is_outcome_name(name) and name != definition.get("score_column")]
    scores, value = model.predict(sample.points), definition.get("favorable_value") if label else None
    for name in [records.extra_name(label, "label")] if label else outcomes[:MAX_OUTCOME_COLUMNS]:
        column = records.extra_column(name)
        # The sample may lack a rare outcome, so the whole column is used, with no score for the rows outside
        # the sample.
        padded = np.full(len(column.values), np.nan)
        padded[sample.numbers] = scores
        check_outcomes(model, padded, column, value, is_label=bool(label))
