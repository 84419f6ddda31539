"""Features drafted from a table's values and its columns' names, with notes on every guess."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.columns import Column, Table, is_placeholder
from core.drafting.labels import is_labeled
from core.drafting.limits import Fields
from core.drafting.meanings import Understood, budget_share, plan_defaults, understand
from core.drafting.numbers import draft_number
from core.drafting.one_hot import OneHotGroup, find_groups
from core.drafting.selection import MIN_ID_ROWS, ModelInputs, Selection, as_numbers, select
from core.errors import require
from core.features.feature import Level
from core.features.schema import Schema
from core.meanings import MEANINGS

# A switch of level changes two one-hot columns, which together cost as much as a change of a category.
ONE_HOT_WEIGHT = 0.5
# A draft asks about an unknown column from this share of what moves the score, and about so many at most.
MATTERS, MOST_ASKED = 0.01, 10
WHICH_CURRENCY = "Which currency are the amounts in? Set `currency`, such as USD, or they will have no sign."


@dataclass(frozen=True)
class Draft:
    """`features`, `rules` and `defaults` are JSON data for a registration.

    They come from the `bare` features, which have only kinds and ranges, and the lender's `descriptions` and
    stated `meanings` of columns. `columns` hold the features' data, if there is a table, and `ids` names the
    table's id columns.
    """

    bare: list[Fields]
    groups: Sequence[OneHotGroup]
    data_notes: list[str]
    columns: Sequence[Column] = ()
    ids: Sequence[str] = ()
    descriptions: Mapping[str, str] = field(default_factory=dict)
    meanings: Mapping[str, str | None] = field(default_factory=dict)

    def with_meanings(self, meanings: Mapping[str, str | None]) -> Self:
        """Return the draft with these meanings in place of its guesses. None leaves a column without one."""
        names = {fields["name"] for fields in self.bare}
        for name, meaning in meanings.items():
            require(name in names, f"meanings.{name}", "The draft has no such feature.")
            require(meaning is None or meaning in MEANINGS, f"meanings.{name}", "There is no such meaning.")
        return replace(self, meanings=meanings)

    @cached_property
    def _understood(self) -> Understood:
        understood = understand(self.bare, self.columns, self.groups, self.descriptions, self.meanings)
        Schema.from_json(understood.features, self.rules)
        return understood

    @property
    def features(self) -> list[Fields]:
        return self._understood.features

    @property
    def rules(self) -> list[Fields]:
        return [group.rule for group in self.groups]

    @property
    def monthly_budget_share(self) -> float | None:
        return budget_share(self.features)

    @property
    def defaults(self) -> Fields:
        """σ and τ are left out, so that registration derives them."""
        return plan_defaults(self.features) | {"tolerance": 0.1, "include_reasons": True}

    @property
    def notes(self) -> list[str]:
        return self.notes_for()

    def notes_for(self, currency: str | None = None, weights: Mapping[str, float] | None = None) -> list[str]:
        """Return the questions for the lender, the most important first, and then every guess.

        `weights` are the features' shares of what moves the model's score, where the model was tried.
        """
        in_groups = {name for group in self.groups for name in group.columns}
        has_money = any(MEANINGS[f["meaning"]].unit == "money" for f in self.features if "meaning" in f)
        return [
            *_unknown_notes(self.features, weights),
            *[WHICH_CURRENCY] * (has_money and not currency),
            *_protected_notes(self.features, weights or {}),
            *self._understood.questions,
            *self._understood.notes,
            *self.data_notes,
            *_notes(self.features, in_groups),
        ]


def draft_features(table: Table, leave_out: Collection[str] = (), inputs: ModelInputs | None = None) -> Draft:
    """Draft from a table. With `inputs`, the features are those that the model's file takes."""
    inputs = inputs or ModelInputs()
    selection = select(table, leave_out, inputs)
    # Columns of True and False count as 1 and 0, unless the model takes them as text.
    numbers = selection.columns if inputs.names else list(map(as_numbers, selection.columns))
    features = [column_feature(column, selection.one_hot) for column in selection.columns]
    return complete(features, table, selection, numbers)


def complete(
    features: Sequence[Fields], table: Table, selection: Selection, numbers: Sequence[Column]
) -> Draft:
    """Make a draft of features that have only their kinds and ranges, and find their one-hot groups.

    `numbers` are the columns among which to look for groups.
    """
    groups = find_groups(numbers)
    group_of = {name: group for group in groups for name in group.columns}
    by_name = {column.name: column for column in [*selection.columns, *numbers]}
    features = [_one_hot_feature(f, group_of[f["name"]]) if f["name"] in group_of else f for f in features]
    Schema.from_json(features, [group.rule for group in groups])
    slips = [
        note for column in selection.columns for note in _slips(column, table) + _lone_levels(column, table)
    ]
    notes = [*table.notes, *slips, *selection.notes, *map(_group_note, groups)]
    return Draft(list(features), groups, notes, list(by_name.values()), list(selection.ids))


