"""A replay of Lending Club from letters to results, and the speed of both at 100,000 letters.

    python -m benchmarks.returns FOLDER [--applicants 200] [--letters 100000]

LightGBM is fitted on the loans before July 2010 and declines a quarter, with an unedited draft. The next
quarter's declined get letters that are honored, and the model is retrained three months later. The applicants
and their defaults are real. What they do after the letter is simulated, and time passes by dating their
letters back. The service's results must equal a count made here, with LightGBM's own scores.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from dateutil.relativedelta import relativedelta

from benchmarks.drafted_plans import DECLINED_SHARE, NOT_INPUTS
from benchmarks.lenders import Trained, lightgbm
from benchmarks.letters import PARTY
from benchmarks.service import Service, serving
from model_store.database import Database, sqlite_url
from model_store.tables import letters, outcomes, returns

Json = dict[str, Any]

MODEL, GRACE_MONTHS, RETRAIN_MONTH = "club", 3, 3
# What an applicant does after the letter, and how often.
CONDUCT = {"follows": 0.5, "has a setback": 0.15, "half way": 0.1, "too late": 0.05, "stays away": 0.2}
# The digits with which a bureau or the lender reports what follows from the steps.
DIGITS = {"revol_util": 2, "dti": 1, "installment": 0}
COUNTS = ("sent", "returned", "followed", "approved", "honored", "loans", "defaults")


@dataclass
class Applicant:
    answer: Json
    letter: Json
    defaulted: bool
    conduct: str
    # They come back so many months after the letter.
    month: int


class Replay:
    def __init__(self, service: Service, database: Database, folder: Path) -> None:
        self.service, self.database, self.random = service, database, np.random.default_rng(0)
        loans = pd.read_csv(folder / "lending_club_2007_2011.csv.gz")
        self.names = [name for name in loans if name not in (*NOT_INPUTS, "defaulted")]
        past, later = loans[loans.issue_d < "2010-07"], loans[loans.issue_d < "2010-10"].tail(8000)
        self.old, self.new = (lightgbm(t[self.names].to_numpy(), t.defaulted == 0) for t in (past, later))
        self.quarter = loans[(loans.issue_d >= "2010-07") & (loans.issue_d < "2010-10")]
        scores = self.old.score(past[self.names].to_numpy())
        self.cutoff = round(float(np.quantile(scores, DECLINED_SHARE)), 3)
        self._register(past[self.names], scores)

    def _register(self, past: pd.DataFrame, scores: np.ndarray) -> None:
        service, model_file = self.service, self.service.upload(self.old.save())
        decision = {"format": "lightgbm", "favorable_class": "1", "cutoff": self.cutoff, "currency": "USD"}
        files = {"file_id": service.upload(past.to_csv(index=False).encode()), "model_file_id": model_file}
        draft = service.post("/v1/drafts", json=files | decision)
        self.features = [feature | {"reviewed": True} for feature in draft["features"]]
        party = {"name": "Example Bank", **PARTY}
        body = {name: draft[name] for name in ("rules", "monthly_budget_share")} | decision
        body |= {
            "id": MODEL,
            "file_id": model_file,
            "features": self.features,
            "defaults": draft["defaults"] | {"counteroffers": 0, "timeout_ms": 60_000},
            "reference_file_id": service.upload(past.assign(own=scores).to_csv(index=False).encode()),
            "score_column": "own",
            "scoring": {"missing_values": []},
            "creditor": party | {"jurisdiction": "us", "regulator": party | {"name": "Example Regulator"}},
            "honor": {"grace_months": GRACE_MONTHS},
        }
        service.post("/v1/models", json=body)
        variant = {"name": "retrained", "file_id": service.upload(self.new.save()), "weight": 0}
        service.post(f"/v1/models/{MODEL}/variants", json=variant)

    def approves(self, model: Trained, row: Json) -> bool:
        return bool(model.score(np.array([[row[name] for name in self.names]], float))[0] >= self.cutoff)

    def send_letters(self, count: int) -> list[Applicant]:
        scores = self.old.score(self.quarter[self.names].to_numpy())
        self.at_once, sent = self.quarter.assign(score=scores)[scores >= self.cutoff], []
        for number, loan in self.quarter[scores < self.cutoff].head(count).iterrows():
            body = {
                "model_id": MODEL,
                "input": json.loads(loan[self.names].to_json()),
                "reference": f"L{number}",
            }
            answer = self.service.post("/v1/counterfactuals", json=body)
            if not answer["holds"]:
                recipient = {"name": f"Applicant {number}", "address": PARTY["address"]}
                letter = self.service.post(
                    "/v1/letters", json={"counterfactual_id": answer["id"], "recipient": recipient}
                )
                conduct = str(self.random.choice(list(CONDUCT), p=list(CONDUCT.values())))
                months, delay = answer["months"] or 0, int(self.random.integers(GRACE_MONTHS))
                month = {"half way": months // 2, "too late": months + GRACE_MONTHS + 1}.get(
                    conduct, months + delay
                )
                conduct = conduct if answer["changes"] else "stays away"
                sent.append(Applicant(answer, letter, bool(loan.defaulted), conduct, month))
        return sent

    def row_on_return(self, applicant: Applicant) -> Json:
        """Return the row that a bureau would report: rounded, and aged by the months that really passed."""
        own, row = applicant.answer["input"], dict(applicant.answer["counterfactual"])
        for feature in self.features:
            name = feature["name"]
            if own[name] is None:
                continue
            if feature.get("ages_by"):
                row[name] = own[name] + feature["ages_by"] * applicant.month
            elif applicant.conduct == "half way":
                is_amount = feature.get("kind", "real") == "real" or feature.get("meaning") == "loan_amount"
                row[name] = round((own[name] + row[name]) / 2, 2) if is_amount else own[name]
                row[name] = round(row[name]) if feature.get("kind") == "integer" else row[name]
            elif name in DIGITS and row[name] != own[name]:
                row[name] = round(row[name], DIGITS[name])
        return row | self.setback(applicant)

    def setback(self, applicant: Applicant) -> Json:
        """Return what got worse for one who followed the plan, and then went bankrupt."""
        own = applicant.answer["input"]
        worse = {"pub_rec": (own["pub_rec"] or 0) + 1, "pub_rec_bankruptcies": 1}
        return worse if applicant.conduct == "has a setback" else {}

    def come_back(self, applicant: Applicant, live: Trained) -> tuple[Json, Json]:
        """Return the service's record, and what it must say."""
        back = relativedelta(months=applicant.month)
        days = {
            name: date.fromisoformat(applicant.letter[name]) - back for name in ("issued_on", "honored_until")
        }
        self.database.write(
            lambda c: c.execute(letters.update().filter_by(id=applicant.letter["id"]).values(days))
        )
        row, followed = self.row_on_return(applicant), applicant.conduct != "half way"
        # The letter's word is that the plan passes, with everything else unchanged.
        as_planned = applicant.answer["counterfactual"] | self.setback(applicant)
        is_owed = followed and applicant.conduct != "too late"
        is_owed = is_owed and (self.approves(self.old, row) or self.approves(self.old, as_planned))
        decision = "approved" if self.approves(live, row) else "honored" if is_owed else "declined"
        found = self.service.post("/v1/returns", json={"letter_id": applicant.letter["id"], "input": row})
        return found, {"followed": followed, "decision": decision}

    def retrain(self) -> None:
        audit = self.service.post("/v1/audits", json={"model_id": MODEL, "variant": "retrained"})
        while not audit["ended_at"]:
            time.sleep(0.5)
            audit = self.service.http.get(f"/v1/audits/{audit['id']}").json()
        print("Exposure before the promotion:", audit["result"]["exposure"])
        self.service.post(f"/v1/models/{MODEL}/variants/retrained/promote", json={})

    def run(self, count: int) -> list[Applicant]:
        sent, live, table = self.send_letters(count), self.old, []
        expected, decisions, wrong = Counter(sent=len(sent)), Counter[str](), 0
        for applicant in sorted((a for a in sent if a.conduct != "stays away"), key=lambda a: a.month):
            if applicant.month >= RETRAIN_MONTH and live is self.old:
                self.retrain()
                live = self.new
            found, truth = self.come_back(applicant, live)
            wrong += any(found[name] != value for name, value in truth.items())
            decisions[
                f"{applicant.conduct}: {found['decision']}{', as planned' * bool(found['as_planned'])}"
            ] += 1
            is_made = truth["decision"] != "declined"
            expected.update({truth["decision"]: 1, "returned": 1, "followed": int(truth["followed"])})
            expected.update(loans=int(is_made), defaults=int(is_made and applicant.defaulted))
            expected.update(kept=int(truth["followed"] and truth["decision"] == "approved"))
            table.append((applicant.letter["reference"], is_made, is_made and applicant.defaulted, None))
        table += [(f"L{loan.Index}", True, loan.defaulted, loan.score) for loan in self.at_once.itertuples()]
        content = pd.DataFrame(table, columns=["reference", "made", "defaulted", "score"]).to_csv(index=False)
        body = {"model_id": MODEL, "file_id": self.service.upload(content.encode()), "score_column": "score"}
        self.service.post("/v1/outcomes", json=body)
        results = self.service.http.get(f"/v1/models/{MODEL}/results").json()
        print(*(f"{n:>5}  {what}" for what, n in sorted(decisions.items())), sep="\n")
        print(*(f"{name:<9} {results[name]:>5}, counted {expected[name]:>5}" for name in COUNTS), sep="\n")
        for name in ("realized_validity", "followed_default_rate", "like_score_default_rate"):
            print(
                f"{name}: {results[name]:.3f}",
                "({min:.3f} to {max:.3f})".format(**results[f"{name}_interval"]),
            )
        assert not wrong, f"{wrong} returns differ from the independent decision."
        assert all(results[name] == expected[name] for name in COUNTS)
        assert results["realized_validity"] == expected["kept"] / expected["followed"]
        return [applicant for applicant in sent if applicant.answer["changes"]]


