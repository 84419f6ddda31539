"""Read a column's name, or its description, as the concepts of `lexicon.toml`.

`NumInqLast6M`, `inq_last_6mths` and `consultas_6_meses` all come to inquiries, with a window of 6 months.
"""

import difflib
import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, lru_cache

from core.meanings.meaning import read_data

MONTHS_IN = {"day": 1 / 30.5, "week": 12 / 52, "month": 1, "quarter": 3, "half_year": 6, "year": 12}
# A number that stands alone beside an event, as in `InqCnt06`, is its window if it is one of these.
USUAL_WINDOWS = ("3", "6", "9", "12", "18", "24")
EVENTS = {"inquiry", "late", "opened", "open", "new"}
# The days by which bureaus say that a payment was late, and those from which they call that serious.
DAYS_LATE, SERIOUS_DAYS = (30, 31, 60, 61, 90, 91, 120, 150, 180), 60
ENDINGS = ("", "s", "es", "e", "n", "en", "er")
# Words that are written together are taken apart only into pieces of at least so many letters.
SHORTEST_PIECE, LONGEST_WORD = 3, 40
# A word is taken for a shortening of another from so many letters on, and for a near spelling from so many.
SHORTEST_CLIPPED, SHORTEST_MISSPELLED, LIKENESS = 4, 7, 0.86
UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
# What a lone letter stands for after a number, as in `delinq_2y` and `90g_dpd`.
AFTER_A_NUMBER = {"d": "days", "y": "years", "j": "years", "g": ""}
# To look back further than so many months is to look at the whole record.
LONGEST_WINDOW = 36
NUMBER_WORDS = {"one": 1, "two": 2, "three": 3, "six": 6, "seven": 7, "twelve": 12}
NUMBER_WORDS |= {"dos": 2, "tres": 3, "seis": 6, "doce": 12, "zwei": 2, "drei": 3, "sechs": 6}


@dataclass(frozen=True)
class Reading:
    """The `concepts` of a text in their order, its `unknown` words, and the months that it looks back."""

    concepts: tuple[str, ...]
    unknown: tuple[str, ...] = ()
    window_months: int | None = None

    def has(self, *concepts: str) -> bool:
        """Return True if it has any of these concepts."""
        return any(concept in self.concepts for concept in concepts)


def words(name: str) -> list[str]:
    """Split `NumberOfTimes90DaysLate`, `LIMIT_BAL` and `customerID` where a reader would, in lower case."""
    spaced = re.sub(
        r"(?<=[a-zß-ÿ])(?=[A-ZÀ-Þ])|(?<=[A-Z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFC", name)
    )
    return re.findall(r"\d+(?:[-.]\d+)*|[^\W\d_]+", spaced.casefold())


def _plain(word: str) -> str:
    """Return a word without accents."""
    return "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))


@cache
def _lexicon() -> dict[str, tuple[str, ...]]:
    """Return the concepts of each phrase. A phrase is keyed without its spaces, and a filler has none."""
    data = read_data("lexicon")
    return {
        "".join(map(_plain, words(spelling))): tuple(concepts.split())
        for concepts, phrases in {"": data["fillers"], **data["concepts"]}.items()
        for phrase in phrases.split(",")
        for spelling in (phrase, phrase.translate(UMLAUTS))
    }


@cache
def allowed_concepts(unit_or_family: str) -> frozenset[str]:
    """Return the concepts that any name may have whose meaning has this unit or family."""
    return frozenset(_allowed().get(unit_or_family, "").split())


@cache
def _allowed() -> dict[str, str]:
    return read_data("lexicon")["allowed"]


def _look_up(text: str) -> tuple[str, ...] | None:
    for ending in ENDINGS:
        stem = text.removesuffix(ending)
        # A short word with another ending than a plural's is another word, as "men" is not "m".
        if stem in _lexicon() and (stem == text or len(stem) >= (2 if ending == "s" else 4)):
            return _lexicon()[stem]
    # These are an English plural such as "bankruptcies", and a Spanish feminine such as "atrasadas".
    return _lexicon().get(re.sub(r"(?<=[ai]d)as?$", "o", re.sub("ies$", "y", text)))


@lru_cache(4096)
def _pieces(word: str) -> tuple[str, ...] | None:
    """Return the concepts of words that are written together, as in `MORTDUE` or `Kreditbetrag`."""
    if (whole := _look_up(word)) is not None or len(word) > LONGEST_WORD:
        return whole
    for cut in range(len(word) - SHORTEST_PIECE, SHORTEST_PIECE - 1, -1):
        first = _look_up(word[:cut])
        if first is None or (rest := _pieces(word[cut:])) is None:
            continue
        # A short filler is in too many words by chance, as "der" is in "lenders".
        if (first or cut > SHORTEST_PIECE) and (rest or len(word) - cut > SHORTEST_PIECE + 1):
            return first + rest
    return None


