"""Give a draft's features their meanings, with the limits and formulas of those. All else is frozen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.arrays import Array
from core.columns import Column, fold
from core.drafting.amounts import Counting, countings, high_monthly_income, stated_period
from core.drafting.dates import is_date
from core.drafting.following import FormulaDrafter
from core.drafting.labels import is_labeled, label_fields, language_of
from core.drafting.limits import Fields, as_step, described
from core.drafting.one_hot import OneHotGroup
from core.drafting.recognition import Evidence, Guess, by_meaning, is_personal, recognize, stated_guess
from core.features.feature import Feature, level_key
from core.meanings import MEANINGS

# The rows of a table that meanings and formulas are checked against.
MOST_ROWS = 20_000
# What the applicants of a drafted model are asked to spend on a plan in each month, as a share of income.
BUDGET_SHARE = 0.1
MOST_STEPS, MOST_MONTHS = 3, 24
# These are often the result of an earlier assessment by the lender, and no facts about the applicant.
OWN_JUDGMENTS = ("lender_grade", "internal_score", "interest_rate")


@dataclass(frozen=True)
class Understood:
    """Features with their meanings, the `questions` that only the lender can answer, and further `notes`."""

    features: list[Fields]
    questions: list[str]
    notes: list[str]


def understand(
    features: Sequence[Fields],
    columns: Sequence[Column],
    groups: Sequence[OneHotGroup],
    descriptions: Mapping[str, str],
    stated: Mapping[str, str | None],
) -> Understood:
    """`features` have only their kinds and ranges. `columns` hold their data, if there is a table.

    A meaning that the lender has `stated` replaces the guess.
    """
    data, texts = {c.name: c for c in columns}, {fold(name): text for name, text in descriptions.items()}
    table = {f["name"]: _amounts(f, data[f["name"]]) for f in features if f["name"] in data}
    own = {f["name"]: _evidence(f, table.get(f["name"]), texts.get(fold(f["name"]), "")) for f in features}
    # The columns of a one-hot group have the meaning of their category.
    evidence = dict(own)
    for group in groups:
        whole = Evidence(group.name, np.empty(0), group.columns, texts.get(fold(group.name), ""))
        evidence |= dict.fromkeys(group.columns, whole)
    dates = {name for name, column in data.items() if is_date(column)}
    found = recognize([each for each in dict.fromkeys(evidence.values()) if each.name not in dates])
    guesses = {name: found[each.name] for name, each in evidence.items() if each.name in found}
    guesses = {name: guess for name, guess in guesses.items() if name not in stated}
    guesses |= {name: stated_guess(MEANINGS[each], evidence[name]) for name, each in stated.items() if each}
    guesses = {name: guesses[name] for name in evidence if name in guesses}
    counted, high_budget = countings(guesses, evidence), None
    for name, counting in reversed(counted.items()):
        # An amount in a unit that cannot be told can only be a reason.
        guesses[name] = replace(guesses[name], fit="measured" if counting.size else "coded")
        if guesses[name].meaning.name == "income" and counting.size:
            high_budget = BUDGET_SHARE * high_monthly_income(own[name], counting)

    drafted, numeric, language = {}, {}, language_of(descriptions.values())
    for feature in features:
        name, guess = feature["name"], guesses.get(feature["name"])
        fields = feature | {"change": "none"}
        if guess and evidence[name] is own[name]:
            fields = described(feature, guess, own[name], counted.get(name, Counting()))
            fields = as_step(fields, guess, own[name], high_budget)
            if (guess.fit == "measured" and "values" not in feature) or "value_labels" in fields:
                numeric[name] = fields
        elif guess:
            fields["meaning"] = guess.meaning.name
        else:
            fields |= label_fields(evidence[name].description, name, language)
        is_protected = guess.meaning.changes == "protected" if guess else is_personal(own[name])
        if is_protected or (evidence[name].levels and is_personal(evidence[name])):
            fields["protected"] = True
        drafted[name] = fields
    writer = FormulaDrafter(numeric, table)
    writer.write()
    # Columns of one meaning are one reason.
    for meaning, names in by_meaning(guesses).items():
        for name in names if len(names) > 1 else ():
            drafted[name].setdefault("reason_code", meaning)
    ordered = [_ordered(fields) for fields in drafted.values()]
    return Understood(ordered, _questions(ordered, guesses, counted), [*_notes(ordered), *writer.notes])


def budget_share(features: Sequence[Mapping[str, Any]]) -> float | None:
    """Return the drafted `monthly_budget_share`, which needs an income that is a number."""
    income = next((f for f in features if f.get("meaning") == "income"), {})
    return BUDGET_SHARE if "per" in income else None


def plan_defaults(features: Sequence[Mapping[str, Any]]) -> Fields:
    """Return the settings that make plans short and as soon as can be."""
    paced = ("window_months", "ages_by", "per_month")
    takes_time = any(key in f for f in features for key in paced if not f.get("protected"))
    return {"max_changes": MOST_STEPS} | ({"months": MOST_MONTHS, "soonest": True} if takes_time else {})


def _ordered(fields: Fields) -> Fields:
    """Put first what a reviewer reads first."""
    return {key: fields[key] for key in ("name", "meaning") if key in fields} | fields | {"reviewed": False}


def _amounts(fields: Fields, column: Column) -> Array:
    """Return the numbers in some rows of a column, with NaN where there is none."""
    values = column.values[:: -(-len(column.values) // MOST_ROWS) or 1]
    values = np.where(np.isfinite(values), values, np.nan)
    if column.levels:
        levels = list({level_key(level): level for level in column.levels}.values())
        if len(levels) < len(column.levels):
            return np.full(len(values), np.nan)
        return Feature(column.name, "category", values=levels).amounts(values)
    codes = [code for code in fields.get("special_values", ()) if not isinstance(code, str)]
    return np.where(np.isin(values, codes), np.nan, values)


def _evidence(fields: Fields, amounts: Array | None, description: str) -> Evidence:
    if "values" in fields:
        levels = [str(level) for level in fields["values"] if level not in fields.get("special_values", ())]
        return Evidence(fields["name"], np.empty(0), levels, description)
    if amounts is None or np.isnan(amounts).all():
        # Without a table, the range stands in for the values. Most of a lender's columns lean to its low end.
        amounts = fields["min"] + (fields["max"] - fields["min"]) * np.linspace(0, 1, 50) ** 2
        is_whole = fields.get("kind") == "integer" or float(fields.get("step", 0.5)).is_integer()
        amounts = np.round(amounts) if is_whole else amounts
    return Evidence(fields["name"], amounts[~np.isnan(amounts)], (), description)


def _questions(
    features: Sequence[Fields], guesses: Mapping[str, Guess], counted: Mapping[str, Counting]
) -> list[str]:
    questions, unwindowed, unaged = [], [], []
    if names := [
        n for n, each in counted.items() if each.size == 1000 and not guesses[n].reading.has("thousands")
    ]:
        questions.append(f"Are these amounts in thousands: {', '.join(names)}? If not, remove their `unit`.")
    if names := [name for name, each in counted.items() if each.size is None]:
        questions.append(
            f"In which unit are these amounts: {', '.join(names)}? They are too small to be money as they "
            "stand, so they are frozen. If they are thousands, say so in the dictionary."
        )
    if names := [
        f"{name} ({guess.meaning.name})" for name, guess in guesses.items() if guess.reading.unknown
    ]:
        questions.append(
            f"Are these meanings right, though a part of each name is unknown: {', '.join(names)}?"
        )
    if names := [f["name"] for f in features if "meaning" not in f and is_labeled(f)]:
        questions.append(
            f"Can applicants read your dictionary's words for these: {', '.join(names)}? They have no "
            "meaning, so they are frozen, and a reason names each by its `label`, which you can change."
        )
    if names := [f["name"] for f in features if f.get("meaning") in OWN_JUDGMENTS]:
        questions.append(
            f"Do you set these from your own view of the risk: {', '.join(names)}? As reasons they tell an "
            "applicant little, and no plan lowers them. A model without them gives better letters."
        )
    for fields in (f for f in features if "meaning" in f and "values" not in f):
        name, guess = fields["name"], guesses[fields["name"]]
        if guess.meaning.name == "income" and "per" in fields and not stated_period(guess):
            questions.append(f"Is {name} the income of a {fields['per']}? If not, correct its `per`.")
        if guess.meaning.changes == "drops_out" and "window_months" not in fields and guess.fit == "measured":
            unwindowed.append(name)
        if guess.meaning.name in ("past_delinquencies", "serious_delinquencies") and not guess.reading.has(
            "ever"
        ):
            unwindowed.append(name)
        if guess.meaning.changes == "passes" and "ages_by" not in fields and guess.fit == "measured":
            unaged.append(name)
    if unwindowed:
        questions.append(
            f"Do these count only the last so many months: {', '.join(unwindowed)}? Then say so in the "
            'dictionary, or give them `window_months` and `"change": "decrease"`, and waiting clears them.'
        )
    if unaged:
        questions.append(
            f"In which unit of time are these: {', '.join(unaged)}? Set `ages_by` to a month's gain."
        )
    return questions


def _notes(features: Sequence[Fields]) -> list[str]:
    """Say what was taken for what, grouped by how it changes."""
    topics: dict[str, list[str]] = {
        "An applicant can be asked to change these": [],
        "These follow from those steps, by the formulas in `follows`": [],
        "These change as time passes": [],
        "These are frozen, and can only be reasons": [],
        "These are protected, and a reason that names one holds the letter": [],
    }
    steps, followers, passing, frozen, protected = topics.values()
    for fields in features:
        name, meaning = fields["name"], fields.get("meaning")
        text = f"{name} ({meaning})" if meaning in MEANINGS and meaning != name else name
        if fields.get("protected"):
            protected.append(text)
        elif "follows" in fields:
            followers.append(text)
        elif "window_months" in fields or "ages_by" in fields:
            passing.append(text)
        elif meaning:
            (frozen if fields["change"] == "none" else steps).append(text)
    notes = [f"{topic}: {', '.join(named)}." for topic, named in topics.items() if named]
    nothing = "No column is one that an applicant can change, so there are no plans until you free one."
    return notes if steps or passing else [nothing, *notes]
