"""The record for one labelled tree, DAG or forest."""

from __future__ import annotations  # Or reading a signature would need the names imported.

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from sksegrec.core.inputs import Records, check_records
from sksegrec.core.masks import resize_labels
from sksegrec.core.ragged import Ragged, Record

if TYPE_CHECKING:
    from networkx import DiGraph

#: The ``X`` of an estimator that takes graphs.
type Graphs = Records | Sequence[DiGraph]

_no_table = partial(np.zeros, (0, 0), np.uint8)
_no_vector = partial(np.zeros, 0, np.uint8)


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Record):
    """A directed acyclic graph with labelled nodes and edges.

    `MRTBuilder` makes one an image. Make your own with `from_parents`, `from_edges` or
    `from_networkx`; `RecursiveNNClassifier` checks their structure and names a faulty one.

    Attributes
    ----------
    node_labels : ndarray of shape (n_nodes, n_node_labels)
        One row of features a node.
    edges : ndarray of shape (n_edges, 2)
        The parent and the child of each edge.
    edge_labels : ndarray of shape (n_edges, n_edge_labels)
        One row of features an edge.
    is_forest : ndarray of shape (), bool
        Whether several roots are intended.
    leaf_map : ndarray of shape (height, width)
        Each pixel's finest region, at the working resolution. This and the following fields are
        empty in a graph that was not made from an image.
    level_nodes : ndarray of shape (n_levels, n_leaves)
        The node that covers each finest region at each level.
    node_regions : ndarray of shape (n_nodes,)
        The first node that stands for the same region; only a forest repeats regions.
    image_shape : ndarray of shape (2,)
        The original image's height and width.

    See Also
    --------
    MRTBuilder : Makes one for each image.
    RecursiveNNClassifier : Classifies them.
    sksegrec.plot.TreeDisplay : Draws an image's tree.

    Examples
    --------
    >>> from sksegrec import Graph
    >>> tree = Graph.from_parents([-1, 0, 0], node_labels=[[1.0], [0.25], [0.75]])
    >>> tree.edges.tolist(), tree.roots.tolist()
    ([[0, 1], [0, 2]], [0])
    """

    made_by = "MRTBuilder"

    node_labels: np.ndarray
    edges: np.ndarray
    edge_labels: np.ndarray
    is_forest: np.ndarray
    leaf_map: np.ndarray = field(default_factory=_no_table)
    level_nodes: np.ndarray = field(default_factory=_no_table)
    node_regions: np.ndarray = field(default_factory=_no_vector)
    image_shape: np.ndarray = field(default_factory=_no_vector)

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike,
        node_labels: ArrayLike,
        edge_labels: ArrayLike | None = None,
        *,
        forest: bool = False,
    ) -> Graph:
        """Make a graph from (parent, child) pairs of row numbers in ``node_labels``.

        ``edge_labels`` has one row an edge. Several roots are allowed only with ``forest=True``.
        Children have no order: put a child's position in its edge label if it matters.
        """
        pairs = _node_numbers(edges)
        if pairs.size and pairs.shape[1:] != (2,):
            raise ValueError(f"edges must be (parent, child) pairs; got shape {pairs.shape}.")
        if edge_labels is None:
            edge_labels = np.zeros((len(pairs), 0))
        nodes, links = _rows(node_labels, "node_labels"), _rows(edge_labels, "edge_labels")
        return cls(nodes, pairs.reshape(-1, 2), links, np.array(bool(forest)))

    @classmethod
    def from_parents(
        cls,
        parents: ArrayLike,
        node_labels: ArrayLike,
        edge_labels: ArrayLike | None = None,
        *,
        forest: bool = False,
    ) -> Graph:
        """Make a tree from each node's parent; a root's parent is -1 or the root itself.

        ``edge_labels`` has one row a node, for the edge from its parent (a root's is ignored), or
        one row a non-root node.
        """
        parents, node_labels = _node_numbers(parents), _rows(node_labels, "node_labels")
        if parents.shape != (len(node_labels),):
            raise ValueError(f"Expected {len(node_labels)} parents; got shape {parents.shape}.")
        children = np.flatnonzero((parents != -1) & (parents != np.arange(len(parents))))
        if edge_labels is not None:
            links = _rows(edge_labels, "edge_labels")
            edge_labels = links[children] if len(links) == len(parents) else links
        edges = np.column_stack([parents[children], children])
        return cls.from_edges(edges, node_labels, edge_labels, forest=forest)

    @classmethod
    def from_networkx(
        cls,
        graph: DiGraph,
        node_label: str = "label",
        edge_label: str = "label",
        *,
        forest: bool = False,
    ) -> Graph:
        """Make a graph from a ``networkx.DiGraph`` whose edges point from parent to child.

        ``node_label`` and ``edge_label`` name the attributes that hold the labels; edges may have
        none. Nodes are numbered in the order of ``graph.nodes``.
        """
        if not graph.is_directed():
            raise ValueError("The graph is undirected; its edges must point from parent to child.")
        numbers = {node: number for number, node in enumerate(graph.nodes)}
        nodes = [label for _, label in graph.nodes(data=node_label)]
        links = [label for _, _, label in graph.edges(data=edge_label)]
        labelled = [label is not None for label in links]
        if any(label is None for label in nodes):
            raise ValueError(f"Every node needs the attribute {node_label!r}.")
        if any(labelled) and not all(labelled):
            raise ValueError(f"Only some edges have the attribute {edge_label!r}.")
        edges = [(numbers[parent], numbers[child]) for parent, child in graph.edges()]
        return cls.from_edges(edges, nodes, links if any(labelled) else None, forest=forest)

    @property
    def roots(self) -> np.ndarray:
        """The nodes that have no parent."""
        return np.flatnonzero(np.bincount(self.edges[:, 1], minlength=len(self.node_labels)) == 0)

    @property
    def n_levels(self) -> int:
        """The number of segmentations that the graph holds; a DAG or a forest has one."""
        return len(self.level_nodes)

    def summary(self) -> np.ndarray:
        """Return the root's label; for a forest, the mean over its roots."""
        return self.node_labels[self.roots].mean(axis=0, dtype=np.float64)

    def label_map(self, level: int = 0, *, original_size: bool = False) -> np.ndarray:
        """Return each pixel's node at one level: 0 is the finest, -1 a tree's root.

        The map has the working resolution, or with ``original_size`` the image's own.
        """
        leaves = self._leaves(original_size)
        return self.level_nodes[level].astype(np.intp)[leaves]

    def paint(self, node_values: ArrayLike, *, original_size: bool = False) -> np.ndarray:
        """Spread each node's value evenly over its pixels, and add up what overlaps."""
        leaves = self._leaves(original_size)
        leaf_areas = np.bincount(leaves.ravel(), minlength=self.level_nodes.shape[1])
        totals = np.bincount(self.node_regions, np.asarray(node_values))
        # An unmerged node spans several levels, and counts once.
        first_seen = np.diff(self.level_nodes, axis=0, prepend=-1) != 0
        nodes, covered = self.level_nodes[first_seen], np.nonzero(first_seen)[1]
        areas = np.bincount(nodes, leaf_areas[covered])
        return np.bincount(covered, totals[nodes] / np.maximum(areas[nodes], 1))[leaves]

    def _leaves(self, original_size: bool) -> np.ndarray:
        if not self.leaf_map.size:
            raise ValueError("This graph was not made from an image, so it has no pixels.")
        shape = tuple(self.image_shape.tolist())
        return resize_labels(self.leaf_map, shape) if original_size else self.leaf_map


