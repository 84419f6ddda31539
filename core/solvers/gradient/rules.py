"""How the gradient solver keeps each kind of rule.

A linear rule is a row of the quadratic program (`relaxation.py`). An implication is not convex, so the
program leaves it out, and the search branches on it once a solution breaks it (`branching.py`).
"""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

import numpy as np

from core.arrays import Array
from core.features.rules import Condition, Implies, Linear, Rule
from core.models.networks.design import Design


class SortedRules(NamedTuple):
    rows: list[Linear]
    branched: list[Implies]

    @property
    def has_equality(self) -> bool:
        return any(rule.low == rule.high for rule in self.rows)

    @property
    def conditions(self) -> list[Condition]:
        """Every condition that the search may branch on."""
        return [condition for rule in self.branched for condition in rule.when + rule.then]


def sort_rules(rules: Sequence[Rule]) -> SortedRules:
    """Separate the rules that become rows of the program from those that the search branches on."""
    found = SortedRules([], [])
    for rule in rules:
        match rule:
            case Linear():
                found.rows.append(rule)
            case Implies():
                found.branched.append(rule)
            case _:
                assert_never(rule)
    return found


def linear_row(design: Design, rule: Linear) -> Array:
    """Return the row whose product with a design vector is the rule's sum."""
    row = np.zeros(design.width)
    for column, coefficient in zip(rule.columns, rule.coefficients, strict=True):
        if column in rule.amounts:
            first = design.marks_of[column].start
            row[first : first + len(rule.amounts[column])] = coefficient * rule.amounts[column]
        else:
            row[column] = coefficient
    return row


def ways_to_keep(rule: Implies, baseline: Array) -> tuple[list[Condition], list[Condition]]:
    """Return two lists of conditions.

    The rule is kept if all of the first hold, or if one of the second fails.
    """
    is_excused = rule.excuses(baseline)
    return [condition.eased(baseline) if is_excused else condition for condition in rule.then], rule.when
