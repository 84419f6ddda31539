"""Whether a promise from one model file is kept by the lender's later retrains, and what it costs.

    python -m benchmarks.refits DATA_FOLDER --cache DIR [--kinds lightgbm] [--dates 2010-07-01]

At each date, the lender's own recipe trains a model on the latest Lending Club loans, and declines a quarter
of them. Its registration is drafted and left unedited. The promise is measured as a refit job measures it,
and then tried on applicants whom the model declines in the next quarter. The recipe is then trained on as
many of the latest loans after 8, 10 and 12 months. Finished runs are kept in DIR: clear it after a change.
"""

import argparse
import io
import json
import time
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from app.models.tasks import REFERENCE_ROWS
from app.refits.schemas import DEFAULT_REFITS
from app.refits.service import applicants_for
from app.tables.records import read_points
from app.tables.table import read_table
from benchmarks import lenders
from core import Explainer, Model, Schema, Settings
from core.answers import Plan, Reason
from core.arrays import Array
from core.calibration.curve import best_validity, choose
from core.calibration.sample import draw_sample
from core.calibration.study import Study
from core.calibration.validation import DoubleBootstrap, far_ends
from core.drafting.model_files import SavedModel
from core.drafting.registration import draft_registration
from core.explainer import robust_plans
from core.explanation.reference import Reference
from core.refits.fitting import fit_refit, fits_needed
from core.refits.planning import plan_refits

COLUMNS = [
    *("loan_amnt", "term", "installment", "annual_inc", "dti", "delinq_2yrs", "inq_last_6mths", "open_acc"),
    *("mths_since_last_delinq", "pub_rec", "revol_bal", "revol_util", "total_acc", "credit_history_months"),
]
# The method was tuned on 2010-04-01 and 2010-10-01.
DATES = ("2010-01-01", "2010-07-01", "2011-01-01")
TARGETS, DECLINED_SHARE = (0.9, 0.95), 0.25
RETRAIN_MONTHS = (8, 10, 12)
# In hindsight, these shares of the promise's margin in log-odds are tried, until the promise is kept.
HINDSIGHT_SHARES = (0, 0.25, 0.5, 0.75, 1, 1.3, 1.7)


class RememberedReasons(Reference):
    """Works out each applicant's reasons once, however many τ they are searched at."""

    def prepare(self) -> None:
        self._known: dict[bytes, list[Reason]] = {}

    def reasons(self, point: Array, *args: Any, **kwargs: Any) -> list[Reason]:
        if (key := point.tobytes()) not in self._known:
            self._known[key] = super().reasons(point, *args, **kwargs)
        return self._known[key]


def as_csv(frame: pd.DataFrame) -> io.BytesIO:
    return io.BytesIO(frame.to_csv(index=False).encode())


def train(kind: str, loans: pd.DataFrame) -> tuple[lenders.Trained, float]:
    """Return a model of these loans, and the cutoff at which it declines the usual share of them."""
    trained = lenders.RECIPES[kind](points := loans[COLUMNS].to_numpy(float), loans.defaulted.to_numpy() == 0)
    return trained, float(np.quantile(trained.score(points), DECLINED_SHARE))


