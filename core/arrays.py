"""The types of numpy's arrays, and how two arrays with missing values are compared."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


def differs(first: Array, second: Array) -> Mask:
    """Return where two arrays are unequal. Two missing values, which are NaN, count as equal."""
    return (first != second) & ((first == first) | (second == second))
