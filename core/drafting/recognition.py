"""Pick each column's meaning from its name, its description, its values and its neighbors.

A wrong meaning is far worse than none. So every word of a name must be known, and must fit the meaning:
`income` is an income, and `coapplicant_income`, `log_income` and `months_since_income_check` are not.
A number's name may have one unknown word if that is only a short tag, as in `debt_tu`, or if the number
counts adverse events, since `telco_collections` are still collections.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from core.arrays import Array
from core.features.feature import yes_or_no
from core.meanings import MEANINGS, Meaning
from core.meanings.concepts import Reading, allowed_concepts, read, words

# So many columns that differ only in a number, such as `bill_1` to `bill_6`, are one for each month.
MIN_SERIES = 3
# A column of so few different small whole numbers may hold codes, and not measurements.
MOST_CODES = 6
# A column of numbers can be a category if it has at most so many different ones.
MOST_LEVELS = 25
# Few applicants have more late payments than this, or a payment that is more days late than that.
MOST_EVENTS, MOST_DAYS = 30, 400
# An unknown word of so few letters is taken for a tag, such as that of the column's source.
LONGEST_TAG = 2
# So is one of up to so many letters, if so many names begin with it.
LONGEST_SOURCE, MIN_TAGGED = 3, 4
# This share of a description's words may be unknown.
UNKNOWN_SHARE = 0.25
# What has an age, a relationship or a health without being a person.
THINGS = (
    *("credit", "file", "loan", "history", "oldest", "newest", "bank", "account", "card", "vehicle"),
    *("property", "business", "mortgage", "debt", "housing"),
)
KINDS_OF_ACCOUNT = (
    *("card", "revolving", "installment", "mortgage", "vehicle", "student", "retail", "bank", "finance"),
    *("secured", "unsecured", "other"),
)
# A column of 0 and 1 whose name has one of these, and then a level, is that level of a category.
CATEGORIES = (
    *("type", "purpose", "term", "education", "occupation", "region", "grade", "verified", "industry"),
    *("own", "occupancy", "channel", "product"),
)

# A typical amount of money is at least this, unless it is counted in a larger unit than the currency's.
LEAST_AMOUNT = 5

# Whether values are measurements of a meaning, only bands or codes for it, or amounts in a larger unit.
Fit = Literal["measured", "coded", "small"]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of a column. It has `levels`, or else `numbers` that are neither missing nor special."""

    name: str
    numbers: Array
    levels: Sequence[str] = ()
    description: str = ""

    @cached_property
    def typical(self) -> float:
        """The median size of the values that are not 0."""
        sizes = np.abs(self.numbers[self.numbers != 0])
        return float(np.median(sizes)) if len(sizes) else 0

    @cached_property
    def distinct(self) -> Array:
        return np.unique(self.numbers)


@dataclass(frozen=True)
class Guess:
    """A column's meaning, and the `reading` of the text that gave it. Only a `measured` column can move."""

    meaning: Meaning
    reading: Reading
    fit: Fit

    @property
    def is_of_one_kind(self) -> bool:
        """True if it counts only some of its meaning's events, such as the inquiries for cards."""
        return bool(self.reading.unknown) or self.reading.has(*KINDS_OF_ACCOUNT)


def recognize(columns: Sequence[Evidence]) -> dict[str, Guess]:
    """Return the guess for each column that is recognized, by the column's name."""
    readings = _with_series(_without_source_tags({column.name: read(column.name) for column in columns}))
    found: dict[str, Guess] = {}
    # A name such as `time` says enough only beside others, so every column gets a second turn.
    for _ in range(2):
        neighbors = {guess.meaning.name for guess in found.values()}
        guesses = {column.name: _guess(column, readings[column.name], neighbors) for column in columns}
        found = {name: guess for name, guess in guesses.items() if guess}
    for column in columns:
        if guess := found.get(column.name) or _as_level(column, neighbors):
            found[column.name] = guess
    return _with_true_windows(found, {column.name: column for column in columns})


def stated_guess(meaning: Meaning, column: Evidence) -> Guess:
    """Return a meaning that the lender states. A column whose values do not fit it gets only its words."""
    reading = read(f"{column.name} {first_sentence(column.description)}")
    known = Reading(reading.concepts, (), reading.window_months)
    return Guess(meaning, known, _fit(meaning, column, known) or "coded")


def _as_level(column: Evidence, neighbors: Collection[str]) -> Guess | None:
    """Return the category of which a lone column of 0 and 1 is one level, as `term_60` is of the term."""
    parts = words(column.name)
    if column.distinct.tolist() != [0, 1] or is_personal(column):
        return None
    for size in range(len(parts) - 1, 0, -1):
        reading = read(" ".join(parts[:size]))
        category = Evidence(column.name, np.empty(0), ["", " ".join(parts[size:])])
        guess = None if reading.unknown else _best(category, reading, neighbors)
        if (
            guess
            and reading.has(*CATEGORIES)
            and (guess.meaning.unit == "level" or guess.meaning.loan == "term")
        ):
            return replace(guess, fit="coded")
    return None


