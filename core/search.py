"""The order of the searches: what is tried for an applicant, when, and why.

`search` takes a request through all of its steps. Its first step is to run the solvers, in the order that
`_run_solvers` gives. Where the features say what an applicant really does (`Schema.has_actions`),
`search_plan` also decides how long a plan takes, and whether it may ask for more income. No other module
chooses a solver or tries again.

A search only proposes points, and `core/verification.py` decides whether they are advice. In this module a
point *passes* if it is approved with a risk below τ, and `one` is a problem with a single applicant.
"""

import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Mask, differs
from core.problem.problem import Problem
from core.solvers.black_box.solver import BlackBoxSolver
from core.solvers.compromise import compromise
from core.solvers.exact.solver import ExactSolver, is_solvable
from core.solvers.gradient.solver import GradientSolver
from core.solvers.levers.solver import LeverSolver, has_few_levers
from core.solvers.levers.soonest import SoonestPlans, distinct_times
from core.solvers.missing_values import ask_for_values
from core.solvers.proofs import contradiction
from core.solvers.solver import Solution, Solver
from core.solvers.stepwise import StepwiseSolver
from core.solvers.trees.solver import TreeSolver, has_flat_trees

# The black-box solver needs only the model's scores, so it works for any model. It is also the slowest.
BLACK_BOX = BlackBoxSolver()
# Where there are only a few discrete choices a gradient says little, so a local search improves the result.
GRADIENT = GradientSolver(polisher=BLACK_BOX)
# Where onnxruntime refuses every point that passes on the compiled trees, a search by its own scores follows.
TREES = TreeSolver(backup=BLACK_BOX)
# A plan of real actions usually has so few levers that their round values can be tried in order of cost.
LEVERS = LeverSolver()
# A letter should ask for no more things than this.
MOST_STEPS = 3


class Proposals(NamedTuple):
    """The result of `search`."""

    # The problem, with the months that each applicant's plan takes.
    problem: Problem
    solution: Solution
    # The applicants who might have better advice if the exact solver had had more time.
    exact_timed_out: Mask


def search(problem: Problem, is_approved: Mask, start: Array | None, keep_first: bool) -> Proposals:
    """Propose a point for each applicant. One who is approved already gets their own.

    `start` has a `[B, F]` hint for each. With `keep_first`, the exact solver replaces no point.
    """
    if problem.schema.has_actions:
        # Each applicant's `search_plan` takes the place of the first three steps.
        problem, solution = _plan_declined(problem, is_approved, start, settles=True)
    else:
        # 1. Run the solvers.
        solution = _solve_declined(problem, is_approved, start, solve)

        # 2. Where that gives no robust plan, try plans that ask the applicant for a missing value.
        for row in np.flatnonzero(~is_approved & problem.can_supply.any(1)).tolist():
            solution.accept(row, ask_for_values(problem.take([row]), solution.point(row), solve))

        # 3. With `soonest`, look for the fewest months in which some plan passes.
        problem = _shorten_waits(problem, is_approved, solution)

    # 4. Run the exact solver, which gives lower bounds and may find better points. It is slow, so unless the
    #    request has `prove`, it runs only for the applicants who still have no point.
    return Proposals(problem, solution, _solve_exactly(problem, solution, keep_first))


def search_robustly(problem: Problem, is_approved: Mask, start: Array | None) -> tuple[Problem, Solution]:
    """Search as `search` does, but spend no time on plans that cannot be robust. Calibrations use this."""
    if problem.schema.has_actions:
        return _plan_declined(problem, is_approved, start, settles=False)
    solution = _solve_declined(problem, is_approved, start, solve_robustly)
    return _shorten_waits(problem, is_approved, solution), solution


def search_alternative(one: Problem) -> Array | None:
    """Take the first two steps of `search`, for a problem in which some features have been frozen."""
    return ask_for_values(one, solve(one).point(), solve)