def add_records(database: Database, count: int) -> None:
    """Copy stored records under new references. Of the letters, 40% get a return and 20% a loan."""
    letter, back, loan = (
        database.read(lambda connection, table: connection.execute(table.select()).first(), table)._asdict()
        for table in (letters, returns, outcomes)
    )
    random, rows = np.random.default_rng(0), {table: [] for table in (letters, returns, outcomes)}
    for number in range(count):
        own = {"id": f"0{number:031}", "reference": f"C{random.integers(2**62)}"}
        day, score = date(2025, 1, 1) + timedelta(number % 730), random.uniform(0.8, 1)
        rows[letters].append(letter | own | {"applicant": own["reference"], "digest": None, "issued_on": day})
        if number % 5 < 2:
            decided = {"decision": "approved", "followed": True, "score": score, "tested_promise": 0.95}
            rows[returns].append(
                back | own | decided | {"applicant": own["reference"], "letter_id": own["id"]}
            )
        if number % 5 in (0, 4):
            # Every second loan was approved at once, so its reference has no letter.
            at_once = {"reference": f"D{number}", "score": score} if number % 5 else {}
            rows[outcomes].append(loan | own | {"is_made": True, "defaulted": number % 7 == 0} | at_once)
    for table, records in rows.items():
        database.transact(lambda connection, *given: connection.execute(*given), table.insert(), records)