def _with_true_windows(found: dict[str, Guess], columns: Mapping[str, Evidence]) -> dict[str, Guess]:
    """Plans take the events in a short window to be all the latest of those in a longer one of that meaning.

    So a column is frozen if it counts only one kind of them. If it counts more than the longer window does,
    its name misleads, and it is read without its window.
    """
    windowed = {
        name: g for name, g in found.items() if g.meaning.changes == "drops_out" and g.fit == "measured"
    }
    for name, guess in windowed.items():
        months, column = guess.reading.window_months or np.inf, columns[name]
        longer = {
            other: each.reading.concepts
            for other, each in windowed.items()
            if each.meaning is guess.meaning and (each.reading.window_months or np.inf) > months
        }
        alike = [other for other, concepts in longer.items() if concepts == guess.reading.concepts]
        if any(column.numbers.mean() > columns[other].numbers.mean() for other in alike):
            concepts = tuple(each for each in guess.reading.concepts if each != "window")
            plain = _best(column, Reading(concepts), ())
            found[name] = (
                plain if plain and plain.meaning.changes == "frozen" else replace(guess, fit="coded")
            )
        elif guess.meaning.is_event and guess.is_of_one_kind and len(alike) < len(longer):
            found[name] = replace(guess, fit="coded")
    return found


def is_personal(column: Evidence) -> bool:
    """Return True if a name, a description or the levels so much as mention a protected attribute."""
    protected = [each for each in MEANINGS.values() if each.changes == "protected"]
    personal = {name for each in protected for name in each.names}
    for reading in read(column.name), read(first_sentence(column.description)):
        of_a_thing = {"age", "relationship", "health"} if reading.has(*THINGS) else set()
        if reading.has(*(personal - of_a_thing)):
            return True
    is_sex = {level.casefold() for level in column.levels} == {"m", "f"}
    return is_sex or any(read(level).has("sex", "marital", "race", "religion") for level in column.levels)


def _without_source_tags(readings: dict[str, Reading]) -> dict[str, Reading]:
    """Pass over a short unknown word with which many names begin, such as that of a bureau's product."""
    firsts = Counter(word for name in readings for word in words(name)[:1])
    tags = {word for word, count in firsts.items() if count >= MIN_TAGGED and len(word) <= LONGEST_SOURCE}
    return {
        name: replace(each, unknown=each.unknown[1:])
        if each.unknown and each.unknown[0] in tags.intersection(words(name)[:1])
        else each
        for name, each in readings.items()
    }


def _with_series(readings: dict[str, Reading]) -> dict[str, Reading]:
    """Mark the columns of a monthly series. Its window is a month for each of them."""
    series = defaultdict(list)
    for name, reading in readings.items():
        if reading.concepts.count("index") == 1:
            series[reading].append(name)
    for reading, names in series.items():
        if len(names) >= MIN_SERIES and not reading.has("score", "external"):
            concepts = tuple("series" if each == "index" else each for each in reading.concepts)
            readings |= dict.fromkeys(names, Reading(concepts, reading.unknown, len(names)))
    return readings


def first_sentence(description: str) -> str:
    """Return the first sentence of a description, without what it has in parentheses."""
    return re.split(r"[.;] |\n", re.sub(r"\([^()]*\)", " ", description[:1000]))[0]


def _guess(column: Evidence, name: Reading, neighbors: Collection[str]) -> Guess | None:
    """The lender's description has the last word, where all of it is understood."""
    if (
        column.distinct.tolist() == [0, 1]
        and words(column.name)[:1] == ["no"]
        and "of" not in words(column.name)
    ):
        # `no_late_payments` may count them, but with only 0 and 1 it is likelier to say that there are none.
        name = Reading(())
    if _counts_days_late(column, name):
        name = replace(name, concepts=(*name.concepts, "day"))
    sentence = first_sentence(column.description)
    described = read(sentence)
    if described.window_months and not name.window_months:
        windowed = Reading((*name.concepts, "window"), name.unknown, described.window_months)
        name = windowed if _best(column, windowed, neighbors) else name
    by_name = _best(column, name, neighbors) if len(name.unknown) <= 1 else None
    if name.unknown and by_name:
        is_tag = len(name.unknown[0]) <= LONGEST_TAG and by_name.meaning.changes != "protected"
        by_name = by_name if (by_name.meaning.is_event or is_tag) and len(column.distinct) > 2 else None
    if by_name and described.has("joint") and not name.has("joint"):
        by_name = None
    if len(described.unknown) > (0 if by_name else UNKNOWN_SHARE * len(words(sentence))):
        return by_name
    by_text = _best(column, described, neighbors)
    by_text = by_text or by_name or _best(column, described, neighbors, allowed_concepts("description"))
    if by_name and by_text and (by_name.meaning is by_text.meaning or name.has("series")):
        # Either may give the unit of time or the window.
        both = Reading(name.concepts + described.concepts, (), name.window_months or described.window_months)
        return replace(by_name, reading=both)
    return by_text


