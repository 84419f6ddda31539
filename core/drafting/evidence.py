"""Hold a drafted model to its table: to every row, to the lender's own scores, and to the outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Mask
from core.columns import Column, Table, is_placeholder
from core.drafting.draft import Draft
from core.drafting.model_files import SavedModel, loose_key
from core.drafting.selection import as_numbers
from core.errors import Fault, InputError, require
from core.features.feature import Feature, Level
from core.features.schema import Schema
from core.models.formats.booster import Booster
from core.models.formats.matching import listed
from core.models.formats.scoring import Scoring
from core.models.model import Model
from core.models.omissions import find_omissions, uncoded_features
from core.models.outcomes import check_outcomes, is_outcome_name
from core.models.parity import rounding_of
from core.models.scoring_search import find_level_orders, find_scoring
from core.models.table_checks import describe_found, require_applicable, unscored_error, unscored_features


class Held(NamedTuple):
    """The draft with its `scoring`, `notes` on what was found, and the `omissions` that are left to state."""

    draft: Draft
    scoring: dict[str, Any] | None
    notes: Sequence[str] = ()
    omissions: Sequence[Fault] = ()


def hold_to_table(
    draft: Draft,
    saved: SavedModel,
    table: Table | None,
    decision: Mapping[str, Any],
    has_class: bool,
    favorable_value: Level | None,
    label: Column | None = None,
    score_column: Column | None = None,
) -> Held:
    """Find what the file leaves out. Refuse rows without a score, and a class that the outcomes contradict.

    A draft on which the model does not run is returned as it is, and the trial of advice then says why.
    """
    stated, is_points = Scoring.from_json(decision.get("scoring")), saved.gives_points(decision.get("output"))
    draft = _in_stated_order(draft, stated) if saved.file is None else draft

    def load(draft: Draft, scoring: Scoring) -> Model:
        options = {**decision, "scoring": scoring.to_json()}
        if is_points:
            options.setdefault("cutoff", 0)
        elif not has_class and saved.file:
            options["favorable_class"] = saved.file.classes[-1]
        return Model(
            saved.content, Schema.from_json(draft.features, draft.rules), format=saved.format, **options
        )

    try:
        draft = _without_guessed_codes(draft, saved)
        model = load(draft, stated)
    except InputError as error:
        if error.faults[0].field.startswith("scoring") or (saved.file and saved.file.fault):
            raise
        return Held(draft, stated.to_json())
    file, scoring, notes = saved.file and replace(saved.file, scoring=stated), stated, []
    require_applicable(file, model)
    if table is None:
        omissions = find_omissions(file, model.schema, None)
        return Held(draft, stated.to_json(), [], omissions)
    points = table_points(draft, model.schema)
    is_valid = _require_scores(model, draft, points, is_native=bool(file))
    if score_column and (has_class or is_points):
        require(not score_column.levels, "score_column", "The column has text, and not scores.")
        theirs = np.where(np.isfinite(score_column.values), score_column.values, np.nan)[is_valid]
        if file:
            scoring = find_scoring(file, model, points[is_valid], theirs) or stated
        else:
            scoring = _with_found_orders(stated, model, points[is_valid], theirs)
            draft = _in_stated_order(draft, scoring)
        if scoring != stated:
            model, file = load(draft, scoring), file and replace(file, scoring=scoring)
            points, notes = (
                table_points(draft, model.schema),
                list(filter(None, [describe_found(stated, scoring)])),
            )
    if file:
        omissions = find_omissions(file, model.schema, points[is_valid])
    else:
        omissions = [
            _order_fault(model.schema.features[c]) for c in _coded_by_position(model.schema, scoring)
        ]
    if (has_class or is_points) and not omissions:
        scores = np.full(len(points), np.nan)
        scores[is_valid] = model.predict(points[is_valid])
        others = [c for c in table.columns if c.name not in model.schema.columns and c is not score_column]
        for column in [label] if label else [c for c in others if is_outcome_name(c.name)]:
            check_outcomes(model, scores, column, favorable_value if label else None, is_label=bool(label))
    elif score_column and not has_class and not is_points:
        # Scores cannot be compared before their class is known, so registration will find these.
        omissions = []
    return Held(draft, scoring.to_json(), notes, omissions)


def _without_guessed_codes(draft: Draft, saved: SavedModel) -> Draft:
    """An `encoding` states a feature's codes, so a draft has none where the file leaves them open."""
    if not isinstance(saved.file, Booster) or not draft.columns:
        return draft
    bare = [{name: value for name, value in f.items() if name != "encoding"} for f in draft.bare]
    uncoded = {feature.name for feature in uncoded_features(saved.file, Schema.from_json(bare, draft.rules))}
    features = [own if own["name"] in uncoded else f for own, f in zip(bare, draft.bare, strict=True)]
    return replace(draft, bare=features)


