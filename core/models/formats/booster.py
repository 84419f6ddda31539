"""Convert boosted trees, from XGBoost or LightGBM, to a graph that gives their probabilities."""

import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from core.arrays import Array, Indices, Mask
from core.errors import require
from core.features.feature import Feature, Level
from core.features.schema import Schema
from core.models.formats.builder import GraphBuilder, Levels, Number
from core.models.formats.file import ModelFile
from core.models.formats.matching import (
    Source,
    listed,
    match_by_name,
    match_by_position,
    match_levels,
    needs_levels,
    unknown_levels,
)
from core.models.formats.scoring import Scoring
from core.models.formats.tree_ensemble import MAX_SPLITS, TOO_LARGE, Node, Split, SplitCondition, TreeEnsemble


class Rule(NamedTuple):
    """A rule sends a row left if its value is among `categories` or, without any, at most `threshold`.

    NaN goes by `missing_goes_left`, and so does a value from the first to the last of `also_missing`.
    """

    column: int
    threshold: float
    categories: frozenset[int] | None
    missing_goes_left: bool
    also_missing: tuple[float, float] | None = None

    def goes_left(self, values: Array) -> Mask:
        is_missing = np.isnan(values)
        if self.also_missing:
            is_missing |= (self.also_missing[0] <= values) & (values <= self.also_missing[1])
        if self.categories is None:
            return np.where(is_missing, self.missing_goes_left, values <= self.threshold)
        return np.where(is_missing, self.missing_goes_left, np.isin(np.trunc(values), list(self.categories)))


@dataclass(frozen=True)
class Tree:
    """A tree adds to the margin of the class `target`. Its root is node 0.

    A node is a leaf's value, or a rule with the numbers of its left and right child.
    """

    nodes: Sequence[float | tuple[Rule, int, int]]
    target: int

    def __post_init__(self) -> None:
        children = [0, *(child for node in self.nodes if isinstance(node, tuple) for child in node[1:])]
        is_tree = len(set(children)) == len(children) and min(children) >= 0
        message = "A tree's branches do not fit together, so the file is damaged. Save the model again."
        require(is_tree and max(children) < len(self.nodes), "file_id", message)
        is_finite = all(isinstance(node, tuple) or math.isfinite(node) for node in self.nodes)
        require(is_finite, "file_id", "A leaf's value is not finite, so the model's training has failed.")


def rules_by_column(trees: Sequence[Tree], columns: int) -> list[set[Rule]]:
    """Return the rules on each column. Refuse too many of them, or one on a column that is not there."""
    rules = [node[0] for tree in trees for node in tree.nodes if isinstance(node, tuple)]
    require(len(rules) <= MAX_SPLITS, "file_id", TOO_LARGE)
    found: list[set[Rule]] = [set() for _ in range(columns)]
    for rule in rules:
        require(0 <= rule.column < columns, "file_id", "A tree splits on a column that the model lacks.")
        found[rule.column].add(rule)
    return found


def thresholds(rules: set[Rule]) -> list[float]:
    return sorted({rule.threshold for rule in rules if rule.categories is None})


def groups_of_codes(rules: set[Rule], codes: Array) -> Indices:
    """Number each code's group. Codes are in one group if every rule sends them the same way."""
    sides = np.array([np.zeros(len(codes), bool), *(rule.goes_left(codes) for rule in rules)])
    return np.unique(sides.T, axis=0, return_inverse=True)[1].ravel()


def own_names(names: Sequence[str], count: int) -> list[str]:
    """Return the columns' names, or empty texts where the library has only numbered the columns."""
    if all(re.fullmatch(f"(Column_|f)?{column}", name) for column, name in enumerate(names)):
        return [""] * count
    require(len(names) == count, "file_id", f"The file has {len(names):,} names for {count:,} columns.")
    name, uses = Counter(names).most_common(1)[0]
    require(uses == 1, "file_id", f"The model has several columns named '{name}'.")
    return list(names)


