"""Run the real model on a table, so that the converted file can be held to its scores."""

import csv
import warnings
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from app.cli.converting.result import SCORE_COLUMN, Converted
from app.cli.output import CommandFailed, warn
from app.cli.spec import CLASS_FIELDS
from app.tables.records import Record, Records
from core.arrays import Array
from core.columns import BOOLEANS, MISSING, fold
from core.errors import renamed
from core.features.feature import level_key
from core.features.schema import Schema
from core.input_names import match_inputs
from core.models.model import Model
from core.models.onnx.inputs import matrix
from core.models.parity import PROBABILITY_NOISE

BLOCK_ROWS = 5000
# A value this close to a tree's split, for its size, may lie on the other side of it in float32.
SPLIT_NOISE = 1e-6


class RealScores:
    """Scores rows with the real model, for the class that the registration `fields` name."""

    def __init__(self, converted: Converted, fields: Mapping[str, Any]) -> None:
        self._converted = converted
        self.schema = Schema.from_json(fields.get("features", []))
        # A registered model also names the other class, where it was given as `unfavorable_class`.
        field = next(name for name in (*CLASS_FIELDS[1:], CLASS_FIELDS[0]) if fields.get(name) is not None)
        classes = list(map(str, fields[field] if isinstance(fields[field], list) else [fields[field]]))
        self._columns = [i for i, name in enumerate(converted.classes) if _key(name) in map(_key, classes)]
        if len(self._columns) != len(classes):
            raise CommandFailed(f"{field}: The model's classes are {', '.join(converted.classes)}.")
        self.exported = None
        # How far the scores differ in each row that lies at a split.
        self._gaps: list[float] = []
        if converted.file.suffix == ".onnx":
            decision: dict[str, Any] = {field: classes if field == "favorable_classes" else classes[0]}
            with renamed({"file_id": "MODEL"}):
                self.exported = Model(converted.file.read_bytes(), self.schema, **decision)

    def __call__(self, points: Array) -> Array:
        """Return the scores, with NaN for each row that cannot be compared."""
        scores = self._predict(points)
        if self.exported:
            gaps = np.abs(self.exported.predict(points) - scores)
            differing = np.flatnonzero(gaps > PROBABILITY_NOISE)
            at_splits = differing[self._is_at_split(points[differing])] if len(differing) else differing
            scores[at_splits] = np.nan
            self._gaps += gaps[at_splits].tolist()
        return scores

    def warn_of_splits(self) -> None:
        if self._gaps:
            warn(
                f"In {len(self._gaps):,} rows a value lies right at a tree's split, where the converted "
                f"file takes the other branch. Their scores differ by up to {max(self._gaps):.2g}, and are "
                "left out of the comparison. Advice avoids such values, and a letter is held where one could "
                "turn the decision."
            )

    def _is_at_split(self, points: Array) -> Any:
        """Return whether the real model's score jumps when the row's numbers move by a rounding error."""
        is_number = [not feature.has_levels for feature in self.schema.features]
        noise = SPLIT_NOISE * (np.nan_to_num(np.abs(points)) + self.schema.unit) * is_number
        return np.abs(self._predict(points + noise) - self._predict(points - noise)) > PROBABILITY_NOISE

    def _predict(self, points: Array) -> Array:
        assert self._converted.predict
        rows = self._frame(points) if self._converted.names else matrix(self.schema, points)
        try:
            with warnings.catch_warnings(action="ignore"):
                return np.asarray(self._converted.predict(rows), float)[:, self._columns].sum(1)
        except Exception as error:
            raise CommandFailed(f"The real model does not run on the table: {str(error)[:500]}") from None

    def _frame(self, points: Array) -> pd.DataFrame:
        """Return the points with the names and the spellings of levels that the model was fitted on."""
        matched = match_inputs(self._converted.names, self.schema.names)
        if absent := [name for name in self._converted.names if name not in matched]:
            raise CommandFailed(f"The real model reads columns that are not features: {', '.join(absent)}.")
        frame = {}
        for name in self._converted.names:
            column = self.schema.columns[matched[name]]
            frame[name], feature = points[:, column], self.schema.features[column]
            if feature.has_levels:
                known = {_key(level): level for level in self._converted.levels.get(name, ())}
                # A table's "?" is read as missing, though the encoder may have learned it as a level.
                own = set(map(_key, feature.values))
                null = next((known[key] for key in known if key in MISSING and key not in own), np.nan)
                levels = pd.Series([*(known.get(_key(level), level) for level in feature.values), null])
                values = levels.iloc[np.nan_to_num(frame[name], nan=-1).astype(int)].to_numpy()
                frame[name] = values if self.exported or feature.numbers else pd.Categorical(values)
        return pd.DataFrame(frame)


def _key(level: object) -> str | float:
    text = fold(str(level))
    return text if text in MISSING else BOOLEANS.get(text, level_key(text))


def with_real_scores(converted: Converted, fields: Mapping[str, Any], data: Path) -> Path | None:
    """Return a copy of the table's valid rows with the real model's scores in `SCORE_COLUMN`.

    A booster's own file is not converted, so where its library cannot run on the table, this returns None.
    """
    real, target = RealScores(converted, fields), converted.file.with_name(f"{data.stem}.csv")
    with data.open("rb") as stream, target.open("w", encoding="utf-8", newline="") as out:
        with renamed({"": "--data"}):
            records = Records(stream, real.schema)
            notices = records.sample(1).notices
        extras = [name for name in records.extra_names if name != SCORE_COLUMN]
        writer = csv.writer(out)
        writer.writerow([*real.schema.names, *extras, SCORE_COLUMN])
        for block, points in _blocks(records, real.schema):
            try:
                scores = real(points)
            except CommandFailed as error:
                if real.exported:
                    raise
                warn(f"No scores are compared. {error}")
                return None
            for record, point, score in zip(block, points, scores.tolist(), strict=True):
                values = map(_cell, real.schema.row(point).values())
                writer.writerow([*values, *(record.extras[name] for name in extras), _cell(score)])
    for notice in notices:
        warn(notice.message)
    real.warn_of_splits()
    return target


def _blocks(records: Records, schema: Schema) -> Iterator[tuple[list[Record], Array]]:
    valid = (record for record in records if record.row is not None)
    while block := list(islice(valid, BLOCK_ROWS)):
        yield block, np.array([schema.point(record.row or {}) for record in block])


def _cell(value: object) -> object:
    """Write a fraction with an exponent, so that 1.234 cannot be taken for 1,234."""
    if isinstance(value, float):
        return "" if np.isnan(value) else np.format_float_scientific(value, trim="0")
    return value