def search_plan(one: Problem, start: Array | None, settles: bool) -> tuple[Problem, Array | None]:
    """Return one declined applicant's plan of real actions, and their problem with the months that it takes.

    A search that `settles` takes a plan that is not robust where there is no other.
    """
    # Beside counteroffers, a plan for the full loan is of more use than one for a smaller loan, even if only
    # the second is robust. So this search always settles, and a calibration leaves out the same applicants.
    if full_loans := [one.barring(kept, kept) for kept in _kept_loans(one)]:
        then, point = _search_in_turn(full_loans, start, settles=True)
        if point is not None:
            return then, point
    return _search_in_turn([one], start, settles)


def _search_in_turn(tries: list[Problem], start: Array | None, settles: bool) -> tuple[Problem, Array | None]:
    """Search some forms of one applicant's problem, of which the first is preferred, for `search_plan`."""
    one = tries[0]
    # A rise in income is the last resort, so each step below first does without it, at any wait.
    if (one.movable[0] & (is_earned := one.schema.money.is_earned)).any():
        tries = [each for loan in tries for each in (loan.barring(False, is_earned), loan)]

    by_levers = _soonest_by_levers(tries)

    def passing_plan(each: Problem, at_tau: Problem) -> tuple[Problem, Array] | None:
        if each not in by_levers:
            return _solved_plan(at_tau, start)
        return by_levers[each].passing(at_tau, is_likely=each is tries[0])

    # 1. Look for a point that passes.
    for each in tries:
        if found := passing_plan(each, each):
            return found

    for each in tries if settles else ():
        # 2. Ask for missing values, if that brings the risk below τ.
        asking = ask_for_values(each, None, solve)
        any_risk = each.with_tau(1).with_clock(each.clock.with_grace())
        if not each.passes(asking) and (found := passing_plan(each, any_risk)):
            # 3. Settle for approval. Nothing is promised then, so nobody is asked to wait for a lower risk.
            then, closest = found[0].with_tau(each.tau[0]).with_clock(each.clock), found[1]
            if each in by_levers or has_few_levers(then):
                return then, LEVERS.compromise(then, closest)
            return then, closest if (point := solve(then, closest[None]).point()) is None else point
        if asking is not None:
            return _asking_soonest(each, asking) if each.settings.soonest else (each, asking)
    return one, None


def _short_plan(one: Problem, start: Array | None, settles: bool) -> tuple[Problem, Array | None]:
    """Return a plan with one change fewer, if there is as good a one, where waiting would be a fourth step.

    Waiting is free, but to its applicant "apply for no new credit" is one more thing to do.
    """
    then, point = _first_plan(one, start, settles)
    if point is None or (most := one.settings.max_changes) is None or most < MOST_STEPS:
        return then, point
    schema, changed = one.schema, then.changed(point[None])[0]
    has_habit = np.array([bool(f.meaning_entry and f.meaning_entry.habit) for f in schema.features])
    if changed.sum() < most or not (differs(then.origin, then.baseline) & has_habit).any():
        return then, point
    later, shorter = _first_plan(one.with_settings(max_changes=most - 1), start, settles)
    if shorter is None or (then.passes(point) and not later.passes(shorter)):
        return then, point
    is_last_resort = schema.money.is_earned | (schema.money.is_loan & bool(one.settings.counteroffers))
    if (later.changed(shorter[None])[0] & ~changed & is_last_resort).any():
        return then, point
    return later.with_settings(max_changes=most), shorter


def _first_plan(one: Problem, start: Array | None, settles: bool) -> tuple[Problem, Array | None]:
    """Run `search_plan`, and once more if a reason that nobody expects may have left the applicant no plan.

    A model may hold a low debt ratio against someone whose cards are too full. No step goes against a reason,
    but the ratio may then follow the balance down, which is the better way by its meaning.
    """
    falls, rises = np.zeros((2, len(one.schema)), dtype=bool)
    for column in one.schema.followers:
        if entry := one.schema.features[column].meaning_entry:
            falls[column] = one.no_fall[0, column] and entry.better == "lower"
            rises[column] = one.no_rise[0, column] and entry.better == "higher"
    has_second_try = bool((falls | rises).any())
    then, point = search_plan(one, start, settles or has_second_try)
    if point is not None or not has_second_try:
        return then, point
    return search_plan(one.with_bars(one.no_fall & ~falls, one.no_rise & ~rises, one.months), start, settles)


