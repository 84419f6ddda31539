"""Follow points down trees whose nodes test for an interval of bins, while a file is read and checked."""

import numpy as np

from core.arrays import Indices
from core.compiling import compiled


def find_leaves(bins: Indices, roots: Indices, missing_bin: Indices, *nodes: Indices) -> Indices:
    """Return the `[n, trees]` leaves that points with these `[n, C]` bins reach.

    `nodes` are six arrays: each node's column, its first and its last bin, and the next node for a bin
    between those, for any other, and for the column's `missing_bin`. A leaf leads to itself.
    """
    table = np.column_stack(nodes).astype(np.intp)
    if not 0 <= table[:, 0].min() <= table[:, 0].max() < bins.shape[1]:
        raise ValueError("A node tests a column that the points lack.")
    return _walk(table, *(np.array(each, np.intp, order="C") for each in (bins, roots, missing_bin)))


@compiled
def _walk(nodes: Indices, bins: Indices, roots: Indices, missing_bin: Indices) -> Indices:
    leaves = np.empty((len(bins), len(roots)), np.intp)
    for tree in range(len(roots)):
        for row in range(len(bins)):
            at = roots[tree]
            while nodes[at, 3] != at:
                found = bins[row, nodes[at, 0]]
                way = 3 if nodes[at, 1] <= found <= nodes[at, 2] else 4
                at = nodes[at, 5 if found == missing_bin[nodes[at, 0]] else way]
            leaves[row, tree] = at
    return leaves
