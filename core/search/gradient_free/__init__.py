"""A search for trees, and for any other graph that onnxruntime runs.

Around a *center* it measures what each single change would gain (`ladder`, `guide`), takes the gains to add
up, and solves that knapsack for cheap plans (`menu`). The plans are mended to keep the rules (`repair`) and
scored by the model itself (`trials`), and the best becomes the next center. Where few points are cheaper than
the answer, all of them are tried (`exhaustive`).
"""

from core.search.gradient_free.solver import search

__all__ = ["search"]
