"""Notice where a model's file leaves out something that its scores depend on.

Nothing is guessed here. Each omission is a fault that says which setting of `Scoring` the lender has to
state, unless `core.models.scoring_search` finds it from the lender's own scores.
"""

import re
from collections.abc import Iterator

import numpy as np

from core.arrays import Array, Mask
from core.errors import Fault
from core.features.feature import Feature
from core.features.schema import Schema
from core.models.formats.bins import interval_ends, read_number
from core.models.formats.booster import Booster, Rule
from core.models.formats.characteristics import MISSING, points_of, special_row
from core.models.formats.fields import plain
from core.models.formats.file import ModelFile
from core.models.formats.lightgbm import LightGBMFile
from core.models.formats.matching import listed, match_by_name
from core.models.formats.points import Card
from core.models.formats.xgboost import XGBoostFile

# A regression that was fitted to the labels 0 and 1 gives values within about this range.
LABEL_RANGE = (-0.3, 1.3)
MIN_ROWS = 20
# Training on data like the table's would have seen gaps in a column that has this share, and this many.
GAP_SHARE, MIN_GAPS = 0.01, 5
MANY_RULES = 20


def find_omissions(file: ModelFile | None, schema: Schema, points: Array | None) -> list[Fault]:
    """Return a fault for each setting that the lender still has to state.

    Without the `points` of a table, levels are taken to be coded in the order in which the features list
    them.
    """
    if isinstance(file, Card):
        return list(_card_omissions(file, schema, points))
    return _booster_omissions(file, schema, points) if isinstance(file, Booster) else []


def _card_omissions(card: Card, schema: Schema, points: Array | None) -> Iterator[Fault]:
    """Yield a fault for what optbinning's table lacks: an intercept, and the codes of its Special rows."""
    mark, specials = card.numerals.mark, [special_row(lines) for lines in card.lines]
    lowest = [min(points_of(line, mark) for line in lines) for lines in card.lines]
    if card.scoring.offset is None and all(specials) and not card.base and not any(lowest):
        message = (
            "Every feature's lowest bin has 0 points and the card has no base points, as when optbinning "
            "keeps them in intercept_. State that intercept, or 0 if you add none."
        )
        yield Fault("scoring.offset", message)
    if card.scoring.special_codes is not None:
        return
    # optbinning gives all bins that were empty in training the same, neutral points.
    neutral = {round(points_of(row, mark), 6) if row else None for row in specials}
    open_rows = []
    for source, row in card.special_rows(schema):
        codes = [code if isinstance(code, str) else plain(code) for code in source.feature.special_values]
        codes += [] if points is None else map(plain, _codes_in(source.feature, points[:, source.column]))
        own = next(lines for lines in card.lines if row in lines)
        as_missing = any(line.bin.casefold() == MISSING and line.points == row.points for line in own)
        if codes or row.size or not (as_missing or len(neutral) == 1 < len(specials)):
            open_rows.append((row, f", such as {codes[0]}" if codes else ""))
    if open_rows:
        row, example = max(open_rows, key=lambda found: bool(found[1]))
        yield Fault(
            "scoring.special_codes",
            f"Row {row.number} gives points to the Special values of '{row.feature}', and the card does not "
            f"say which those are. State the numbers{example}, or none.",
        )


def rounded_end(file: ModelFile | None, schema: Schema, points: Array) -> Fault | None:
    """Return a fault if the table has a value whose bin optbinning's rounding of the ends leaves open.

    optbinning gives every feature a Special row, and by default writes every end with two decimals. It cuts
    halfway between two values, so the ends for whole numbers are exact. Only the lender's scores can show
    that the rounding did no harm.
    """
    if not isinstance(file, Card) or not all(map(special_row, file.lines)):
        return None
    sources = match_by_name([field.name for field in file.fields], schema, allow_unused=True)
    ends = [
        (source, line, text, number)
        for source, lines in zip(sources, file.lines, strict=True)
        for line in lines
        for text in (interval_ends(line.bin) or ())[:2]
        if (number := read_number(text, file.numerals.mark)) is not None and np.isfinite(number)
    ]
    if not all(re.fullmatch(r"-?\d+[.,]\d\d", text) for _, _, text, _ in ends):
        return None
    for source, line, text, number in ends:
        values = points[:, source.column]
        if (values % 1 > 0).any() and (np.abs(values - number) <= 0.005).any():
            return Fault(
                "score_column",
                f"Row {line.number} has a bin of '{line.feature}' that ends at {text}, which optbinning has "
                "probably rounded. The table has values so near it that their bin is unknown. Fit the card "
                "with show_digits=8, or give your own scores.",
            )
    return None


