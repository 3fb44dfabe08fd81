import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data

from sksegrec import Graph, MRTBuilder


def test_the_three_constructors_agree():
    network = nx.DiGraph()
    network.add_nodes_from([("a", {"label": 1}), ("b", {"label": 2}), ("top", {"label": 3})])
    network.add_edges_from([("top", "a", {"label": 5}), ("top", "b", {"label": 6})])
    expected = Graph.from_edges([(2, 0), (2, 1)], [[1], [2], [3]], [[5], [6]])
    for graph in (
        Graph.from_networkx(network),
        Graph.from_parents([2, 2, -1], [1, 2, 3], [5, 6, 0]),
        Graph.from_parents([2, 2, 2], [1, 2, 3], [5, 6]),
    ):
        for name in ("node_labels", "edges", "edge_labels"):
            assert_array_equal(getattr(graph, name), getattr(expected, name))
        assert graph.summary().tolist() == [3]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Graph.from_edges([(0, 1, 2)], [1, 2, 3]), "pairs"),
        (lambda: Graph.from_edges([("a", "b")], [1, 2]), "row numbers"),
        (lambda: Graph.from_edges([(0, 0.5)], [1, 2]), "row numbers"),
        (lambda: Graph.from_edges([], [[1], [2, 3]]), "one width"),
        (lambda: Graph.from_parents([-1], [1, 2]), "2 parents"),
        (lambda: Graph.from_networkx(nx.path_graph(2)), "undirected"),
        (lambda: Graph.from_networkx(nx.DiGraph([(0, 1)])), "attribute 'label'"),
        (lambda: Graph.from_parents([-1], [1]).label_map(), "not made from an image"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("structure", ["tree", "dag", "forest"])
def test_paint_spreads_each_value_over_its_region(structure):
    graph = MRTBuilder(structure, size=48).fit_transform([data.chelsea()])[0]
    values = np.random.default_rng(0).random(len(graph.node_labels))
    maps = np.array([graph.label_map(level) for level in range(graph.n_levels)])
    masks = [(maps == region).any(axis=0) for region in graph.node_regions]
    expected = sum(value * mask / mask.sum() for value, mask in zip(values, masks, strict=True))
    assert_allclose(graph.paint(values), expected)
    full = graph.paint(values, original_size=True)
    assert full.shape == data.chelsea().shape[:2]
    assert full.sum() == pytest.approx(values.sum())
