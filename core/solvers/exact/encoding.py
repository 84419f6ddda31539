"""One applicant's problem as a program: the cheapest feasible point whose total is high enough."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.features.rules import Rule
from core.models.additive import Additive
from core.problem.problem import Problem
from core.solvers.exact.bins import cut
from core.solvers.exact.choice import Choice
from core.solvers.exact.demand import Demand, add_risk, worst_positions
from core.solvers.exact.derived import add_derived
from core.solvers.exact.options import OPTIONS, Work
from core.solvers.exact.program import Program, Sum, TooLargeError
from core.solvers.exact.rules import add_rules, what_rules_read
from core.solvers.exact.totals import add_total


class Cheapest(NamedTuple):
    # No point that meets the demand costs less. It is infinite where there is none within the budget.
    bound: float
    # The cheapest point that was found. It is not rounded, and may be just outside a limit.
    point: Array | None = None


def cheapest(one: Problem, demand: Demand, budget: float, work: Work, start: Array | None = None) -> Cheapest:
    """Find the cheapest point that meets the demand for `budget` or less. `start` is known to meet it."""
    budget, program = min(budget, _max_cost(one)), Program(work, one.clock.deadline)
    try:
        choices = _add_choices(program, one, demand.models, one.schema.rules, budget, demand.visited)
        unit, objective = _add_cost(program, one, choices, budget)
        if not _add_demand(program, one, choices, demand, budget):
            return Cheapest(math.inf)
    except TooLargeError:
        return Cheapest(0.0)
    known: dict[int, float] = {}
    for choice, position in zip(choices, () if start is None else start, strict=False):
        known |= choice.start(position)
    bound, values = program.minimize(objective, known)
    point = None if values is None else np.array([choice.position(values) for choice in choices])
    return Cheapest(unit * max(bound, 0) ** (1 / one.norm.power), point)


def is_infeasible(one: Problem, rules: Sequence[Rule]) -> bool:
    """Return whether it is proved that no point keeps these rules and the request's limits."""
    program = Program(OPTIONS.refuting, one.clock.deadline)
    try:
        _add_cost(program, one, _add_choices(program, one, [], rules, _max_cost(one)), _max_cost(one))
    except TooLargeError:
        return False
    return program.minimize(Sum()).bound == math.inf


def _max_cost(one: Problem) -> float:
    return math.inf if one.settings.max_cost is None else one.settings.max_cost


def _add_choices(
    program: Program,
    one: Problem,
    models: Sequence[Additive],
    rules: Sequence[Rule],
    budget: float,
    visited: Sequence[Array] = (),
) -> list[Choice]:
    """Add each feature's variables, and the rules, derived features and `max_changes` that link them."""
    schema = one.schema
    is_valued = np.full(len(schema), not all(model.trees for model in models))
    valued, conditions = what_rules_read(rules)
    is_valued[valued] = True
    for column, _, sources in schema.derivations:
        is_valued[[column, *sources]] = True
    choices = [
        Choice(program, one, column, bins, is_valued[column])
        for column, bins in enumerate(cut(one, models, conditions, budget, visited))
    ]
    add_rules(program, one, choices, rules)
    add_derived(program, one, choices, visited)
    if one.settings.max_changes is not None:
        counted = (choices[column] for column in np.flatnonzero(~schema.is_derived))
        program.require(Sum.of(Sum(1.0) - choice.stays for choice in counted), high=one.settings.max_changes)
    return choices


def _add_demand(
    program: Program, one: Problem, choices: Sequence[Choice], demand: Demand, budget: float
) -> bool:
    """Add the demand's rows. It returns False if even the highest total in reach falls short."""
    live, needed = add_total(program, one, choices, demand.model, budget), demand.model.total_at(demand.logit)
    if live.high < needed:
        return False
    program.require(live.value, low=needed)
    if demand.tolerance_from is not None and demand.model.trees:
        positions = worst_positions(one, choices, demand.model.trees, demand.tolerance_from)
        further = add_total(program, one, choices, demand.model, budget, positions)
        program.require(further.value, low=demand.model.total_at(one.decision.cutoff_logit))
    if demand.variants:
        totals = [
            live if model is one.model else add_total(program, one, choices, model.additive, budget)
            for model, _ in demand.variants
            if model.additive
        ]
        add_risk(program, one, demand, totals)
    return True


def _add_cost(program: Program, one: Problem, choices: Sequence[Choice], budget: float) -> tuple[float, Sum]:
    """Add the cost, and return a unit and the objective.

    The objective is the cost in that unit, to the norm's power, and no point in the program costs more than
    the unit.
    """
    moving = [
        c
        for c, is_derived in zip(choices, one.schema.is_derived, strict=True)
        if not (is_derived or c.is_fixed)
    ]
    unit = min(budget * (1 + 1e-9), float(one.norm(np.array([0, *(c.most_effort for c in moving)])))) or 1.0
    if one.norm.is_maximum:
        objective = program.variable()
        for choice in moving:
            program.require(objective - choice.effort * (1 / unit), low=0)
    elif one.norm.power == 2:
        objective = Sum.of(_squared_effort(program, choice, unit) for choice in moving)
    else:
        objective = Sum.of(choice.effort for choice in moving) * (1 / unit)
    program.require(objective, high=1 + OPTIONS.widening)
    return unit, objective


def _squared_effort(program: Program, choice: Choice, unit: float) -> Sum:
    """Return the square of a feature's effort.

    It is exact where the bin decides the value, and otherwise tangents bound it from below.
    """
    of_bin = choice.lookup((choice.bins.efforts / unit) ** 2)
    if choice.is_stepwise:
        return of_bin
    square, effort = program.variable(), choice.effort * (1 / unit)
    program.require(square - of_bin, low=0)
    for touch in min(choice.most_effort / unit, 1) * np.geomspace(*OPTIONS.tangents):
        program.require(square - effort * (2 * touch), low=-touch * touch)
    return square
