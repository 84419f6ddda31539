"""Write the formulas by which a draft's features follow each other, and check them against the table."""

import re
from collections.abc import Mapping

import numpy as np

from core.arrays import Array
from core.drafting.limits import Fields, counts_years
from core.features.feature import MONTHS_IN
from core.features.formulas import MAX_LENGTH, Formula, quoted
from core.meanings import MEANINGS
from core.ranks import rank_correlation

# A column fits an expression if, in this share of the rows, it is within the slack of a multiple of it.
FITTING_SHARE, SLACK = 0.8, 0.15
# The rank correlation from which a column rises with an expression, and that from which it repeats another.
RISING, REPEATING = 0.5, 0.9
# Fewer rows than this cannot contradict a formula.
ENOUGH_ROWS = 30
RATIOS_OF_THE_LOAN = ("loan_to_value", "payment_to_income", "loan_to_income")
SIZES = {"thousands": 1000, "percent": 0.01}
_WORD = re.compile(r"was\((\w+)\)|\b([a-z_]+)\b(?!\()")


class FormulaDrafter:
    """Gives `follows` to features, in place. `notes` say which formulas the table contradicted.

    `features` are those whose values are numbers, by name, and `table` has those numbers, if there is one.
    """

    def __init__(self, features: Mapping[str, Fields], table: Mapping[str, Array]) -> None:
        self._features, self._table = features, table
        self.notes: list[str] = []
        # The first column of each meaning stands for it in formulas.
        self._first = {f["meaning"]: name for name, f in reversed(list(features.items()))}

    def write(self) -> None:
        for meaning in MEANINGS.values():
            for name in [name for name, f in self._features.items() if f["meaning"] == meaning.name]:
                if not self._follow_parts(name) and name != self._first[meaning.name]:
                    self._follow_first(name)
        self._freeze_unaccounted()

    def _moves(self, name: str) -> bool:
        return self._features[name]["change"] != "none" or "follows" in self._features[name]

    def _freeze(self, name: str, follows: str | None = None) -> None:
        feature = self._features[name]
        for key in (*MEANINGS[feature["meaning"]].limits, "step" if follows else ""):
            feature.pop(key, None)
        feature |= {"change": "none"} | ({"follows": follows} if follows else {})

    def _follow_parts(self, name: str) -> bool:
        """Take the first of the meaning's formulas that fits. Return True if the model has parts of it."""
        feature, contradicted = self._features[name], None
        for template in () if "values" in feature else MEANINGS[feature["meaning"]].formulas:
            check = template.get("fits") or template.get("rises_with")
            formula, expression = self._filled(template["follows"], name), self._filled(check or "0", name)
            if not (formula and expression) or (contradicted and not check):
                continue
            if not any(self._moves(read) for read in Formula(formula).reads):
                continue
            holds = self._holds(name, expression, "fits" in template) if check else None
            if holds or (holds is None and not template.get("is_guess")):
                self._freeze(name, formula)
                return True
            if not template.get("is_guess"):
                contradicted = contradicted or expression
        if contradicted:
            self.notes.append(
                f"{name} gets no formula, since in the table it does not go with {contradicted}."
            )
            if MEANINGS[feature["meaning"]].loan != "amount":
                self._freeze(name)
        return bool(contradicted)

    def _follow_first(self, name: str) -> None:
        """A second column of one meaning is no step of its own. It follows the first, if it repeats that."""
        feature = self._features[name]
        first, meaning = self._first[feature["meaning"]], MEANINGS[feature["meaning"]]
        if "change" not in meaning.limits:
            return
        least = RISING if meaning.unit == "ratio" else REPEATING
        repeats = "values" not in feature and self._moves(first) and self._table
        if repeats and self._holds(name, quoted(first), False, least):
            self._freeze(name, f"was({quoted(name)}) * {quoted(first)} / was({quoted(first)})")
        else:
            self._freeze(name)

    def _freeze_unaccounted(self) -> None:
        """Freeze a step that would move another feature in a way that no formula says."""

        def first(meaning: str) -> Fields:
            return self._features.get(self._first.get(meaning, ""), {})

        amount, ratio = first("loan_amount"), first("debt_to_income")
        read = Formula(amount["follows"]).reads if "follows" in amount else {}
        frozen = [each for each in ("price", "down_payment") if amount and self._first.get(each) not in read]
        if amount:
            frozen += [each for each in RATIOS_OF_THE_LOAN if "follows" not in first(each)]
        if "max_change_share" in amount and first("loan_to_value") and not first("price"):
            # What is not borrowed for a purchase has to be put down, and there may be no budget for it.
            amount["max_change_share"] = MEANINGS["loan_to_value"].limits["max_change_share"]
        if ratio and "follows" not in ratio:
            frozen += ["income", *(["debt_to_income"] if self._paid_off(ratio["name"]) else [])]
        for meaning in frozen:
            if feature := first(meaning):
                asks = {"if_missing": "ask"} if feature.get("if_missing") else {}
                self._freeze(feature["name"])
                feature |= asks

    def _paid_off(self, name: str) -> str | None:
        """Return the expression for all that a plan pays off other debts. A mortgage's payment stays."""
        debts = [
            f"(was({quoted(other)}) - {quoted(other)}){self._converted(other, name)}"
            for meaning, other in self._first.items()
            if MEANINGS[meaning].takes_money and MEANINGS[meaning].changes == "paid"
            if other != name and meaning != "mortgage_balance" and self._features[other]["change"] != "none"
        ]
        return f"({' + '.join(debts)})" if len(debts) > 1 else next(iter(debts), None)

    def _converted(self, other: str, name: str) -> str:
        """Return the factor, if any, that puts another column into the unit in which a formula counts.

        Ratios are counted as the formula's own column is, and so is money. A ratio's money is as its income.
        """
        own, read = self._features[name], self._features[other]
        kind = MEANINGS[read["meaning"]].unit
        if kind != MEANINGS[own["meaning"]].unit:
            own = self._features.get(self._first.get("income", ""), {}) if kind == "money" else read
        factor = SIZES.get(read.get("unit", ""), 1) / SIZES.get(own.get("unit", ""), 1)
        return "" if factor == 1 else f" * {factor:g}"

    def _filled(self, template: str, name: str) -> str | None:
        """Return a template with columns in place of meanings, or None if the model lacks one of them."""
        feature, income = self._features[name], self._features.get(self._first.get("income", ""), {})
        words = {
            "whole": "100" if feature.get("unit") == "percent" else "1",
            "paid_off": self._paid_off(name),
            "income_months": f"{MONTHS_IN[income.get('per', 'month')]:.4g}",
            "own_months": f"{MONTHS_IN[feature.get('per', 'month')]:.4g}",
        }

        def fill(match: re.Match[str]) -> str:
            word = match[1] or match[2]
            if word in words:
                return words[word] or "\0"
            if (column := name if word == "self" else self._first.get(word)) is None:
                return "\0"
            text, other = f"was({quoted(column)})" if match[1] else quoted(column), self._features[column]
            if word == "interest_rate":
                return f"{text} / 100" if other.get("unit") == "percent" else text
            if factor := self._converted(column, name):
                return f"({text}{factor})"
            return f"({text} * 12)" if word == "loan_term" and counts_years(other) else text

        filled = _WORD.sub(fill, re.sub(r"\bwhole \* ", "", template) if words["whole"] == "1" else template)
        return None if "\0" in filled or len(filled) > MAX_LENGTH else filled

    def _holds(self, name: str, expression: str, is_multiple: bool, least: float = RISING) -> bool | None:
        """Say whether a column goes with an expression in the table, or None if the table cannot tell."""
        if not self._table:
            return None
        own, expected = self._table[name], Formula(expression).value(*[self._table.__getitem__] * 2)
        known = np.isfinite(own + expected) & (expected > 0)
        own, expected = own[known], expected[known]
        if len(own) < ENOUGH_ROWS or not np.ptp(own) or not np.ptp(expected):
            return None
        if not rank_correlation(own, expected) >= least:
            return False
        misses = np.abs(own - np.median(own / expected) * expected)
        return not is_multiple or bool(
            (misses <= SLACK * (own + 0.1 * np.median(own))).mean() >= FITTING_SHARE
        )