def _counts_days_late(column: Evidence, name: Reading) -> bool:
    """Return True if a name such as `dpd` leaves open what it counts, and its values are those of days."""
    is_open = name.has("late") and set(name.concepts) <= {"late", "max", "average", "current", "window"}
    return (
        is_open
        and len(column.numbers) > 0
        and bool(MOST_EVENTS < np.quantile(column.numbers, 0.98) < MOST_DAYS)
    )


def _best(
    column: Evidence, reading: Reading, neighbors: Collection[str], passed_over: Collection[str] = ()
) -> Guess | None:
    """Return the meaning whose name takes up the most concepts, of those that the values fit."""
    ranked = []
    for meaning in MEANINGS.values() if reading.concepts else ():
        allowed = {*meaning.allows.split(), *passed_over, *(("month", "year", "week") * meaning.is_periodic)}
        allowed |= allowed_concepts(meaning.unit) | allowed_concepts(meaning.family)
        allowed |= allowed_concepts("events") if meaning.is_event else set()
        if meaning.unit == "time" and not reading.has("day", "week", "month", "year"):
            # `number_of_years_employed` is a time, and `number_of_employers` is none.
            allowed -= {"count"}
        size = max((_matched(name, reading, allowed, neighbors) for name in meaning.names), default=0)
        if size and (fit := _fit(meaning, column, reading)):
            ranked.append(
                (
                    (size, fit == "measured", meaning.unit == "level", not meaning.is_event),
                    Guess(meaning, reading, fit),
                )
            )
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _matched(name: str, reading: Reading, allowed: set[str], neighbors: Collection[str]) -> int:
    """Return how many concepts one of a meaning's names takes up, or 0 if it does not match."""
    wanted, *beside = (part.strip() for part in name.split("+"))
    needed, concepts = set(wanted.split()) - {"/"}, reading.concepts
    if not (needed <= set(concepts) <= needed | allowed and all(each in neighbors for each in beside)):
        return 0
    above, _, below = (part.split() for part in wanted.partition("/"))
    return 0 if below and concepts.index(above[-1]) > concepts.index(below[0]) else len(needed)


def _fit(meaning: Meaning, column: Evidence, reading: Reading) -> Fit | None:
    """Say whether a column's values can be those of a meaning."""
    if meaning.changes == "protected":
        return "measured" if len(column.numbers) else "coded"
    if column.levels:
        has_numbers = any(re.search(r"(?<![^\W_])\d", level) for level in column.levels)
        if meaning.unit == "level":
            return "measured"
        if has_numbers or meaning.family == "loan":
            return "coded" if has_numbers else None
        if meaning.unit in ("count", "ratio") and len(reading.concepts) == 1 and not meaning.is_event:
            # One word, such as "account" or "use", over words and not numbers is likelier to name a kind.
            return "coded" if any(yes_or_no(level) for level in column.levels) else None
        return "coded" if len(column.levels) > 2 or meaning.unit == "count" else None
    numbers, distinct = column.numbers, column.distinct
    least, most = meaning.values.get("min", -np.inf), meaning.values.get("max", np.inf)
    if not len(numbers) or distinct[0] < least or distinct[-1] > most:
        return None
    is_whole, is_flag = (distinct == np.round(distinct)).all(), set(distinct.tolist()) <= {0, 1}
    may_be_codes = is_whole and len(distinct) <= MOST_CODES and distinct[-1] <= MOST_CODES
    is_signed = (numbers < 0).mean() > 0.2
    match meaning.unit:
        case "level":
            return "measured" if is_whole and len(distinct) <= MOST_LEVELS else None
        case "money":
            if is_signed and (column.typical < LEAST_AMOUNT or meaning.changes not in ("frozen", "saved")):
                return None
            sizes = np.abs(numbers[numbers != 0])
            if len(sizes) and np.quantile(sizes, 0.99) >= 4 * LEAST_AMOUNT and column.typical >= LEAST_AMOUNT:
                return "measured"
            # Small numbers with decimals are amounts in some larger unit, such as thousands.
            return "small" if not is_whole and distinct[-1] > 2 * LEAST_AMOUNT else None
        case "count":
            return "measured" if is_whole and not is_signed and column.typical <= 100 else None
        case "ratio":
            if is_flag or is_signed or column.typical > (60 if meaning.loan == "rate" else 150):
                return None
            return "measured" if not may_be_codes else None if meaning.loan == "rate" else "coded"
        case "time":
            # A calendar year is no length of time.
            may_be_days = reading.has("day") or (reading.has("since", "changed") and distinct[0] < 1000)
            if is_flag or (column.typical > 1000 and not may_be_days):
                return None
            is_coded = may_be_codes and not reading.has("month", "year")
            return "coded" if is_coded or (is_signed and not reading.has("day")) else "measured"
    return "measured"


def by_meaning(guesses: Mapping[str, Guess]) -> dict[str, list[str]]:
    """Return the names of the columns that have each meaning, in the table's order."""
    names = defaultdict(list)
    for name, guess in guesses.items():
        names[guess.meaning.name].append(name)
    return dict(names)
