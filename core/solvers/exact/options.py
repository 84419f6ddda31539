"""The tuning of the exact solver. The benchmarks chose these values, and no request can set them."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Work:
    """The limits of one mixed-integer program, beside the deadline."""

    # The most coefficients that it may have. A larger program is not solved, and proves nothing.
    entries: int
    # Its branch and bound stops after this many nodes, or after this many improving solutions.
    nodes: int = 2**31 - 1
    solutions: int = 2**31 - 1


@dataclass(frozen=True)
class ExactOptions:
    # These limits hold for `prove` with a deadline, for `prove` without one, and for an applicant whom the
    # search left without advice.
    proving: Work = Work(entries=1_000_000)
    proving_in_jobs: Work = Work(entries=200_000, nodes=2000)
    refuting: Work = Work(entries=60_000, nodes=100, solutions=1)
    # With `soonest`, features that age need a program for each month. If there are more months than this, no
    # bound is given.
    months: int = 120
    # How often a program is solved again, with finer bins, where it got a derived feature wrong.
    refinements: int = 10
    # Advice is proved where its cost is within this share of the bound.
    proved_gap: float = 1e-3
    # Every row is this much wider than it should be, in units of its largest coefficient. That is ten times
    # HiGHS' tolerance, which therefore cannot cut a point off.
    widening: float = 1e-5
    # A coefficient below `least_coefficient`, in the same units, is taken out of its row. A range above
    # `endless` counts as infinite.
    least_coefficient: float = 1e-8
    endless: float = 1e30
    # A move of more steps than this is taken to be continuous.
    most_steps: int = 10_000
    # A squared effort is bounded by tangents. These are the first and the last share of its range at which
    # they touch it, and their number.
    tangents: tuple[float, float, int] = (0.01, 1, 100)
    # A variant's penalty is computed at `penalty_points` totals, and bounded from below by lines. Their
    # slopes run from the first to the second share of its steepest slope, and the third number counts them.
    # The loss behind a penalty may be off by `loss_error`.
    penalty_points: int = 4096
    penalty_slopes: tuple[float, float, int] = (1, 1e-3, 48)
    loss_error: float = 1e-6
    # A number without a step goes further by each of these shares of its change in turn, until the rounded
    # point is approved.
    overshoots: tuple[float, ...] = (0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
    # HiGHS' own options. It starts from a good solution, so its search for others would only cost time.
    highs: Mapping[str, bool | float] = field(
        default_factory=lambda: {
            "output_flag": False,
            "threads": 1,
            "mip_rel_gap": 2e-4,
            "mip_abs_gap": 0.0,
            "dual_feasibility_tolerance": 1e-9,
            "mip_heuristic_effort": 0.0,
            "mip_heuristic_run_feasibility_jump": False,
            "mip_heuristic_run_rins": False,
            "mip_heuristic_run_rens": False,
            "mip_heuristic_run_root_reduced_cost": False,
            "mip_detect_symmetry": False,
        }
    )


OPTIONS = ExactOptions()
