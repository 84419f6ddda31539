"""Read the JSON or UBJSON that XGBoost's `save_model` writes."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array
from core.errors import require
from core.features.feature import Level
from core.models.formats import ubjson
from core.models.formats.booster import (
    Booster,
    Rule,
    Tree,
    blank_out,
    own_names,
    prepared_number,
    rules_by_column,
    thresholds,
)
from core.models.formats.builder import GraphBuilder, Number
from core.models.formats.fields import Field
from core.models.formats.file import check_size
from core.models.formats.matching import Source
from core.models.formats.piecewise import Cases, Combiner, Piecewise
from core.models.formats.sums import Term, add_sum

BINARY = ("binary:logistic", "binary:logitraw", "reg:logistic")
MULTICLASS = ("multi:softprob", "multi:softmax")

Span = tuple[float, float]


class TextCategories(NamedTuple):
    """XGBoost stores category names as one run of UTF-8 bytes, with the offset of each name.

    For a pandas column it counts the offsets in characters and cuts the bytes to that count, so names with
    letters beyond ASCII shift and the last ones are cut short. A feature's levels restore them.
    """

    stored: bytes
    offsets: Sequence[int]

    def names(self, levels: Sequence[Level] = ()) -> list[str]:
        by_bytes = [
            self.stored[start:stop].decode(errors="replace") for start, stop in pairwise(self.offsets)
        ]
        free = sorted(map(str, levels))
        if self.stored.isascii() and set(by_bytes) >= set(free):
            return by_bytes
        rest, restored = self.stored, []
        for start, stop in pairwise(self.offsets):
            fits = (n for n in free if len(n) == stop - start and rest.startswith(n.encode()[: len(rest)]))
            name = next(fits, rest[: 4 * (stop - start)].decode(errors="ignore")[: stop - start])
            free = [other for other in free if other != name]
            restored.append(name)
            rest = rest[len(name.encode()) :]
        return max(by_bytes, restored, key=lambda names: len(set(names) & set(map(str, levels))))


@dataclass(kw_only=True)
class XGBoostFile(Booster):
    categories: Sequence[TextCategories | Sequence[Level]]
    also_missing: Span | None
    # For gblinear, which has no trees: `[columns, margins]`.
    weights: Array | None

    def _category_names(self, sources: Sequence[Source]) -> list[Sequence[Level]]:
        return [
            stored.names(source.feature.values) if isinstance(stored, TextCategories) else stored
            for stored, source in zip(self.categories, sources, strict=True)
        ]

    def _add_margins(
        self, graph: GraphBuilder, sources: Sequence[Source], codes: Sequence[Array | None]
    ) -> str:
        if self.weights is None:
            return super()._add_margins(graph, sources, codes)
        terms = []
        for source, values, weights in zip(sources, codes, self.weights.tolist(), strict=True):
            variable = graph.variables[source.column]
            value: Piecewise
            if isinstance(variable, Number):
                number = prepared_number(graph, variable, self.scoring)
                number = blank_out(graph, number, self.also_missing) if self.also_missing else number
                value = Combiner().fill_missing(number, 0.0)
            else:
                assert values is not None
                first, last = self.also_missing or (0, 0)
                *cases, missing = np.where((values < first) | (values > last), values, 0).tolist()
                value = Cases(variable, (), tuple(cases), missing)
            terms.append(Term(value, weights))
        return add_sum(graph, terms, self._intercepts, as_trees=False)


def parse(content: bytes) -> XGBoostFile:
    is_binary = content[:1] == b"{" and content[1:2] in (b"L", b"l", b"I", b"i", b"U")
    learner = (ubjson.loads(content) if is_binary else json.loads(content))["learner"]
    is_config = "learner_train_param" in learner
    require(not is_config, "file_id", 'The file holds only settings. Use model.save_model("model.json").')
    parameters, attributes = learner["learner_model_param"], learner.get("attributes", {})
    objective = learner["objective"]["name"]
    require(
        objective in BINARY + MULTICLASS,
        "file_id",
        f"The objective {objective} is not supported, because it gives no probability. "
        f"Supported are {', '.join(BINARY + MULTICLASS)}.",
    )
    has_one_target = int(parameters.get("num_target", 1)) == 1
    require(has_one_target, "file_id", "A model with several targets (multi-label) is not supported.")
    columns, margins = int(parameters["num_feature"]), int(parameters["num_class"])
    check_size(columns, margins)
    margins = margins if objective in MULTICLASS else 1
    require(objective in BINARY or margins > 1, "file_id", f"{objective} needs at least two classes.")
    # Before 2.0, the scikit-learn wrapper saved its own settings here.
    wrapper = json.loads(attributes.get("scikit_learn", "{}"))
    also_missing = _missing_span(wrapper.get("missing"))
    base_margins = _base_margins(parameters["base_score"], objective, margins)

    booster = learner["gradient_booster"]
    model = booster.get("gbtree", booster)["model"]
    trees: list[Tree] = []
    weights = best_trees = None
    if booster["name"] == "gblinear":
        table = _floats(model["weights"]).reshape(columns + 1, margins)
        weights, base_margins = table[:-1], base_margins + table[-1]
    else:
        count, best_trees = _trees_in_use(model, attributes, margins)
        scales = _floats(booster.get("weight_drop", [1] * count)).tolist()
        trees = [
            _tree(model["trees"][i], int(model["tree_info"][i]), scales[i], also_missing)
            for i in range(count)
        ]
        require(trees, "file_id", "The model has no trees. Train it before saving it.")

    rules = rules_by_column(trees, columns)
    categories = [_categories(stored) for stored in model.get("cats", {}).get("enc", [])] or [[]] * columns
    names = own_names(learner.get("feature_names", []), columns)
    types = learner.get("feature_types") or ["float"] * columns
    labels = wrapper.get("classes_") or range(max(margins, 2))
    require(len(labels) == max(margins, 2), "file_id", "The model's class labels do not fit its classes.")
    return XGBoostFile(
        format="xgboost",
        fields=[_field(*column) for column in zip(names, types, categories, rules, strict=True)],
        classes=[str(label) for label in labels],
        best_trees=best_trees,
        trees=trees,
        rules=rules,
        base_margins=base_margins.tolist(),
        link="Sigmoid" if objective in BINARY else "Softmax",
        unknown_is_missing=False,
        categories=categories,
        also_missing=also_missing,
        weights=weights,
    )


def _floats(values: Any) -> Array:
    """Round numbers to float32, as XGBoost holds them. JSON spells them with too few digits for a double."""
    with np.errstate(over="ignore"):
        return np.array(values, np.float32).astype(float)


def _last_below(limits: Array) -> Array:
    """Return the highest doubles that are still below the given float32 numbers once rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        halfway = (limits + np.nextafter(limits.astype(np.float32), np.float32(-np.inf))) / 2
        below = np.where(halfway.astype(np.float32) < limits, halfway, np.nextafter(halfway, -np.inf))
    return np.where(np.isinf(limits), limits, below)


