import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from sksegrec import Graph, Ragged
from sksegrec.neural.batching import GraphTable
from sksegrec.neural.network import RecursiveNetwork, initial_weights, to_device
from tests.neural import naive


def random_graph(rng, kind, edge_width):
    count = rng.integers(1, 12)
    most = {"tree": 1, "dag": 3, "forest": 1}[kind]
    edges = [
        (parent, child)
        for child in range(1, count)
        for parent in rng.permutation(child)[: rng.integers(kind != "forest", most + 1)]
    ]
    edges = rng.permutation(count)[rng.permutation(np.array(edges, int))]
    labels = rng.normal(size=(count, 3)), rng.normal(size=(len(edges), edge_width))
    return Graph.from_edges(edges, *labels, forest=kind == "forest")


@pytest.mark.parametrize("aggregation", ["sum", "mean"])
@pytest.mark.parametrize("kind", ["tree", "dag", "forest"])
@settings(derandomize=True, max_examples=8, deadline=None)
@given(seed=st.integers(0, 1000), edge_width=st.sampled_from([0, 2]))
def test_states_and_gradients_equal_a_plain_recursion(kind, aggregation, seed, edge_width):
    rng = np.random.default_rng(seed)
    graphs = [random_graph(rng, kind, edge_width) for _ in range(5)]
    shapes = initial_weights((3, edge_width), 4, 3, rng)
    network = RecursiveNetwork(
        {k: rng.normal(size=v.shape) for k, v in shapes.items()}, aggregation
    )
    rows = np.array([3, 0, 4, 0])
    batch = to_device(GraphTable(Ragged(graphs), (3, edge_width)).batch(rows), "cpu")

    plain = [naive.run(network.weights, graphs[row], aggregation) for row in rows]
    outputs = torch.stack([output for _, output in plain])
    assert_close(network.states(batch), torch.stack([x for states, _ in plain for x in states]))
    assert_close(network(batch), outputs)
    ours, theirs = (
        torch.autograd.grad(z.sin().sum(), list(network.parameters()), materialize_grads=True)
        for z in (network(batch), outputs)
    )
    assert_close(ours, theirs)


def test_layers_have_the_papers_sizes():
    weights = initial_weights((20, 3), 7, 2, np.random.default_rng(0))
    shapes = [weights[name].shape for name in ("phi_out", "f_out", "g_hidden", "g_out")]
    assert shapes == [(8, 7), (8, 7), (7, 5), (5, 1)]