def _booster_omissions(file: Booster, schema: Schema, points: Array | None) -> list[Fault]:
    faults, scoring = [], file.scoring
    if scoring.best_iteration is None and file.best_trees:
        message = (
            "Training stopped early, and the file has the trees after the best round too. State true if you "
            "leave those out, as XGBClassifier does, or false if you use all, as Booster.predict does."
        )
        faults.append(Fault("scoring.best_iteration", message))
    if scoring.offset is None and file.lacks_offset:
        message = (
            "The model was trained with an init_score, which its file lacks. State it, or 0 if you add none."
        )
        faults.append(Fault("scoring.offset", message))
    if points is None:
        return faults
    for feature in uncoded_features(file, schema):
        message = (
            f"The model takes '{feature.name}' as number codes, and its file does not say which level has "
            f"which. State the code of each of {listed(feature.values)}."
        )
        faults.append(Fault(f"scoring.codes.{feature.name}", message))
    columns = file.columns_of(schema, points)
    if scoring.missing_values is None:
        if isinstance(file, XGBoostFile) and not file.also_missing:
            faults += _missing_value_faults(file, schema, points, columns)
        elif isinstance(file, LightGBMFile):
            faults += _unseen_code_faults(file, schema, points, columns)
        if scoring.fill_value is None:
            faults += _filled_gap_faults(file, columns)
    if (
        scoring.offset is None
        and file.has_custom_loss
        and "offset" in file.settings
        and len(points) >= MIN_ROWS
    ):
        margins = file.margin_function()(scoring.prepared(columns))
        if LABEL_RANGE[0] < margins.min() and margins.max() < LABEL_RANGE[1]:
            message = (
                "The model has a custom loss, and its outputs on the table look like probabilities. Only "
                "log-odds are supported. If they are log-odds, state the init_score, or 0 if there is none."
            )
            faults.append(Fault("scoring.offset", message))
    return faults


def uncoded_features(file: Booster, schema: Schema) -> list[Feature]:
    """List the features whose codes are given neither by the file, `scoring.codes` nor an `encoding`."""
    found = []
    for column, (_, feature, _) in file.coded_sources(schema).items():
        is_stated = feature.name in file.scoring.codes or feature.encoding in ("index", "value")
        if is_stated or not file.rules[column]:
            continue
        tested = {code for rule in file.rules[column] for code in rule.categories or ()}
        numbers = feature.numbers or []
        # XGBoost numbers a pandas column's categories from 0, even where they are numbers themselves.
        may_be_renumbered = file.format == "xgboost" and max(tested, default=np.inf) < len(numbers)
        is_renumbered = may_be_renumbered or not tested <= set(numbers)
        if not numbers or (is_renumbered and numbers != list(range(len(numbers)))):
            found.append(feature)
    return found


def likely_missing_codes(schema: Schema, points: Array) -> list[float]:
    """List the numbers in a table that may stand for a missing value, such as -999, the most common first."""
    counts: dict[float, int] = {}
    for feature, values in zip(schema.features, points.T, strict=True):
        for code in _codes_in(feature, values):
            counts[code] = counts.get(code, 0) + int((values == code).sum())
    return sorted(counts, key=lambda code: -counts[code])


def _codes_in(feature: Feature, values: Array) -> list[float]:
    distinct = np.unique(values[~np.isnan(values)])
    if feature.has_levels or not feature.model_input or len(distinct) < 2:
        return []
    places = sorted({0, len(distinct) - 1, *np.flatnonzero(np.isin(distinct, feature.special_values))})
    return [float(distinct[index]) for index in places if _is_code(feature, distinct, index)]


def _is_code(feature: Feature, distinct: Array, index: int) -> bool:
    value, others = distinct[index], np.delete(distinct, index)
    if value in feature.special_values:
        return bool(value)
    is_nines = re.fullmatch(r"-?99+\.0", str(value)) and (others * np.sign(value)).max() < 0.6 * abs(value)
    return bool(is_nines or (value < 0 and value % 1 == 0 and others.min() >= 0 and len(others) > 2))


def _unseen_code_faults(file: LightGBMFile, schema: Schema, points: Array, columns: Array) -> Iterator[Fault]:
    """Yield a fault for codes outside the ranges in a LightGBM file, which were replaced before training."""
    unseen = [
        plain(code)
        for code in likely_missing_codes(schema, points)
        if any(
            rules
            and not field.is_category
            and not field.low <= code <= field.high
            and _are_many(values == code)
            for field, rules, values in zip(file.fields, file.rules, columns.T, strict=True)
        )
    ]
    if unseen:
        yield Fault(
            "scoring.missing_values",
            f"The table has {listed(unseen)}, which the model never saw in training, so your code may "
            "replace it. State the numbers that count as missing, or none.",
        )


