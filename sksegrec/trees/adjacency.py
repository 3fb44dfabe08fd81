"""Two ways to direct a region adjacency graph, which a recursive network cannot read as it is."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order


def _matrix(pairs: np.ndarray, count: int) -> csr_array:
    return csr_array((np.ones(len(pairs)), tuple(pairs.T.astype(np.int32))), shape=(count, count))


def as_dag(pairs: np.ndarray, count: int, root: int) -> np.ndarray:
    """Return every adjacency as an edge from the earlier to the later region of one search."""
    rank = np.argsort(breadth_first_order(_matrix(pairs, count), root, return_predecessors=False))
    return pairs[rank[pairs[:, 0]] < rank[pairs[:, 1]]]


def as_forest(pairs: np.ndarray, count: int) -> np.ndarray:
    """Return the edges of one breadth-first tree a region.

    Node ``i`` stands for region ``i % count``, and the first ``count`` nodes are the roots.
    """
    matrix, edges = _matrix(pairs, count), []
    for root in range(count):
        order, parents = breadth_first_order(matrix, root)
        nodes = (np.arange(count) - root) % count * count + np.arange(count)
        edges.append(np.column_stack([nodes[parents[order[1:]]], nodes[order[1:]]]))
    return np.concatenate(edges)
