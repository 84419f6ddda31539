"""A synthetic table of past loans, with a category and missing values."""

import csv
import io

import numpy as np

QUICK = {"label": "default", "favorable_class": "0", "hidden": [8], "epochs": 20, "batch_size": 16}


def loans(count=300):
    """No two rows have the same `debt`, so it tells which row an applicant came from."""
    random = np.random.default_rng(0)
    income, debt = random.normal(50, 10, count).round(3), random.permutation(count) * 0.125
    housing = random.choice(["own", "rent, shared"], count)
    margin = (income - 50) / 5 - (debt - debt.mean()) / 5 + (housing == "own") + random.normal(0, 0.3, count)
    return [
        {
            "income": "" if row % 20 == 3 else income[row],
            "debt": debt[row],
            "housing": housing[row],
            "default": int(margin[row] < 0.5),
        }
        for row in range(count)
    ]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows([list(rows[0]), *(row.values() for row in rows)])
    return text.getvalue().encode()
