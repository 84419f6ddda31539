"""A synthetic lender: made-up applicants, and a small network fitted to their made-up repayments.

`DEFINITION` is the least that the network needs, and workers warm up on it. `registration.py` has the demo.
"""

import csv
import io
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array
from core.features.feature import Row
from core.models.onnx.writer import INPUT, GraphWriter

MODEL_ID = "demo"
HIDDEN_UNITS = 48

FEATURES: list[dict[str, Any]] = [
    {"name": "income", "label": "yearly income", "min": 12_000, "max": 200_000, "step": 500, "scale": 40_000,
     "change": "increase", "weight": 2},
    {"name": "debt", "label": "total debt", "min": 0, "max": 120_000, "step": 100, "scale": 25_000},
    {"name": "savings", "label": "savings", "min": 0, "max": 80_000, "step": 100, "scale": 12_000},
    {"name": "card_use", "label": "use of card limits", "kind": "integer", "min": 0, "max": 100},
    {"name": "loan_amount", "label": "loan amount", "min": 2_000, "max": 50_000, "step": 500, "scale": 15_000,
     "change": "decrease"},
    {"name": "late_payments", "label": "late payments in two years", "kind": "integer", "min": 0, "max": 12,
     "noise": 3, "change": "none"},
    {"name": "years_employed", "label": "time with the employer", "kind": "integer", "min": 0, "max": 40,
     "noise": 10, "change": "none"},
]  # fmt: skip
DEFINITION = {
    "favorable_class": "1",
    "cutoff": 0.7,
    "output": "probability",
    "features": FEATURES,
    "rules": [],
}
APPLICANT: Row = {
    "income": 46_000,
    "debt": 21_000,
    "savings": 3_500,
    "card_use": 74,
    "loan_amount": 15_000,
    "late_payments": 1,
    "years_employed": 3,
}


def applicants(rows: int, seed: int) -> Array:
    random = np.random.default_rng(seed)
    income = random.lognormal(10.9, 0.4, rows)
    columns = [
        income,
        income * random.beta(2, 5, rows),
        income * random.beta(1.2, 8, rows),
        100 * random.beta(1.5, 2, rows),
        random.lognormal(9.4, 0.5, rows),
        random.poisson(0.7, rows),
        random.gamma(2, 3, rows),
    ]
    low, high, step = (np.array([f.get(field, 1) for f in FEATURES]) for field in ("min", "max", "step"))
    return (np.round(np.column_stack(columns) / step) * step).clip(low, high)


def reference_csv(rows: int = 2000, *, with_scores: bool = False) -> bytes:
    """Return a table of past applicants, and in the column `score`, if asked, the lender's own scores."""
    points = applicants(rows, 0)
    table = [[feature["name"] for feature in FEATURES], *points.astype(int).tolist()]
    if with_scores:
        scores = ["score", *fit().scores(points).round(6).tolist()]
        table = [[*row, score] for row, score in zip(table, scores, strict=True)]
    text = io.StringIO()
    csv.writer(text).writerows(table)
    return text.getvalue().encode()


class Network(NamedTuple):
    """A network with one hidden layer. The last of the `output` weights is the intercept."""

    weights: Array
    bias: Array
    output: Array

    def scores(self, points: Array) -> Array:
        units = np.maximum(points @ self.weights + self.bias, 0)
        return 1 / (1 + np.exp(-(units @ self.output[:-1] + self.output[-1])))


def fit(seed: int = 0, rows: int = 6000) -> Network:
    """Return a network with a random hidden layer and a fitted output layer.

    Another seed gives a retrain, with another hidden layer and on wholly new loans.
    """
    random = np.random.default_rng([seed, 1])
    points = applicants(rows, seed)
    repaid = random.logistic(size=rows) < _repayment_logit(points)
    mean, deviation = points.mean(0), points.std(0)
    weights = random.normal(0, 0.4, (len(FEATURES), HIDDEN_UNITS)) / deviation[:, None]
    bias = random.normal(0.5, 0.5, HIDDEN_UNITS) - mean @ weights
    hidden = np.column_stack([np.maximum(points @ weights + bias, 0), np.ones(rows)])
    return Network(weights, bias, _fit_logistic(hidden, repaid.astype(float)))


def train(seed: int = 0, rows: int = 6000) -> bytes:
    """Fit a network, and return it as an ONNX file."""
    weights, bias, output = fit(seed, rows)
    graph = GraphWriter(len(FEATURES))
    # The network counts a missing value as 0.
    filled = graph.add("Where", graph.add("IsNaN", INPUT), [0], INPUT)
    units = graph.add("Relu", graph.add("Gemm", filled, weights, bias))
    logit = graph.add("Gemm", units, output[:-1, None], output[-1:])
    return graph.file(graph.add("Sigmoid", logit), "probability", graph.table_type(1))


def _repayment_logit(points: Array) -> Array:
    income, debt, savings, card_use, loan, late, years = points.T
    burden = (debt + loan) / income
    return 5 - 3.6 * burden + 0.7 * np.log1p(savings / 3000) - 0.035 * card_use - 0.6 * late + 0.06 * years


def _fit_logistic(columns: Array, labels: Array) -> Array:
    """Return the weights of a logistic regression with a ridge penalty, fitted by Newton's method."""
    ridge, weights = 10 * np.eye(columns.shape[1]), np.zeros(columns.shape[1])
    for _ in range(8):
        scores = 1 / (1 + np.exp(-columns @ weights))
        curvature = columns.T * (scores * (1 - scores)) @ columns + ridge
        weights -= np.linalg.solve(curvature, columns.T @ (scores - labels) + ridge @ weights)
    return weights
