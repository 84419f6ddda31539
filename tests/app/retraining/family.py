"""A linear model whose retrains shift its logit, so that who approves what has a closed form."""

import numpy as np

from tests.app.harness import ok
from tests.core.networks import dense, unit_features

ROW = {"x0": 0.2, "x1": 0.3}
# A risk that is the live model's loss, so that an answer's logit is that of 1 − τ.
LOSS = {"source": "uniform", "spread": 1e-6}


def shifted(shift, weights=(8, 4)):
    return dense([(np.array(weights)[:, None], [shift - 6])])


def logit_of(row):
    return 8 * row["x0"] + 4 * row["x1"] - 6


def applicants_csv(count):
    """All are declined, and each has an `id`."""
    points = np.random.default_rng(0).uniform(0, 0.45, (count, 2))
    return "\n".join(
        ["id,x0,x1", *(f"A-{n},{x0:.3f},{x1:.3f}" for n, (x0, x1) in enumerate(points))]
    ).encode()


class Family:
    """A newly registered model, with a variant for each named shift."""

    def __init__(self, service, **shifts):
        self.service = service
        self.id = service.register(shifted(0), features=unit_features(2), cutoff=0.5)["id"]
        self.variants = f"/v1/models/{self.id}/variants"
        for name, shift in shifts.items():
            ok(self.add(name, shifted(shift)), 201)

    def add(self, name, content, **fields):
        body = {"name": name, "file_id": self.service.upload(content), **fields}
        return self.service.post(self.variants, json=body)

    def promote(self, name, **gate):
        return self.service.post(f"{self.variants}/{name}/promote", json=gate or None)

    def ask(self, **settings):
        return self.service.ask(self.id, ROW, **settings)

    def risk(self, counterfactual=ROW, **settings):
        body = {"model_id": self.id, "counterfactual": counterfactual, **settings}
        return ok(self.service.post("/v1/risk", json=body))

    def start(self, kind, **fields):
        return self.service.post(f"/v1/{kind}", json={"model_id": self.id, **fields})

    def run(self, kind, **fields):
        """A job that has ended, as its own route shows it."""
        job = self.service.ended(ok(self.start(kind, **fields), 202))
        return ok(self.service.get(f"/v1/{kind}/{job['id']}"))

    def calibrate(self, applicants=12, **fields):
        return self.run("calibrations", file_id=self.service.upload(applicants_csv(applicants)), **fields)
