"""What counteroffers add to an answer's CPU time on 200 trees, and whom they serve.

    python -m benchmarks.counteroffers FOLDER

The model is the unedited draft of XGBoost on Lending Club's loans, with offers at 12%. Each first offer is
also compared with a brute force, which has its own formulas and takes its scores from XGBoost itself.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.drafted_plans import Lender, drafted
from benchmarks.timing import medians
from core import Answer
from core.features.offer_terms import OfferTerms
from core.offers.search import with_counteroffers
from core.risk.neighborhood import Neighborhood

APR, TERMS, STEP, CAP = 0.12, (36, 60), 100, 0.2


def monthly(amount: pd.Series | float, apr: float, months: pd.Series | float) -> pd.Series | float:
    return amount * apr / 12 / (1 - (1 + apr / 12) ** -months)


def largest_by_brute_force(lender: Lender, row: dict) -> float:
    asked, features = row["loan_amnt"], {each.name: each for each in lender.model.schema.features}
    amounts = [
        a for a in (asked, *range(0, int(asked), STEP)) if a >= max(asked / 2, features["loan_amnt"].min)
    ]
    loans = pd.DataFrame([row | {"loan_amnt": a, "term": n} for a in amounts for n in TERMS]).astype(float)
    passes = monthly(loans.loan_amnt, APR, loans.term).round(2) <= CAP * loans.annual_inc / 12
    for rate in (row["int_rate"], max(APR, row["int_rate"])):
        rise = monthly(loans.loan_amnt, rate, loans.term) / monthly(asked, row["int_rate"], row["term"])
        rows = loans.assign(int_rate=rate, installment=row["installment"] * rise)
        passes &= lender.trees.predict_proba(rows)[:, 1] >= lender.model.cutoff
    return max(loans.loan_amnt[passes], default=0)


def milliseconds_each(action: Callable[[Answer], object], answers: list[Answer]) -> float:
    began = time.process_time()
    for answer in answers:
        action(answer)
    return 1000 * (time.process_time() - began) / len(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("--applicants", type=int, default=100)
    options = parser.parse_args()
    lender = drafted(options.folder, "lending_club", options.applicants)
    model, explain = lender.model, lender.explainer.explain
    terms = {"apr": APR, "terms": TERMS, "step": STEP, "max_payment_to_income": CAP}
    model.offers = OfferTerms.from_json(terms, (), model.schema)
    without, with_offers = (replace(lender.settings, counteroffers=count) for count in (0, 5))

    answers = [explain(row, with_offers) for row in lender.declined]
    asked = np.array([answer.input["loan_amnt"] for answer in answers])
    first = np.array([answer.counteroffers[0].amount if answer.counteroffers else 0 for answer in answers])
    exact = np.array([largest_by_brute_force(lender, dict(answer.input)) for answer in answers])
    full = sum(
        bool(each.changes) and each.counterfactual["loan_amnt"] == own
        for each, own in zip(answers, asked, strict=True)
    )
    print(
        f"Of {len(answers)} declined applicants, {np.count_nonzero(first)} get an offer, on average for "
        f"{np.mean((first / asked)[first > 0]):.0%} of the amount, and {full} a plan for the full amount. "
        f"Brute force finds the same largest amount, or none, for {np.count_nonzero(first == exact)}."
    )

    source = Neighborhood(model, with_offers, "cpu")
    actions = {
        "The offers alone": lambda answer: with_counteroffers(answer, source, with_offers),
        "An answer without offers": lambda answer: explain(answer.input, without),
        "An answer with offers, and a plan for the full loan": lambda answer: explain(
            answer.input, with_offers
        ),
    }
    times = medians({name: partial(milliseconds_each, action, answers) for name, action in actions.items()})
    for name, milliseconds in times.items():
        print(f"{name}: {milliseconds:.2f} ms of CPU time")


if __name__ == "__main__":
    main()
