"""The scikit-learn face of the recursive network. torch is imported on first use."""

from __future__ import annotations  # Or reading a signature would need the names imported.

from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    Constraints,
    Interval,
    Seed,
    StrOptions,
    all_or_nothing,
    draw_seed,
    integer_from,
    real_from,
)
from sksegrec.core.labels import (
    ClassWeight,
    check_groups,
    check_labels,
    check_weights,
    weigh_classes,
)
from sksegrec.core.parallel import single_threaded_libraries
from sksegrec.core.ragged import Ragged
from sksegrec.neural.batching import GraphTable
from sksegrec.neural.readout import fit_readout
from sksegrec.neural.samples import Samples, distinct_samples, hold_out, visits_in_an_epoch
from sksegrec.neural.scaling import standardiser
from sksegrec.trees.graph import Graph, Graphs, check_graphs

if TYPE_CHECKING:
    import torch

    from sksegrec.neural.inference import Pool

MAX_STATES = 1024
MAX_READOUT_STATES = 8192
MAX_PROTOTYPES = 65_536
_SKORCH_PREFIXES = ("optimizer__", "callbacks__")


class RecursiveNNClassifier(ClassifierMixin, BaseEstimator):
    """Classify trees, DAGs or forests with a recursive neural network.

    A node's state is computed from its label, its children's states and the labels of the edges to
    them [1]_ [2]_. ``X`` is the output of `MRTBuilder`, a list of `Graph` or of
    ``networkx.DiGraph``, or a numeric table, whose rows are one-node graphs. Labels are
    standardised. Depth is not limited, but each level of a batch is one sequential step.

    Parameters
    ----------
    n_states : int, default=31
        The paper's n, at most 1,024. Phi and f have n + 1 hidden units, and g has n - 2.
    aggregation : {"mean", "sum"}, default="mean"
        How the children's contributions are combined. The paper sums them.
    readout : {"prototypes", "root"}, default="prototypes"
        ``"root"`` is the paper's g on the root's state. ``"prototypes"`` trains the same network,
        then replaces g: training nodes become prototypes that each find their best match in a
        graph, by label and state, and a `KernelDiscriminant` weighs the matches.
    n_prototypes : int, default=4096
        The most prototypes of that readout. Each is a node's label, its state and a mark for
        roots, partly whitened and scaled to unit length.
    multi_class : {"softmax", "one_vs_rest"}, default="softmax"
        One network for all classes, or the paper's pool of one network a class.
    max_epochs : int, default=30
        The number of passes over the training graphs, unless training stops early.
    batch_size : int, default=32
        The most graphs in one step.
    learning_rate : float, default=0.01
        The first step size. It falls to zero along a cosine, unless ``callbacks`` has a scheduler.
    weight_decay : float, default=0.01
        The optimizer's weight decay, if it has one.
    optimizer : str or class, default="AdamW"
        A name in `torch.optim`, or an optimizer class.
    early_stopping : bool, default=False
        Hold out validation graphs, and keep the weights with the least loss on them.
    validation_fraction : float, default=0.2
        The share of each class to hold out; copies and groups stay together. Every class keeps a
        training graph; if that leaves nothing to hold out, all epochs are run.
    patience : int, default=10
        Stop after this many epochs without a lower validation loss.
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights. With one network a class, "balanced" gives each network half
        positives, by weight, as in the paper.
    callbacks : list of skorch callbacks, default=None
        Each network trains with copies of them. In a pool, the names of network k's checkpoint
        files start with ``class{k}_``.
    device : str, default="cpu"
        The torch device for training. Prediction runs on the CPU.
    n_jobs : int, default=None
        Workers for the readout, predictions and explanations; a network trains on one. None
        follows `joblib.parallel_config`, or else uses every core.
    random_state : int, RandomState or None, default=0
        Seeds the weights, the batches, the validation split and the prototypes.
    verbose : int, default=0
        Print a line an epoch.
    **skorch_params
        As in skorch: ``optimizer__momentum=0.9``, ``callbacks__LRScheduler__gamma=0.5``.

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

    See Also
    --------
    MRTBuilder : Turns images into trees.
    Graph : A tree, DAG or forest of your own.
    make_tree_pipeline : Both steps, also with the paper's settings.

    References
    ----------
    .. [1] M. Bianchini, M. Maggini and L. Sarti, "Object Recognition Using Multiresolution Trees".
    .. [2] M. Bianchini, M. Maggini, L. Sarti and F. Scarselli, "Recursive Neural Networks for
       Processing Graphs with Labelled Edges: Theory and Applications", Neural Networks, 2005.

    Examples
    --------
    >>> from sksegrec import Graph, RecursiveNNClassifier
    >>> chain = Graph.from_parents([-1, 0, 1], node_labels=[1, 2, 2])
    >>> fork = Graph.from_parents([-1, 0, 0], node_labels=[1, 2, 2])
    >>> model = RecursiveNNClassifier().fit([chain, fork] * 4, ["chain", "fork"] * 4)
    >>> model.predict([fork, chain]).tolist()
    ['fork', 'chain']
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "n_states": [integer_from(1, MAX_STATES)],
        "aggregation": [StrOptions({"mean", "sum"})],
        "readout": [StrOptions({"prototypes", "root"})],
        "n_prototypes": [integer_from(2, MAX_PROTOTYPES)],
        "multi_class": [StrOptions({"softmax", "one_vs_rest"})],
        "max_epochs": [integer_from(1)],
        "batch_size": [integer_from(1)],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "weight_decay": [real_from(0)],
        "optimizer": [str, type],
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
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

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
        optimizer: str | type = "AdamW",
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        patience: int = 10,
        class_weight: ClassWeight = None,
        callbacks: Sequence[object] | None = None,
        device: str | torch.device = "cpu",
        n_jobs: int | None = None,
        random_state: Seed = 0,
        verbose: int = 0,
        **skorch_params: object,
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
        self.optimizer = optimizer
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.callbacks = callbacks
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self._skorch_params = skorch_params

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the parameters, with those for skorch that have been set."""
        return super().get_params(deep) | self._skorch_params

    def set_params(self, **params: object) -> Self:
        """Set parameters, also those that start with ``optimizer__`` or ``callbacks__``."""
        names = [name for name in params if name.startswith(_SKORCH_PREFIXES)]
        self._skorch_params = self._skorch_params | {name: params.pop(name) for name in names}
        return super().set_params(**params)

    @all_or_nothing
    def fit(
        self,
        X: Graphs,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train on graphs. Repeating a graph is the same as raising its weight.

        Parameters
        ----------
        X : graphs
            In any of the forms that the class takes.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each graph counts.
        groups : array-like of shape (n_samples,), default=None
            Equal values mark graphs that are not independent. They are left out together.
        """
        self._validate_params()
        if unknown := [key for key in self._skorch_params if not key.startswith(_SKORCH_PREFIXES)]:
            raise TypeError(f"RecursiveNNClassifier has no parameter {unknown[0]!r}.")
        graphs = check_graphs(self, X, reset=True)
        table = GraphTable(graphs)
        self.classes_, targets = check_labels(self, y, len(table))
        is_pool = self.multi_class == "one_vs_rest" and len(self.classes_) > 2
        width = self.n_states * (len(self.classes_) if is_pool else 1)
        if self.readout == "prototypes" and width > MAX_READOUT_STATES:
            raise ValueError(
                f"The pool's {width} states are past the readout's limit of {MAX_READOUT_STATES}. "
                "Lower n_states, or use multi_class='softmax'."
            )
        weights = check_weights(sample_weight, len(table))
        weights = weigh_classes(weights, self.classes_, targets, self.class_weight)
        samples = distinct_samples(graphs, targets, weights, check_groups(groups, len(table)))
        random = np.random.default_rng(draw_seed(self.random_state))
        self.aggregation_ = self.aggregation
        nodes = table.nodes_of(samples.rows)
        # Roots count for half: beside the many small regions they would be saturating outliers.
        roots = nodes[table.is_root[nodes]]
        self.node_scaling_ = standardiser(table.node_labels[nodes], table.node_labels[roots])
        self.edge_scaling_ = standardiser(table.edge_labels[table.edges_of(samples.rows)])
        self._train(table, samples, is_pool, random)
        self.readout_ = None
        if self.readout == "prototypes":
            pool = self._pool()
            prototypes = pool.sample_nodes(table, samples.rows, self.n_prototypes, random)
            map_graphs = partial(pool.map_nodes, table, rows=samples.rows)
            with single_threaded_libraries():
                self.readout_ = fit_readout(prototypes, map_graphs, samples)
        return self

    def _train(
        self, table: GraphTable, samples: Samples, is_pool: bool, random: np.random.Generator
    ) -> None:
        from sksegrec.neural.training import GraphDataset, train

        held_out = np.zeros(len(samples.rows), bool)
        if self.early_stopping:
            held_out = hold_out(
                table, self.node_scaling_, samples, self.validation_fraction, random
            )
        table = table.standardised(self.node_scaling_, self.edge_scaling_)
        visits, visit_weights = visits_in_an_epoch(samples)
        self.weights_, self.history_ = [], []
        for k in range(len(self.classes_) if is_pool else 1):
            targets, weights = samples.targets[visits], visit_weights
            if is_pool:
                targets = (targets == k).astype(np.int64)
                if self.class_weight == "balanced":
                    weights = weigh_classes(weights, np.arange(2), targets, "balanced")
            graphs = GraphDataset(table, samples.rows[visits], targets, weights)
            prefix = f"class{k}_" if is_pool else ""
            learned, history = train(self, graphs, held_out[visits], random, prefix)
            self.weights_.append(learned)
            self.history_.append(history)

    def decision_function(self, X: Graphs) -> np.ndarray:
        """Return each class's logit; with two classes, only the second's log-odds."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Graphs) -> np.ndarray:
        """Return each class's probability; a pool's outputs are divided by their sum."""
        logits = self._logits(X)
        independent = len(self.weights_) > 1 and self.readout_ is None
        return softmax(log_expit(logits) if independent else logits, axis=1)

    def predict(self, X: Graphs) -> np.ndarray:
        """Return the most probable class of each graph."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def node_states(self, X: Graphs) -> list[np.ndarray]:
        """Return each graph's (n_nodes, n_states) states; a pool's stand side by side."""
        tables, pool = self._tables(self._graphs(X)), self._pool()
        first = 1 + self.node_scaling_.shape[1]  # The root's mark and the label come first.
        graphs = (nodes for table in tables for nodes in pool.map_nodes(table, np.asarray))
        return [nodes[:, first:].copy() for nodes in graphs]

    def explain(self, X: Graphs, target: ArrayLike | None = None) -> list[np.ndarray]:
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

        References
        ----------
        M. Sundararajan, A. Taly and Q. Yan, "Axiomatic Attribution for Deep Networks", ICML, 2017.
        """
        graphs, pool = self._graphs(X), self._pool()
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

    def _graphs(self, X: Graphs) -> Ragged[Graph]:
        check_is_fitted(self)
        return check_graphs(self, X, reset=False)

    def _tables(self, graphs: Ragged[Graph]) -> Iterator[GraphTable]:
        widths = self.node_scaling_.shape[1], self.edge_scaling_.shape[1]
        return (GraphTable(piece, widths) for piece in graphs.pieces())

    def _pool(self) -> Pool:
        from sksegrec.neural.inference import Pool

        return Pool(
            self.weights_, self.aggregation_, self.node_scaling_, self.edge_scaling_, self.n_jobs
        )

    def _logits(self, X: Graphs) -> np.ndarray:
        tables, pool = self._tables(self._graphs(X)), self._pool()
        return np.vstack([pool.logits(table, self.readout_) for table in tables])
