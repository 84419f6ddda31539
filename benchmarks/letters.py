"""Mailings over HTTP: letters for each second of CPU time, and the memory that they take.

    python -m benchmarks.letters [--letters 2000 20000] [--logo FILE]

The applicants, their names and the scorecard are synthetic. Every notice has two pages, with a credit score.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.service import Service, serving

# Each feature's meaning, its highest value, the points that it has there, and how a plan may change it.
FEATURES = {
    "debt": ("revolving_balance", 20_000, -90, {"change": "decrease", "per_month": 600, "step": 100}),
    "savings": ("savings", 10_000, 50, {"change": "increase", "per_month": 300, "step": 100}),
    "income": ("income", 8000, 60, {"change": "none"}),
    "late": ("late_payments", 10, -60, {"change": "none"}),
}
BINS, BASE, CUTOFF = 10, 600, 600
PARTY = {"address": ["1 Main Street", "Peoria, IL 61602"], "phone": "(309) 555-0100"}
REPORT = {"agency": {"name": "Example Bureau", **PARTY}, "score_min": 300, "score_max": 850}
LOGO = (
    b'<svg xmlns="http://www.w3.org/2000/svg" width="300" height="80"><circle cx="40" cy="40" r="36"/></svg>'
)


def scorecard() -> bytes:
    lines = ["feature,bin,points", f"base,,{BASE}"]
    for name, (_, high, points, _) in FEATURES.items():
        edges = ["(-inf", *(f"[{high * n // BINS}" for n in range(1, BINS)), "[inf"]
        lines += [f'{name},"{edges[n]}, {edges[n + 1][1:]})",{points * n // BINS}' for n in range(BINS)]
    return "\n".join(lines).encode()


def applicants(count: int, seed: int) -> list[dict[str, Any]]:
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        row = {name: int(random.integers(high)) for name, (_, high, *_) in FEATURES.items()}
        bins = (
            points * (row[name] * BINS // high) // BINS for name, (_, high, points, _) in FEATURES.items()
        )
        rows.append(row | {"points": BASE + sum(bins)})
    return rows


def declines(count: int) -> list[dict[str, Any]]:
    rows = [row for row in applicants(4 * count + 100, count) if row["points"] < CUTOFF][:count]
    report = {"score_date": "2026-03-04", "key_factors": "Balances are too high; Too many inquiries"}
    return [
        row
        | report
        | {
            "name": f"Applicant {count}-{n}",
            "address": f"{n} Elm Street, Ada, OK 74820",
            "fico": 500 + n % 200,
        }
        for n, row in enumerate(rows)
    ]


def register(service: Service, logo: bytes) -> str:
    creditor = {"name": "Example Bank", "jurisdiction": "us", "logo_file_id": service.upload(logo), **PARTY}
    body = {
        "id": "card",
        "file_id": service.upload(scorecard()),
        "format": "points",
        "cutoff": CUTOFF,
        "currency": "USD",
        "features": [
            {"name": name, "meaning": meaning, "min": 0, "max": high, **limits}
            for name, (meaning, high, _, limits) in FEATURES.items()
        ],
        "reference_file_id": service.upload_rows(applicants(1000, 0)),
        "score_column": "points",
        "creditor": creditor | {"regulator": {"name": "Example Regulator", **PARTY}},
        "defaults": {"tau": 1, "months": 24, "include_reasons": True},
    }
    return service.post("/v1/models", json=body)["id"]


def run_job(service: Service, kind: str, body: dict[str, Any]) -> tuple[dict[str, Any], float, int]:
    """Return the job that has ended, the CPU seconds of all processes, and their most memory."""
    began, peak, job = service.cpu_seconds(), 0, service.post(f"/v1/{kind}", json=body)
    while not job["ended_at"]:
        time.sleep(1)
        job, peak = service.http.get(f"/v1/jobs/{job['id']}").json(), max(peak, service.resident_bytes())
    assert job["status"] == "succeeded", job
    return job, service.cpu_seconds() - began, peak


def download(service: Service, path: str) -> tuple[int, float, int]:
    began, peak, size = service.cpu_seconds(), 0, 0
    with service.http.stream("GET", path) as response:
        for part in response.raise_for_status().iter_bytes(2**22):
            size, peak = size + len(part), max(peak, service.resident_bytes())
    return size, service.cpu_seconds() - began, peak


def measure(service: Service, model_id: str, count: int) -> list[str]:
    def line(stage: str, seconds: float, peak: int) -> str:
        return f"  {stage:<22} {count / seconds:6.0f} a CPU second, {peak / 2**20:5.0f} MiB in all processes"

    body = {"model_id": model_id, "file_id": service.upload_rows(declines(count))}
    batch, *costs = run_job(service, "batches", body)
    lines = [f"{count:,} declines", line("advice", *costs)]
    mailing, *costs = run_job(service, "mailings", {"batch_id": batch["id"], "credit_report": REPORT})
    assert mailing["result"].get("issued") == count, mailing
    lines.append(line("letters", *costs))
    for format in ("pdf", "zip"):
        size, *costs = download(service, f"/v1/mailings/{mailing['id']}/document?format={format}")
        lines.append(line(f"one {format}, {size / count / 1000:.0f} kB each", *costs))
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--letters", type=int, nargs="+", default=[2000, 20_000], help="in each mailing")
    parser.add_argument("--logo", type=Path, help="an image in place of a plain disc")
    arguments = parser.parse_args()
    with serving() as service:
        model_id = register(service, arguments.logo.read_bytes() if arguments.logo else LOGO)
        # The first job starts the job process and loads the fonts.
        measure(service, model_id, 20)
        for count in arguments.letters:
            print(*measure(service, model_id, count), sep="\n", flush=True)


if __name__ == "__main__":
    main()
