"""Train one `RecursiveNetwork`, with skorch."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from inspect import isclass, signature
from typing import TYPE_CHECKING

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import (
    Callback,
    EarlyStopping,
    EpochTimer,
    LRScheduler,
    PassthroughScoring,
    PrintLog,
)
from skorch.helper import predefined_split
from torch import Tensor

from sksegrec.neural.batching import Batch, GraphTable
from sksegrec.neural.network import RecursiveNetwork, initial_weights, single_threaded, to_device

if TYPE_CHECKING:
    from sksegrec.neural.classifier import RecursiveNNClassifier


@dataclass(frozen=True)
class _Weighted:
    batch: Batch[np.ndarray]
    weights: Tensor

    def __len__(self) -> int:
        return len(self.batch)


@dataclass(frozen=True, eq=False)
class GraphDataset(torch.utils.data.Dataset):
    """Some ``rows`` of a table, each with its class and its weight."""

    table: GraphTable
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int | np.ndarray) -> tuple[_Weighted, Tensor]:
        some = np.atleast_1d(index)
        weights = torch.as_tensor(self.weights[some], dtype=torch.float32)
        targets = torch.as_tensor(self.targets[some], dtype=torch.int64)
        return _Weighted(self.table.batch(self.rows[some]), weights), targets

    def where(self, mask: np.ndarray) -> GraphDataset:
        """Return the graphs that a mask selects."""
        return GraphDataset(self.table, self.rows[mask], self.targets[mask], self.weights[mask])


@dataclass
class _Loader:
    """Cut whole batches from a dataset, shuffled if there is a source of randomness."""

    dataset: GraphDataset
    batch_size: int
    random: np.random.Generator | None = None

    def __iter__(self) -> Iterator[tuple[_Weighted, Tensor]]:
        count = len(self.dataset)
        order = np.arange(count) if self.random is None else self.random.permutation(count)
        return (self.dataset[part] for part in np.array_split(order, -(-count // self.batch_size)))


class _Net(NeuralNetClassifier):
    def get_default_callbacks(self) -> list[tuple[str, Callback]]:
        return [
            ("epoch_timer", EpochTimer()),
            ("train_loss", PassthroughScoring(name="train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring(name="valid_loss")),
            ("print_log", PrintLog()),
        ]

    def check_data(self, X: GraphDataset, y: None = None) -> None:
        """Do nothing: skorch would read every graph to find the classes, which it was given."""

    def infer(self, x: _Weighted, **fit_params: object) -> Tensor:
        return self.module_(to_device(x.batch, self.device))

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, X: _Weighted, training: bool = False
    ) -> Tensor:
        return (super().get_loss(y_pred, y_true) * X.weights.to(y_pred.device)).mean()

    def partial_fit(self, X: GraphDataset, y: None = None, **fit_params: object) -> _Net:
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
    model: RecursiveNNClassifier,
    graphs: GraphDataset,
    held_out: np.ndarray,
    random: np.random.Generator,
    file_prefix: str = "",
) -> tuple[dict[str, np.ndarray], list[dict[str, object]]]:
    """Return trained weights, and one row of history an epoch.

    Only ``model``'s parameters are read. ``file_prefix`` keeps one network's checkpoints apart
    from another's.
    """
    n_classes = int(graphs.targets.max()) + 1
    start = initial_weights(graphs.table.widths, model.n_states, n_classes, random)
    network = RecursiveNetwork(start, model.aggregation)
    callbacks = _own_callbacks(model.callbacks or [])
    if not any(isinstance(_unnamed(callback), LRScheduler) for callback in callbacks):
        annealing = LRScheduler("CosineAnnealingLR", T_max=model.max_epochs)
        callbacks.append(("annealing", annealing))
    split = None
    if held_out.any():
        split = predefined_split(graphs.where(held_out))
        callbacks.append(("stopping", EarlyStopping(patience=model.patience, load_best=True)))
    nested = {name: value for name, value in model.get_params(deep=False).items() if "__" in name}
    net = _Net(
        network,
        criterion=torch.nn.CrossEntropyLoss,
        criterion__reduction="none",
        lr=model.learning_rate,
        max_epochs=model.max_epochs,
        batch_size=model.batch_size,
        iterator_train=_Loader,
        iterator_train__random=random,
        iterator_valid=_Loader,
        train_split=split,
        classes=list(range(n_classes)),
        callbacks=callbacks,
        device=model.device,
        verbose=model.verbose,
        **(_optimizer(model.optimizer, model.weight_decay) | nested),
    )
    with single_threaded(), torch.enable_grad():
        for _, callback in net.initialize().callbacks_:
            _prefix_files(callback, file_prefix)
        net.partial_fit(graphs.where(~held_out))
    weights = {name: value.detach().cpu().numpy() for name, value in network.weights.items()}
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise ValueError("Training diverged. Lower learning_rate, or use aggregation='mean'.")
    return weights, [{key: row[key] for key in row if key != "batches"} for row in net.history]


def _optimizer(optimizer: str | type, weight_decay: float) -> dict[str, object]:
    kind = getattr(torch.optim, optimizer, None) if isinstance(optimizer, str) else optimizer
    if not isclass(kind):
        raise ValueError(f"optimizer={optimizer!r} is not a class in torch.optim.")
    options: dict[str, object] = {"optimizer": kind}
    if "weight_decay" in signature(kind).parameters:
        options["optimizer__weight_decay"] = weight_decay
    if kind is torch.optim.AdamW:
        options["optimizer__fused"] = True
    return options


def _own_callbacks(callbacks: Sequence[object]) -> list[object]:
    """Copy the callbacks, since they keep state. The copies are shallow, and so share writers."""
    return [
        (item[0], copy(item[1])) if isinstance(item, tuple | list) else copy(item)
        for item in callbacks
    ]


def _unnamed(item: object) -> object:
    return item[1] if isinstance(item, tuple) else item


def _prefix_files(callback: Callback, prefix: str) -> None:
    """Rename the files of a Checkpoint, and of those inside TrainEndCheckpoint or LoadInitState."""
    if hasattr(callback, "fn_prefix"):
        callback.fn_prefix = prefix + callback.fn_prefix
    for name in {"checkpoint", "checkpoint_"} & vars(callback).keys():
        setattr(callback, name, copy(getattr(callback, name)))
        _prefix_files(getattr(callback, name), prefix)