@dataclass(kw_only=True)
class Booster(ModelFile):
    """A booster's margins are sums of trees. It has one margin per class, or a single one for two classes."""

    trees: Sequence[Tree]
    rules: Sequence[set[Rule]]
    base_margins: Sequence[float]
    link: Literal["Sigmoid", "Softmax"]
    # Whether the library scores a category that it has not seen as a missing value, or refuses it.
    unknown_is_missing: bool
    # How many trees the best round of early stopping had, where the file leaves open whether more are used.
    best_trees: int | None = None
    # Whether the file shows that training began from scores that it does not hold.
    lacks_offset: bool = False
    # Whether the trees were grown on the lender's own loss, so that their sum need not be log-odds.
    has_custom_loss: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        fits = all(0 <= tree.target < len(self.base_margins) for tree in self.trees)
        require(fits, "file_id", "A tree belongs to a class that the model lacks.")
        require(all(map(math.isfinite, self.base_margins)), "file_id", "The base score is out of range.")

    @property
    def settings(self) -> list[str]:
        offset = ["offset"] if len(self.base_margins) == 1 else []
        return ["codes", "missing_values", "fill_value", "best_iteration", *offset]

    @abstractmethod
    def _category_names(self, sources: Sequence[Source]) -> list[Sequence[Level]]:
        """Return each column's category names in the order of their codes, where the file has any."""

    def warnings_for(self, schema: Schema) -> dict[str, str]:
        """Warn of a level that the file lacks beside a category that no level has. It may be misspelled."""
        sources, found = self._sources(schema), []
        for source, names in zip(sources, self._category_names(sources), strict=True):
            matches, levels = match_levels(source.feature, names), source.feature.values
            unknown = [level for level, match in zip(levels, matches, strict=True) if match is None]
            unused = [names[index] for index in sorted(set(range(len(names))).difference(matches))]
            if unused and 0 < len(unknown) < len(levels):
                found.append(
                    f"The file does not know these levels of '{source.feature.name}', so they are scored as "
                    f"missing: {listed(unknown)}. No level matches its categories {listed(unused)}."
                )
        return {"unknown_levels": " ".join(found)} if found else {}

    def _sources(self, schema: Schema) -> list[Source]:
        if self.names:
            return match_by_name(self.names, schema)
        return match_by_position(len(self.fields), schema)

    def coded_sources(self, schema: Schema) -> dict[int, Source]:
        """Return, by column, the features whose levels enter as codes that the file does not name."""
        sources = self._sources(schema)
        return {
            column: source
            for column, (source, names) in enumerate(zip(sources, self._category_names(sources), strict=True))
            if source.feature.has_levels and source.dummy is None and not names
        }

    def columns_of(self, schema: Schema, points: Array) -> Array:
        """Return the `[n, columns]` numbers that stand for these points, with each level as its code."""
        sources, columns = self._sources(schema), []
        for source, codes in zip(sources, self._all_codes(sources), strict=True):
            values = points[:, source.column]
            columns.append(values if codes is None else codes[np.nan_to_num(values, nan=-1).astype(int)])
        return np.column_stack(columns)

    def margin_function(self) -> Callable[[Array], Array]:
        """Return a function from the library's own columns to its margins, with no offset.

        Other codes and missing values can be tried with it, without building the graph again.
        """
        features = [Feature(str(column), min=0, max=1, nullable=True) for column in range(len(self.fields))]
        graph = GraphBuilder(Schema(features))
        bare = replace(self, scoring=Scoring(best_iteration=self.scoring.best_iteration))
        margins = bare._add_margins(
            graph, [Source(*own) for own in enumerate(features)], [None] * len(features)
        )
        return graph.session(margins, len(self.base_margins)).table

    def _add_scores(self, graph: GraphBuilder) -> str:
        sources = self._sources(graph.schema)
        codes = [None if own is None else self.scoring.prepared(own) for own in self._all_codes(sources)]
        probabilities = graph.add(self.link, self._add_margins(graph, sources, codes))
        return graph.two_classes(probabilities) if len(self.base_margins) == 1 else probabilities

    @property
    def _intercepts(self) -> list[float]:
        offset = self.scoring.offset if "offset" in self.settings else 0
        return [margin + (offset or 0) for margin in self.base_margins]

    def _all_codes(self, sources: Sequence[Source]) -> list[Array | None]:
        columns = zip(sources, self._category_names(sources), self.rules, strict=True)
        return [self._codes(source, names, rules) for source, names, rules in columns]

    def _codes(self, source: Source, names: Sequence[Level], rules: set[Rule]) -> Array | None:
        """Return the number that the library gets for each level and for null, or None for no levels."""
        feature = source.feature
        if not feature.has_levels:
            is_category = any(rule.categories is not None for rule in rules)
            if names or (is_category and feature.kind != "integer"):
                raise needs_levels(source, names)
            return None
        if source.dummy is not None:
            return np.array(source.dummy_values())
        if not names and feature.name in self.scoring.codes:
            return self.scoring.codes_of(feature)
        matches = match_levels(feature, names)
        unknown = [level for level, match in zip(feature.values, matches, strict=True) if match is None]
        is_named = len(unknown) < len(matches)
        if is_named and (self.unknown_is_missing or not unknown):
            return np.array([*matches, None], float)
        if is_named or (names and feature.encoding not in ("index", "value")):
            raise unknown_levels(source, unknown, names)
        positions = np.arange(float(len(feature.values)))
        by_value = feature.encoding == "value" or (
            feature.encoding != "index" and feature.numbers and _fit_better(feature.numbers, positions, rules)
        )
        return np.append(feature.numbers or () if by_value else positions, np.nan)

    def _add_margins(
        self, graph: GraphBuilder, sources: Sequence[Source], codes: Sequence[Array | None]
    ) -> str:
        @cache
        def translate(rule: Rule) -> tuple[SplitCondition | None, bool]:
            variable, values = graph.variables[sources[rule.column].column], codes[rule.column]
            if isinstance(variable, Number):
                return _number_condition(graph, *with_scoring(graph, variable, rule, self.scoring))
            assert values is not None
            return _level_condition(graph, variable, rule.goes_left(values))

        def grow(tree: Tree, index: int) -> Node:
            node = tree.nodes[index]
            if not isinstance(node, tuple):
                return node
            condition, true_is_left = translate(node[0])
            if_true, if_false = (
                partial(grow, tree, child) for child in node[1:][:: 1 if true_is_left else -1]
            )
            return Split(condition, if_true, if_false) if condition else if_true

        ensemble = TreeEnsemble(graph, len(self.base_margins))
        for tree in self.trees[: self.best_trees if self.scoring.best_iteration else None]:
            ensemble.add_tree(grow(tree, 0), tree.target)
        return graph.add("Add", ensemble.add_to_graph(), np.array(self._intercepts, float))


