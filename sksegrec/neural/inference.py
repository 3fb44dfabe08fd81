"""Run trained networks on any number of graphs, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice

import numpy as np
import torch

from sksegrec.core.parallel import map_items
from sksegrec.core.ragged import offsets_of
from sksegrec.neural.batching import Batch, GraphTable
from sksegrec.neural.network import RecursiveNetwork, single_threaded, to_device
from sksegrec.neural.readout import NodeFunction, Readout, gradient, logits
from sksegrec.neural.scaling import standardise

_NODES_PER_ROOT = 64  # However large the graphs, about one sampled node in so many is a root.
_BATCH_NODES = 2048
_HELD_BATCHES = 32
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
        n_jobs: int | None,
    ) -> None:
        self.networks = [
            RecursiveNetwork(own, aggregation).double().requires_grad_(False) for own in weights
        ]
        self.node_scaling, self.edge_scaling, self.n_jobs = node_scaling, edge_scaling, n_jobs

    def logits(self, table: GraphTable, readout: Readout | None) -> np.ndarray:
        """Return every graph's logits: the readout's, or else g's."""
        if readout is not None:
            return np.array(list(self.map_nodes(table, partial(logits, readout))))
        return np.vstack(list(self._map(self._root_logits, map(table.batch, _chunks(table)))))

    def map_nodes(
        self,
        table: GraphTable,
        function: NodeFunction,
        rows: np.ndarray | None = None,
    ) -> Iterator[np.ndarray]:
        """Yield a function of each graph's nodes: rows of 1 for a root, the label, the states."""
        batches = map(table.batch, _chunks(table, rows))
        return chain.from_iterable(self._map(partial(self._apply_to_nodes, function), batches))

    def sample_nodes(
        self, table: GraphTable, rows: np.ndarray, count: int, random: np.random.Generator
    ) -> np.ndarray:
        """Return at most ``count`` of the nodes' rows, drawn about evenly from these graphs."""
        sizes, starts = table.n_nodes[rows], offsets_of(table.n_nodes[rows])
        rarity, is_root = np.repeat(sizes, sizes), table.is_root[table.nodes_of(rows)]
        rarity[is_root] = np.minimum(rarity[is_root], _NODES_PER_ROOT)
        turns = random.random(len(rarity)) * rarity
        chosen = np.sort(np.argsort(turns)[:count])
        owners = np.searchsorted(starts, chosen, side="right") - 1
        sampled, firsts = np.unique(owners, return_index=True)
        picks = np.split(chosen - starts[owners], firsts[1:])
        graphs = self.map_nodes(table, np.asarray, rows[sampled])
        return np.concatenate([nodes[pick] for nodes, pick in zip(graphs, picks, strict=True)])

    def explain(
        self, table: GraphTable, contrasts: np.ndarray, readout: Readout | None
    ) -> list[np.ndarray]:
        """Return each node's share in ``logits @ contrast``, as its label grows from the mean."""
        graphs = zip(map(table.batch, np.arange(len(table))[:, None]), contrasts, strict=True)
        return list(self._map(partial(self._integrated_gradients, readout), graphs))

    def _map[Item, Result](
        self, function: Callable[[Item], Result], items: Iterator[Item]
    ) -> Iterator[Result]:
        while some := list(islice(items, _HELD_BATCHES)):
            with single_threaded():  # Set before the workers start, so that they cannot race.
                results = list(map_items(function, some, n_jobs=self.n_jobs))
            yield from results

    def _root_logits(self, batch: Batch[np.ndarray]) -> np.ndarray:
        with single_threaded():
            return self._logits(self._standardised(batch)).numpy()

    def _apply_to_nodes(self, function: NodeFunction, batch: Batch[np.ndarray]) -> list[np.ndarray]:
        with single_threaded():
            nodes = self._nodes(self._standardised(batch)).numpy()
        return [function(part) for part in np.split(nodes, batch.node_starts[1:-1])]

    def _integrated_gradients(
        self, readout: Readout | None, graph: tuple[Batch[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        batch, contrast = self._standardised(graph[0]), graph[1]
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

    def _standardised(self, batch: Batch[np.ndarray]) -> Batch[torch.Tensor]:
        node_labels = standardise(batch.node_labels, self.node_scaling)
        edge_labels = standardise(batch.edge_labels, self.edge_scaling)
        return to_device(replace(batch, node_labels=node_labels, edge_labels=edge_labels), "cpu")

    def _nodes(self, batch: Batch[torch.Tensor]) -> torch.Tensor:
        marks = torch.isin(batch.nodes, batch.roots)[:, None]
        states = [network.states(batch) for network in self.networks]
        return torch.cat([marks, batch.node_labels[batch.nodes], *states], dim=1)

    def _logits(self, batch: Batch[torch.Tensor]) -> torch.Tensor:
        outputs = [network(batch) for network in self.networks]
        return outputs[0] if len(outputs) == 1 else torch.stack([z[:, 1] for z in outputs], dim=1)


def _chunks(table: GraphTable, rows: np.ndarray | None = None) -> list[np.ndarray]:
    rows = np.arange(len(table)) if rows is None else rows
    return np.split(rows, np.flatnonzero(np.diff(table.n_nodes[rows].cumsum() // _BATCH_NODES)) + 1)
