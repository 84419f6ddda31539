"""The tuning of the black-box solver. The benchmarks chose these values, and no request can set them."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class BlackBoxOptions:
    # The search tries at most `rounds` centers, and ends once `patience` in a row bring no progress.
    rounds: int = 16
    patience: int = 2
    # A round makes progress if it saves `least_saving` of the cost. Before any point passes, it does if it
    # gains `least_climb` of the margin that is lacking.
    least_saving: float = 0.02
    least_climb: float = 0.1
    # How many single moves a round measures. The key says whether gains are read off the trees' leaves, and
    # whether a margin takes many runs of a model.
    moves: dict[tuple[bool, bool], int] = field(
        default_factory=lambda: {
            (True, False): 1000,
            (True, True): 400,
            (False, False): 800,
            (False, True): 200,
        }
    )
    # How many plans are scored at a time: where each takes one run of a model, and where it takes many.
    plans: tuple[int, int] = (16, 5)
    # How often a round asks for plans.
    tries: int = 3
    # Evenly spaced candidates lie at shares `(i / n) ** crowding` of the way, so are dense near the center.
    crowding: float = 2.5
    # How many noisy copies of a point are used for a gain from the leaves, for a gain from the model, and for
    # an estimate of the margin.
    leaf_samples: int = 16
    gain_samples: int = 12
    margin_samples: int = 48
    # The most evaluations of the full risk after one batch of estimates.
    checks: int = 3
    # How many random points are tried where nothing else was found. The second number holds where an approved
    # point is known and each margin takes many runs of a model.
    random_points: tuple[int, int] = (512, 64)
    # In a large space, the points that are cheaper than the incumbent are listed only if they are this few.
    # They are scored `batch` at a time.
    few_points: int = 1000
    batch: int = 128
    # Repairing one rule can break the next. A chain of repairs is at most `repair_passes` long, and
    # `repair_ways` ways to repair each point are kept.
    repair_passes: int = 5
    repair_ways: int = 4


OPTIONS = BlackBoxOptions()
