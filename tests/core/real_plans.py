"""Every real plan of an applicant with Lending Club's columns, worked out without the search or its formulas.

The actions are to borrow less, to take the other term, to pay cards down and to wait. Only the figures of
their limits are read from the features.
"""

import numpy as np
import pandas as pd

WINDOWS = {"inq_last_6mths": 6, "delinq_2yrs": 24}
AGING = ["mths_since_last_delinq", "credit_history_months"]
BUDGET_SHARE, PAYMENT_SHARE, MINIMUM_CARD_PAYMENT = 0.1, 0.2, 0.02


def annuity(amount, apr, months):
    return amount * apr / 12 / (1 - (1 + apr / 12) ** -months)


def rows_after(features, row, months, amounts, terms, balances):
    """The applicant's row after each of these plans, as a table."""
    own = pd.Series(row, dtype=float)
    rows = pd.DataFrame(np.tile(own, (len(amounts), 1)), columns=own.index)
    rows["loan_amnt"], rows["term"], rows["revol_bal"] = amounts, terms, balances
    rate, paid = own.int_rate, own.revol_bal - balances
    rows["installment"] *= annuity(amounts, rate, terms) / annuity(own.loan_amnt, rate, own.term)
    rows["dti"] = np.maximum(0, own.dti - 100 * MINIMUM_CARD_PAYMENT * paid / (own.annual_inc / 12))
    rows["revol_util"] *= balances / own.revol_bal if own.revol_bal else 1
    for name in WINDOWS.keys() & row.keys():
        rows[name] *= months < WINDOWS[name]
    for name in set(AGING) & row.keys():
        rows[name] = np.minimum(own[name] + months, max(features[name].max, own[name]))
    return rows


class BruteForce:
    """`approves` says which rows of a table are good enough. No step goes against one of the `reasons`."""

    def __init__(self, features, row, reasons, approves):
        self.features, self.row = {feature.name: feature for feature in features}, row
        self.reasons, self.approves = reasons, approves

    def _falls(self, name, most):
        feature, own = self.features[name], self.row[name]
        values = np.arange(0, min(own, feature.max + 1), feature.step)
        is_step = (own - values >= min(feature.min_change, own)) & (own - values <= most + 1e-6)
        return np.append(values[is_step & (values >= feature.min)], own)

    def least_cost(self, months, below=np.inf):
        features, row, income = self.features, self.row, self.row["annual_inc"] / 12
        amounts = self._falls("loan_amnt", features["loan_amnt"].max_change_share * row["loan_amnt"])
        monthly = min(BUDGET_SHARE * income, features["revol_bal"].per_month or np.inf)
        grids = np.meshgrid(amounts, [36, 60], self._falls("revol_bal", monthly * months))
        amounts, terms, balances = (grid.ravel() for grid in grids)
        costs = (
            (row["loan_amnt"] - amounts) / features["loan_amnt"].cost_scale
            + (terms != row["term"]) * features["term"].weight
            + (row["revol_bal"] - balances) / features["revol_bal"].cost_scale
        )
        kept = costs < below
        rows = rows_after(features, row, months, amounts[kept], terms[kept], balances[kept])
        highest = max(row["installment"], min(PAYMENT_SHARE * income, features["installment"].max))
        is_real = (rows.installment <= highest + 1e-6).to_numpy()
        for reason in self.reasons:
            sign, name = {"too_high": 1, "too_low": -1}.get(reason.direction), reason.features[0]
            if sign and name not in (*WINDOWS, *AGING):
                is_real = is_real & (sign * (rows[name] - row[name]) <= 1e-6).to_numpy()
        costs = costs[kept][is_real]
        return costs[self.approves(rows[is_real])].min(initial=np.inf) if len(costs) else np.inf
