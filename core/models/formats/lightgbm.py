"""Read the text that LightGBM's `save_model` writes."""

import json
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from core.errors import require
from core.features.feature import Level
from core.models.formats.booster import Booster, Rule, Tree, own_names, rules_by_column, thresholds
from core.models.formats.fields import Field
from core.models.formats.file import check_size
from core.models.formats.matching import Source
from core.models.formats.piecewise import constant

BINARY = ("binary", "cross_entropy")
MULTICLASS = ("multiclass", "multiclassova")
CUSTOM = "custom"
# LightGBM reads any number up to this size as 0.
ZERO = float(np.float32(1e-35))
# The bits of a split's `decision_type`, and the values of the two above them.
IS_CATEGORICAL, DEFAULT_LEFT = 1, 2
NOTHING_IS_MISSING, ZERO_IS_MISSING = 0, 1


@dataclass(kw_only=True)
class LightGBMFile(Booster):
    # The categories of each pandas column that had any, in the columns' order.
    pandas_categories: Sequence[Sequence[Level]]
    # The columns whose splits show that training saw no missing value in them.
    complete_columns: Collection[int]

    def fields_for(self, levels: Mapping[str, Sequence[Level]]) -> Sequence[Field]:
        """Use the table's levels to tell which columns of numbers are in fact ordered categories."""
        own = [levels.get(field.name, ()) for field in self.fields]
        assigned = _assign_categories(self.pandas_categories, self.fields, own)
        return [
            replace(
                field, levels=names, is_ordered=bool(names) and not field.is_category and bool(field.edges)
            )
            for field, names in zip(self.fields, assigned, strict=True)
        ]

    def _category_names(self, sources: Sequence[Source]) -> list[Sequence[Level]]:
        levels = [source.feature.values if source.dummy is None else () for source in sources]
        return _assign_categories(self.pandas_categories, self.fields, levels)


def parse(content: bytes) -> LightGBMFile:
    header, blocks, trailer = _sections(content.decode("utf-8-sig").replace("\r\n", "\n"))
    objective, *options = header.get("objective", CUSTOM).split()
    require(
        objective in (*BINARY, *MULTICLASS, CUSTOM),
        "file_id",
        f"The objective {objective} is not supported, because it gives no probability. "
        f"Supported are {', '.join(BINARY + MULTICLASS)}, and a custom loss on log-odds.",
    )
    columns, margins = int(header["max_feature_idx"]) + 1, int(header["num_tree_per_iteration"])
    check_size(columns, margins)
    fits = objective == CUSTOM or (margins == 1) == (objective in BINARY)
    require(fits, "file_id", f"{objective} has the wrong number of classes.")
    require(blocks, "file_id", "The model has no trees. Train it before saving it.")
    # The sigmoid's slope and a random forest's averaging both scale the margin, and so each leaf.
    scale = float(dict(option.partition(":")[::2] for option in options).get("sigmoid", 1))
    scale /= len(blocks) // margins if "average_output" in header else 1
    trees = [_tree(block, index % margins, scale) for index, block in enumerate(blocks)]

    rules = rules_by_column(trees, columns)
    names = own_names(header["feature_names"].split(" "), columns)
    fields = [_field(*column) for column in zip(names, header["feature_infos"].split(), rules, strict=True)]
    stored = json.loads(_entries(trailer, ":").get("pandas_categorical", "null")) or []
    categories = [[name if type(name) in (int, float) else str(name) for name in names] for names in stored]
    assigned = _assign_categories(categories, fields, [()] * columns)
    if sum(field.is_category for field in fields) == len(categories):
        fields = [replace(field, levels=levels) for field, levels in zip(fields, assigned, strict=True)]
    return LightGBMFile(
        format="lightgbm",
        fields=fields,
        classes=[str(label) for label in range(max(margins, 2))],
        trees=trees,
        rules=rules,
        base_margins=[0.0] * margins,
        link="Softmax" if margins > 1 and objective != "multiclassova" else "Sigmoid",
        unknown_is_missing=True,
        lacks_offset=objective in BINARY and _began_from_init_score(blocks[0], trailer),
        has_custom_loss=objective == CUSTOM,
        pandas_categories=categories,
        complete_columns=_complete_columns(blocks),
    )


def trees_of(text: str) -> list[Tree]:
    """Return the trees of a booster with one output that was fitted here, whatever its number of columns."""
    return [_tree(block, 0, 1) for block in _sections(text)[1]]


def _sections(text: str) -> tuple[dict[str, str], list[dict[str, str]], str]:
    """Return the entries of the header and of each tree, and the text that follows them."""
    body, end, trailer = text.partition("\nend of trees")
    message = 'The file is not a whole LightGBM model. Save it with booster.save_model("model.txt").'
    require(end, "file_id", message)
    header, *blocks = map(_entries, re.split(r"\nTree=\d+\n", body))
    return header, blocks, trailer


def _began_from_init_score(first: Mapping[str, str], trailer: str) -> bool:
    """Tell from the first tree whether training was given an `init_score`, which the file does not hold.

    Without one, LightGBM adds the log-odds of the labels' mean to that tree and sets its shrinkage to 1. It
    skips this where those log-odds are 0, and each row then has a second derivative of a quarter.
    """
    boosts_from_average = "[boost_from_average: 1]" in trailer and re.search(
        r"\[boosting: (gbdt|goss)]", trailer
    )
    if not boosts_from_average or float(first.get("shrinkage", 1)) == 1:
        return False
    weight, rows = (sum(map(float, first.get(key, "").split())) for key in ("leaf_weight", "leaf_count"))
    return not math.isclose(weight, rows / 4, rel_tol=1e-6)


