"""The tuning of the lever solver. `benchmarks/drafted_plans.py` chose these values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LeverOptions:
    # The solver takes a problem if `least_values` on each side of a lever make at most so many points.
    most_points: int = 6000
    least_values: int = 4
    # The points of a fine grid of one month, of a coarse grid of one month, and of all months in one call.
    fine_points: int = 1000
    coarse_points: int = 100
    block_points: int = 1000
    # A plan is improved in at most so many rounds, and until a round saves less than this share of its cost.
    rounds: int = 8
    least_saving: float = 0.01
    # A sampled risk is estimated on so many samples, which may be off by `doubt`, in log-odds.
    samples: int = 48
    doubt: float = 0.03
    # Where the estimates would run a model more often than `most_runs`, so many `probes` first show how high
    # the live model's margin has to be. `slack` is allowed for what the probes missed, in log-odds.
    most_runs: int = 3000
    probes: int = 16
    slack: float = 0.1
    # Where τ is out of reach, the risk is estimated at so many of the approved points.
    compromises: int = 48


OPTIONS = LeverOptions()