def _filled_gap_faults(file: Booster, columns: Array) -> Iterator[Fault]:
    """Notice a column that has gaps in the table and had none in training, where they were filled in."""
    for column, (field, rules, values) in enumerate(zip(file.fields, file.rules, columns.T, strict=True)):
        if not _are_many(np.isnan(values)):
            continue
        if isinstance(file, LightGBMFile):
            was_filled = column in file.complete_columns
        else:
            # With gaps in training, each rule would have learned its own side for them. Few rules may agree
            # by chance, so then one must also split off a number beyond all of the table's.
            is_uniform, distinct = len({rule.missing_goes_left for rule in rules}) == 1, np.unique(values)
            sides = (rule.goes_left(distinct) for rule in rules if rule.categories is None)
            was_filled = is_uniform and (
                len(rules) >= MANY_RULES or any(s.all() or not s.any() for s in sides)
            )
        if was_filled:
            name = f"'{field.name}'" if field.name else f"the model's input {column + 1}"
            yield Fault(
                "scoring.fill_value",
                f"The table has gaps in {name}, and the model seems trained without any. State the number "
                "that your code fills in or, if each column has its own, fill in the table. If gaps reach "
                "the model as they are, state that missing_values are none.",
            )
            return


def _are_many(rows: Mask) -> bool:
    return bool(rows.sum() >= max(MIN_GAPS, GAP_SHARE * len(rows)))


def _missing_value_faults(
    file: XGBoostFile, schema: Schema, points: Array, columns: Array
) -> Iterator[Fault]:
    """Yield a fault if the table suggests that XGBoost read some number as a missing value.

    XGBoost saves neither its setting `missing`, nor that a sparse matrix made every zero missing.
    """
    codes = likely_missing_codes(schema, points)
    if open_codes := [code for code in codes if not _was_seen_as_number(file, columns, code, codes)]:
        yield Fault(
            "scoring.missing_values",
            f"The table has {listed(list(map(plain, open_codes)))}, and an XGBoost file does not say whether "
            "that stands for a missing value. State the numbers that do, or none.",
        )
    elif _has_gaps_for_zeros(file, columns):
        yield Fault(
            "scoring.missing_values",
            "The trees were grown on missing values where the table has only zeros, as happens with a sparse "
            "matrix. State 0 if a zero counts as missing, or none.",
        )


def _isolates(rule: Rule, values: Array, codes: list[float]) -> bool:
    """Return whether one side of a split gets only these codes, and no missing value.

    Such a split shows that training saw the codes as numbers.
    """
    apart = values[rule.goes_left(values) != rule.missing_goes_left]
    return bool(len(apart) and np.isin(apart, codes).all())


def _was_seen_as_number(file: Booster, columns: Array, code: float, codes: list[float]) -> bool:
    """Return whether the splits show that training saw this code as a number, and not as a missing value.

    If training saw no missing value in a column, all of that column's splits send one the same way.
    """
    holding = [(rules, values) for rules, values in zip(file.rules, columns.T, strict=True) if code in values]
    if file.trees and not any(rules for rules, _ in holding):
        return True
    is_uniform = len({rule.missing_goes_left for rules, _ in holding for rule in rules}) == 1
    return is_uniform and any(
        _isolates(rule, distinct, codes)
        for rules, values in zip(file.rules, columns.T, strict=True)
        if code in (distinct := np.unique(values))
        for rule in rules
    )


def _has_gaps_for_zeros(file: Booster, columns: Array) -> bool:
    """Return whether the trees were probably grown on missing values where the table has zeros.

    That is so if a column with zeros and no missing values has splits for missing values, and no split shows
    that a zero was seen as a number.
    """
    found = False
    for own, values in zip(file.rules, columns.T, strict=True):
        rules, distinct = [rule for rule in own if rule.categories is None], np.unique(values)
        if 0 not in distinct:
            continue
        if any(_isolates(rule, distinct, [0]) for rule in rules):
            return False
        has_both_defaults = len({rule.missing_goes_left for rule in rules}) > 1
        splits_off_gaps = any((rule.goes_left(distinct) != rule.missing_goes_left).all() for rule in rules)
        found |= not np.isnan(distinct).any() and (has_both_defaults or splits_off_gaps)
    return found