def _kept_loans(problem: Problem) -> list[Mask]:
    """Return the sets of features that a plan leaves alone if it can, the larger first.

    Counteroffers already say which other loan is approved. So beside them a plan is for the very loan that
    was asked for, or else for its full amount.
    """
    schema, loan = problem.schema, problem.schema.money.loan
    levers = problem.movable.any(0) & schema.money.is_loan
    if not (problem.settings.counteroffers and levers.any()):
        return []
    parts = ["amount"] if "amount" in loan else ["price", "down_payment"]
    columns = [column for part, column in loan.items() if part in parts]
    is_amount = levers & np.isin(np.arange(len(schema)), schema.driving(columns))
    return [levers, is_amount] if is_amount.any() and (levers & ~is_amount).any() else [levers]


def _soonest_by_levers(tries: list[Problem]) -> dict[Problem, SoonestPlans]:
    """Return the lever solver's search for each try that it suits. The last try has the most levers."""
    if not tries[0].settings.soonest:
        return {}
    if has_few_levers(tries[-1]):
        return dict.fromkeys(tries, SoonestPlans(tries[-1]))
    return {each: SoonestPlans(each) for each in tries[:-1] if has_few_levers(each)}


def _solved_plan(one: Problem, start: Array | None) -> tuple[Problem, Array] | None:
    """Return a point that passes and the problem with its months, from a search of one month at a time."""
    if (point := solve_robustly(one, start).point()) is None or not one.passes(point):
        return None
    months, soonest = _soonest(one, point) if one.settings.soonest else (one.months[0], point)
    return one.starting_at(one.baseline, np.array([months])), point if soonest is None else soonest


def _plan_declined(
    problem: Problem, is_approved: Mask, start: Array | None, settles: bool
) -> tuple[Problem, Solution]:
    """Run `search_plan` for each declined applicant, and return the problem with their months and bars."""
    solution = Solution.empty(problem).accept(is_approved, problem.baseline[is_approved])
    months, no_fall, no_rise = problem.months.copy(), problem.no_fall.copy(), problem.no_rise.copy()
    for row in np.flatnonzero(~is_approved).tolist():
        one = problem.among([row])
        then, point = _short_plan(one, None if start is None else one.project(start[[row]]), settles)
        months[row], no_fall[row], no_rise[row] = then.months[0], then.no_fall[0], then.no_rise[0]
        solution.accept(row, point)
        if len(problem) == 1:
            return then, solution
    return problem.with_bars(no_fall, no_rise, months), solution


def _asking_soonest(one: Problem, point: Array) -> tuple[Problem, Array]:
    """Return the soonest plan that asks for missing values, and the problem with its months.

    Nobody is asked to wait if those values could get them approved today. Otherwise the plan has the steps of
    `point`, in the fewest months in which they can be taken and do as well.
    """
    today = one.over(np.zeros(1, dtype=int))
    if (at_once := ask_for_values(today, None, solve)) is not None:
        return today, at_once
    times, is_step = distinct_times(one), one.changed(point[None])
    points = times.complete(np.where(is_step, point, times.origin))
    tau = one.tau[0] if one.passes(point) else min(one.evaluator.evaluate(point[None]).risk[0] + 1e-6, 1)
    for row in np.flatnonzero(times.is_feasible(points)).tolist():
        if one.clock.expired():
            break
        if (then := times.take([row])).with_tau(tau).passes(points[row]):
            return then, points[row]
    return one, point