def column_feature(column: Column, one_hot: bool = True) -> Fields:
    """The kind, and the range or the levels, that a column's values call for."""
    fields: Fields = {"name": column.name}
    if column.levels:
        fields |= {"kind": "category", "values": list(column.levels)}
        fields |= {} if one_hot else {"encoding": "index"}
        if placeholders := [level for level in column.levels if is_placeholder(level)]:
            fields["special_values"] = placeholders
    else:
        fields |= draft_number(column.values[np.isfinite(column.values)])
    if np.isnan(column.values).any():
        fields["nullable"] = True
    return fields


def _one_hot_feature(drafted: Fields, group: OneHotGroup) -> Fields:
    """One level's column. A switch lowers one column and raises another."""
    fields: Fields = {"name": drafted["name"], "kind": "integer"}
    fields |= {"min": 0, "max": 1, "noise": 0, "weight": ONE_HOT_WEIGHT}
    if code := drafted.get("reason_code", group.name):
        fields["reason_code"] = code
    if drafted.get("nullable"):
        fields["nullable"] = True
    return fields


def _group_note(group: OneHotGroup) -> str:
    count = "at most" if group.has_dropped_level else "exactly"
    return f"Taken as one-hot columns, with a rule that {count} one is 1: {', '.join(group.columns)}."


def _slips(column: Column, table: Table) -> list[str]:
    lines = table.lines[np.isinf(column.values)]
    if not len(lines):
        return []
    cells = f"{len(lines):,} cells that are not numbers, such as a spreadsheet's errors or dashes"
    remedy = "Their rows cannot be used. Correct those cells, or empty them where the value is missing."
    return [f"{column.name}: passed over {cells}, from line {lines[0]}. {remedy}"]


def _lone_levels(column: Column, table: Table) -> list[str]:
    """A note on levels that only one row has, which are often typing errors."""
    if not column.levels or len(table.lines) < MIN_ID_ROWS:
        return []
    levels, first_rows, counts = np.unique(column.values, return_index=True, return_counts=True)
    lines = table.lines[first_rows[(counts == 1) & np.isfinite(levels)]]
    if not len(lines):
        return []
    lone = f"{len(lines):,} of its levels are in one row only, from line {lines.min()}"
    return [f"{column.name}: {lone}. Check their spelling."]


def _unknown_notes(features: Sequence[Fields], weights: Mapping[str, float] | None) -> list[str]:
    """Ask about the columns that were not recognized, or those of them that matter to the score."""
    unknown = [f["name"] for f in features if not ("meaning" in f or is_labeled(f) or f.get("protected"))]
    asked, others = unknown, []
    if weights is not None:
        ranked = sorted(unknown, key=lambda name: -weights[name])
        asked = [f"{name} ({weights[name]:.0%} of the score)" for name in ranked if weights[name] >= MATTERS]
        asked, others = asked[:MOST_ASKED], ranked[min(len(asked), MOST_ASKED) :]
    question = (
        f"What do these columns mean: {', '.join(asked)}? They are frozen, and a reason that names one holds "
        "the letter. Describe them in a dictionary, or give each a `meaning` or a `label`."
    )
    rest = f"Not recognized either, and frozen, but they matter less to the score: {', '.join(others)}."
    return [question] * bool(asked) + [rest if asked else rest.replace(" either", "")] * bool(others)


def _protected_notes(features: Sequence[Fields], weights: Mapping[str, float]) -> list[str]:
    """Ask about the protected columns that matter to the score, since they will hold letters."""
    used = [f["name"] for f in features if f.get("protected") and weights.get(f["name"], 0) >= MATTERS]
    named = ", ".join(f"{name} ({weights[name]:.0%} of the score)" for name in used)
    question = (
        f"Does the law let your model use these: {named}? Wherever one is a principal reason, the letter is "
        "held until a person releases it. A model without them has no such holds."
    )
    return [question] * bool(used)


def _notes(features: Sequence[Fields], one_hot: Collection[str]) -> list[str]:
    """What was guessed. The note on a one-hot group speaks for its columns."""
    features = [f for f in features if f["name"] not in one_hot]
    topics: dict[str, Callable[[Fields], object]] = {
        "Nullable, since values may be missing": lambda f: f.get("nullable"),
        "Advice may ask for the value where it is missing": lambda f: f.get("if_missing") == "ask",
    }
    for codes in dict.fromkeys(tuple(f["special_values"]) for f in features if "special_values" in f):
        topic = f"Taken {', '.join(map(str, codes))} for codes that advice leaves alone (special_values)"
        topics[topic] = _has_codes(list(codes))
    named = {topic: [f["name"] for f in features if applies(f)] for topic, applies in topics.items()}
    named = {topic: ["all"] if len(names) == len(features) > 3 else names for topic, names in named.items()}
    return [f"{topic}: {', '.join(names)}." for topic, names in named.items() if names]


def _has_codes(codes: list[Level]) -> Callable[[Fields], bool]:
    return lambda fields: fields.get("special_values") == codes
