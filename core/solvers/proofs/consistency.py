"""Whether a model's linear rules can hold together."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from core.arrays import Array
from core.features.rules import Linear
from core.features.schema import Schema

# Rules that miss each other by less than this, in units of their largest terms, may only be rounded.
LEAST_GAP = 1e-6
# What may be left of terms that cancel, as a share of their sizes.
CANCELLATION = 1e-9
CACHED_SCHEMAS = 64


def contradiction(schema: Schema, origin: Array) -> str | None:
    """Return a sentence that names rules which cannot hold together, or None.

    A rule does not apply to an applicant who lacks one of its values.
    """
    numbers = _clashing_rules(schema)
    if not numbers or any(np.isnan(origin[schema.rules[number].columns]).any() for number in numbers):
        return None
    *others, last = map(str, numbers)
    return f"The model's rules {', '.join(others)} and {last} contradict each other, so no advice keeps them."


@lru_cache(CACHED_SCHEMAS)
def _clashing_rules(schema: Schema) -> list[int]:
    linear = {n: r for n, r in enumerate(schema.rules) if isinstance(r, Linear) and r.coefficients.any()}
    for of_change in (False, True):
        numbers = [number for number, rule in linear.items() if rule.of_change == of_change]
        if len(numbers) > 1 and (clash := _clash([linear[number] for number in numbers], len(schema))):
            return [numbers[index] for index in clash]
    return []


def _clash(rules: Sequence[Linear], width: int) -> list[int]:
    """Return the indices of rules that contradict each other.

    A linear program widens every rule by the least gap that lets all of them hold. The rules with a dual
    price are those that force the gap.
    """
    sums, ends = np.zeros((len(rules), width)), np.array([(rule.high, -rule.low) for rule in rules])
    for row, rule in zip(sums, rules, strict=True):
        row[rule.columns] = rule.coefficients
    sizes = np.abs(sums).max(1, keepdims=True)
    owners, sides = np.nonzero(np.isfinite(ends))
    rows = sparse.csr_array(sums / sizes)[owners] * (1 - 2 * sides)[:, None]
    result = linprog(
        np.append(np.zeros(width), 1),
        A_ub=sparse.hstack([rows, -np.ones((len(owners), 1))]),
        b_ub=(ends / sizes)[owners, sides],
        bounds=[(None, None)] * width + [(0, None)],
    )
    if not result.success or result.fun < LEAST_GAP:
        return []
    # The solver drops tiny coefficients, so check that the rules' sums, at these prices, really cancel.
    prices = -result.ineqlin.marginals
    if (np.abs(prices @ rows) > CANCELLATION * (prices @ abs(rows))).any():
        return []
    return np.unique(owners[prices > 0]).tolist()