class Lender:
    """A lender at one date: its loans, its drafted model, its next applicants and its later retrains."""

    def __init__(self, history: pd.DataFrame, kind: str, date: str, loans: int, applicants: int) -> None:
        def before(months: int) -> pd.DataFrame:
            return history[history.issue_d < pd.Timestamp(date) + pd.DateOffset(months=months)]

        table = before(0).tail(loans)
        trained, self.cutoff = train(kind, table)
        self.retrains = [train(kind, before(months).tail(len(table))) for months in RETRAIN_MONTHS]
        saved = SavedModel(trained.save(), trained.format)
        draft = draft_registration(
            read_table(as_csv(table[COLUMNS])), saved, favorable_class="1", cutoff=self.cutoff
        )
        self.schema = Schema.from_json(
            draft.features, draft.rules, monthly_budget_share=draft.monthly_budget_share
        )
        self.settings = Settings(**draft.defaults | {"counteroffers": 0}, source="variants", timeout_ms=None)
        self.live = Model(saved.content, self.schema, "1", self.cutoff, format=saved.format)
        self.points, self.is_good = read_points(as_csv(table), self.schema), table.defaulted.to_numpy() == 0
        later = read_points(as_csv(before(3)[len(before(0)) :].sample(frac=1, random_state=0)), self.schema)
        self.applicants = later[self.live.predict(later) < self.cutoff][:applicants]

    @cached_property
    def refits(self) -> dict[tuple[int, int | None], Model]:
        """The refits by their number and, for those of a stand-in, by their child's."""
        plan = plan_refits(self.live, self.points, self.is_good, seed=0)
        files = {
            key: fit_refit(self.live, plan, self.points, self.is_good, *key)
            for key in fits_needed(DEFAULT_REFITS, on_new_loans=True)
        }
        return {key: Model(content, self.schema, "1", self.cutoff) for key, content in files.items()}

    @cached_property
    def variants(self) -> list[tuple[Model, float]]:
        return [
            (self.live, 1.0),
            *((refit, 1.0) for (_, child), refit in self.refits.items() if child is None),
        ]

    @cached_property
    def explainer(self) -> Explainer:
        return self._explainer(self.live, self.variants)

    def _explainer(self, model: Model, variants: list[tuple[Model, float]]) -> Explainer:
        sample = np.random.default_rng(0).permutation(self.points)[:REFERENCE_ROWS]
        return Explainer(model, variants, RememberedReasons(model, sample))

    def validation(self) -> DoubleBootstrap:
        stand_ins = [self.refits[number, None] for number, child in self.refits if child == 0]

        def explainer_of(fold: int) -> Explainer:
            own = [(refit, 1.0) for (number, _), refit in self.refits.items() if number == fold]
            return self._explainer(stand_ins[fold], own)

        return DoubleBootstrap(self.live, self.variants, stand_ins, explainer_of, self.settings)

    def plans_at(self, tau: float, laxer: dict[int, Plan] | None) -> dict[int, Plan]:
        """Return the applicants' robust plans at a τ. Their plans at a `laxer` one spare some searches."""
        plans = {number: plan for number, plan in (laxer or {}).items() if plan.risk < tau}
        numbers = [n for n in laxer or range(len(self.applicants)) if n not in plans]
        rows, settings = list(map(self.schema.row, self.applicants[numbers])), replace(self.settings, tau=tau)
        found = robust_plans(self.explainer, rows, settings)
        return plans | {numbers[index]: plan for index, plan in found.items()}

    def kept(self, plans: dict[int, Plan]) -> dict[str, float]:
        """Return the shares of the plans that the retrains approve, by the library's own scores.

        Each share is taken at the advised values and at the ranges' far ends, and the lower one counts.
        """
        advised = np.array([self.schema.point(plan.counterfactual) for plan in plans.values()])
        furthest = far_ends(self.schema, list(plans.values()), self.applicants[list(plans)])
        ends = [self._as_inputs(points) for points in (advised, furthest)]
        scores = np.array([[retrain.score(inputs) for retrain, _ in self.retrains] for inputs in ends])
        shares = (scores >= np.array([[cutoff] for _, cutoff in self.retrains])).mean(2)
        return {
            "kept": float(shares.mean(1).min()),
            "worst retrain": float(shares.min()),
            "old cutoff": float((scores >= self.cutoff).mean((1, 2)).min()),
        }

    def _as_inputs(self, points: Array) -> Array:
        return np.array([[row[name] for name in COLUMNS] for row in map(self.schema.row, points)], float)


def promised(lender: Lender) -> dict[float, tuple[float, float]]:
    """Return, for each target, the validity that is granted and its τ. That is the best one within reach."""
    validation, granted, pilot = lender.validation(), {}, Study([])
    for target in TARGETS:
        # The targets share their pilot, whose applicants are the same.
        rows = draw_sample(validation, lender.points, applicants_for(target)).rows
        study = pilot = Study(rows, pilot_taus=pilot.pilot_taus, pilot=pilot.pilot)
        while study.begin_next_tau(validation, target):
            study.advance(validation, study.waiting)
        validity = min(target, best_validity(points := study.points(validation)))
        if validity and (point := choose(points, validity)):
            granted[target] = validity, point.tau
    return granted


