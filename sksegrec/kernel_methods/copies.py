"""Find the samples that are copies of one another, from their kernel or features alone.

An image that is cropped, resized or saved again lies much nearer to its original than any two
distinct images lie to each other. Single linkage shows such copies as a cluster with a wide gap
round it. Similar images form clusters too, but their distances grow without a gap.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import squareform
from sklearn.utils.extmath import randomized_svd

# All distances here are squared.
_ROUNDING = 1e-9
_NARROWEST_GAP = 0.8
_CHANCE_GAPS = 2.0
_NEIGHBOURS = 20
_BLOCK = 3000


def find_copies(
    inputs: np.ndarray,
    codes: np.ndarray | None = None,
    *,
    linear: bool = False,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Number the samples from 0, so that copies share a number.

    ``inputs`` is a square kernel, or features if ``linear``. Give the class numbers as ``codes``:
    without them, a class that lies far from all others looks like copies of one image. Samples
    whose ``weights`` are zero take no part, and get numbers of their own.
    """
    codes = np.zeros(len(inputs), np.int64) if codes is None else codes
    numbers = np.arange(len(inputs))
    used = numbers.copy() if weights is None else np.flatnonzero(weights)
    for rows in _blocks(inputs, codes, used) if linear else [used]:
        if linear:
            centred = inputs[rows] - inputs[rows].mean(axis=0, dtype=np.float64)
            found = _copies_in(centred @ centred.T, codes[rows])
        else:
            found = _copies_in(inputs[np.ix_(rows, rows)], codes[rows])
        numbers[rows] = rows[np.unique(found, return_index=True)[1]][found]
    return np.unique(numbers, return_inverse=True)[1]


def unless_all_one(groups: np.ndarray) -> np.ndarray | None:
    """Return groups numbered from 0, or None if there is only one: it could not be left out."""
    return groups if groups.any() else None


def evidence_weights(weights: np.ndarray, codes: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Rescale each class's weights, so that they sum to its number of distinct samples.

    Repeating or weighting a class makes it more likely, but no better known. A model that took it
    for better known would draw it too tightly, and miss its new members.
    """
    distinct = np.unique(np.column_stack([codes, copies])[weights > 0], axis=0)
    return weights * (np.bincount(distinct[:, 0]) / np.bincount(codes, weights))[codes]


def _blocks(features: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halve a large set by class, or else across its longest axis, so that time stays linear."""
    if len(rows) <= _BLOCK:
        yield rows
        return
    classes = np.unique(codes[rows])
    if len(classes) > 1:
        lower = codes[rows] < classes[len(classes) // 2]
        halves = [rows[lower], rows[~lower]]
    else:
        centred = features[rows] - features[rows].mean(axis=0)
        along = randomized_svd(centred, 1, n_iter=2, random_state=0)[0][:, 0]
        halves = np.array_split(rows[np.argsort(along)], 2)
    for half in halves:
        yield from _blocks(features, codes, half)


def _copies_in(kernel: np.ndarray, codes: np.ndarray) -> np.ndarray:
    squares = kernel.diagonal()
    distances = squares[:, None] - kernel
    distances = np.maximum(distances + distances.T, 0)
    firsts = (distances <= _ROUNDING * np.abs(squares).max()).argmax(axis=1)
    distinct, twins = np.unique(firsts, return_inverse=True)
    if len(distinct) < 3:
        return twins
    return _tight_clusters(distances[np.ix_(distinct, distinct)], codes[distinct])[twins]


def _tight_clusters(distances: np.ndarray, codes: np.ndarray) -> np.ndarray:
    from scipy.cluster.hierarchy import linkage  # Predicting should not wait for it.

    n = len(distances)
    merges = linkage(squareform(distances, checks=False), "single")
    children = merges[:, :2].astype(np.int64)
    # For each sample and then each cluster: its longest inner link, and its shortest outer one.
    inner, outer = np.append(np.zeros(n), merges[:, 2]), np.zeros(2 * n - 1)
    outer[children] = merges[:, 2:3]
    gap = min(_NARROWEST_GAP, np.exp(-_CHANCE_GAPS * _usual_gap(distances)))
    tight = (inner < gap * outer) & _is_minority(children, codes)
    # Two kinds within a class have a gap between them too, but their members are no nearer to
    # each other than distinct images usually are.
    usual = np.median(outer[np.unique(_largest(tight, children))])
    tight &= inner < _NARROWEST_GAP * usual
    return np.unique(_largest(tight, children), return_inverse=True)[1]


def _usual_gap(distances: np.ndarray) -> float:
    """Return the mean log-ratio of the distances to a second and a first neighbour, by chance.

    It is large in few dimensions. For scattered points, k times the log-ratio between neighbours
    k + 1 and k has one exponential distribution for every k, so its median ignores real gaps.
    """
    count = min(_NEIGHBOURS, len(distances) - 1)
    nearest = np.sort(np.partition(distances, count, axis=1)[:, : count + 1], axis=1)[:, 1:]
    gaps = np.diff(np.log(nearest + 1e-300), axis=1) * np.arange(1, count)
    return np.median(gaps) / np.log(2)


def _is_minority(children: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Tell for each sample and cluster whether it holds at most two thirds of every class."""
    n, sizes = len(codes), np.bincount(codes)
    counts = np.zeros((2 * n - 1, len(sizes)), np.int32)
    counts[np.arange(n), codes] = 1
    for cluster, (left, right) in enumerate(children, n):
        counts[cluster] = counts[left] + counts[right]
    return np.max(counts - np.maximum(2 * sizes // 3, 1), axis=1) <= 0


def _largest(tight: np.ndarray, children: np.ndarray) -> np.ndarray:
    """Return the largest tight cluster that holds each sample, or else the sample itself."""
    n = len(children) + 1
    owners = np.arange(len(tight))
    for cluster in range(len(tight) - 1, n - 1, -1):
        if tight[owners[cluster]]:
            owners[children[cluster - n]] = owners[cluster]
    return owners[:n]