def check_graphs(estimator: BaseEstimator, X: Graphs, *, reset: bool) -> Ragged[Graph]:
    """Return graphs from records, networkx graphs, or a table whose rows are one-node graphs."""
    if isinstance(X, Graph) or _is_networkx(X):
        raise TypeError("Expected a list of graphs, but got a single one. Pass [graph].")
    listed = isinstance(X, list | tuple) or getattr(X, "dtype", None) == np.dtype(object)
    if listed and any(isinstance(item, Graph) or _is_networkx(item) for item in X):
        X = [_as_graph(index, item) for index, item in enumerate(X)]
    return check_records(estimator, X, Graph, lambda row: Graph.from_edges([], [row]), reset=reset)


def _is_networkx(item: object) -> bool:
    return hasattr(item, "is_directed")


def _as_graph(index: int, item: object) -> Graph:
    if isinstance(item, Graph):
        return item
    if not _is_networkx(item):
        raise TypeError(f"Graph {index} is a {type(item).__name__}, not a graph.")
    try:
        return Graph.from_networkx(item)
    except ValueError as error:
        raise ValueError(f"Graph {index}: {error}") from error


def _node_numbers(values: ArrayLike) -> np.ndarray:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "iuf" or (numbers != numbers.astype(np.int32)).any():
        raise ValueError("Nodes must be given by their row numbers in node_labels.")
    return numbers.astype(np.int32)


def _rows(labels: ArrayLike, name: str) -> np.ndarray:
    try:
        rows = np.array(labels, dtype=np.float64)
    except ValueError as error:
        raise ValueError(f"{name} must be rows of numbers, all of one width.") from error
    if rows.ndim not in (1, 2):
        raise ValueError(f"{name} must be a table; got shape {rows.shape}.")
    return rows[:, None] if rows.ndim == 1 else rows
