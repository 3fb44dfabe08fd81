"""Train one `RecursiveNetwork`, with skorch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping, EpochTimer, LRScheduler, PassthroughScoring, PrintLog
from skorch.helper import predefined_split

from sksegrec.neural.batching import Batch, GraphTable
from sksegrec.neural.network import RecursiveNetwork, initial_weights, single_threaded, to_device


class GraphDataset(torch.utils.data.Dataset):
    """Some graphs of a table, with their classes."""

    def __init__(self, table: GraphTable, targets: np.ndarray, rows: np.ndarray) -> None:
        self.table, self.targets, self.rows = table, targets, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> tuple[Batch, torch.Tensor]:
        rows = np.atleast_1d(self.rows[index])
        return self.table.batch(rows), torch.as_tensor(self.targets[rows], dtype=torch.int64)


@dataclass
class _Loader:
    """Cut whole batches from a dataset, shuffled if there is a source of randomness."""

    dataset: GraphDataset
    batch_size: int
    random: np.random.Generator | None = None

    def __iter__(self) -> Iterator[tuple[Batch, torch.Tensor]]:
        count = len(self.dataset)
        order = np.arange(count) if self.random is None else self.random.permutation(count)
        return (self.dataset[part] for part in np.array_split(order, -(-count // self.batch_size)))


class _Net(NeuralNetClassifier):
    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        return [
            ("epoch_timer", EpochTimer()),
            ("train_loss", PassthroughScoring(name="train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring(name="valid_loss")),
            ("print_log", PrintLog()),
        ]

    def check_data(self, X: Any, y: Any = None) -> None:
        """Do nothing: skorch would read every graph to find the classes, which it was given."""

    def infer(self, x: Batch, **fit_params: Any) -> torch.Tensor:
        return self.module_(to_device(x, self.device))

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Any:
        # torch's own weighted mean would cancel the weights in a batch of one class.
        return super().get_loss(y_pred, y_true) / len(y_true)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, **fit_params: Any) -> Any:
        """Train as skorch does, but let Ctrl-C through; skorch stops early by the same signal."""
        self.notify("on_train_begin", X=X, y=y)
        try:
            self.fit_loop(X, y, **fit_params)
        except KeyboardInterrupt:
            stoppers = [call for _, call in self.callbacks_ if isinstance(call, EarlyStopping)]
            if not any(stopper.misses_ == stopper.patience for stopper in stoppers):
                raise
        self.notify("on_train_end", X=X, y=y)
        return self


def train(
    settings: Any,
    table: GraphTable,
    targets: np.ndarray,
    class_weights: np.ndarray,
    held_out: np.ndarray,
    random: np.random.Generator,
) -> tuple[dict[str, np.ndarray], list[dict[str, Any]]]:
    """Return trained weights, and one row of history an epoch; ``settings`` is the classifier."""
    start = initial_weights(table.widths, settings.n_states, len(class_weights), random)
    network = RecursiveNetwork(start, settings.aggregation)
    callbacks = [*(settings.callbacks or [])]
    callbacks.append(("annealing", LRScheduler("CosineAnnealingLR", T_max=settings.max_epochs)))
    split = None
    if held_out.any():
        split = predefined_split(GraphDataset(table, targets, np.flatnonzero(held_out)))
        callbacks.append(("stopping", EarlyStopping(patience=settings.patience, load_best=True)))
    net = _Net(
        network,
        criterion=torch.nn.CrossEntropyLoss,
        criterion__weight=torch.tensor(class_weights, dtype=torch.float32),
        criterion__reduction="sum",
        optimizer=torch.optim.AdamW,
        optimizer__weight_decay=settings.weight_decay,
        optimizer__fused=True,
        lr=settings.learning_rate,
        max_epochs=settings.max_epochs,
        batch_size=settings.batch_size,
        iterator_train=_Loader,
        iterator_train__random=random,
        iterator_valid=_Loader,
        train_split=split,
        classes=list(range(len(class_weights))),
        callbacks=callbacks,
        device=settings.device,
        verbose=settings.verbose,
    )
    with single_threaded(), torch.enable_grad():
        net.fit(GraphDataset(table, targets, np.flatnonzero(~held_out)), None)
    weights = {name: value.detach().cpu().numpy() for name, value in network.weights.items()}
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise ValueError("Training diverged. Lower learning_rate, or use aggregation='mean'.")
    return weights, [{key: row[key] for key in row if key != "batches"} for row in net.history]