def _missing_span(missing: float | None) -> Span | None:
    """Return the doubles that equal the wrapper's `missing` in float32."""
    if missing is None or not math.isfinite(missing):
        return None
    below, above = _last_below(_floats([missing, -missing])).tolist()
    return math.nextafter(below, math.inf), -math.nextafter(above, math.inf)


def _base_margins(base_score: str, objective: str, margins: int) -> Array:
    """Return the starting margins. `base_score` is a number as text or, from XGBoost 3.1 on, a list.

    In a logistic model it is a probability, and is turned into log-odds here.
    """
    scores = np.broadcast_to(_floats(str(base_score).strip("[] ").split(",")), margins)
    if objective not in ("binary:logistic", "reg:logistic"):
        return scores
    with np.errstate(all="ignore"):
        return -np.log(1 / scores.astype(np.float32) - 1).astype(float)


def _trees_in_use(
    model: Mapping[str, Any], attributes: Mapping[str, str], margins: int
) -> tuple[int, int | None]:
    """Return how many trees may give the score and, if that is open, how many the best round had.

    Early stopping leaves the rounds after the best one in the file. `XGBClassifier.predict_proba` passes
    over them, and `Booster.predict` does not. A classifier's file is scored as it scores. A `Booster` may
    have been taken out of a classifier, so its file does not tell.
    """
    total = len(model["trees"])
    if "best_iteration" not in attributes:
        return total, None
    rounds = int(attributes["best_iteration"]) + 1
    if "iteration_indptr" in model:
        best = model["iteration_indptr"][min(rounds, len(model["iteration_indptr"]) - 1)]
    elif "num_parallel_tree" in model["gbtree_model_param"]:
        best = rounds * margins * int(model["gbtree_model_param"]["num_parallel_tree"])
    else:
        best = int(attributes.get("best_ntree_limit", rounds)) * margins
    if best >= total or "scikit_learn" in attributes:
        return min(best, total), None
    return total, best


def _tree(saved: Mapping[str, Any], target: int, scale: float, also_missing: Span | None) -> Tree:
    has_scalar_leaves = int(saved["tree_param"].get("size_leaf_vector", 1)) <= 1
    require(has_scalar_leaves, "file_id", "multi_strategy='multi_output_tree' is not supported.")
    sets = zip(*(saved.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes")), strict=True)
    sets_fit = sum(map(abs, saved.get("categories_sizes", ()))) <= len(saved.get("categories", ()))
    require(sets_fit, "file_id", "A tree's categories do not fit its splits.")
    categories = {node: frozenset(map(int, saved["categories"][at : at + size])) for node, at, size in sets}
    values = _floats(saved["split_conditions"])
    lists = (saved[key] for key in ("left_children", "right_children", "split_indices", "default_left"))
    rows = zip(*lists, values.tolist(), _last_below(values).tolist(), strict=True)
    nodes: list[float | tuple[Rule, int, int]] = []
    for node, (left, right, column, default_left, value, threshold) in enumerate(rows):
        if left == -1:
            nodes.append(scale * value)
        elif node in categories:
            # XGBoost sends the listed categories to the right.
            rule = Rule(int(column), 0.0, categories[node], not default_left, also_missing)
            nodes.append((rule, int(right), int(left)))
        else:
            rule = Rule(int(column), threshold, None, bool(default_left), also_missing)
            nodes.append((rule, int(left), int(right)))
    return Tree(nodes, target)


def _categories(stored: Mapping[str, Any]) -> TextCategories | list[Level]:
    if not stored.get("offsets"):
        return [int(value) for value in stored["values"]]
    return TextCategories(bytes(value % 256 for value in stored["values"]), list(map(int, stored["offsets"])))


def _field(name: str, kind: str, categories: TextCategories | list[Level], rules: set[Rule]) -> Field:
    levels: Sequence[Level]
    if isinstance(categories, TextCategories):
        levels = categories.names() if categories.stored.isascii() else ()
    else:
        levels = categories
    return Field(
        name,
        is_category=kind == "c" or any(rule.categories is not None for rule in rules),
        levels=levels,
        takes_missing=True,
        is_integer=kind in ("int", "i", "c"),
        edges=[float(str(np.float32(math.nextafter(edge, math.inf)))) for edge in thresholds(rules)],
    )
