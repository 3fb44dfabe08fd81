"""Lay several graphs out so that a network can process them one level at a time."""

from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from sksegrec.core.jit import compiled
from sksegrec.core.ragged import Ragged, offsets_of, run_indices
from sksegrec.neural.scaling import standardise
from sksegrec.trees.graph import Graph

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Batch[Array: (np.ndarray, "Tensor")]:
    """Graphs whose nodes are sorted by height, and whose edges by parent.

    Every level is then one slice of the nodes and one slice of the edges. The fields are NumPy
    arrays, or tensors after `to_device`.
    """

    node_labels: Array
    edge_labels: Array
    parents: Array
    children: Array
    #: Where each node's edges to its children start.
    edge_starts: Array
    #: The edges sorted by child, and where each node's edges from its parents start among them.
    incoming: Array
    incoming_starts: Array
    #: Where each level starts.
    level_starts: Array
    #: The nodes in their original order, graph by graph, and where each graph starts among them.
    nodes: Array
    node_starts: Array
    roots: Array
    root_starts: Array

    def __len__(self) -> int:
        return len(self.node_starts) - 1


class GraphTable:
    """Valid graphs as flat arrays, from which batches are cut.

    ``widths`` are those of the node and edge labels; by default, the first ones found.
    """

    def __init__(self, graphs: Ragged[Graph], widths: tuple[int, int] | None = None) -> None:
        self.n_nodes, self.n_edges = graphs.counts("node_labels"), graphs.counts("edges")
        self.node_starts, self.edge_starts = offsets_of(self.n_nodes), offsets_of(self.n_edges)
        _refuse(self.n_nodes == 0, "has no nodes")
        _refuse(graphs.counts("edge_labels") != self.n_edges, "needs one edge label an edge")
        node_width, edge_width = widths or (None, None)
        self.node_labels = _stack_labels(graphs, "node", node_width)
        self.edge_labels = _stack_labels(graphs, "edge", edge_width)
        self.widths = self.node_labels.shape[1], self.edge_labels.shape[1]

        self.edges = graphs.stacked("edges")
        sizes = np.repeat(self.n_nodes, self.n_edges)[:, None]
        unknown = ((self.edges < 0) | (self.edges >= sizes)).any(axis=1)
        _refuse(unknown, "has an edge to a node that has no label", self.edge_starts)
        parents, children = self.edges.T + np.repeat(self.node_starts[:-1], self.n_edges)
        by_child, starts = _group(children, len(self.node_labels))
        self.heights = _heights(parents[by_child], starts)
        _refuse(self.heights < 0, "has a cycle", self.node_starts)
        self.is_root = np.diff(starts) == 0
        self.n_roots = np.add.reduceat(self.is_root, self.node_starts[:-1], dtype=np.int64)
        _refuse(
            (self.n_roots > 1) & ~graphs.values["is_forest"],
            "has several roots. Edges point from parent to child; for a forest, pass forest=True",
        )

    def __len__(self) -> int:
        return len(self.n_nodes)

    def standardised(self, node_scaling: np.ndarray, edge_scaling: np.ndarray) -> Self:
        """Return the same graphs with standardised, single-precision labels."""
        table = copy(self)
        table.node_labels = standardise(self.node_labels, node_scaling, np.float32)
        table.edge_labels = standardise(self.edge_labels, edge_scaling, np.float32)
        return table

    def nodes_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the indices of these graphs' nodes."""
        return run_indices(self.node_starts[rows], self.n_nodes[rows])

    def edges_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the indices of these graphs' edges."""
        return run_indices(self.edge_starts[rows], self.n_edges[rows])

    def batch(self, rows: np.ndarray) -> Batch[np.ndarray]:
        """Return the graphs with these indices."""
        n_nodes, n_edges = self.n_nodes[rows], self.n_edges[rows]
        nodes, edges = self.nodes_of(rows), self.edges_of(rows)
        node_starts, heights = offsets_of(n_nodes), self.heights[nodes]
        by_height, level_starts = _group(heights, heights.max() + 1)
        places = np.empty_like(by_height)
        places[by_height] = np.arange(len(nodes))
        ends = self.edges.take(edges, axis=0).T + np.repeat(node_starts[:-1], n_edges)
        by_parent, edge_starts = _group(places[ends[0]], len(nodes))
        parents, children = places[ends[0][by_parent]], places[ends[1][by_parent]]
        incoming, incoming_starts = _group(children, len(nodes))
        return Batch(
            self.node_labels.take(nodes[by_height], axis=0),
            self.edge_labels.take(edges[by_parent], axis=0),
            parents,
            children,
            edge_starts,
            incoming,
            incoming_starts,
            level_starts,
            places,
            node_starts,
            places[self.is_root[nodes]],
            offsets_of(self.n_roots[rows]),
        )


def _refuse(
    faulty: np.ndarray | np.bool_, complaint: str, starts: np.ndarray | None = None
) -> None:
    if faulty.any():
        first = faulty.argmax()
        index = first if starts is None else np.searchsorted(starts, first, side="right") - 1
        raise ValueError(f"Graph {index} {complaint}.")


def _stack_labels(graphs: Ragged[Graph], kind: str, width: int | None) -> np.ndarray:
    name = f"{kind}_labels"
    counts, widths = graphs.shapes[name].T
    if width is None:
        width = int(widths[(counts > 0).argmax()])
    wrong = (widths != width) & (counts > 0)
    _refuse(wrong, f"has {kind} labels of width {widths[wrong.argmax()]}, not {width}")
    labels = graphs.values[name].reshape(counts.sum(), width)
    if not np.isfinite([labels.min(initial=0), labels.max(initial=0)]).all():
        broken = ~np.isfinite(labels).all(axis=1)
        _refuse(broken, f"has NaN or infinity in its {kind} labels", offsets_of(counts))
    return labels


@compiled
def _group(keys: np.ndarray, n_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order of small integers, and where each one's run starts in it."""
    starts = np.zeros(n_keys + 2, np.int64)
    for key in keys:
        starts[key + 2] += 1
    for key in range(n_keys):
        starts[key + 2] += starts[key + 1]
    order = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        order[starts[keys[i] + 1]] = i
        starts[keys[i] + 1] += 1
    return order, starts[:-1]


@compiled
def _heights(parents: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return each node's longest path to a leaf, or -1 if it leads to a cycle."""
    count = len(starts) - 1
    waiting, heights = np.zeros(count, np.int64), np.full(count, -1)
    for parent in parents:
        waiting[parent] += 1
    queue, done, queued = np.empty(count, np.int64), 0, 0
    for node in range(count):
        if waiting[node] == 0:
            heights[node], queue[queued] = 0, node
            queued += 1
    while done < queued:  # The queue is sorted by height, so a node's last child is its tallest.
        node = queue[done]
        done += 1
        for parent in parents[starts[node] : starts[node + 1]]:
            waiting[parent] -= 1
            if waiting[parent] == 0:
                heights[parent], queue[queued] = heights[node] + 1, parent
                queued += 1
    return heights
