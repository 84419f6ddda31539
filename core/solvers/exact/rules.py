"""How the exact solver keeps each kind of rule, the policy included."""

from collections.abc import Sequence
from typing import assert_never

import numpy as np

from core.features.rules import ROUNDING, Condition, Implies, Linear, Rule
from core.problem.problem import Problem
from core.solvers.exact.choice import Choice, as_bits
from core.solvers.exact.program import Program, Sum


def add_rules(program: Program, one: Problem, choices: Sequence[Choice], rules: Sequence[Rule]) -> None:
    """Add the rows that keep each rule. Leaving a rule out is sound, and only weakens the bound."""
    for rule in rules:
        match rule:
            case Linear():
                _add_linear(program, one, choices, rule)
            case Implies():
                _add_implication(program, one, choices, rule)
            case _:
                assert_never(rule)


def what_rules_read(rules: Sequence[Rule]) -> tuple[list[int], list[Condition]]:
    """Return the columns whose exact values the rules need, and the conditions at which bins must end."""
    columns, conditions = [], []
    for rule in rules:
        match rule:
            case Linear():
                columns += rule.columns
            case Implies():
                conditions += rule.when + rule.then
            case _:
                assert_never(rule)
    return columns, conditions


def _add_linear(program: Program, one: Problem, choices: Sequence[Choice], rule: Linear) -> None:
    befores, shift = rule.terms(one.baseline[0]), Sum()
    for column, coefficient, before in zip(rule.columns, rule.coefficients, befores, strict=True):
        choice = choices[column]
        if np.isnan(before):
            continue
        if np.isnan(choice.origin):
            return
        amounts = rule.amounts.get(column)
        amount = choice.value if amounts is None else choice.lookup(amounts[choice.bins.near.astype(int)])
        shift.add(amount * coefficient - before)
    fall, rise = map(float, rule.room(one.baseline[0]))
    rounding = 4 * ROUNDING * np.nansum(np.abs(befores))
    program.require(shift, fall - rounding - ROUNDING * abs(fall), rise + rounding + ROUNDING * abs(rise))


def _add_implication(program: Program, one: Problem, choices: Sequence[Choice], rule: Implies) -> None:
    def met(condition: Condition, is_excused: bool = False) -> Sum:
        choice = choices[condition.column]
        points = np.broadcast_to(choice.bins.near[:, None], (len(choice.bins.near), len(choices)))
        holds = condition.no_worse(points, one.baseline) if is_excused else condition.holds(points)
        return choice.within(as_bits(holds))

    unmet = Sum.of(Sum(1.0) - met(condition) for condition in rule.when)
    for condition in rule.then:
        program.require(unmet + met(condition, bool(rule.excuses(one.baseline[0]))), low=1)