def _complete_columns(blocks: Sequence[Mapping[str, str]]) -> set[int]:
    """Return the columns of numbers for which LightGBM has noted that nothing was missing."""
    return {
        int(column)
        for block in blocks
        for column, decision in zip(
            block.get("split_feature", "").split(), block.get("decision_type", "").split(), strict=True
        )
        if not int(decision) & IS_CATEGORICAL and int(decision) >> 2 & 3 == NOTHING_IS_MISSING
    }


def _entries(block: str, separator: str = "=") -> dict[str, str]:
    return dict(line.partition(separator)[::2] for line in block.split("\n"))


def _tree(block: Mapping[str, str], target: int, scale: float) -> Tree:
    require(block.get("is_linear", "0") == "0", "file_id", "A model with linear_tree is not supported.")

    def integers(key: str) -> list[int]:
        return [int(word) for word in block.get(key, "").split()]

    leaves = [scale * float(word) for word in block["leaf_value"].split()]
    bounds, words = integers("cat_boundaries"), np.array(integers("cat_threshold"), "<u4")
    lists = map(integers, ("split_feature", "decision_type", "left_child", "right_child"))
    splits = list(zip(map(float, block.get("threshold", "").split()), *lists, strict=True))
    require(len(leaves) == len(splits) + 1, "file_id", "A tree's leaves do not fit its splits.")
    # Each categorical split has a set of bits of its own, and its threshold is that set's number.
    sets = [threshold for threshold, _, decision, *_ in splits if decision & IS_CATEGORICAL]
    sets_fit = len(set(sets)) == len(sets) and bounds == sorted(bounds)
    require(sets_fit, "file_id", "A tree's categories do not fit its splits.")
    nodes: list[float | tuple[Rule, int, int]] = []
    for threshold, column, decision, *children in splits:
        if decision & IS_CATEGORICAL:
            bitset = words[bounds[int(threshold)] : bounds[int(threshold) + 1]].view(np.uint8)
            categories = np.flatnonzero(np.unpackbits(bitset, bitorder="little")).tolist()
            rule = Rule(column, 0.0, frozenset(categories), missing_goes_left=False)
        else:
            rule = _numeric_rule(column, threshold, decision)
        # A negative child is the complement of a leaf's number.
        left, right = (child if child >= 0 else len(splits) + ~child for child in children)
        nodes.append((rule, left, right))
    return Tree([*nodes, *leaves], target)


def _numeric_rule(column: int, threshold: float, decision: int) -> Rule:
    if abs(threshold) <= ZERO:
        threshold = ZERO if threshold >= 0 else math.nextafter(-ZERO, -math.inf)
    missing_type, zero_goes_left = decision >> 2 & 3, threshold >= 0
    # A model that saw no missing value in a column reads NaN as 0.
    goes_left = zero_goes_left if missing_type == NOTHING_IS_MISSING else bool(decision & DEFAULT_LEFT)
    diverts_zero = missing_type == ZERO_IS_MISSING and goes_left != zero_goes_left
    return Rule(column, threshold, None, goes_left, (-ZERO, ZERO) if diverts_zero else None)


def _field(name: str, info: str, rules: set[Rule]) -> Field:
    """Describe a column. `info` is its range in training as `[low:high]`, its codes as `0:2:1`, or `none`."""
    if info == "none":
        return Field(name, takes_missing=True)
    seen = [float(word) for word in info.strip("[]").split(":")]
    is_category = not info.startswith("[")
    return Field(
        name,
        is_category=is_category,
        takes_missing=True,
        is_integer=is_category,
        edges=[0.0 if abs(edge) < 2 * ZERO else edge for edge in thresholds(rules)],
        low=0 if is_category else min(seen),
        high=max(seen),
    )


def _assign_categories(
    categories: Sequence[Sequence[Level]], fields: Sequence[Field], levels: Sequence[Sequence[Level]]
) -> list[Sequence[Level]]:
    """Give each list of pandas categories to its column, which the file does not name.

    The lists are in the columns' order, but an ordered category is stored as a numeric column, and a
    categorical column may have held plain codes. So this finds the best alignment of the two sequences, by
    the codes that each column has seen and by the `levels` of its feature.
    """
    message = "The file's pandas_categorical does not fit its columns."
    require(len(categories) <= len(fields), "file_id", message)
    level_sets = [set(map(constant, own)) for own in levels]
    spare = len(fields) - len(categories)
    # `totals[i, s]` is the best fit of the lists up to `i`, with that list on column `i + s`.
    totals = np.zeros((len(categories), spare + 1))
    for index, names in enumerate(categories):
        keys = set(map(constant, names))
        fits = [_fit(keys, fields[c], level_sets[c]) for c in range(index, index + spare + 1)]
        totals[index] = np.array(fits) + (np.maximum.accumulate(totals[index - 1]) if index else 0)
    assigned: list[Sequence[Level]] = [()] * len(fields)
    for index in reversed(range(len(categories))):
        spare = int(totals[index, : spare + 1].argmax())
        assigned[index + spare] = categories[index]
    return assigned


def _fit(names: set[float | str], field: Field, levels: set[float | str]) -> float:
    """Return a higher number the better a list of category names suits a column."""
    is_unused = not math.isfinite(field.high)
    holds_codes = is_unused or (field.low >= 0 and field.high < len(names) and field.high % 1 == 0)
    shared = len(names & levels) / max(len(names | levels), 1)
    return 10 * holds_codes + 4 * shared + 2 * field.is_category + 0.5 * (field.high == len(names) - 1)