def _coded_by_position(schema: Schema, scoring: Scoring) -> list[int]:
    """Return the features of text that an ONNX file takes as one number, and whose codes are not stated."""
    features = enumerate(schema.features)
    return [c for c, f in features if f.encoding == "index" and not f.numbers and f.name not in scoring.codes]


def _order_fault(feature: Feature) -> Fault:
    return Fault(
        f"scoring.codes.{feature.name}",
        f"The model takes '{feature.name}' as a level's position in `values`, and its file does not say in "
        f"which order. State the code of each of {listed(feature.values)}.",
    )


def _with_found_orders(scoring: Scoring, model: Model, points: Array, theirs: Array) -> Scoring:
    """Add the order of levels, as codes or one-hot, in which an ONNX file gives the lender's scores."""
    schema, codes = model.schema, dict(scoring.codes)
    columns = by_position = _coded_by_position(schema, scoring)
    if (np.abs(model.predict(points) - theirs) > rounding_of(model, theirs)).any():
        columns = [c for c, f in enumerate(schema.features) if f.kind == "category" and f.name not in codes]
        columns = sorted({*by_position, *(c for c in columns if not schema.features[c].encoding)})
    for column, order in (find_level_orders(model, points, theirs, columns) if columns else {}).items():
        feature = schema.features[column]
        if column in by_position or (np.diff(order) < 0).any():
            codes[feature.name] = {str(feature.values[level]): code for code, level in enumerate(order)}
    return replace(scoring, codes=codes)


def _in_stated_order(draft: Draft, scoring: Scoring) -> Draft:
    """List each feature's levels in the order of their codes, which is how an ONNX file takes them."""
    features = []
    for fields in draft.bare:
        if fields["name"] in scoring.codes and "values" in fields:
            order = np.argsort(scoring.codes_of(Feature.from_json(fields))[:-1])
            fields = fields | {"values": [fields["values"][level] for level in order]}
        features.append(fields)
    return replace(draft, bare=features)


def _require_scores(model: Model, draft: Draft, points: Array, is_native: bool) -> Mask:
    """Return which rows the features take. Refuse a file that has no score for one with readable values."""
    schema, columns = model.schema, {column.name: column for column in draft.columns}
    is_refused = np.isinf(points) | (np.isnan(points) & [not f.nullable for f in schema.features])
    is_valid, is_readable = ~is_refused.any(axis=1), ~np.isnan(points).all(axis=1)
    for feature in schema.features:
        column = columns[feature.name] if feature.has_levels else as_numbers(columns[feature.name])
        slips = [index for index, level in enumerate(column.levels) if is_placeholder(level)]
        is_readable &= ~np.isinf(column.values) & ~np.isin(column.values, slips)
    is_unscored = np.isnan(model.predict(points[is_valid]))
    is_binless = is_readable & ~is_valid & is_native
    if count := int(is_unscored.sum() + is_binless.sum()):
        names = [name for name, own in zip(schema.names, is_refused[is_binless].T, strict=True) if own.any()]
        names += unscored_features(model, points[is_valid], is_unscored) if is_unscored.any() else []
        raise unscored_error("inputs", count, len(points), list(dict.fromkeys(names)))
    return np.asarray(is_valid)


def table_points(draft: Draft, schema: Schema) -> Array:
    """Return every row of the draft's table as a point, with infinity where a cell has no valid value."""
    columns = {column.name: column for column in draft.columns}
    return np.column_stack([_positions(feature, columns[feature.name]) for feature in schema.features])


def _positions(feature: Feature, column: Column) -> Array:
    if not feature.has_levels:
        return as_numbers(column).values
    index = {loose_key(level): position for position, level in enumerate(feature.values)}
    positions, has_value = column.values.copy(), np.isfinite(column.values)
    distinct, inverse = np.unique(positions[has_value], return_inverse=True)
    cells = [column.levels[int(value)] if column.levels else value for value in distinct]
    positions[has_value] = np.array([index.get(loose_key(cell), np.inf) for cell in cells], float)[inverse]
    return positions
