"""Calibration: measure what each τ costs, and what share of retrained models approve its advice.

`sample` draws the declined applicants. A `study` then goes through the values of τ that `grid` picks for a
whole curve, or `aiming` for one promise. At each of them, `validation` searches for advice and has it judged
by models that the search never saw, and `curve` sums up the verdicts with the lower confidence bounds of
`bounds`. `locks` does the same for applicants who refuse to change a feature. `coverage` counts who gets the
promise, and `backtest` compares past promises with what later models kept. Only `validation` and `coverage`
load torch.
"""
