"""The sentences that an applicant reads: one for each change, and one for each reason."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context, Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from core.answers import Change, Reason
from core.explanation.actions import Actions
from core.explanation.terms import Terms
from core.features.feature import Feature, Row, Value
from core.features.rules import Condition, Linear
from core.features.schema import Schema
from core.languages.catalog import catalog_of, locale_of

PACE_ROUNDING = Context(2, ROUND_CEILING)
# A debt counts as next to none up to this share of its feature's scale.
LITTLE_DEBT = 0.03


class Sentences:
    """Sentences in one language. They need only what an answer holds, so a letter can say them in another.

    An English answer writes levels that have no labels as they are, as in "Raise cosigner from 0 to 1."
    A letter always says yes and no, and puts other levels in quotation marks.
    """

    def __init__(self, schema: Schema, language: str, *, for_letter: bool = False) -> None:
        self._schema, self._catalog = schema, catalog_of(language)
        self._keeps_codes = language == "en" and not for_letter
        self._change, self._reason = self._catalog["change"], self._catalog["reason"]
        self._terms: dict[str, Terms] = {}
        self._groups = _one_hot_groups(schema)
        self.has_meanings = any(feature.meaning for feature in schema.features)
        self._actions = Actions(schema, self._catalog, self.terms, for_letter)

    def terms(self, name: str) -> Terms:
        if name not in self._terms:
            feature = self._schema.features[self._schema.columns[name]]
            keeps_codes = self._keeps_codes and not (feature.value_labels or feature.translations)
            self._terms[name] = Terms(feature, self._catalog, keeps_codes, self._schema.currency)
        return self._terms[name]

    def change(self, change: Change, plan: Sequence[Change] = (), months: int | None = None) -> str:
        """The sentence for one of a `plan`'s changes. That for a missing value never says what would pass."""
        terms, actions = self.terms(change.feature), self._actions
        if change.follows:
            return actions.effect(change)
        if terms.words and (
            said := actions.passing(change, plan, months or 0)
            if change.by_itself
            else actions.step(change, months or 0)
        ):
            return said
        if change.before is None:
            return self._change["supply"].format(label=terms.label)
        if self._groups and (switch := self.switch(change, plan)):
            old, new = (self.terms(each.feature).label for each in switch)
            return self._change["switched" if change is switch[0] else "switch"].format(old=old, new=new)
        if terms.is_level:
            before, goal = terms.value(change.before), terms.value(change.after)
            text = self._change["level"].format(label=terms.label, before=before, goal=goal)
        else:
            text = self._amount(terms, change, months or 0)
        if months and terms.feature.per_month and not change.by_itself:
            return f"{text} {self._pace(terms, change, months)}"
        return text

    def steps(self, plan: Sequence[Change], months: int | None) -> list[str]:
        """Return what the applicant has to do, each step with its effects, and then what takes time.

        Whatever time does to features with a meaning is one step: the habits to keep while it passes.
        """
        # One sentence says both halves of a switch.
        said = [c for c in plan if not c.follows and c is not (self.switch(c, plan) or [None])[0]]
        waits = [change for change in said if change.by_itself and self.terms(change.feature).words]
        listed = sorted((change for change in said if change not in waits), key=lambda c: c.by_itself)
        texts = {change.feature: self.change(change, plan, months) for change in listed}
        followed: set[str] = set()
        for effect in (change for change in plan if change.follows):
            causes = self._causes(effect.feature)
            steps = [name for name in texts if name in causes]
            if steps and self.terms(effect.feature).has_label and self._actions.is_visible(effect):
                kind = "follows_all" if steps[1:] else "follows_too" if steps[0] in followed else "follows"
                texts[steps[-1]] += f" {self._actions.effect(effect, kind)}"
                followed.add(steps[-1])
        waiting = self.waiting(plan, months)
        return [*texts.values(), *([waiting] if waiting else [])]

    def waiting(self, plan: Sequence[Change], months: int | None) -> str | None:
        """Return the step of waiting. There is none where it asks nothing, and other steps take that long."""
        waits = [change for change in plan if change.by_itself and self.terms(change.feature).words]
        own = [self.terms(c.feature).feature for c in plan if not (c.by_itself or c.follows)]
        has_habit = any(self._actions.habit(change) for change in waits)
        is_said = waits and (has_habit or not any(feature.per_month for feature in own))
        return self._actions.waiting(waits, months or 0) if is_said else None

    def _causes(self, name: str) -> set[str]:
        """Return the features whose changes move this one, directly or through others."""
        feature = self.terms(name).feature
        sources = (
            feature.formula.reads if feature.formula else feature.derived.sources if feature.derived else ()
        )
        return {name}.union(*map(self._causes, sources))

    def switch(self, change: Change, plan: Sequence[Change]) -> tuple[Change, Change] | None:
        """Where a change moves the 1 of a one-hot group, the changes of the old column and of the new."""
        if (group := self._groups.get(change.feature)) is None:
            return None
        moved = [each for each in plan if each.feature in group and each.before is not None]
        if len(moved) != 2 or not all(self.terms(each.feature).is_yes_no for each in moved):
            return None
        first, second = (self._is_yes(each.feature, each.after) for each in moved)
        return None if first == second else (moved[first], moved[second])

    def _is_yes(self, name: str, value: object) -> bool:
        feature = self.terms(name).feature
        return feature.position(value) == feature.yes_no[True]

    def _amount(self, terms: Terms, change: Change, months: int) -> str:
        start: Any = change.before
        end: Any = change.after
        before = terms.value(start)
        goal = (terms.reached if change.by_itself else terms.goal)(start, end, change.range)
        if before == goal:
            before = terms.value(start, is_exact=True)
        if change.by_itself:
            wait = self._catalog.counted("plan_months", months)
            return self._change["wait"].format(label=terms.label, before=before, goal=goal, months=wait)
        return self._change["raise" if end > start else "lower"].format(
            label=terms.label, before=before, goal=goal
        )

    def _pace(self, terms: Terms, change: Change, months: int) -> str:
        """What the applicant has to do in each month, beyond what time does by itself."""
        feature, period = terms.feature, self._catalog.counted("plan_months", months)
        start, (low, high) = feature.position(change.before), feature.bounds
        aged = min(max(start + months * (feature.ages_by or 0), min(low, start)), max(high, start))
        pace = abs(feature.position(change.after) - aged) / months
        if terms.is_level or months == 1 or (feature.kind == "integer" and pace < 1):
            return self._change["time"].format(months=period)
        rounded = min(PACE_ROUNDING.create_decimal(f"{pace:.12g}"), Decimal(str(feature.per_month)))
        message = self._change["pace" if aged == start else "pace_aging"]
        return message.format(pace=terms.number.difference(rounded), months=period)

    def reason(self, reason: Reason, row: Row) -> str:
        """The sentence for a reason of the applicant with this `row`. It may lack a direction."""
        if reason.direction == "policy":
            return self._policy(reason, row)
        if whole := self.whole_reason(reason, row):
            return whole
        named = self.named(reason, row)
        if self._is_missing(reason, named, row):
            return self._reason["missing"].format(labels=self._labels(named))
        if len(named) > 1:
            return self._reason["several"].format(labels=self._labels(named))
        direction, value = reason.direction or "level", named[0].value(row[named[0].feature.name])
        key = direction if self.shows_value(named[0]) else f"{direction}_without_value"
        return self._reason[key].format(label=named[0].label, value=value)

    def shows_value(self, terms: Terms) -> bool:
        """Return True if the reason for a feature without a sentence of its own gives the applicant's value.

        Beside sentences from meanings, a label is enough: a bare number or a level's code is left out.
        """
        return terms.has_worded_values or not (terms.has_label and self.has_meanings)

    def named(self, reason: Reason, row: Row) -> list[Terms]:
        """Return the features that the sentence for a reason speaks of."""
        named = [terms for terms in map(self.terms, reason.features) if terms.feature.model_input]
        named = named or list(map(self.terms, reason.features))
        if reason.direction == "policy":
            return named
        if unknown := [terms for terms in named if _is_unknown(terms, row[terms.feature.name])]:
            return unknown if reason.direction == "missing" else named
        if self._groups.get(named[0].feature.name, set()).issuperset(reason.features):
            return [t for t in named if self._is_yes(t.feature.name, row[t.feature.name])] or named
        return named

    def _is_missing(self, reason: Reason, named: Sequence[Terms], row: Row) -> bool:
        return reason.direction == "missing" or all(_is_unknown(t, row[t.feature.name]) for t in named)

    def whole_reason(self, reason: Reason, row: Row) -> str | None:
        """Return the lender's own sentence for a reason, or else that of its meaning, if there is either."""
        named = self.named(reason, row)
        direction: str = "missing" if self._is_missing(reason, named, row) else reason.direction or "level"
        if own := next(filter(None, (terms.reasons.get(direction) for terms in named)), None):
            return own
        first, feature = named[0], named[0].feature
        if not first.words or any(terms.feature.meaning != feature.meaning for terms in named):
            return None
        if feature.name not in self._groups:
            direction = _plain_direction(feature, direction, row[feature.name])
            direction = _fitting_key(named, direction, row)
        if direction == "too_high" and len(named) == 1 and (part := self._only_part(first, row)):
            return part.reasons.get(direction) or part.words[direction]
        if direction != "missing" and self._lacks_base(first, row):
            direction = "level"
        fallback = self._catalog["meaning"]["missing" if direction == "missing" else "level"]
        return first.words.get(direction) or first.say(fallback)

    def _lacks_base(self, ratio: Terms, row: Row) -> bool:
        """Return True if the applicant has no value for what a ratio is taken of, such as their income."""
        entry = ratio.feature.meaning_entry
        column = self._schema.column_meaning(entry.share_of) if entry and entry.share_of else None
        if column is None:
            return False
        name = self._schema.names[column]
        return _is_unknown(self.terms(name), row.get(name))

    def _only_part(self, whole: Terms, row: Row) -> Terms | None:
        """Return the feature that accounts for all that another counts, such as its bankruptcies."""
        entry = whole.feature.meaning_entry
        column = self._schema.column_meaning(entry.includes) if entry and entry.includes else None
        if column is None:
            return None
        part = self.terms(self._schema.names[column])
        own, all_counted = row[part.feature.name], row[whole.feature.name]
        is_all = not _is_unknown(part, own) and _number(part, own) >= _number(whole, all_counted) > 0
        return part if is_all else None

    def _policy(self, reason: Reason, row: Row) -> str:
        """The lender's own text, or else which of the applicant's values fail the rule, and how.

        A text such as "Debts are too high" is not said of someone who fails only for want of a value.
        """
        rule = next(rule for rule in self._schema.policy if rule.code == reason.code)
        names = self._schema.names
        unmet = {names[each.column]: said for each in rule.then if (said := self._unmet(each, row))}
        text = (rule.translations.get(self._catalog.language) or {}).get("text") or rule.text
        is_only_missing = unmet and all(_is_unknown(self.terms(name), row[name]) for name in unmet)
        return text if text and not is_only_missing else " ".join(unmet.values())

    def _unmet(self, condition: Condition, row: Row) -> str | None:
        terms = self.terms(self._schema.names[condition.column])
        value = row[terms.feature.name]
        if _is_unknown(terms, value):
            return self._reason["missing"].format(labels=self._labels([terms]))
        if condition.admits(np.array(position := terms.feature.position(value))):
            return None
        if terms.is_level or condition.low <= position <= condition.high:
            return self._reason["policy"].format(label=terms.label, value=terms.value(value))
        message = self._reason["policy_low" if position < condition.low else "policy_high"]
        limit = condition.low if position < condition.low else condition.high
        return message.format(
            label=terms.label, value=terms.value(value, is_exact=terms.value(value) == terms.value(limit))
        )

    def _labels(self, named: Sequence[Terms]) -> str:
        return self._catalog.listed([self._catalog["words"]["label"].format(terms.label) for terms in named])


