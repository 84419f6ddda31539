"""Find what a letter would have to say with a column's name, a level's code, or words of another language."""

import re
from collections.abc import Mapping
from typing import Any

from core.answers import Reason
from core.explanation.sentences import Sentences, sentences_for
from core.explanation.terms import OWN_LANGUAGE
from core.features.feature import Feature, Value
from core.features.schema import Schema
from core.letters.wording import Record

# Such as `term_60`, `NotVerified`, `A34` and `RENT`.
CODE = re.compile(r"_|[a-z][A-Z]|[^\W\d_]\d|^[A-Z]{4,}$")


class Unworded:
    """The `features`, `levels` and `policies` for which the letter of a record has no words."""

    def __init__(self, record: Record, schema: Schema, language: str) -> None:
        self._schema, self._language = schema, language
        self._sentences: Sentences = sentences_for(schema, language)
        self.features: list[str] = []
        self.levels: list[str] = []
        self.policies: list[str] = []
        for stored in record["reasons"]:
            self._check_reason(stored, record["input"])
        for plan in (record, *record["alternatives"]):
            # A letter leaves out an effect that it has no words for.
            for change in (each for each in plan["changes"] if not each.get("follows")):
                feature = self._feature(change["feature"])
                self._check_label(feature, is_reason=False)
                self._check_levels(feature, change["before"], change["after"])

    def _feature(self, name: str) -> Feature:
        return self._schema.features[self._schema.columns[name]]

    def _check_reason(self, stored: Mapping[str, Any], row: Mapping[str, Value]) -> None:
        reason = Reason(stored["code"], stored["features"], stored["impact"], stored.get("direction"))
        if reason.direction == "policy":
            rule = next(rule for rule in self._schema.policy if rule.code == reason.code)
            if rule.text:
                if self._language != OWN_LANGUAGE and self._language not in rule.translations:
                    self.policies.append(rule.code)
                return
        elif self._sentences.whole_reason(reason, row):
            return
        named = self._sentences.named(reason, row)
        for terms in named:
            feature = terms.feature
            self._check_label(feature, is_reason=True)
            # Once it has a label, a feature beside meanings needs no words for its levels.
            needs_levels = terms.has_worded_values or not self._sentences.has_meanings
            if (len(named) == 1 and needs_levels) or reason.direction == "policy":
                self._check_levels(feature, row[feature.name])

    def _check_label(self, feature: Feature, *, is_reason: bool) -> None:
        """In a model without meanings, a name can stand for itself, unless it makes a reason of a code."""
        is_plain = not self._sentences.has_meanings and not (is_reason and CODE.search(feature.name))
        if not (
            self._sentences.terms(feature.name).has_label or (is_plain and self._language == OWN_LANGUAGE)
        ):
            self.features.append(feature.name)

    def _check_levels(self, feature: Feature, *values: Value) -> None:
        if not feature.has_levels or feature.numbers or feature.yes_no:
            return
        is_own = self._language == OWN_LANGUAGE
        labels = dict((feature.translations.get(self._language) or {}).get("value_labels") or {})
        worded = set(map(feature.labelled_position, labels | dict(feature.value_labels if is_own else {})))
        for value in values:
            if value is None or feature.position(value) in (*worded, *feature.special_positions):
                continue
            # A level without a word in it, such as the grade B, reads the same in every language.
            if CODE.search(str(value)) or (not is_own and re.search(r"[^\W\d_]{2}", str(value))):
                self.levels.append(feature.name)
                return
