"""What an ensemble's labellings agree on: the most typical labelling, and the boundary map."""

import numpy as np

from sksegrec.core.jit import compiled


@compiled
def boundary_probability(labels: np.ndarray) -> np.ndarray:
    """Return the share of (n, H, W) labellings in which a pixel differs from a 4-neighbour."""
    n, height, width = labels.shape
    counts = np.zeros((height, width), np.uint16)
    for labelling in labels:
        for y in range(height):
            up, row, down = (
                labelling[max(y - 1, 0)],
                labelling[y],
                labelling[min(y + 1, height - 1)],
            )
            count = counts[y]
            for x in range(width - 2):
                own = row[x + 1]
                count[x + 1] += (
                    (own != row[x])
                    | (own != row[x + 2])
                    | (own != up[x + 1])
                    | (own != down[x + 1])
                )
            for x, inner in ((0, 1), (width - 1, width - 2)):
                count[x] += (row[x] != row[inner]) | (row[x] != up[x]) | (row[x] != down[x])
    return counts / n


@compiled
def disagreements(labels: np.ndarray, n_modes: int) -> tuple[np.ndarray, np.ndarray]:
    """Compare (n, n_sites) labellings after the best matching of their modes.

    Returns the share of sites on which each pair disagrees, and the share expected of random
    labellings with the same cluster sizes.
    """
    n, n_sites = labels.shape
    observed, chance = np.zeros((n, n)), np.zeros((n, n))
    shares = np.zeros((n, n_modes))
    for first in range(n):
        for label in labels[first]:
            shares[first, label] += 1 / n_sites
        for end in range(1, n_modes):  # An insertion sort: numba's own takes seconds to compile.
            for i in range(end, 0, -1):
                low, high = shares[first, i - 1], shares[first, i]
                shares[first, i - 1], shares[first, i] = min(low, high), max(low, high)
    overlap = np.empty((n_modes, n_modes), np.int32)
    subsets = np.empty(1 << n_modes, np.int32)
    for first in range(n):
        for second in range(first):
            overlap[:] = 0
            for site in range(n_sites):
                overlap[labels[first, site], labels[second, site]] += 1
            expected = 1.0
            for mode in range(n_modes):
                expected -= shares[first, mode] * shares[second, mode]
            observed[first, second] = 1 - _best_assignment(overlap, subsets) / n_sites
            observed[second, first] = observed[first, second]
            chance[first, second] = chance[second, first] = expected
    return observed, chance


@compiled
def _best_assignment(gain: np.ndarray, best: np.ndarray) -> int:
    """Solve the assignment problem over subsets of columns, the quickest way for few modes."""
    best[0] = 0
    for subset in range(1, len(best)):
        row, top = -1, 0
        for column in range(len(gain)):
            row += (subset >> column) & 1
        for column in range(len(gain)):
            if (subset >> column) & 1:
                top = max(top, best[subset ^ (1 << column)] + gain[row, column])
        best[subset] = top
    return best[-1]


def medoid_and_stability(labels: np.ndarray, n_modes: int) -> tuple[int, float]:
    """Return the medoid labelling's index, and 1 minus the disagreement relative to chance."""
    observed, chance = disagreements(np.ascontiguousarray(labels), n_modes)
    # One labelling, or one cluster, gives no evidence of stability.
    stability = 1 - observed.sum() / chance.sum() if chance.sum() > 1e-6 else 0.0
    return int(observed.sum(axis=1).argmin()), max(stability, 0.0)
