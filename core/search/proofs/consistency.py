"""Whether a model's linear rules can hold together."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from core.rules import Linear
from core.schema import Schema

INFEASIBLE = 2


def contradiction(schema: Schema) -> str | None:
    """A sentence that names rules which no row within the features' ranges keeps together, if there are any.

    It shows a mistake in the rules, and not that advice is impossible. Every applicant then breaks one of
    them already and need only not break it further, so other changes may still win approval.
    """
    for of_change in (False, True):
        rules = {
            n: r for n, r in enumerate(schema.rules) if isinstance(r, Linear) and r.of_change == of_change
        }
        if not _clash(schema, list(rules.values()), of_change):
            continue
        for number in list(rules):
            if _clash(schema, [rule for other, rule in rules.items() if other != number], of_change):
                del rules[number]
        *others, last = map(str, rules)
        if not others:
            return f"Rule {last} cannot hold within the features' ranges."
        return f"Rules {', '.join(others)} and {last} contradict each other within the features' ranges."
    return None


def _clash(schema: Schema, rules: Sequence[Linear], of_change: bool) -> bool:
    """Whether the linear program has no solution. Its variables are the amounts, in units of their ranges."""
    if not rules:
        return False
    low, high, matrix = schema.low.copy(), schema.high.copy(), np.zeros((len(rules), len(schema)))
    for row, rule in zip(matrix, rules, strict=True):
        row[rule.columns] = rule.coefficients
        for column, amounts in rule.amounts.items():
            low[column], high[column] = amounts.min(), amounts.max()
    width = high - low
    if of_change:
        low, high = -width, width
    units = np.where(np.isfinite(width) & (width > 0), width, 1)
    sizes = np.maximum(np.abs(matrix * units).max(1), 1e-30)
    ends = np.array([(rule.low, rule.high) for rule in rules]).T / sizes
    constraint = LinearConstraint(matrix * units / sizes[:, None], ends[0] - 1e-9, ends[1] + 1e-9)
    bounds = Bounds(low / units, high / units)
    return bool(milp(np.zeros(len(schema)), constraints=constraint, bounds=bounds).status == INFEASIBLE)
