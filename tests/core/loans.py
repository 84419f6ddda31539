"""A small synthetic lender whose features have meanings, for the tests of plans of real actions."""

from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from core import Explainer, Model, Schema, Settings
from core.explanation.reference import Reference
from tests.core import networks, real_plans


def feature(name, meaning, most, **fields):
    return {"name": name, "meaning": meaning, "min": 0, "max": most, **fields}


PAYMENT = (
    "was(installment) * payment(loan_amnt, int_rate, term)"
    " / payment(was(loan_amnt), was(int_rate), was(term))"
)
DTI = "max(0, was(dti) * was(annual_inc) - 24 * (was(revol_bal) - revol_bal)) / annual_inc"
LOAN = [
    feature("loan_amnt", "loan_amount", 30_000, step=100, max_change_share=0.5, min_change=500),
    {"name": "term", "meaning": "loan_term", "kind": "ordinal", "values": [36, 60], "encoding": "value"}
    | {"weight": 0.25},
    feature("int_rate", "interest_rate", 0.3, change="none"),
    feature("installment", "loan_payment", 1500, change="none", follows=PAYMENT),
    feature("annual_inc", "income", 200_000, per="year", step=1000, max_change_share=0.1, nullable=True),
    feature("dti", "debt_to_income", 40, follows=DTI),
    feature("revol_bal", "revolving_balance", 50_000, step=100, min_change=300),
    feature("revol_util", "revolving_utilization", 1, follows="was(revol_util) * revol_bal / was(revol_bal)"),
    feature("inq_last_6mths", "inquiries", 10, kind="integer", window_months=6),
]
ROW = dict(zip([f["name"] for f in LOAN], [10_000, 60, 0.12, 222.44, 48_000, 20, 8000, 0.8, 2], strict=True))
SOONEST = Settings(tau=1, months=24, soonest=True, max_changes=3, timeout_ms=None)


def linear(weights, bias, features=LOAN, budget=0.1, **fields):
    """A model whose log-odds are the bias and these weights, by name."""
    content = networks.dense([([[weights.get(each["name"], 0)] for each in features], [bias])])
    return Model(content, Schema.from_json(features, monthly_budget_share=budget, **fields), "1")


@cache
def lender(kind):
    """A model of synthetic loans, its explainer, and declined applicants."""
    random, schema = np.random.default_rng(0), Schema.from_json(LOAN, monthly_budget_share=0.1)
    lows, highs = [20, 0, 0.06, 0, 25, 2, 10, 0.1, 0], [250, 1, 0.2, 1, 120, 30, 300, 1, 4]
    points = random.uniform(lows, highs, (3000, len(LOAN)))
    points[:, [0, 1, 4, 6, 8]] = points[:, [0, 1, 4, 6, 8]].round() * [100, 1, 1000, 100, 1]
    points[:, 3] = real_plans.annuity(points[:, 0], points[:, 2], 36 + 24 * points[:, 1]).round(2)
    weights = np.array([-4e-5, -0.02, -5, -2e-3, 1e-5, -0.04, 0, -2.5, -0.3])
    if kind == "linear":
        model = linear(dict(zip(schema.names, weights, strict=True)), 5)
    else:
        inputs = pd.DataFrame(map(schema.row, points)).to_numpy(float)
        labels = inputs @ weights + 5 > random.logistic(size=len(points))
        trees = LGBMClassifier(n_estimators=30, num_leaves=8, n_jobs=1, verbose=-1).fit(inputs, labels * 1)
        model = Model(trees.booster_.model_to_string().encode(), schema, "1", format="lightgbm")
    declined = [schema.row(point) for point in points[model.predict(points) < 0.35][:8]]
    return model, Explainer(model, reference=Reference(model, points[:300])), declined
