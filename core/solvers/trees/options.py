"""The tuning of the tree solver. The benchmarks chose these values, and no request can set them."""

from typing import NamedTuple


class TreeOptions(NamedTuple):
    """The tree solver's tuning. It is a named tuple, since compiled code cannot read a dataclass."""

    # The search tries at most `centers` centers. It ends once `patience` in a row bring no progress, or
    # `noisy_patience` under noise.
    centers: int = 30
    patience: int = 6
    noisy_patience: int = 4
    # The patience where rules or derived features link the changes, whose gains then add up less well.
    linked_patience: int = 12
    # The patience while no point passes yet.
    climbing_patience: int = 2
    # A center makes progress if it saves `least_saving` of the cost. Before any point passes, it does if it
    # gains `least_climb` of the margin that is lacking.
    least_saving: float = 0.003
    least_climb: float = 0.05
    # A point may cost this many times as much as the incumbent, and still be worth improving.
    reach: float = 1.2
    # A further unit of margin is taken to cost `price` times what the incumbent paid per unit. The incumbent
    # counts as having bought at least `least_deficit` units.
    price: float = 1.6
    least_deficit: float = 0.05
    # In choosing a center, a surplus of margin is worth this share of its price.
    surplus_worth: float = 0.7
    # In choosing a center, each earlier one that changed the same features counts against it by this share of
    # the incumbent's cost.
    repeat_charge: float = 0.1
    # One plan aims past the target by `overshoot` of the gain that is lacking, plus `least_overshoot`.
    overshoot: float = 0.15
    least_overshoot: float = 0.01
    # Under noise, one plan lengthens all of the center's changes. It does so by `stretch` times the share of
    # the gain that is lacking, plus `least_stretch`.
    stretch: float = 2.0
    least_stretch: float = 0.01
    # Each of the center's `bans` costliest changes is left out of one plan, and `linked_moves` moves of
    # linked features are tried alone.
    bans: int = 2
    linked_moves: int = 10
    # The most starting points from leaves, and the most nodes that are visited to find them.
    seeds: int = 6
    seed_steps: int = 30_000
    # Between thresholds, the moves lie apart by `spacing` of their distance from the origin, and by at least
    # `least_spacing` of the room on their side.
    spacing: float = 0.15
    least_spacing: float = 0.004
    # At the end, a change that does not stop at a threshold is bisected this often: for a linked feature, and
    # under noise.
    linked_halvings: int = 14
    noisy_halvings: int = 2
    # Gains are measured on `gain_samples` noisy copies of a point, and smoothed over `quantiles` quantiles of
    # the moving feature's own noise. A margin is measured on `margin_samples` copies.
    gain_samples: int = 16
    quantiles: int = 8
    margin_samples: int = 128
    # Approval and the risk both steer while the totals that they lack differ by about this much.
    blend: float = 0.03
    # The search runs at most `corrections` times for one target. Once a point passes, a run has
    # `correcting_centers` centers, and a risk margin below `tight_margin` ends the runs.
    corrections: int = 5
    correcting_centers: int = 2
    tight_margin: float = 0.012
    # After verification has refused a point, the next run raises the cutoff past it by at most this many
    # log-odds.
    largest_step: float = 0.05


OPTIONS = TreeOptions()
# For a second try under noise, where the first has reached no point that passes.
THOROUGH = TreeOptions(climbing_patience=6, quantiles=16, margin_samples=256)
