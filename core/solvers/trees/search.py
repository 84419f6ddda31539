"""The search for one applicant: a pool of scored points, of which the most promising is improved next."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.compiling import Records, allocating, compiled, now
from core.models.trees.stacked_trees import StackedTrees
from core.solvers.trees.arrays import Moves, Space, Target
from core.solvers.trees.derived import propose_crossings
from core.solvers.trees.gains import measure_gains
from core.solvers.trees.knapsack import list_items, make_plan
from core.solvers.trees.margins import margins
from core.solvers.trees.moves import cost, list_moves, powered_effort, snap
from core.solvers.trees.options import TreeOptions
from core.solvers.trees.rules import Formulas, repair
from core.solvers.trees.seeds import find_seeds

# A scored point. `key` tells points apart, and `support` the sets of features that they change.
ENTRY = np.dtype([("cost", "f8"), ("margin", "f8"), ("key", "u8"), ("support", "u8"), ("was_center", "i8")])
# `incumbent` is the cheapest entry that reaches the target, or −1. `price` is what a unit of margin costs.
STATE = np.dtype([("count", "i8"), ("incumbent", "i8"), ("cost", "f8"), ("price", "f8"), ("is_late", "i8")])
POOL_SIZE = 1024
NO_FEATURE = np.int64(-1)
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Pool(NamedTuple):
    points: Array
    entries: Records
    # One record.
    state: Records


@compiled
def search(
    trees: StackedTrees,
    space: Space,
    formulas: Formulas,
    target: Target,
    origin: Array,
    starts: Array,
    seconds: float,
    options: TreeOptions,
) -> tuple[Array, float, float, bool]:
    """Return the cheapest point found, its two `margins`, and whether time ran out.

    If no point was found, both margins are −1.

    `starts` are `[n, F]` points to try first. The search ends after `seconds`.
    """
    deadline = now() + seconds
    moves = list_moves(space, len(target.offsets) > 1, options)
    pool = Pool(np.empty((POOL_SIZE, len(origin))), np.empty(POOL_SIZE, ENTRY), np.zeros(1, STATE))
    state, entries = pool.state[0], pool.entries
    state.incumbent, state.cost, is_noisy = -1, np.inf, len(target.offsets) > 1
    deficit = max(-min(margins(trees, space.features, formulas, target, origin)), options.least_deficit)
    proposals = [(origin.copy(), NO_FEATURE)]
    for row in range(len(starts)):
        proposals.append((starts[row].copy(), NO_FEATURE))
    idle, best_cost, best_margin, is_seeded = 0, np.inf, -np.inf, options.seeds == 0
    for number in range(options.centers + 1):
        for point, pinned in proposals:
            if number and _is_late(pool, deadline):
                break
            _score(
                trees, space, formulas, target, moves, origin, pool, point, pinned, options.reach * state.cost
            )
        proposals.clear()
        safest = -np.inf
        for entry in entries[: state.count]:
            safest = max(safest, entry.margin)
        has_climbed = state.incumbent < 0 and safest > best_margin * (1 - options.least_climb)
        idle = 0 if has_climbed or state.cost < best_cost * (1 - options.least_saving) else idle + 1
        best_cost, best_margin = state.cost, safest
        patience = options.patience if state.incumbent >= 0 else options.climbing_patience
        is_done = number == options.centers or state.cost == 0 or (idle > patience and is_seeded)
        if is_done or _is_late(pool, deadline):
            break
        state.price = options.price * state.cost / deficit if state.incumbent >= 0 else 0
        chosen = _next_center(pool, options)
        if not is_seeded and (state.incumbent >= 0 or idle):
            is_seeded, price = True, state.price if state.incumbent >= 0 else 1e6
            lacking = deficit if trees.is_logit[0] else deficit / 4
            seeds = find_seeds(trees, space, moves, origin, lacking, state.cost, price, options)
            for row in range(len(seeds)):
                proposals.append((seeds[row], NO_FEATURE))
        if chosen >= 0 or number == 0:
            center, budget = pool.points[chosen] if chosen >= 0 else origin, options.reach * state.cost
            lacking = measure_gains(trees, space, formulas, target, moves, center, budget, options)
            items = list_items(space, formulas, moves, origin, center, budget, state.price)
            _propose(space, items, center, lacking, state.cost, options, proposals)
            propose_crossings(space, formulas, moves, origin, center, lacking, proposals)
            if chosen >= 0 and lacking <= 0:
                _propose_sharing(space, formulas, moves, origin, center, proposals)
            if is_noisy and lacking > 0:
                factor = 1 + options.stretch * lacking / deficit + options.least_stretch
                proposals.append((_stretched(space, center, factor), NO_FEATURE))
    if state.incumbent >= 0:
        _tighten(trees, space, formulas, target, moves, origin, pool, deadline, options)
    # A record does not keep its array alive, so `state` is read before the last use of `pool`.
    best, was_late = state.incumbent, state.is_late > 0
    point = pool.points[best].copy() if best >= 0 else origin.copy()
    approval, risk = margins(trees, space.features, formulas, target, point) if best >= 0 else (-1.0, -1.0)
    return point, approval, risk, was_late


@allocating
def _is_late(pool: Pool, deadline: float) -> bool:
    pool.state[0].is_late = now() > deadline
    return pool.state[0].is_late > 0


@allocating
def _score(
    trees: StackedTrees,
    space: Space,
    formulas: Formulas,
    target: Target,
    moves: Moves,
    origin: Array,
    pool: Pool,
    point: Array,
    pinned: int,
    budget: float,
) -> bool:
    """Repair a point, and add it to the pool if it is new and within the budget.

    It returns whether the point is the new incumbent.
    """
    state = pool.state[0]
    if state.count == POOL_SIZE or not repair(space, formulas, moves, origin, point, pinned, state.price):
        return False
    entry, bits = pool.entries[state.count], point.view(np.uint64)
    entry.cost, entry.key, entry.support, entry.was_center = cost(space, point), 0, 0, False
    if not entry.cost < budget:
        return False
    for column in range(len(point)):
        pool.points[state.count, column] = point[column]
        entry.key = (entry.key ^ bits[column] ^ (entry.key >> np.uint64(29))) * HASH_FACTOR
        is_changed = powered_effort(space.features[column], point[column], space.power) > 0
        entry.support = (entry.support + np.uint64(is_changed)) * HASH_FACTOR
    for other in pool.entries[: state.count]:
        if other.key == entry.key:
            return False
    entry.margin = min(margins(trees, space.features, formulas, target, point))
    is_better = entry.margin >= 0 and entry.cost < state.cost
    if is_better:
        state.incumbent, state.cost = state.count, entry.cost
    state.count += 1
    return is_better


@allocating
def _next_center(pool: Pool, options: TreeOptions) -> int:
    """Return the entry to improve next, or −1.

    It is the incumbent if that is new, and else the most promising.

    The most promising entry is the one that would cost least once it had bought the margin that it lacks.
    Changing the same features as an earlier center counts against it. Before there is an incumbent, it is the
    entry that is nearest to passing.
    """
    state = pool.state[0]
    entries, best, least = pool.entries[: state.count], -1, np.inf
    supports = [entry.support for entry in entries if entry.was_center]
    for index in range(len(entries)):
        entry = entries[index]
        merit = entry.cost - state.price * entry.margin * (1 if entry.margin < 0 else options.surplus_worth)
        for support in supports:
            merit += options.repeat_charge * state.cost if support == entry.support else 0
        merit = -entry.margin if state.incumbent < 0 else -np.inf if index == state.incumbent else merit
        if merit < least and not entry.was_center:
            best, least = index, merit
    if best >= 0:
        entries[best].was_center = True
    return best


@allocating
def _propose(
    space: Space,
    items: Records,
    center: Array,
    lacking: float,
    incumbent_cost: float,
    options: TreeOptions,
    proposals: list[tuple[Array, int]],
) -> None:
    """Add plans around a center, each with the feature that its repair must leave alone, or −1.

    They are the center made to pass, a plan made afresh, plans with fewer features, a plan without each of
    the center's costliest changes, and the best single moves of features that rules or derived features bind.
    """
    features, budget, efforts = space.features, options.reach * incumbent_cost, np.empty(len(center))
    scale = incumbent_cost if incumbent_cost < np.inf else 0.1
    for column in range(len(center)):
        efforts[column] = powered_effort(features[column], center[column], space.power)
    if lacking > 0:
        # Gains overlap, so a plan that has just enough tends to fall short.
        ample = lacking * (1 + options.overshoot) + options.least_overshoot
        proposals.append(
            (make_plan(space, items, center, ample, budget, np.bool_(True), NO_FEATURE, 0.0)[0], NO_FEATURE)
        )
    charged = 3 if space.max_changes < len(center) else 1
    for way in range(2 + charged + options.bans):
        banned, charge = NO_FEATURE, scale * 0.1 * 8.0 ** (way - 2) if 2 <= way < 2 + charged else 0.0
        if way >= 2 + charged:
            for column in range(len(center)):
                banned = column if efforts[column] > (efforts[banned] if banned >= 0 else 0) else banned
            if banned < 0:
                break
            efforts[banned], charge = 0, scale * 0.3 * (charged > 1)
        point, is_enough = make_plan(space, items, center, lacking, budget, way == 0, banned, charge)
        if is_enough or way < 2 or incumbent_cost == np.inf:
            proposals.append((point, NO_FEATURE))
    spent, is_taken = cost(space, center), np.zeros(len(items), np.bool_)
    price = options.price * scale / max(abs(lacking), 1)
    for _ in range(options.linked_moves):
        best, least = -1, np.inf
        for index in range(len(items)):
            item = items[index]
            if (
                features[item.column].is_linked
                and not is_taken[index]
                and item.position != center[item.column]
            ):
                more = item.effort - powered_effort(features[item.column], center[item.column], space.power)
                merit = more + price * max(lacking - item.gain, 0)
                if merit < least and (space.is_maximum or spent + more < budget):
                    best, least = index, merit
        if best < 0:
            break
        point, is_taken[best] = center.copy(), True
        point[items[best].column] = items[best].position
        proposals.append((point, items[best].column))


@allocating
def _propose_sharing(
    space: Space,
    formulas: Formulas,
    moves: Moves,
    origin: Array,
    center: Array,
    proposals: list[tuple[Array, int]],
) -> None:
    """Take back a part of each linked number's change, so that a repair gives it to another feature."""
    for column in range(len(center)):
        feature, change = space.features[column], center[column] - space.features[column].origin
        if (
            feature.is_linked
            and not feature.is_category
            and powered_effort(feature, center[column], space.power) > 0
        ):
            for share in (0.5, 0.75):
                point = center.copy()
                point[column] = snap(feature, space.barred, feature.origin + share * change, -np.sign(change))
                # The center passes, so more gain is worth nothing.
                if repair(space, formulas, moves, origin, point, column, 0.0):
                    proposals.append((point, column))