@lru_cache(32)
def sentences_for(schema: Schema, language: str) -> Sentences:
    return Sentences(schema, locale_of(language, currency=schema.currency))


def _is_unknown(terms: Terms, value: object) -> bool:
    return value is None or terms.feature.position(value) in terms.feature.special_positions


def _plain_direction(feature: Feature, direction: str, value: Value) -> str:
    """Return a reason's direction in the terms of its meaning, where the column is written in others."""
    entry = feature.meaning_entry
    if entry and direction in ("too_high", "too_low") and entry.unit == "time" and (feature.ages_by or 0) < 0:
        # The column counts time backwards from the application.
        return "too_low" if direction == "too_high" else "too_high"
    if entry and direction == "level" and entry.unit == "count" and feature.yes_no:
        return "too_high" if feature.position(value) == feature.yes_no[True] else "too_low"
    if entry and direction == "level" and entry.loan == "term" and (terms := feature.level_amounts):
        own = terms[int(feature.position(value))]
        return "too_high" if own == max(terms) else "too_low" if own == min(terms) else direction
    return direction


def _fitting_key(named: Sequence[Terms], direction: str, row: Row) -> str:
    """Return the key of the meaning's sentence for a direction that is true of the applicant's own values.

    One account is not "too many", and someone who owes thousands does not have "little experience" of debt.
    """
    first, entry = named[0], named[0].feature.meaning_entry
    known = [terms for terms in named if not _is_unknown(terms, row[terms.feature.name])]
    if not entry or direction not in ("too_high", "too_low") or not known:
        return direction
    values = [_number(terms, row[terms.feature.name]) for terms in known]
    if np.isnan(values).any() or (first.feature.ages_by or 0) < 0:
        return direction
    largest = max(0, *values)
    if (key := f"{direction}_at_{largest:g}") in first.words:
        return key
    if direction == "too_high":
        return "level" if entry.unit == "count" and largest <= 1 and not entry.better else direction
    is_debt = entry.family == "debts" and entry.better == "lower"
    return "level" if is_debt and largest > LITTLE_DEBT * first.feature.cost_scale else direction


def _number(terms: Terms, value: Value) -> float:
    """Return the number that a value stands for, with 1 for yes and 0 for no, or NaN."""
    feature = terms.feature
    return float(feature.position(value) == feature.yes_no[True]) if feature.yes_no else terms.amount(value)


def _one_hot_groups(schema: Schema) -> dict[str, set[str]]:
    """For each yes/no feature of which a rule allows only one at a time, all that the rule names."""
    groups: dict[str, set[str]] = {}
    for rule in schema.rules:
        is_one_of = isinstance(rule, Linear) and rule.high == 1 and (rule.coefficients == 1).all()
        if is_one_of and all(schema.features[column].yes_no for column in rule.columns):
            names = {schema.names[column] for column in rule.columns}
            groups |= dict.fromkeys(names, names)
    return groups
