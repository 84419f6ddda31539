"""The sentences that a feature's meaning gives: a step as something that a person does, and its effects."""

from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, Decimal
from typing import Any

from core.answers import Change
from core.explanation.terms import Terms
from core.features.schema import Schema
from core.languages.catalog import Catalog

# A smaller amount for each month is not worth saying.
LEAST_PACE = 15
# Nor is an effect on a ratio of less than a percentage point.
LEAST_EFFECT = {"share": 0.01, "percent": 1}


class Actions:
    """Words changes in one language. A sentence is None where the feature's meaning has none."""

    def __init__(
        self, schema: Schema, catalog: Catalog, terms: Callable[[str], Terms], for_letter: bool
    ) -> None:
        # A letter says once, before all steps, how long they take.
        self._says_time = not for_letter
        self._schema, self._catalog, self._terms, self._words = schema, catalog, terms, catalog["meaning"]
        price, down = (schema.column_meaning(name) for name in ("price", "down_payment"))
        # Where the price stays and no feature is the down payment, to borrow less is to put more down.
        self._puts_down = price is not None and down is None and not schema.is_follower[price]
        self._is_secured = self._puts_down or schema.money.has_implied_price

    def step(self, change: Change, months: int) -> str | None:
        """Return the sentence for what the applicant does."""
        terms = self._terms(change.feature)
        feature, entry = terms.feature, terms.feature.meaning_entry
        if change.before is None or not entry:
            return terms.words.get("supply") if change.before is None else None
        start, end = (terms.amount(value) for value in (change.before, change.after))
        kinds = ["raise"] if end > start else ["clear", "lower"] if end == 0 else ["lower"]
        if self._puts_down and entry.loan == "amount" and end < start and months:
            kinds.insert(0, "put_down")
        elif self._is_secured and entry.loan == "amount" and end < start:
            kinds.insert(0, "lower_secured")
        sentence = next((terms.words[kind] for kind in kinds if kind in terms.words), None)
        if not sentence or (feature.has_levels and (entry.loan != "term" or not feature.level_amounts)):
            return None
        before, after = terms.bare(change.before), terms.bare(change.after)
        if entry.unit == "ratio" and terms.rounded(start) != after:
            before = terms.rounded(start)
        size = Decimal(f"{abs(end - start):.12g}")
        text = sentence.format(
            before=self._with_period(terms, before),
            after=after,
            goal=terms.open_goal(change) or after,
            amount=terms.round_amount(size),
            pace=self._pace(terms, terms.round_size(size) if end else size, months),
        )
        if self._says_time and months and feature.per_month and "{pace}" not in sentence:
            allow = self._catalog["change"]["time"].format(
                months=self._catalog.counted("plan_months", months)
            )
            return f"{text} {allow}"
        return text

    def _pace(self, terms: Terms, size: Decimal, months: int) -> str:
        """Return the words for a round amount that pays a sum in so many months, unless it is trifling."""
        pace = size * terms.feature.money_size / max(months, 1)
        if months < 2 or pace < LEAST_PACE:
            return ""
        step = Decimal(1 if pace <= 20 else 5 if pace <= 200 else 10 ** max(pace.adjusted() - 2, 1))
        pace = (pace / step).to_integral(ROUND_CEILING) * step / terms.feature.money_size
        return self._words["pace"].format(
            pace=terms.number(pace), months=self._catalog.counted("months", months)
        )

    def effect(self, change: Change, kind: str = "follows") -> str:
        """Return the sentence for a change that follows from steps.

        `kind` is its key in `core/languages/`: a first effect, a further one, or that of several steps.
        """
        terms = self._terms(change.feature)
        before, after = self._ends(change)
        if sentence := terms.words.get("follows"):
            return terms.say(sentence, before=before, after=after)
        return terms.say(self._words[kind], before=self._with_period(terms, before), after=after)

    def _with_period(self, terms: Terms, amount: str) -> str:
        """Return an amount with the period that it is for, if it has one, as in "$500 a month"."""
        per = terms.feature.per
        return self._words[f"per_{per}"].format(amount) if per else amount

    def is_visible(self, change: Change) -> bool:
        """Return True if a change that follows is large enough to show in round numbers."""
        terms, ends = self._terms(change.feature), (change.before, change.after)
        before, after = map(terms.amount, ends)
        least = LEAST_EFFECT.get(terms.feature.unit or "", 0)
        return abs(after - before) >= least and terms.rounded(before) != terms.rounded(after)

    def passing(self, change: Change, plan: Sequence[Change], months: int) -> str | None:
        """Return the sentence for what time does. The first change that needs a habit names it too."""
        terms = self._terms(change.feature)
        if not terms.words:
            return None
        before, after = self._ends(change)
        period = self._catalog.counted("plan_months", months)
        sentence = terms.words.get("follows") or self._words["passes"]
        effect = terms.say(sentence, before=before, after=after, months=period)
        habit = self.habit(change)
        first = next((each for each in plan if each.by_itself and self.habit(each) == habit), change)
        return f"{self.waiting([change], months)} {effect}" if habit and first == change else effect

    def waiting(self, changes: Sequence[Change], months: int) -> str:
        """Return one sentence for all that the applicant has to keep to while time makes these changes."""
        needed = set(map(self.habit, changes))
        habits = [text for habit, text in self._catalog["habits"].items() if habit in needed]
        if not habits:
            return self._words["wait"].format(months=self._catalog.counted("months", months))
        period = self._catalog.counted("next_months", months)
        return self._words["keep"].format(months=period, habits=self._catalog.listed(habits))

    def habit(self, change: Change) -> str | None:
        """Return the name of what the applicant has to keep to for time to make this change."""
        entry = self._terms(change.feature).feature.meaning_entry
        return entry.habit if entry else None

    def _ends(self, change: Change) -> tuple[str, str]:
        """Return a change's two values, as round as they can be while they differ."""
        terms = self._terms(change.feature)
        ends: list[Any] = [terms.amount(value) for value in (change.before, change.after)]
        before, after = map(terms.rounded, ends)
        return (before, after) if before != after else (terms.bare(change.before), terms.bare(change.after))
