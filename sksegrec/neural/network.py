"""The recursive network of Bianchini, Maggini and Sarti for graphs with labelled edges.

With child states X, edge labels L and the node's label U::

    Phi(X, L) = phi_out(sigmoid(X @ phi_state + phi_edge(L)))
    f(Xbar, U) = f_out(tanh(Xbar @ f_children + f_label(U))),  Xbar = sum of Phi over the children
    g(X) = g_out(sigmoid(g_hidden(X)))
"""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import FunctionCtx
from torch.nn.functional import embedding_bag, pad

from sksegrec.neural.batching import Batch

aten = torch.ops.aten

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


def to_device(batch: Batch[np.ndarray], device: str | torch.device) -> Batch[Tensor]:
    """Return the batch with tensors for its arrays."""
    return Batch(*(torch.as_tensor(array, device=device) for array in vars(batch).values()))


class RecursiveNetwork(torch.nn.Module):
    """Map a `Batch` to class logits. ``weights`` are the NumPy arrays to start from."""

    def __init__(self, weights: dict[str, np.ndarray], aggregation: str) -> None:
        super().__init__()
        self.weights = torch.nn.ParameterDict({k: torch.tensor(v) for k, v in weights.items()})
        self.aggregation = aggregation

    def forward(self, batch: Batch[Tensor]) -> Tensor:
        """Apply g to each root's state; a forest's is the mean over its roots."""
        w = dict(self.weights)
        roots = embedding_bag(batch.roots, self._hidden(batch), batch.root_starts[:-1], mode="mean")
        states = torch.addmm(w["f_out_bias"], roots, w["f_out"])
        features = torch.addmm(w["g_hidden_bias"], states, w["g_hidden"]).sigmoid()
        logits = torch.addmm(w["g_out_bias"], features, w["g_out"])
        # A softmax over (0, z) is the paper's single sigmoid output.
        return logits if logits.shape[1] > 1 else pad(logits, (1, 0))

    def states(self, batch: Batch[Tensor]) -> Tensor:
        """Return the state X of every node, graph by graph."""
        hidden = self._hidden(batch).index_select(0, batch.nodes)
        return torch.addmm(self.weights["f_out_bias"], hidden, self.weights["f_out"])

    def _hidden(self, batch: Batch[Tensor]) -> Tensor:
        """Return f's hidden layer at every node.

        The output layers of Phi and f are linear, so each is folded into the layer that reads it.
        """
        w = dict(self.weights)
        node_inputs = (batch.node_labels @ w["f_label"]).add_(w["f_label_bias"])
        edge_bias = w["phi_edge_bias"] + w["f_out_bias"] @ w["phi_state"]
        edge_inputs = (batch.edge_labels @ w["phi_edge"]).add_(edge_bias)
        to_edge = w["f_out"] @ w["phi_state"]
        to_node, per_child = w["phi_out"] @ w["f_children"], w["phi_out_bias"] @ w["f_children"]
        return _Recursion.apply(
            node_inputs, edge_inputs, to_edge, to_node, per_child, batch, self.aggregation
        )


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


class _Context(FunctionCtx):
    """What torch carries from the forward pass to the backward one."""

    saved_tensors: tuple[Tensor, ...]
    batch: Batch[Tensor]


class _Recursion(torch.autograd.Function):
    """The hidden layers of f (``hidden``) and Phi (``gates``), from their labels' inputs.

    Each level writes into buffers shared by all levels. Autograd would copy a whole buffer for
    every such write, which is quadratic in a graph's depth, so the backward pass is written out.
    """

    @staticmethod
    def forward(
        ctx: _Context,
        hidden: Tensor,
        gates: Tensor,
        to_edge: Tensor,
        to_node: Tensor,
        per_child: Tensor,
        batch: Batch[Tensor],
        aggregation: str,
    ) -> Tensor:
        (leaves, _), *levels = _levels(batch, batch.edge_starts)
        degrees = batch.edge_starts.diff().to(hidden.dtype)
        shares = torch.ones_like(degrees) if aggregation == "sum" else 1 / degrees
        shares = shares.index_select(0, batch.parents)
        counts = (degrees if aggregation == "sum" else degrees.sign())[leaves.stop :]
        hidden[leaves].tanh_()
        hidden[leaves.stop :].addr_(counts, per_child)
        numbers, sums = torch.arange(len(gates), device=gates.device), [gates[:0]]
        for nodes, edges in levels:
            gates[edges].addmm_(hidden.index_select(0, batch.children[edges]), to_edge).sigmoid_()
            starts = batch.edge_starts[nodes] - edges.start
            sums.append(_sum_runs(gates, numbers[edges], starts, shares[edges]))
            hidden[nodes].addmm_(sums[-1], to_node).tanh_()
        ctx.mark_dirty(hidden)
        ctx.save_for_backward(hidden, gates, torch.cat(sums), to_edge, to_node, shares, counts)
        ctx.batch = batch
        return hidden

    @staticmethod
    def backward(ctx: _Context, d_hidden: Tensor) -> tuple[Tensor | None, ...]:
        hidden, gates, sums, to_edge, to_node, shares, counts = ctx.saved_tensors
        batch = ctx.batch
        d_nodes, d_edges = d_hidden.clone(), torch.empty_like(gates)
        d_to_edge = torch.zeros_like(to_edge)
        levels = zip(
            _levels(batch, batch.edge_starts), _levels(batch, batch.incoming_starts), strict=True
        )
        for (nodes, edges), (_, incoming) in reversed(list(levels)):
            level, d_level = hidden[nodes], d_nodes[nodes]
            starts = batch.incoming_starts[nodes] - incoming.start
            from_parents = _sum_runs(d_edges, batch.incoming[incoming], starts)
            d_to_edge.addmm_(level.T, from_parents)
            d_level.addmm_(from_parents, to_edge.T)
            aten.tanh_backward.grad_input(d_level, level, grad_input=d_level)
            if edges.stop:
                d_gates = (d_level @ to_node.T).index_select(0, batch.parents[edges] - nodes.start)
                d_gates *= shares[edges, None]
                aten.sigmoid_backward.grad_input(d_gates, gates[edges], grad_input=d_edges[edges])
        d_inner = d_nodes[len(hidden) - len(sums) :]
        return d_nodes, d_edges, d_to_edge, sums.T @ d_inner, counts @ d_inner, None, None


def _sum_runs(table: Tensor, rows: Tensor, starts: Tensor, weights: Tensor | None = None) -> Tensor:
    return embedding_bag(rows, table.detach(), starts, mode="sum", per_sample_weights=weights)


def _levels(batch: Batch[Tensor], starts: Tensor) -> list[tuple[slice, slice]]:
    """Return each level's nodes, and their part of a list that has ``starts`` for each node."""
    nodes, parts = batch.level_starts.tolist(), starts[batch.level_starts].tolist()
    return [(slice(*a), slice(*b)) for a, b in zip(pairwise(nodes), pairwise(parts), strict=True)]