@cache
def _single_words() -> dict[str, list[str]]:
    """Return the lexicon's words by their first letter, without fillers and phrases."""
    by_letter = defaultdict(list)
    for phrases in read_data("lexicon")["concepts"].values():
        for parts in map(words, phrases.split(",")):
            if len(parts) == 1:
                by_letter[_plain(parts[0])[0]].append(_plain(parts[0]))
    return dict(by_letter)


def _consonants(word: str) -> str:
    """Return a word's first letter and its further consonants, with double letters made single."""
    return re.sub(r"(.)\1", r"\1", word[0] + re.sub("[aeiou]", "", word[1:]))


@lru_cache(4096)
def _abbreviated(word: str) -> tuple[str, ...] | None:
    """Return the concepts of a word that is cut short, lacks its vowels, or is spelled a little differently.

    `delinqu`, `mrtg` and `utilisaton` are such words. All the words that it may stand for have to agree.
    """
    if len(word) < SHORTEST_PIECE or len(word) > LONGEST_WORD:
        return None
    known, stem = _single_words().get(word[0], []), word.removesuffix("s")
    found = [each for each in known if len(word) >= SHORTEST_CLIPPED and each.startswith(word)]
    if not re.search("[aeiou]", word[1:]) and len(short := _consonants(stem)) >= SHORTEST_PIECE:
        is_long = len(short) >= SHORTEST_CLIPPED
        found += [
            e for e in known if _consonants(e) == short or (is_long and _consonants(e).startswith(short))
        ]
    if not found and len(word) >= SHORTEST_MISSPELLED:
        alike = [each for each in known if each[:2] == word[:2]]
        found = difflib.get_close_matches(word, alike, cutoff=LIKENESS)
    concepts = {_lexicon()[each] for each in found}
    return concepts.pop() if len(concepts) == 1 else None


def read(text: str) -> Reading:
    """Read a name or a phrase."""
    text = re.sub(r"(?i)excl(uding)?[\W_]*(the[\W_]*)?(last[\W_]*)?\d+[\W_]*days?", " ", text)
    text = (
        re.sub(r"(?i)(?<![a-z])[lpu](?=\d+m)", " ", text).replace("%", " percent ").replace("#", " number ")
    )
    text = re.sub(r"(?<=\d)[,.'’]000\b", "000", text)
    for letter, unit in AFTER_A_NUMBER.items():
        text = re.sub(rf"(?i)(?<=\d){letter}(?![a-z])", f" {unit} ", text)
    rest = [str(NUMBER_WORDS.get(word, word)) for word in map(_plain, words(text))]
    # One short word by itself could be the beginning of too many others.
    may_guess = len(rest) > 1 or len("".join(rest)) >= SHORTEST_MISSPELLED
    found: list[str] = []
    unknown: list[str] = []
    while rest:
        for size in range(min(len(rest), 5), 0, -1):
            # The first two words of `MInFile` are not "min".
            if size > 1 and rest[0] == "m":
                continue
            concepts = _look_up("".join(rest[:size])) if size > 1 else _pieces(rest[0])
            if concepts is not None:
                found += concepts
                break
        else:
            if rest[0][0].isdigit():
                found.append(rest[0])
            elif may_guess and (concepts := _abbreviated(rest[0])):
                found += concepts
            else:
                unknown.append(rest[0])
        del rest[:size]
    concepts, window = _with_numbers(found)
    return Reading(concepts, tuple(unknown), window)


def _with_numbers(found: list[str]) -> tuple[tuple[str, ...], int | None]:
    """Turn each number into a window, into how late a payment was, or else into the concept `index`."""
    text, window = " ".join(found), None
    if "late" in found or ("account" in found and "ever" in found):
        days = "|".join(map(str, DAYS_LATE))
        text = re.sub(
            rf"(?<!last )\b({days})(?:-\d+| (?:ratio )?[5-9]9)?\b(?! month)(?: day)?",
            lambda match: "serious" if int(match[1]) >= SERIOUS_DAYS else "mild",
            text,
        )
    units = "|".join(MONTHS_IN)
    if period := re.search(rf"(?:(?:last|previous|recent) )?\b(\d{{1,3}}) ({units})\b", text) or re.search(
        rf"(?:last|previous) ()({units})\b", text
    ):
        window = math.ceil(int(period[1] or 1) * MONTHS_IN[period[2]])
    elif EVENTS.intersection(found) and (
        period := re.search(rf"(?:last )?\b(?:0(?=\d))?({'|'.join(USUAL_WINDOWS)})\b(?![-.])", text)
    ):
        window = int(period[1])
    if period and window:
        concept, window = ("window", window) if window <= LONGEST_WINDOW else ("ever", None)
        text = f"{text[: period.start()]} {concept} {text[period.end() :]}"
    return tuple("index" if each[0].isdigit() else each for each in text.split()), window or None
