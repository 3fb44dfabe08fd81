"""The recursive network of Bianchini, Maggini and Sarti for graphs with labelled edges.

With child states X, edge labels L and the node's label U::

    Phi(X, L) = phi_out(sigmoid(X @ phi_state + phi_edge(L)))
    f(Xbar, U) = f_out(tanh(Xbar @ f_children + f_label(U))),  Xbar = sum of Phi over the children
    g(X) = g_out(sigmoid(g_hidden(X)))
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from sksegrec.neural.batching import Batch

_LABEL_GAIN = 0.3


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep torch to one thread: levels are small, and results must not depend on the cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def to_device(batch: Batch, device: Any) -> Batch:
    """Return the batch with tensors for its arrays."""
    return Batch(*(torch.as_tensor(array, device=device) for array in vars(batch).values()))


class RecursiveNetwork(torch.nn.Module):
    """Map a `Batch` to class logits. ``weights`` are the NumPy arrays to start from."""

    def __init__(self, weights: dict[str, np.ndarray], aggregation: str) -> None:
        super().__init__()
        self.weights = torch.nn.ParameterDict({k: torch.tensor(v) for k, v in weights.items()})
        self.aggregation = aggregation

    def forward(self, batch: Batch) -> Tensor:
        """Apply g to each root's state; a forest's is the mean over its roots."""
        w = dict(self.weights)
        roots = embedding_bag(batch.roots, self._hidden(batch), batch.root_starts[:-1], mode="mean")
        states = torch.addmm(w["f_out_bias"], roots, w["f_out"])
        features = torch.addmm(w["g_hidden_bias"], states, w["g_hidden"]).sigmoid()
        logits = torch.addmm(w["g_out_bias"], features, w["g_out"])
        # A softmax over (0, z) is the paper's single sigmoid output.
        return logits if logits.shape[1] > 1 else pad(logits, (1, 0))

    def states(self, batch: Batch) -> Tensor:
        """Return the state X of every node, graph by graph."""
        hidden = self._hidden(batch).index_select(0, batch.nodes)
        return torch.addmm(self.weights["f_out_bias"], hidden, self.weights["f_out"])

    def _hidden(self, batch: Batch) -> Tensor:
        """Return f's hidden layer at every node.

        The output layers of Phi and f are linear, so each is folded into the layer that reads it.
        """
        w = dict(self.weights)
        degrees = batch.edge_starts.diff().to(batch.node_labels.dtype)
        shares = 1 / degrees.clamp(min=1) if self.aggregation == "mean" else degrees.sign()
        node_inputs = torch.addmm(w["f_label_bias"], batch.node_labels, w["f_label"])
        node_inputs.addmm_((degrees * shares)[:, None], w["phi_out_bias"][None] @ w["f_children"])
        edge_bias = w["phi_edge_bias"] + w["f_out_bias"] @ w["phi_state"]
        edge_inputs = torch.addmm(edge_bias, batch.edge_labels, w["phi_edge"])
        to_edge, to_node = w["f_out"] @ w["phi_state"], w["phi_out"] @ w["f_children"]
        return _Recursion.apply(node_inputs, edge_inputs, to_edge, to_node, shares, batch)


def initial_weights(
    widths: tuple[int, int], n_states: int, n_classes: int, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Draw the paper's layers: n + 1 hidden units in Phi and f, and n - 2 in g."""
    n, (node_width, edge_width) = n_states, widths
    n_outputs = n_classes if n_classes > 2 else 1
    g_width = max(n - 2, 1)
    shapes = {
        "phi_state": (n, n + 1),
        "phi_edge": (edge_width, n + 1),
        "phi_out": (n + 1, n),
        "f_children": (n, n + 1),
        "f_label": (node_width, n + 1),
        "f_out": (n + 1, n),
        "g_hidden": (n, g_width),
        "g_out": (g_width, n_outputs),
    }
    weights = {
        name: random.normal(size=shape) / np.sqrt(max(shape[0], 1))
        for name, shape in shapes.items()
    }
    weights["f_label"] *= _LABEL_GAIN
    for name in ("phi_edge", "f_label", "f_out", "g_hidden"):
        weights[f"{name}_bias"] = np.zeros(shapes[name][1])
    for name in ("phi_out", "g_out"):  # Cancel the sigmoids' mean, or sums would saturate f.
        weights[f"{name}_bias"] = -0.5 * weights[name].sum(axis=0)
    return {name: value.astype(np.float32) for name, value in weights.items()}


class _Recursion(torch.autograd.Function):
    """The two hidden layers, level by level.

    Each level writes into buffers shared by all levels. Autograd would copy a whole buffer for
    every such write, so the backward pass is written out.
    """

    @staticmethod
    def forward(
        ctx: Any,
        node_inputs: Tensor,
        edge_inputs: Tensor,
        to_edge: Tensor,
        to_node: Tensor,
        shares: Tensor,
        batch: Batch,
    ) -> Tensor:
        hidden, gates = node_inputs.clone(), edge_inputs.clone()
        numbers, sums = torch.arange(len(gates), device=gates.device), []
        for nodes, edges in _levels(batch, batch.edge_starts):
            if edges.stop:
                children = hidden.index_select(0, batch.children[edges])
                gates[edges].addmm_(children, to_edge).sigmoid_()
                total = embedding_bag(
                    numbers[edges], gates, batch.edge_starts[nodes] - edges.start, mode="sum"
                )
                sums.append(total.mul_(shares[nodes, None]))
                hidden[nodes].addmm_(total, to_node)
            hidden[nodes].tanh_()
        ctx.save_for_backward(
            hidden, gates, torch.cat([gates[:0], *sums]), to_edge, to_node, shares
        )
        ctx.batch = batch
        return hidden

    @staticmethod
    def backward(ctx: Any, d_hidden: Tensor) -> tuple[Tensor | None, ...]:
        hidden, gates, sums, to_edge, to_node, shares = ctx.saved_tensors
        batch = ctx.batch
        d_nodes, d_edges = d_hidden.clone(), torch.empty_like(gates)
        d_to_edge = torch.zeros_like(to_edge)
        levels = zip(
            _levels(batch, batch.edge_starts), _levels(batch, batch.incoming_starts), strict=True
        )
        for (nodes, edges), (_, incoming) in reversed(list(levels)):
            starts = batch.incoming_starts[nodes] - incoming.start
            from_parents = embedding_bag(batch.incoming[incoming], d_edges, starts, mode="sum")
            d_to_edge.addmm_(hidden[nodes].T, from_parents)
            d_level = d_nodes[nodes].addmm_(from_parents, to_edge.T)
            torch.ops.aten.tanh_backward.grad_input(d_level, hidden[nodes], grad_input=d_level)
            if edges.stop:
                d_sums = (d_level @ to_node.T).mul_(shares[nodes, None])
                d_gates = d_sums.index_select(0, batch.parents[edges] - nodes.start)
                torch.ops.aten.sigmoid_backward.grad_input(
                    d_gates, gates[edges], grad_input=d_edges[edges]
                )
        d_to_node = sums.T @ d_nodes[len(hidden) - len(sums) :]
        return d_nodes, d_edges, d_to_edge, d_to_node, None, None


def _levels(batch: Batch, starts: Tensor) -> list[tuple[slice, slice]]:
    """Return each level's nodes, and their part of a list that has ``starts`` for each node."""
    nodes, parts = batch.level_starts.tolist(), starts[batch.level_starts].tolist()
    return [(slice(*a), slice(*b)) for a, b in zip(pairwise(nodes), pairwise(parts), strict=True)]
