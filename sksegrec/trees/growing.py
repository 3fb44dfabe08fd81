"""Region growing: Algorithms 1.1 and 1.2 of Bianchini, Maggini and Sarti."""

from collections.abc import Callable

import numpy as np

from sksegrec.core.jit import compiled

type Homogeneity = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

_VARIANCE_FLOOR = 1e-6
_SLOWEST_SHRINKAGE = 0.8


def inverse_variance(area: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the paper's homogeneity, one over each group's pooled colour variance."""
    return 1 / (variance + _VARIANCE_FLOOR)


def touching_pairs(regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs of 4-adjacent regions, both ways round, and their borders' lengths."""
    first = np.concatenate([regions[:, :-1].ravel(), regions[:-1].ravel()])
    second = np.concatenate([regions[:, 1:].ravel(), regions[1:].ravel()])
    differ = np.flatnonzero(first != second)
    first, second = first[differ], second[differ]
    return _distinct_pairs(np.concatenate([first, second]), np.concatenate([second, first]))


def _distinct_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    keys, counts = np.unique((first << 32 | second)[first != second], return_counts=True)
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]), counts


@compiled
def sum_rows(rows: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Return the sum of each group's rows."""
    sums = np.zeros((n_groups, rows.shape[1]))
    for i in range(len(rows)):
        for column in range(rows.shape[1]):
            sums[groups[i], column] += rows[i, column]
    return sums


@compiled
def sum_up_tree(rows: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Add each node's row to its parent's, in place; children come before their parents."""
    for child in range(len(parents)):
        for column in range(rows.shape[1]):
            rows[parents[child], column] += rows[child, column]
    return rows


def grow(
    colors: np.ndarray, leaves: np.ndarray, max_group_size: int, homogeneity: Homogeneity, stop: int
) -> list[np.ndarray]:
    """Merge regions while at least ``stop`` remain; return each round's new region of each old."""
    pixels = colors.reshape(-1, 3) / 255
    moments = np.column_stack([np.ones(len(pixels)), pixels, np.einsum("ij,ij->i", pixels, pixels)])
    sums = sum_rows(moments, leaves.ravel(), int(leaves.max()) + 1)
    pairs, _ = touching_pairs(leaves)
    rounds = []
    while len(sums) >= stop:
        groups = _merge_once(sums, pairs, max_group_size, homogeneity)
        sums = sum_rows(sums, groups, int(groups.max()) + 1)
        pairs, _ = _distinct_pairs(*groups[pairs.T])
        rounds.append(groups)
    return rounds


def _merge_once(
    sums: np.ndarray, pairs: np.ndarray, max_group_size: int, homogeneity: Homogeneity
) -> np.ndarray:
    count = len(sums)
    means = sums[:, 1:4] / sums[:, :1]
    distances = np.square(means[pairs[:, 0]] - means[pairs[:, 1]]).sum(axis=1)
    seeds, members = pairs[np.lexsort((distances, pairs[:, 0]))].T
    nearest = np.arange(len(seeds)) - np.searchsorted(seeds, seeds) < max_group_size - 1
    seeds, members = seeds[nearest], members[nearest]
    starts = np.searchsorted(seeds, np.arange(count + 1))

    pooled = sums + sum_rows(sums[members], seeds, count)
    area, mean = pooled[:, 0], pooled[:, 1:4] / pooled[:, :1]
    variance = np.maximum(pooled[:, 4] / area - np.square(mean).sum(axis=1), 0)
    scores = np.asarray(homogeneity(area, mean, variance), dtype=float)
    if scores.shape != (count,) or np.isnan(scores).any():
        raise ValueError("homogeneity must return one number, not NaN, for each group.")
    groups = clean_groups(np.argsort(-scores, kind="stable"), starts, members)
    if groups.max() + 1 > _SLOWEST_SHRINKAGE * count:
        return _gather_islands(groups, groups[members[starts[:-1]]], max_group_size)
    return groups


@compiled
def clean_groups(order: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Partition the regions: in ``order``, each unclaimed seed claims its unclaimed members."""
    groups = np.full(len(order), -1)
    count = 0
    for seed in order:
        if groups[seed] < 0:
            groups[seed] = count
            for member in members[starts[seed] : starts[seed + 1]]:
                if groups[member] < 0:
                    groups[member] = count
            count += 1
    return groups


def _gather_islands(groups: np.ndarray, hosts: np.ndarray, max_group_size: int) -> np.ndarray:
    """Group the unmerged regions with each other, those beside the same host first.

    Dots on a plain ground touch only the ground, which takes a few of them a round: without this,
    depth would be linear in their number.
    """
    alone = np.flatnonzero(np.bincount(groups)[groups] == 1)
    alone = alone[np.argsort(hosts[alone], kind="stable")]
    groups[alone] = len(groups) + np.arange(len(alone)) // max_group_size
    return np.unique(groups, return_inverse=True)[1]


def number_nodes(
    rounds: list[np.ndarray], n_leaves: int, repeat_unmerged: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the parent of every node but the last, the root, and each level's node of each leaf.

    Leaves come first, and children before their parents.
    """
    remaining = int(rounds[-1].max()) + 1 if rounds else n_leaves
    if remaining > 1:
        rounds = [*rounds, np.zeros(remaining, np.int64)]
    parents = np.empty(sum(map(len, rounds)), np.int64)
    nodes = regions = np.arange(n_leaves)
    levels, count = [nodes], n_leaves
    for groups in rounds:
        is_new = (np.bincount(groups) > 1) | repeat_unmerged
        merged = count + np.cumsum(is_new) - 1
        linked = is_new[groups]
        parents[nodes[linked]] = merged[groups[linked]]
        merged[groups[~linked]] = nodes[~linked]
        nodes, regions, count = merged, groups[regions], count + int(is_new.sum())
        levels.append(nodes[regions])
    return parents[: count - 1], np.array(levels)
