"""Take the words for a column without a meaning from the lender's data dictionary."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from core.drafting.recognition import first_sentence
from core.explanation.terms import OWN_LANGUAGE
from core.languages.catalog import LANGUAGES
from core.meanings.concepts import words
from core.meanings.meaning import words_of

# A longer description does not fit into a sentence.
LONGEST_LABEL = 100
# These show that a description lists codes, gives a formula, or names other columns.
TECHNICAL = re.compile(r"[_=<>{}|*:]|[a-z][A-Z]")
# The languages in which a noun keeps its capital letter within a sentence.
CAPITALIZING = ("de",)


def language_of(descriptions: Iterable[str]) -> str:
    """Return the language whose sentences in the catalogue share the most words with a dictionary."""
    used = {word for text in descriptions for word in words(first_sentence(text))}
    return max(LANGUAGES, key=lambda each: (len(used & _vocabulary(each)), each == OWN_LANGUAGE))


@cache
def _vocabulary(language: str) -> frozenset[str]:
    texts = (re.sub(r"{\w+}", "", text) for entry in words_of(language).values() for text in entry.values())
    return frozenset(word for text in texts for word in words(text))


def label_fields(description: str, name: str, language: str) -> dict[str, Any]:
    """Return the fields that make a description a feature's label, or none if no letter could print it."""
    label = " ".join(first_sentence(description).split()).rstrip(".")
    is_phrase = len(label.split()) > 1 and words(label) != words(name)
    if not is_phrase or len(label) > LONGEST_LABEL or TECHNICAL.search(label):
        return {}
    if language not in CAPITALIZING and not label[:2].isupper():
        label = label[0].lower() + label[1:]
    return {"label": label} if language == OWN_LANGUAGE else {"translations": {language: {"label": label}}}


def is_labeled(feature: Mapping[str, Any]) -> bool:
    """Return True if a drafted feature has words of its own, in any language."""
    return "label" in feature or "translations" in feature
