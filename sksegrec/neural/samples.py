"""Choose the graphs that a network trains on, and those that it holds out."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from sksegrec.core.cache import fingerprint
from sksegrec.core.labels import join_groups
from sksegrec.core.ragged import Ragged
from sksegrec.kernel_methods.copies import find_copies
from sksegrec.neural.batching import GraphTable
from sksegrec.neural.scaling import standardise
from sksegrec.trees.graph import Graph

# On average over the graphs, so that extreme weights cannot make an epoch endless.
_MOST_VISITS = 8
_ROUNDING = 1e-6


class Samples(NamedTuple):
    """Rows of a table, with their classes, their weights (of mean 1) and their groups."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray


def distinct_samples(
    graphs: Ragged[Graph], targets: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> Samples:
    """Turn repeats into weights, and drop weightless graphs.

    The rest are sorted by content, so that training does not depend on their order either.
    """
    used = np.flatnonzero(weights)
    keys = [_content_key(graphs[row], int(targets[row])) for row in used]
    firsts, twins = np.unique(keys, return_index=True, return_inverse=True)[1:]
    totals, rows = np.bincount(twins, weights[used]), used[firsts]
    return Samples(
        rows, targets[rows], totals / totals.mean(), join_groups(twins, groups[used])[firsts]
    )


def _content_key(graph: Graph, target: int) -> str:
    return fingerprint(graph.node_labels, graph.edges, graph.edge_labels, target)


def visits_in_an_epoch(samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Return the sample that each visit is to, and the visits' weights, of mean 1.

    A graph that is heavier than is usual in its class is visited several times. Given all its
    weight at once, it would swamp its batch, and an epoch would have too few steps.
    """
    usual = pd.Series(samples.weights).groupby(samples.targets).transform("median").to_numpy()
    wanted = samples.weights / usual
    wanted *= min(_MOST_VISITS / wanted.mean(), 1)
    counts = np.maximum(np.floor(wanted + _ROUNDING), 1).astype(np.int64)
    visits = np.repeat(np.arange(len(counts)), counts)
    return visits, (samples.weights / counts * counts.mean())[visits]


def hold_out(
    table: GraphTable,
    scaling: np.ndarray,
    samples: Samples,
    fraction: float,
    random: np.random.Generator,
) -> np.ndarray:
    """Return a mask of about ``fraction`` of each class, never all of it; copies stay together."""
    starts = table.node_starts
    means = [table.node_labels[starts[row] : starts[row + 1]].mean(axis=0) for row in samples.rows]
    roots = table.node_labels[table.is_root][np.cumsum(table.n_roots)[samples.rows] - 1]
    outlines = np.hstack([standardise(np.array(means), scaling), standardise(roots, scaling)])
    groups = join_groups(find_copies(outlines, samples.targets, linear=True), samples.groups)

    sizes = np.bincount(samples.targets)
    counts = np.zeros((groups.max() + 1, len(sizes)), np.int64)
    np.add.at(counts, (groups, samples.targets), 1)
    wanted, taken, chosen = np.maximum(np.round(fraction * sizes), 1), np.zeros_like(sizes), []
    firsts = np.sort(np.unique(groups, return_index=True)[1])
    for group in groups[random.permutation(firsts)]:
        needed = (taken < wanted)[counts[group] > 0].all()
        if needed and (taken + counts[group] < sizes).all():
            taken += counts[group]
            chosen.append(group)
    return np.isin(groups, chosen)