def measure_speed(replay: Replay, applicants: list[Applicant], count: int) -> None:
    add_records(replay.database, count)
    service = replay.service

    def cpu_seconds(request: Callable[[Applicant], object], some: list[Applicant]) -> float:
        request(some[0])
        began = service.cpu_seconds()
        for applicant in some:
            request(applicant)
        return (service.cpu_seconds() - began) / len(some)

    def ask(applicant: Applicant) -> None:
        service.post("/v1/counterfactuals", json={"model_id": MODEL, "input": applicant.answer["input"]})

    def come_back(applicant: Applicant) -> None:
        named = {"model_id": MODEL, "reference": applicant.letter["reference"]}
        service.post("/v1/returns", json=named | {"input": replay.row_on_return(applicant)})

    answer, back = (cpu_seconds(request, applicants[:60]) for request in (ask, come_back))
    path = f"/v1/models/{MODEL}/results"
    results = cpu_seconds(lambda _: service.http.get(path).raise_for_status(), applicants[:2])
    print(f"With {count:,} more letters, in CPU time of all of the service's processes:")
    print(
        f"An answer {1000 * answer:.1f} ms, a return {1000 * back:.1f} ms: {back / answer:.2f} times as long."
    )
    print(f"The results {results:.2f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds lending_club_2007_2011.csv.gz")
    parser.add_argument("--applicants", type=int, default=200, help="the declined who are advised")
    parser.add_argument("--letters", type=int, default=100_000, help="the letters stored for the timing")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        url = sqlite_url(Path(folder) / "trex.db")
        with serving(data_dir=folder) as service, closing(Database(url)) as database:
            replay = Replay(service, database, options.folder)
            measure_speed(replay, replay.run(options.applicants), options.letters)


if __name__ == "__main__":
    main()
