"""The plans that declined applicants get from an unedited draft, to be read as they would read them.

    python -m benchmarks.drafted_plans FOLDER lending_club gmsc credit_default heloc

The model is XGBoost, saved with `save_model`, and the searches have no deadline. On Lending Club the plans
are also compared with a brute force, which has its own formulas and takes its scores from XGBoost itself.
"""

import argparse
import io
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from xgboost import XGBClassifier

from app.tables.records import read_points
from app.tables.table import read_table
from benchmarks.first_request import REFERENCE_ROWS, SETS, TRAINING_SHARE
from core import Answer, Explainer, Model, Schema, Settings
from core.drafting.model_files import SavedModel
from core.drafting.registration import draft_registration
from core.explanation.reference import Reference
from core.features.feature import Row
from tests.core import real_plans

# Lending Club's columns that are text, or that were not known when a loan was asked for.
NOT_INPUTS = [
    *("issue_d", "last_pymnt_d", "meets_credit_policy", "grade", "emp_length"),
    *("home_ownership", "verification_status", "purpose", "addr_state"),
]
DECLINED_SHARE = 0.25
MAX_ROWS = 30_000


def as_csv(frame: pd.DataFrame) -> io.BytesIO:
    return io.BytesIO(frame.to_csv(index=False).encode())


@dataclass
class Lender:
    """A trained model, registered with its unedited draft, and held-out applicants whom it declines."""

    trees: XGBClassifier
    model: Model
    explainer: Explainer
    settings: Settings
    declined: list[Row]


def drafted(folder: Path, name: str, applicants: int) -> Lender:
    if name == "lending_club":
        label, favorable, cutoff = "defaulted", 0, None
        frame = pd.read_csv(folder / "lending_club_2007_2011.csv.gz").drop(columns=NOT_INPUTS)
    else:
        (label, favorable, cutoff), frame = SETS[name], pd.read_csv(folder / f"{name}.csv")
    frame = frame.sample(frac=1, random_state=0).head(MAX_ROWS)
    good, split = frame.pop(label) == favorable, round(TRAINING_SHARE * len(frame))
    past, new = frame[:split], frame[split:]
    trees = XGBClassifier(n_estimators=200, max_depth=4, learning_rate=0.1, n_jobs=1).fit(past, good[:split])
    cutoff = cutoff or round(float(np.quantile(trees.predict_proba(past)[:, 1], DECLINED_SHARE)), 3)
    content = bytes(trees.get_booster().save_raw("json"))
    saved, decision = SavedModel(content, "xgboost"), {"favorable_class": "1", "cutoff": cutoff}
    draft = draft_registration(read_table(as_csv(past)), saved, currency="USD", **decision)

    schema = Schema.from_json(draft.features, draft.rules, (), "USD", draft.monthly_budget_share)
    model = Model(content, schema, format="xgboost", **decision)
    reference = Reference(model, read_points(as_csv(past[:REFERENCE_ROWS]), schema))
    settings = Settings(**draft.defaults | {"counteroffers": 0}, **reference.defaults(), timeout_ms=None)
    points = read_points(as_csv(new), schema)
    declined = [schema.row(point) for point in points[model.predict(points) < cutoff][:applicants]]
    return Lender(trees, model, Explainer(model, reference=reference), settings, declined)


def compare_with_brute_force(lender: Lender) -> None:
    """Compare the plans that only have to be approved, since a brute force cannot afford to sample risks."""
    settings, ratios, delays, missed = replace(lender.settings, tau=1, tolerance=None), [], [], 0

    def approves(rows: pd.DataFrame) -> np.ndarray:
        return lender.trees.predict_proba(rows)[:, 1] >= lender.model.cutoff + 1e-4

    for row in lender.declined:
        answer = lender.explainer.explain(row, settings)
        brute = real_plans.BruteForce(lender.model.schema.features, row, answer.reasons, approves)
        if answer.cost is None or any(change.feature == "annual_inc" for change in answer.changes):
            missed += brute.least_cost(settings.months) < np.inf
            continue
        least = brute.least_cost(answer.months, answer.cost + 1e-9)
        ratios.append(answer.cost / least if 0 < least < np.inf else 1)
        sooner = (months for months in range(answer.months) if brute.least_cost(months) < np.inf)
        delays.append(answer.months - next(sooner, answer.months))
    print(
        f"Brute force has a plan for {missed} who got none without more income. Of {len(ratios)} plans, "
        f"{sum(ratio <= 1.05 for ratio in ratios)} cost at most 5% more than the least in their months "
        f"(mean {np.mean(ratios):.3f}, worst {max(ratios):.3f}), and {delays.count(0)} are the soonest "
        f"(worst {max(delays)} months later)."
    )


def steps(plan: Answer) -> str:
    own = [change.text for change in plan.changes if not (change.by_itself or change.follows)]
    return f"({plan.status}, {plan.months} months) {' '.join(own) or 'Only wait.'}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("names", nargs="+", choices=["lending_club", "gmsc", "credit_default", "heloc"])
    parser.add_argument("--applicants", type=int, default=50)
    parser.add_argument("--show", type=int, default=20, help="print so many of the plans")
    options = parser.parse_args()
    for name in options.names:
        lender = drafted(options.folder, name, options.applicants)
        start = time.process_time()
        answers = [lender.explainer.explain(row, lender.settings) for row in lender.declined]
        took = 1000 * (time.process_time() - start) / len(answers)
        plans = [answer for answer in answers if answer.changes]
        robust = sum(plan.status == "robust" for plan in plans)
        print(f"\n# {name}, at {took:.0f} CPU-ms for each answer with its reasons")
        print(f"{len(plans)} of {len(answers)} declined applicants get advice, and {robust} robust advice.")
        for number, plan in enumerate(plans[: options.show], 1):
            print(f"{number}. {steps(plan)}", flush=True)
        if name == "lending_club":
            compare_with_brute_force(lender)


if __name__ == "__main__":
    main()