def cost_ratio(ours: dict[int, Plan], others: dict[int, Plan]) -> float:
    """Compare the costs of the applicants who get advice either way."""
    both = ours.keys() & others.keys()
    own, other = (max(sum(plans[number].cost for number in both), 1e-9) for plans in (ours, others))
    return own / other


def measure(lender: Lender) -> list[dict[str, Any]]:
    """Return a record for each promise. The best τ in hindsight is interpolated between those tried."""
    if not (granted := promised(lender)):
        return []
    highest, least = granted[max(granted)]
    taus = {float(expit(logit(min(least, 0.49)) * share)) for share in HINDSIGHT_SHARES if share != 1}
    promised_taus = {tau for _, tau in granted.values()}
    tried, kept, records, plans = dict[float, dict[int, Plan]](), dict[float, float](), [], None
    for tau in sorted(taus | promised_taus, reverse=True):
        if tau in promised_taus or max(kept.values(), default=0) < highest:
            if not (plans := lender.plans_at(tau, plans)):
                break
            tried[tau], kept[tau] = plans, lender.kept(plans)["kept"]
    for target, (validity, tau) in granted.items():
        if not (ours := tried.get(tau)):
            continue
        record = {"target": target, "tau": tau, "promised": validity, **lender.kept(ours), "plans": len(ours)}
        record |= {"covered": len(ours) / len(lender.applicants), "cost ratio": None}
        first = next((place for place, each in enumerate(kept.values()) if each >= validity), None)
        if first is not None:
            gap = list(tried)[max(first - 1, 0) : first + 1]
            costs = [1 / cost_ratio(ours, tried[each]) for each in gap]
            record["cost ratio"] = 1 / float(np.interp(validity, [kept[each] for each in gap], costs))
            record["hindsight"] = float(np.interp(validity, [kept[each] for each in gap], gap))
        records.append(record)
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="has lending_club_2007_2011.csv.gz")
    parser.add_argument("--cache", type=Path, required=True, help="where finished runs are kept")
    parser.add_argument("--kinds", nargs="+", choices=lenders.RECIPES, default=list(lenders.RECIPES))
    parser.add_argument("--dates", nargs="+", default=DATES)
    parser.add_argument("--loans", type=int, default=10_000, help="the most that a model is trained on")
    parser.add_argument("--applicants", type=int, default=120, help="how many a promise is tried on")
    arguments = parser.parse_args()
    history = pd.read_csv(arguments.folder / "lending_club_2007_2011.csv.gz", parse_dates=["issue_d"])
    arguments.cache.mkdir(parents=True, exist_ok=True)
    shares = ["promised", "kept", "worst retrain", "old cutoff", "covered"]
    columns = ["model", "date", "target", *shares, "cost ratio", "τ", "τ in hindsight", "CPU s"]
    print(f"| {' | '.join(columns)} |\n{'| --- ' * len(columns)}|")
    for date, kind in product(arguments.dates, arguments.kinds):
        path = arguments.cache / f"{kind}-{date}-{arguments.loans}-{arguments.applicants}.json"
        if not path.exists():
            began = time.process_time()
            records = measure(Lender(history, kind, date, arguments.loans, arguments.applicants))
            path.write_text(json.dumps({"promises": records, "seconds": time.process_time() - began}))
        run = json.loads(path.read_text())
        for record in run["promises"]:
            cells = [kind, date, f"{record['target']:.0%}", *(f"{record[name]:.1%}" for name in shares)]
            cells += [f"{record['cost ratio']:.2f}" if record["cost ratio"] else "", f"{record['tau']:.3}"]
            cells.append(f"{record['hindsight']:.3}" if "hindsight" in record else "")
            print(f"| {' | '.join(cells)} | {run['seconds']:.0f} |", flush=True)


if __name__ == "__main__":
    main()