@allocating
def _stretched(space: Space, center: Array, factor: float) -> Array:
    """Return the center with each change made longer.

    Under noise that can help even where the sampled gains say that it will not.
    """
    point = center.copy()
    for column in range(len(center)):
        feature = space.features[column]
        if not feature.has_levels and powered_effort(feature, center[column], space.power) > 0:
            change = center[column] - feature.origin
            point[column] = snap(feature, space.barred, feature.origin + factor * change, np.sign(change))
    return point


@allocating
def _tighten(
    trees: StackedTrees,
    space: Space,
    formulas: Formulas,
    target: Target,
    moves: Moves,
    origin: Array,
    pool: Pool,
    deadline: float,
    options: TreeOptions,
) -> None:
    """Undo each change that the incumbent does not need, and bisect those that do not stop at a threshold."""
    state, is_open = pool.state[0], True
    state.price = 0
    while is_open:
        is_open = False
        for column in range(len(origin)):
            feature, short = space.features[column], origin[column]
            is_smooth = (feature.is_linked or len(target.offsets) > 1) and not feature.is_category
            halvings = options.linked_halvings if len(target.offsets) <= 1 else options.noisy_halvings
            for number in range(1 + halvings * is_smooth):
                point = pool.points[state.incumbent].copy()
                held = point[column]
                if powered_effort(feature, held, space.power) == 0 or _is_late(pool, deadline):
                    break
                # Most changes are nearly tight, so the first try is a short way back.
                share = 0.9 if number == 1 else 0.5
                position = snap(feature, space.barred, short + share * (held - short), np.sign(short - held))
                if number and position == short:
                    break
                point[column] = position = position if number else short
                if _score(trees, space, formulas, target, moves, origin, pool, point, column, state.cost):
                    is_open |= number == 0
                else:
                    short = position
