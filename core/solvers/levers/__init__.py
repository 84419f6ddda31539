"""The search for applicants who have few levers. A *lever* is a feature that a step of theirs can change.

With so few, the solver can try round values of them in order of cost. That needs only the model's scores, and
keeps any formula, rule or budget, since a candidate that breaks one is simply dropped.

1. `grids.py` lists candidates: every combination of the levers' values, or of evenly spaced ones where those
   are too many. It drops those that break a limit (`limits.py`), or that the live model declines.
2. `screening.py` finds the first of them that passes. Only the cheapest have their risk measured, and those
   whose live score makes it likely that they pass.
3. `solver.py` goes from coarse grids to fine ones.
4. `soonest.py` finds the soonest plan. It tries a coarse grid of many months at once, and then fine grids of
   the months before the first that passed.
"""
