"""The constrained solver for models that lower to torch.

`descent` solves the whole batch as if only the features' ranges held, and `landing` moves each result to
where the full check just passes. Where levels, rules or coarse steps matter, `refinement` takes over.
"""

from core.search.gradient.solver import search

__all__ = ["search"]