def _run_solvers(problem: Problem, start: Array | None) -> Iterator[Solution]:
    """Run the solvers for declined applicants, and yield the solution twice.

    The first time is after the steps that look for a point that passes. A caller who has no use for any other
    point stops there. The second time is after the steps that settle for less.
    """
    solution, solver = Solution.empty(problem), solver_for(problem)
    # An applicant is open for as long as a further step could help them. None can if the rules contradict.
    is_open = np.array([not contradiction(problem.schema, origin) for origin in problem.origin])

    def hint(row: int) -> Array | None:
        return None if start is None else start[[row]]

    @cache
    def closest(row: int) -> Array | None:
        return _closest(solver, problem.take([row]), hint(row))

    # 1. The origin may be approved with no change at all, once features have aged or values are supplied.
    if problem.months.any() or problem.limits.may_ask.any():
        is_approved = problem.is_feasible(problem.origin) & (problem.with_tau(1).margin(problem.origin) >= 0)
        rows = np.flatnonzero(is_approved)
        solution.accept(rows, problem.origin[rows])
        is_open[rows] &= problem.take(rows).margin(problem.origin[rows]) < 0

    # 2. The solver that suits the model searches for the whole batch. The black-box solver is left out here,
    # since it does best from an approved point. The paper's walk, if the request asks for it, replaces steps
    # 2 to 4.
    rows = np.flatnonzero(is_open & problem.movable.any(1))
    walks = problem.settings.method == "stepwise" and solver is GRADIENT
    if len(rows) and solver is not BLACK_BOX:
        first = StepwiseSolver(lambda one, point: _closest(solver, one, point)) if walks else solver
        part = first.solve(problem.among(rows), None if start is None else start[rows])
        solution.accept(rows[part.found], part.points[part.found])
        rows = rows[:0] if walks else rows[~part.found]
    missed: list[int] = rows.tolist()

    # 3. For those whom step 2 missed, the black-box solver searches from the closest counterfactual, unless
    # that passes as it is. It can beat the gradient solver only where choices are discrete. The tree solver
    # and the lever solver handle such choices themselves, so they need no second opinion.
    for row in [] if solver in (TREES, LEVERS) else missed.copy():
        one, point = problem.take([row]), closest(row)
        if point is not None and not one.passes(point):
            starts = [point[None]] if start is None else [point[None], hint(row)]
            may_help = (solver is BLACK_BOX or one.is_discrete[0]) and not one.clock.expired()
            point = one.cheapest([BLACK_BOX.solve(one, each).point() for each in starts if may_help])
        if point is not None:
            solution.accept(row, point)
            missed.remove(row)

    yield solution

    # 4. Where τ seems out of reach, go from the closest counterfactual as near to τ as is worth the cost.
    def solve_from(one: Problem, best: Array) -> Solution:
        return solver.solve(one, best if solver is BLACK_BOX else None)

    for row in missed:
        if (point := closest(row)) is not None:
            one = problem.take([row])
            solution.accept(row, point if one.passes(point) else compromise(one, point, solve_from))

    # 5. Where nothing is approved, try again with changes that are otherwise too small to advise.
    for row in np.flatnonzero(is_open & ~solution.found).tolist():
        one = problem.take([row])
        if (finest := one.finest()).has_room_beyond(one) and not one.clock.expired():
            solution.accept(row, solve(finest).point())

    yield solution


def solve(problem: Problem, start: Array | None = None) -> Solution:
    """Return each declined applicant's cheapest point that passes, or else an approved one that is near τ."""
    _, solution = _run_solvers(problem, start)
    return solution


def solve_robustly(problem: Problem, start: Array | None = None) -> Solution:
    """Run only the steps that look for a point that passes. They may leave an approved one that does not."""
    return next(_run_solvers(problem, start))


def solver_for(problem: Problem) -> Solver:
    """Return the quickest solver that can read every model whose scores count, and keep every limit."""
    if (schema := problem.schema).has_actions:
        if has_few_levers(problem):
            return LEVERS
        if schema.has_joint_steps:
            return BLACK_BOX
    if problem.source.surrogate is not None:
        return GRADIENT
    return TREES if has_flat_trees(problem) else BLACK_BOX


def _closest(solver: Solver, one: Problem, start: Array | None) -> Array | None:
    """Return the closest counterfactual: the cheapest approved point, whatever its risk.

    It is the answer if time runs out, so it gets a moment even past the deadline. A network's slopes and the
    gains of trees can mislead or vanish, so the black-box solver has a try where they lead nowhere.
    """
    any_risk = one.with_tau(1).with_clock(one.clock.with_grace())
    point = solver.solve(any_risk, start).point()
    if point is None and solver in (GRADIENT, TREES) and not any_risk.clock.expired():
        return BLACK_BOX.solve(any_risk, start).point()
    return point


