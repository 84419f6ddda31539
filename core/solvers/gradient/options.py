"""The tuning of the gradient solver. The benchmarks chose these values, and no request can set them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class GradientOptions:
    # Descent. It takes this many steps after the first: `smooth_steps` where noise smooths the network's
    # kinks, and `kinked_steps` where it does not.
    smooth_steps: int = 4
    kinked_steps: int = 14
    # The descent has not converged if its last step missed the margin by this share of the first deficit.
    convergence: float = 0.04
    # The damping of the second step and of the last step, for each norm.
    damping: dict[str, tuple[float, float]] = field(
        default_factory=lambda: {"l1": (1.0, 2.0), "l2": (0.5, 1.0), "linf": (1.0, 3.0)}
    )
    # On kinks ℓ1 swings from feature to feature, unless its last steps are damped much more.
    kinked_damping: dict[str, tuple[float, float]] = field(default_factory=lambda: {"l1": (0.2, 12.0)})
    # The newest gradient's share in the running mean. The mean follows a ridge that single gradients would
    # zigzag across.
    fresh_share: float = 0.6
    # After a step, the damping is multiplied by `a + b · miss`, where these are `a` and `b`, and `miss` is
    # how far the step missed the margin, as a share of the first deficit.
    damping_update: tuple[float, float] = (0.4, 15.0)
    # All of those factors together change the damping by at most this factor.
    damping_range: float = 16.0
    # Rounding to the features' steps is harmless below this share of the descent's gain.
    harmless_rounding: float = 0.01

    # Line search. It evaluates the full risk at most this often.
    line_steps: int = 6
    # A saving below this share of the cost is not worth another evaluation. The share doubles with each one.
    line_tolerance: float = 0.008
    # A correction aims past the boundary by this share of itself, since the slope is only an estimate.
    overshoot: float = 0.2
    # The least margin, in log-odds. It allows for the last bits of a risk to differ between a batch and a
    # single point.
    least_margin: float = 1e-4

    # Refinement. It linearizes the margin at most this often.
    rounds: int = 14
    # The first round's damping, and the factor by which it grows. It starts weak, so that it does not decide
    # which level of a feature is taken.
    round_damping: tuple[float, float] = (0.15, 1.7)
    # A step aims past the boundary by the first number, as a share of its gain. That share grows by the
    # second number after each point that fell short.
    aim: tuple[float, float] = (0.003, 1.6)
    # Refinement ends when the next point promises to save less than this share of the cost.
    least_saving: float = 0.015
    # It also ends after this many rounds in a row that neither reach the margin nor come nearer to it.
    patience: int = 2

    # The working set. Among the features with levels, it keeps this many with the most gain per cost, and
    # this many with the most gain.
    level_features: tuple[int, int] = (3, 2)
    # A feature with more than twice so many levels keeps this many by each of those two measures.
    levels: int = 6
    # An ordinal also keeps the levels at these distances either way, so that the rounds can close in on any.
    level_distances: tuple[int, ...] = (1, 2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100, 150, 230, 350, 500)
    # How many numeric features are kept under a sparse norm. Other norms spread a plan over many features,
    # and keep twice as many.
    numbers: int = 32
    # Up to so many entries stay after they have left the working set, which keeps the rounds from cycling.
    stale_entries: int = 32

    # Branch and bound. It visits at most `nodes` nodes, and at most `improving_nodes` after it has found a
    # solution.
    nodes: int = 200
    improving_nodes: int = 24
    # A branch that can gain less than this share of the objective is not worth its nodes.
    gap: float = 0.01
    # A step that costs less than this share of the advice is rounded, and not branched on.
    fine_step: float = 0.004
    # Where more values than this lie between steps, half of them are rounded before any is branched on.
    many_steps: int = 12
    # What a shortfall of the margin costs, relative to buying it with the feature that gives most.
    shortfall_price: float = 300.0

    # Restart. Each feature is moved up and down by these shares of the incumbent's cost.
    restart_lengths: tuple[float, ...] = (0.12, 0.25, 0.4, 0.55, 0.7, 0.9)
    # The work of a restart grows with the square of the features, so a model with more than this many has
    # none.
    restart_features: int = 100
    # This many single moves are joined to others, and this many pairs and triples are scored.
    beam_width: int = 32
    # The best `finalists` of those plans are then judged by their risk, on `finalist_samples` samples.
    finalists: int = 6
    finalist_samples: int = 16
    # A plan is worth a restart if it has `restart_gain` of the incumbent's gain and, at its own cost per
    # gain, would save `restart_saving` of the cost.
    restart_gain: float = 0.8
    restart_saving: float = 0.06

    # An applicant with at most so many points to choose from also gets a local search.
    few_choices: float = 1e6


OPTIONS = GradientOptions()
