"""The scikit-learn face of the recursive network. torch is imported on first use."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import Interval, StrOptions, draw_seed, integer_from, real_from
from sksegrec.core.labels import check_labels
from sksegrec.core.parallel import single_threaded_libraries
from sksegrec.core.ragged import Ragged
from sksegrec.neural import prototypes
from sksegrec.neural.batching import GraphTable, check_graphs
from sksegrec.neural.scaling import standardiser
from sksegrec.trees.graph import Graph

if TYPE_CHECKING:
    from sksegrec.neural.inference import Pool


class RecursiveNNClassifier(ClassifierMixin, BaseEstimator):
    """Classify trees, DAGs or forests with a recursive neural network.

    A node's state is computed from its label, its children's states and the labels of the edges to
    them [1]_. ``X`` is the output of `MRTBuilder`, a list of `Graph` or of ``networkx.DiGraph``, or
    a numeric table, whose rows are one-node graphs. Labels are standardised.

    Parameters
    ----------
    n_states : int, default=31
        The paper's n. Phi and f have n + 1 hidden units, and g has n - 2.
    aggregation : {"mean", "sum"}, default="mean"
        How the children's contributions are combined. The paper sums them.
    readout : {"prototypes", "root"}, default="prototypes"
        ``"root"`` is the paper's g on the root's state. ``"prototypes"`` trains the same network,
        then replaces g: training nodes become units that each find their best match in a graph, by
        label and state, and ridge regression weighs the matches.
    n_prototypes : int, default=4096
        The most units of the prototype readout.
    multi_class : {"softmax", "one_vs_rest"}, default="softmax"
        One network for all classes, or the paper's pool of one network a class.
    max_epochs : int, default=30
        The number of passes over the training graphs, unless training stops early.
    batch_size : int, default=32
        The most graphs in one step.
    learning_rate : float, default=0.01
        AdamW's first step size; it falls to zero along a cosine.
    weight_decay : float, default=0.01
        AdamW's weight decay.
    early_stopping : bool, default=False
        Hold out validation graphs, and keep the weights with the least loss on them.
    validation_fraction : float, default=0.2
        The share of each class to hold out. Every class keeps a training graph; if that leaves
        nothing to hold out, all epochs are run.
    patience : int, default=10
        Stop after this many epochs without a lower validation loss.
    class_weight : dict or "balanced", default=None
        The classes' weights in the loss.
    callbacks : list of skorch callbacks, default=None
        Called while each network trains.
    device : str, default="cpu"
        The torch device for training. Prediction runs on the CPU.
    n_jobs : int, default=None
        Workers for the readout, predictions and explanations; a network trains on one. None
        follows `joblib.parallel_config`, or else uses every core.
    random_state : int, RandomState or None, default=0
        Seeds the weights, the batches, the validation split and the prototypes.
    verbose : int, default=0
        Print a line an epoch.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    weights_ : list of dict of str to ndarray
        Each network's weights.
    history_ : list of list of dict
        For each network, one row an epoch: ``train_loss``, ``valid_loss`` with early stopping, and
        whatever the callbacks record.
    node_scaling_, edge_scaling_ : ndarray of shape (2, n_labels)
        The labels' means, and the inverses of their spreads.
    readout_ : dict of str to ndarray, or None
        The prototype readout.
    n_features_in_ : int
        The width of the rows seen in ``fit``, if it got a table.

    References
    ----------
    .. [1] M. Bianchini, M. Maggini and L. Sarti, "Object Recognition Using Multiresolution Trees".

    Examples
    --------
    >>> from sksegrec import Graph, RecursiveNNClassifier
    >>> chain = Graph.from_parents([-1, 0, 1], node_labels=[1, 2, 2])
    >>> fork = Graph.from_parents([-1, 0, 0], node_labels=[1, 2, 2])
    >>> model = RecursiveNNClassifier().fit([chain, fork] * 4, ["chain", "fork"] * 4)
    >>> model.predict([fork, chain]).tolist()
    ['fork', 'chain']
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_states": [integer_from(1)],
        "aggregation": [StrOptions({"mean", "sum"})],
        "readout": [StrOptions({"prototypes", "root"})],
        "n_prototypes": [integer_from(2)],
        "multi_class": [StrOptions({"softmax", "one_vs_rest"})],
        "max_epochs": [integer_from(1)],
        "batch_size": [integer_from(1)],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "weight_decay": [real_from(0)],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "patience": [integer_from(1)],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "callbacks": [list, tuple, None],
        "device": [object],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_states: int = 31,
        *,
        aggregation: str = "mean",
        readout: str = "prototypes",
        n_prototypes: int = 4096,
        multi_class: str = "softmax",
        max_epochs: int = 30,
        batch_size: int = 32,
        learning_rate: float = 0.01,
        weight_decay: float = 0.01,
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        patience: int = 10,
        class_weight: Any = None,
        callbacks: Any = None,
        device: Any = "cpu",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.n_states = n_states
        self.aggregation = aggregation
        self.readout = readout
        self.n_prototypes = n_prototypes
        self.multi_class = multi_class
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.callbacks = callbacks
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Train on graphs. If this is interrupted, the estimator is left unfitted."""
        self._validate_params()
        self.__dict__.pop("weights_", None)
        table = GraphTable(check_graphs(self, X, reset=True))
        self.classes_, targets = check_labels(self, y, len(table))
        by_class = compute_class_weight(
            self.class_weight, classes=self.classes_, y=self.classes_[targets]
        )
        if not (np.isfinite(by_class).all() and (by_class > 0).all()):
            raise ValueError(f"Class weights must be positive; got {self.class_weight}.")
        by_class = by_class / by_class[targets].mean()
        random = np.random.default_rng(draw_seed(self.random_state))
        # Roots count for half: beside the many small regions they would be saturating outliers.
        self.node_scaling_ = standardiser(table.node_labels, table.node_labels[table.is_root])
        self.edge_scaling_ = standardiser(table.edge_labels)
        weights, self.history_ = self._train(table, targets, by_class, random)
        self.readout_ = None
        if self.readout == "prototypes":
            pool = self._pool(weights)
            units = pool.sample_nodes(table, self.n_prototypes, random)
            with single_threaded_libraries():
                self.readout_ = prototypes.fit_readout(
                    units, partial(pool.map_nodes, table), targets, by_class[targets], random
                )
        self.weights_ = weights
        return self

    def _train(
        self,
        table: GraphTable,
        targets: np.ndarray,
        by_class: np.ndarray,
        random: np.random.Generator,
    ) -> tuple[list[dict[str, np.ndarray]], list[Any]]:
        from sksegrec.neural.training import train

        problems = [(targets, by_class)]
        if self.multi_class == "one_vs_rest" and len(by_class) > 2:
            problems = [
                (targets == k, np.array([by_class[targets[targets != k]].mean(), weight]))
                for k, weight in enumerate(by_class)
            ]
        held_out = _hold_out(targets, self.validation_fraction * self.early_stopping, random)
        table = table.standardised(self.node_scaling_, self.edge_scaling_)
        results = [train(self, table, *problem, held_out, random) for problem in problems]
        return [weights for weights, _ in results], [history for _, history in results]

    def decision_function(self, X: Any) -> np.ndarray:
        """Return each class's logit; with two classes, only the second's log-odds."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability; a pool's outputs are divided by their sum."""
        logits = self._logits(X)
        independent = len(self.weights_) > 1 and self.readout_ is None
        return softmax(log_expit(logits) if independent else logits, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each graph."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def node_states(self, X: Any) -> list[np.ndarray]:
        """Return each graph's (n_nodes, n_states) states; a pool's stand side by side."""
        tables, pool = self._tables(self._graphs(X)), self._pool(self.weights_)
        first = 1 + self.node_scaling_.shape[1]
        graphs = (nodes for table in tables for nodes in pool.map_nodes(table, np.asarray))
        return [nodes[:, first:].copy() for nodes in graphs]

    def explain(self, X: Any, target: Any = None) -> list[np.ndarray]:
        """Return how much each node of each graph speaks for a class.

        Pass a result to `Graph.paint` for a map of pixels.

        Parameters
        ----------
        X : graphs
            As for ``predict``.
        target : label or array-like of labels, default=None
            The class to explain, or one a graph; by default, the predicted one.

        Returns
        -------
        list of ndarray of shape (n_nodes,)
            Integrated gradients of the class's logit, less the mean of all logits. They sum to
            about its excess over that of the same graph with average node labels.
        """
        graphs, pool = self._graphs(X), self._pool(self.weights_)
        if target is not None:
            matches = np.broadcast_to(target, len(graphs))[:, None] == self.classes_
            if not matches.any(axis=1).all():
                raise ValueError(f"target must be among the classes {self.classes_.tolist()}.")
        shares: list[np.ndarray] = []
        for table in self._tables(graphs):
            rows = slice(len(shares), len(shares) + len(table))
            scores = pool.logits(table, self.readout_) if target is None else matches[rows]
            contrasts = np.eye(len(self.classes_))[scores.argmax(axis=1)] - 1 / len(self.classes_)
            shares += pool.explain(table, contrasts, self.readout_)
        return shares

    def _graphs(self, X: Any) -> Ragged[Graph]:
        check_is_fitted(self)
        return check_graphs(self, X, reset=False)

    def _tables(self, graphs: Ragged[Graph]) -> Iterator[GraphTable]:
        widths = self.node_scaling_.shape[1], self.edge_scaling_.shape[1]
        return (GraphTable(piece, widths) for piece in graphs.pieces())

    def _pool(self, weights: list[dict[str, np.ndarray]]) -> Pool:
        from sksegrec.neural.inference import Pool

        return Pool(weights, self.aggregation, self.node_scaling_, self.edge_scaling_, self.n_jobs)

    def _logits(self, X: Any) -> np.ndarray:
        tables, pool = self._tables(self._graphs(X)), self._pool(self.weights_)
        return np.vstack([pool.logits(table, self.readout_) for table in tables])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")


def _hold_out(targets: np.ndarray, fraction: float, random: np.random.Generator) -> np.ndarray:
    """Return a mask of about ``fraction`` of each class, never all of it."""
    held_out = np.zeros(len(targets), bool)
    for k in range(targets.max() + 1 if fraction else 0):
        members = random.permutation(np.flatnonzero(targets == k))
        held_out[members[: min(max(round(fraction * len(members)), 1), len(members) - 1)]] = True
    return held_out