def _fit_better(numbers: Sequence[float], positions: Array, rules: set[Rule]) -> bool:
    """Return whether the trees were grown on the levels' own numbers, such as terms of 12, 24 and 36.

    That is so where the rules that tell positions apart are only some of those that tell the numbers apart.
    """

    def dividing(values: Array) -> set[Rule]:
        return {rule for rule in rules if 0 < rule.goes_left(values).sum() < len(values)}

    return dividing(positions) < dividing(np.array(numbers))


def with_scoring(graph: GraphBuilder, number: Number, rule: Rule, scoring: Scoring) -> tuple[Number, Rule]:
    """Return a number and a rule that send each row where the rule sends its `Scoring.prepared` value."""
    if scoring.fill_value is not None:
        if rule.also_missing:
            return prepared_number(graph, number, scoring), rule
        rule = rule._replace(missing_goes_left=bool(rule.goes_left(np.array(scoring.fill_value, float))))
    if any(
        rule.goes_left(np.array(code, float)) != rule.missing_goes_left
        for code in scoring.missing_values or ()
    ):
        number = prepared_number(graph, number, replace(scoring, fill_value=None))
    return number, rule


def prepared_number(graph: GraphBuilder, number: Number, scoring: Scoring) -> Number:
    """Add `Scoring.prepared` to the graph."""
    for code in map(float, scoring.missing_values or ()):
        number = blank_out(graph, number, (code, code))
    if scoring.fill_value is None:
        return number
    values = graph.tensor(number)
    return Number(graph.add("Where", graph.add("IsNaN", values), float(scoring.fill_value), values))


def _number_condition(graph: GraphBuilder, number: Number, rule: Rule) -> tuple[SplitCondition | None, bool]:
    """Return a rule as a condition on the graph, and whether that holds on the rule's left side."""
    column = number.column
    if rule.also_missing:
        column = blank_out(graph, number, rule.also_missing).column
    if rule.categories is None:
        return SplitCondition(column, rule.threshold, holds_for_missing=rule.missing_goes_left), True
    if not rule.categories:
        return SplitCondition(column, math.inf, holds_for_missing=not rule.missing_goes_left), False
    members = sorted(map(float, rule.categories))
    return SplitCondition(column, members=members, holds_for_missing=rule.missing_goes_left), True


def blank_out(graph: GraphBuilder, number: Number, span: tuple[float, float]) -> Number:
    """Return the number with each value from the first to the last of `span` made missing."""
    values = graph.tensor(number)
    inside = graph.add(
        "And", graph.add("GreaterOrEqual", values, span[0]), graph.add("LessOrEqual", values, span[1])
    )
    return Number(graph.add("Where", inside, math.nan, values))


def _level_condition(
    graph: GraphBuilder, levels: Levels, goes_left: Mask
) -> tuple[SplitCondition | None, bool]:
    """Return the simplest condition that divides the levels and null so, and whether it means left.

    Where all go one way there is no condition, and the side is theirs.
    """
    null_goes_left = bool(goes_left[-1])
    apart = np.flatnonzero(goes_left != null_goes_left)
    if not len(apart):
        return None, null_goes_left
    if levels.numbers is None:
        if len(apart) == 1:
            return SplitCondition(levels.column + int(apart[0]), 0.5), null_goes_left
        return SplitCondition(graph.level_number(levels), members=(apart + 1.0).tolist()), not null_goes_left
    numbers = np.array(levels.numbers)
    lowest_goes_left = bool(goes_left[numbers.argmin()])
    with_lowest = goes_left[:-1] == lowest_goes_left
    threshold = float(numbers[with_lowest].max())
    if (with_lowest == (numbers <= threshold)).all():
        with_null = null_goes_left == lowest_goes_left
        return SplitCondition(levels.column, threshold, holds_for_missing=with_null), lowest_goes_left
    return SplitCondition(levels.column, members=sorted(numbers[apart].tolist())), not null_goes_left
