"""Check a new file against what the lender has stated: its `scoring`, and the table of past applicants."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from core.arrays import Array, Mask
from core.errors import InputError, require
from core.features.schema import Schema
from core.models.formats import read
from core.models.formats.booster import Booster, groups_of_codes
from core.models.formats.file import ModelFile
from core.models.formats.matching import listed
from core.models.formats.recognition import NAMES
from core.models.formats.scoring import Scoring
from core.models.model import Model
from core.models.omissions import find_omissions, rounded_end

FOUND = "To reproduce your scores, the file is read with this `scoring`, which is kept with the model"


def parsed_file(content: bytes, model: Model) -> ModelFile | None:
    """Return the model's file with its `scoring`, or None for ONNX."""
    if model.format == "onnx":
        return None
    file = replace(read(content, model.format), scoring=model.scoring)
    return file if model.decision.points else file.with_named_class()


def require_applicable(file: ModelFile | None, model: Model) -> None:
    """Refuse a setting of `scoring` that would have no effect on this file."""
    schema, scoring, settings = model.schema, model.scoring, file.settings if file else []
    for name in scoring.codes:
        field = f"scoring.codes.{name}"
        require(name in schema.columns, field, f"The features are: {listed(schema.names)}.")
        feature = schema.features[schema.columns[name]]
        require(feature.has_levels, field, f"'{name}' has no levels. Make it a category or an ordinal.")
        is_in_order = (scoring.codes_of(feature)[:-1] == np.arange(len(feature.values))).all()
        message = f"In {NAMES[model.format]}, a level's code is its position in `values`, counted from 0."
        require("codes" in settings or is_in_order, field, message)
    for name in scoring.effects().keys() - {"codes", *settings}:
        message = f"This cannot be applied to {NAMES[model.format]} like this one. Build it into the file."
        raise InputError(f"scoring.{name}", message)


def require_no_omissions(file: ModelFile | None, schema: Schema, points: Array | None) -> None:
    if faults := find_omissions(file, schema, points):
        raise InputError(*faults[0], *faults[1:])


def require_known_bins(file: ModelFile | None, schema: Schema, points: Array | None) -> None:
    """Refuse a card whose rounded ends matter in this table. Call this where no scores confirm the card."""
    if points is not None and (fault := rounded_end(file, schema, points)):
        raise InputError(*fault)


def describe_found(stated: Scoring, found: Scoring) -> str | None:
    """Return a sentence that tells the lender which settings were found from their scores, if any were."""
    effects = [text for name, text in found.effects().items() if text != stated.effects().get(name)]
    return f"{FOUND}: {'; '.join(effects)}." if effects else None


def unscored_features(model: Model, points: Array, is_unscored: Mask) -> list[str]:
    """Return the features that cause unscored rows: their value alone takes the score from a scored row."""
    if is_unscored.all():
        return []
    own, scored, names = points[is_unscored][:200], points[~is_unscored][0], []
    for column, name in enumerate(model.schema.names):
        probes = np.tile(scored, (len(own), 1))
        probes[:, column] = own[:, column]
        names += [name] * bool(np.isnan(model.predict(probes)).any())
    return names


def unscored_error(field: str, count: int, rows: int, names: list[str]) -> InputError:
    share = f"{count / rows:.1%}" if 1000 * count >= rows else "under 0.1%"
    cause = f" Their values of {listed(names)} are in no bin or level of the file." if names else ""
    return InputError(
        field,
        f"The file gives no score to {count:,} of the table's {rows:,} rows ({share}).{cause} Add the bins "
        "or levels that the file lacks, such as one for missing values, or correct the table.",
    )


@contextmanager
def noting_omissions(file: ModelFile | None, model: Model, points: Array) -> Iterator[None]:
    """If the block finds that the scores differ, add the file's omissions to its error, as likely causes."""
    try:
        yield
    except InputError as error:
        omissions = find_omissions(file, model.schema, points)
        raise InputError(*error.faults[0], *error.faults[1:], *omissions) from None


def require_known_codes(variant: ModelFile | None, live: ModelFile | None, schema: Schema) -> None:
    """Refuse a variant that tells codes apart where the live model's scores could not show which is which."""
    if not isinstance(variant, Booster) or not isinstance(live, Booster):
        return
    live_rules = {source.column: live.rules[at] for at, source in live.coded_sources(schema).items()}
    for at, (column, feature, _) in variant.coded_sources(schema).items():
        if feature.name not in (live.scoring.inferred_codes or ()) or feature.name not in live.scoring.codes:
            continue
        found, rules = live.scoring.codes_of(feature)[:-1], variant.rules[at]
        codes = np.append(found, sorted({code for rule in rules for code in rule.categories or ()}))
        before, now = (groups_of_codes(own, codes) for own in (live_rules.get(column, set()), rules))
        is_split = ((before[:, None] == before) & (now[:, None] != now)).any(1)
        levels = [level for level, split in zip(feature.values, is_split, strict=False) if split]
        require(
            not levels,
            "file_id",
            f"This file depends on the codes of these levels of '{feature.name}', which the live "
            f"model's scores did not settle: {listed(levels)}. Revise the model: state their true "
            "scoring.codes, and remove the feature from scoring.inferred_codes.",
        )


def require_same_start(variant: ModelFile | None, live: ModelFile | None) -> None:
    """Refuse a variant that was trained without an init_score, if the live file was trained with one.

    The model's offset stands for that init_score, and would be added to a variant that already has its own
    start.
    """
    if isinstance(live, Booster) and live.lacks_offset and isinstance(variant, Booster):
        require(
            variant.lacks_offset or variant.has_custom_loss,
            "file_id",
            "The model's offset stands for an init_score, and this file shows none. Train it as the live "
            "file was trained, or register it as another model.",
        )
