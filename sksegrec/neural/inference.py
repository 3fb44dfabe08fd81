"""Run trained networks on any number of graphs, in bounded memory."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from sksegrec.neural.batching import Batch, GraphTable
from sksegrec.neural.network import RecursiveNetwork, single_threaded, to_device
from sksegrec.neural.prototypes import Readout, gradient
from sksegrec.neural.scaling import standardise

_NODES_PER_ROOT = 64  # However large the graphs, about one sampled node in so many is a root.
_BATCH_NODES = 4096
_INTEGRATION_STEPS = 32


class Pool:
    """One network, or one a class.

    They run in double precision, so that a graph's result does not depend on its batch.
    """

    def __init__(
        self,
        weights: list[dict[str, np.ndarray]],
        aggregation: str,
        node_scaling: np.ndarray,
        edge_scaling: np.ndarray,
    ) -> None:
        self.networks = [
            RecursiveNetwork(own, aggregation).double().requires_grad_(False) for own in weights
        ]
        self.node_scaling, self.edge_scaling = node_scaling, edge_scaling

    def logits(self, table: GraphTable) -> np.ndarray:
        """Return g's logits for every graph."""
        with single_threaded():
            parts = [self._logits(self._batch(table, rows)) for rows in _chunks(table)]
        return torch.cat(parts).numpy()

    def nodes(self, table: GraphTable, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Yield each graph's nodes, as rows: 1 for a root, the standardised label, the states."""
        for chunk in _chunks(table, rows):
            with single_threaded():
                batch = self._batch(table, chunk)
                nodes = self._nodes(batch).numpy()
            yield from np.split(nodes, batch.node_starts[1:-1].tolist())

    def sample_nodes(
        self, table: GraphTable, count: int, random: np.random.Generator
    ) -> np.ndarray:
        """Return at most ``count`` rows of `nodes`, drawn about evenly from the graphs."""
        rarity = np.repeat(table.n_nodes, table.n_nodes)
        rarity[table.is_root] = np.minimum(rarity[table.is_root], _NODES_PER_ROOT)
        turns = random.random(len(rarity)) * rarity
        chosen = np.sort(np.argsort(turns)[:count])
        owners = np.searchsorted(table.node_starts, chosen, side="right") - 1
        rows, firsts = np.unique(owners, return_index=True)
        picks = np.split(chosen - table.node_starts[owners], firsts[1:])
        graphs = self.nodes(table, rows)
        return np.concatenate([nodes[pick] for nodes, pick in zip(graphs, picks, strict=True)])

    def integrated_gradients(
        self, table: GraphTable, row: int, contrast: np.ndarray, readout: Readout | None
    ) -> np.ndarray:
        """Return each node's share in ``logits @ contrast``, as its label grows from the mean."""
        batch = self._batch(table, np.array([row]))
        labels, total = batch.node_labels, torch.zeros_like(batch.node_labels)
        with single_threaded(), torch.enable_grad():
            for step in range(_INTEGRATION_STEPS):
                faded = (labels * (step + 0.5) / _INTEGRATION_STEPS).requires_grad_()
                if readout is None:
                    outputs, slopes = self._logits(replace(batch, node_labels=faded))[0], contrast
                else:
                    outputs = self._nodes(replace(batch, node_labels=faded))
                    slopes = gradient(readout, contrast, outputs.detach().numpy())
                total += torch.autograd.grad(outputs, faded, torch.tensor(slopes))[0]
        return (total * labels).sum(dim=1)[batch.nodes].numpy() / _INTEGRATION_STEPS

    def _batch(self, table: GraphTable, rows: np.ndarray) -> Batch:
        batch = table.batch(rows)
        node_labels = standardise(batch.node_labels, self.node_scaling)
        edge_labels = standardise(batch.edge_labels, self.edge_scaling)
        return to_device(replace(batch, node_labels=node_labels, edge_labels=edge_labels), "cpu")

    def _nodes(self, batch: Batch) -> torch.Tensor:
        marks = torch.isin(batch.nodes, batch.roots)[:, None]
        states = [network.states(batch) for network in self.networks]
        return torch.cat([marks, batch.node_labels[batch.nodes], *states], dim=1)

    def _logits(self, batch: Batch) -> torch.Tensor:
        outputs = [network(batch) for network in self.networks]
        return outputs[0] if len(outputs) == 1 else torch.stack([z[:, 1] for z in outputs], dim=1)


def _chunks(table: GraphTable, rows: np.ndarray | None = None) -> list[np.ndarray]:
    rows = np.arange(len(table)) if rows is None else rows
    return np.split(rows, np.flatnonzero(np.diff(table.n_nodes[rows].cumsum() // _BATCH_NODES)) + 1)