def _solve_declined(
    problem: Problem, is_approved: Mask, start: Array | None, run: Callable[[Problem, Array | None], Solution]
) -> Solution:
    """Give the approved applicants their own points, and `run` the solvers for the others."""
    solution = Solution.empty(problem).accept(is_approved, problem.baseline[is_approved])
    if len(rows := np.flatnonzero(~is_approved)):
        part = problem.among(rows)
        solution.merge(rows, run(part, None if start is None else part.project(start[rows])))
    return solution


def _shorten_waits(problem: Problem, is_approved: Mask, solution: Solution) -> Problem:
    """With `soonest`, put the soonest plans in the solution, and return the problem with their months."""
    if not problem.settings.soonest:
        return problem
    months = problem.months.copy()
    for row in np.flatnonzero(~is_approved).tolist():
        months[row], point = _soonest(problem.take([row]), solution.point(row))
        solution.accept(row, point)
    return problem.starting_at(problem.baseline, months)


def _soonest(one: Problem, latest: Array | None) -> tuple[int, Array | None]:
    """Return the fewest months in which some point passes, and that point.

    `latest` is the proposal for all of the months. It stands if no point passes in less time.
    """
    longest, latest_passes = int(one.months[0]), one.passes(latest)
    # A sooner plan may ask for missing values only if that does not cost the applicant a robust plan.
    may_ask = latest is None or not latest_passes or one.supplies(latest[None])[0]
    # Without aging, more time only adds room, so bisection finds the first month. Aging can also hurt, and
    # then the months are tried one by one. Time is taken to help a plan of real actions.
    is_monotone = one.schema.has_actions or not one.schema.ages_by.any()
    best, low, high, previous = (longest, latest), 0, longest if latest_passes or not is_monotone else 0, None
    while low < high and not one.clock.expired():
        months = (low + high) // 2 if is_monotone else low
        sooner, point = one.starting_at(one.baseline, np.array([months])), None
        # A month in which nothing has changed since the last one that failed needs no search.
        if (state := np.stack([sooner.origin, sooner.floor, sooner.ceiling]).tobytes()) != previous:
            point = solve_robustly(sooner).point()
            point = ask_for_values(sooner, point, solve_robustly) if may_ask else point
        if sooner.passes(point):
            best, high = (months, point), months
        else:
            low, previous = months + 1, state
    return best


def _solve_exactly(problem: Problem, solution: Solution, keep_first: bool) -> Mask:
    """Add the exact solver's lower bounds and better points to the solution.

    With `keep_first`, no point is replaced. The result says whose advice the deadline may have made worse.
    """
    settings, timed_out = problem.settings, np.zeros(len(problem), dtype=bool)
    wanted = np.flatnonzero(~solution.found | settings.prove)
    rows = wanted[[not contradiction(problem.schema, origin) for origin in problem.origin[wanted]]]
    if not len(rows) or not is_solvable(problem):
        return timed_out
    # Half of the time that is left is kept for alternatives.
    deadline = problem.clock.deadline
    deadline = (deadline + time.monotonic()) / 2 if settings.alternatives else deadline
    part, found = problem.among(rows), solution.found[rows]
    part = part.with_clock(part.clock.until(deadline))
    if part.can_supply.any():
        # A plan that asks for a missing value cannot displace a robust one.
        is_robust = found & ~part.supplies(solution.points[rows]) & (part.margin(solution.points[rows]) >= 0)
        part = part.freezing(part.can_supply & is_robust[:, None])
    known = np.where(found[:, None], solution.points[rows], np.nan)
    exact = ExactSolver(solve, solve_robustly).solve(part, known)
    is_open = ~(found & keep_first)
    solution.accept(rows[is_open & exact.found], exact.points[is_open & exact.found])
    solution.lower_bounds[rows], timed_out[rows] = exact.lower_bounds, is_open & part.clock.timed_out
    return timed_out
