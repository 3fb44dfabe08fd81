import pickle
import subprocess
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from skorch.callbacks import (
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    LRScheduler,
    TrainEndCheckpoint,
)

from sksegrec import Graph, RecursiveNNClassifier, load_model, save_model
from sksegrec.neural import training

READOUTS = ["prototypes", "root"]


def marked_trees(count, seed, n_classes=3):
    """Random trees of noise, in which one label of node 1 tells the class."""
    rng = np.random.default_rng(seed)
    y, graphs = np.arange(count) % n_classes, []
    for k in y:
        size = rng.integers(4, 9)
        labels = rng.normal(size=(size, n_classes))
        labels[1, k] += 8
        parents = [-1, *(rng.integers(child) for child in range(1, size))]
        graphs.append(Graph.from_parents(parents, labels, rng.random(size)))
    return graphs, y


@pytest.fixture(scope="module", params=READOUTS)
def fitted(request):
    return RecursiveNNClassifier(readout=request.param).fit(*marked_trees(90, 0))


@pytest.mark.parametrize("readout", READOUTS)
@pytest.mark.parametrize(
    ("n_classes", "multi_class", "n_networks"),
    [(2, "one_vs_rest", 1), (3, "softmax", 1), (3, "one_vs_rest", 3)],
)
def test_learns_named_classes(readout, n_classes, multi_class, n_networks):
    names = np.array(["pear", "fig", "äpple"])
    (X, y), (X_new, y_new) = marked_trees(90, 0, n_classes), marked_trees(60, 1, n_classes)
    model = RecursiveNNClassifier(readout=readout, multi_class=multi_class).fit(X, names[y])
    probabilities = model.predict_proba(X_new)
    assert model.score(X_new, names[y_new]) > 0.85
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X_new))
    assert len(model.weights_) == len(model.history_) == n_networks
    assert model.node_states(X_new)[0].shape == (len(X_new[0].node_labels), n_networks * 31)


@pytest.mark.parametrize("readout", READOUTS)
def test_learns_from_edge_labels_alone(readout):
    rng = np.random.default_rng(0)
    y = np.arange(160) % 2
    X = [Graph.from_parents([-1, 0, 1], rng.random(3), [0, rng.normal(k, 0.1)]) for k in y]
    assert (
        RecursiveNNClassifier(readout=readout).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9
    )


def test_defaults_learn_to_evaluate_boolean_expressions():
    rng = np.random.default_rng(0)

    def grow(parents, kinds, parent, depth):
        node, kind = len(parents), rng.integers(2, 5) if depth else rng.integers(2)
        parents.append(parent)
        kinds.append(kind)
        values = [grow(parents, kinds, node, depth - 1) for _ in range([0, 0, 2, 2, 1][kind])]
        return [False, True, all(values), any(values), not any(values)][kind]

    X, y = [], []
    for _ in range(600):
        parents, kinds = [], []
        y.append(grow(parents, kinds, -1, 3))
        X.append(Graph.from_parents(parents, np.eye(5)[kinds]))
    assert RecursiveNNClassifier().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


def test_a_result_does_not_depend_on_the_batch_and_survives_pickling(fitted):
    X, _ = marked_trees(6, 1)
    copy = pickle.loads(pickle.dumps(fitted))
    assert_allclose([copy.predict_proba([g])[0] for g in X], fitted.predict_proba(X), rtol=1e-6)
    assert b"torch" not in pickle.dumps(fitted)


def test_explanations_point_at_the_telling_node(fitted):
    X, y = marked_trees(30, 1)
    assert np.mean([shares.argmax() == 1 for shares in fitted.explain(X)]) > 0.8
    assert np.mean([shares[1] for shares in fitted.explain(X, (y + 1) % 3)]) < 0
    with pytest.raises(ValueError, match="among the classes"):
        fitted.explain(X, 7)


def test_explanations_add_up_to_the_decision(fitted):
    def centred(graphs):
        logits = fitted.decision_function(graphs)
        return logits[:, 2] - logits.mean(axis=1)

    X, _ = marked_trees(6, 1)
    mean = fitted.node_scaling_[0]
    baseline = centred([replace(g, node_labels=0 * g.node_labels + mean) for g in X])
    assert_allclose([s.sum() for s in fitted.explain(X, 2)], centred(X) - baseline, rtol=0.05)


def test_seed_decides_and_global_state_is_untouched():
    X, y = marked_trees(12, 0)

    def state():
        return pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002

    def probabilities(seed):
        model = RecursiveNNClassifier(max_epochs=2, early_stopping=True, random_state=seed)
        return model.fit(X, y).predict_proba(X).tolist()

    before = state()
    assert probabilities(1) == probabilities(1) != probabilities(None)
    assert state() == before


def test_early_stopping_keeps_the_best_weights():
    seen = []

    class Record(Callback):
        def on_epoch_end(self, net, **kwargs):
            seen.append(net.module_.weights["g_out"].detach().numpy().copy())

    X, y = marked_trees(60, 0)
    model = RecursiveNNClassifier(early_stopping=True, patience=3, callbacks=[Record()])
    (history,) = model.fit(X, np.random.default_rng(0).permutation(y)).history_
    best = np.argmin([row["valid_loss"] for row in history])
    assert len(history) == best + 4 < model.max_epochs
    assert_array_equal(model.weights_[0]["g_out"], seen[best])


@pytest.mark.parametrize("readout", READOUTS)
@pytest.mark.parametrize(("count", "validates"), [(3, False), (4, True)])
def test_early_stopping_copes_with_tiny_classes(count, validates, readout):
    X, y = marked_trees(count, 0)
    model = RecursiveNNClassifier(early_stopping=True, readout=readout).fit(X, y)
    assert ("valid_loss" in model.history_[0][0]) == validates
    assert validates or model.score(X, y) == 1


@pytest.mark.parametrize("readout", READOUTS)
def test_class_weights_set_the_odds_of_identical_graphs(readout):
    X, y = np.ones((20, 2)), [0] * 15 + [1] * 5

    def second(class_weight):
        model = RecursiveNNClassifier(readout=readout, class_weight=class_weight).fit(X, y)
        return model.predict_proba(X)[0, 1]

    assert second(None) < 0.4 < second("balanced") < 0.6 < second({1: 20})


def test_skorch_callbacks_score_and_stop():
    stopper = EarlyStopping("accuracy", patience=2, lower_is_better=False)
    callbacks = [EpochScoring("accuracy", lower_is_better=False), stopper]
    model = RecursiveNNClassifier(early_stopping=True, callbacks=callbacks)
    (history,) = model.fit(*marked_trees(90, 0)).history_
    assert len(history) < model.max_epochs
    assert history[-1]["accuracy"] > 0.6


@pytest.mark.parametrize("early_stopping", [False, True])
def test_ctrl_c_raises_and_leaves_the_model_unfitted(early_stopping):
    class Interrupt(Callback):
        def on_batch_end(self, net, **kwargs):
            if len(net.history) == 2:
                raise KeyboardInterrupt

    X, y = marked_trees(12, 0)
    model = RecursiveNNClassifier(max_epochs=3, early_stopping=early_stopping).fit(X, y)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(callbacks=[Interrupt()]).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_fits_with_metadata_routing_enabled():
    X, y = marked_trees(6, 0)
    with config_context(enable_metadata_routing=True):
        assert RecursiveNNClassifier().fit(X, y).score(X, y) == 1


def test_a_chain_of_ten_thousand_nodes():
    X = [Graph.from_parents(np.arange(-1, 9999), np.full(10_000, k)) for k in (0, 1)]
    assert RecursiveNNClassifier(4, max_epochs=1).fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_networkx_graphs_and_forests():
    X = [nx.DiGraph([(0, 1), (1, 2), (0, 2)]), nx.DiGraph([(0, 1), (0, 2)])]
    for graph in X:
        nx.set_node_attributes(graph, {0: [0, 1], 1: [1, 0], 2: [1, 1]}, "label")
    X.append(Graph.from_parents([-1, -1], [[0, 1], [5, 5]], forest=True))
    assert RecursiveNNClassifier().fit(X, [0, 1, 2]).predict(X).tolist() == [0, 1, 2]


ONES = np.ones((3, 3))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (Graph.from_edges([(0, 1), (1, 2), (2, 1)], ONES, [1, 1, 1]), " has a cycle"),
        (Graph.from_edges([(0, 0)], ONES[:1], [1]), " has a cycle"),
        (Graph.from_parents([-1, -1, 0], ONES, [1]), " has several roots"),
        (Graph.from_parents([-1, 0, 0], ONES[:, :2], [1, 1]), " has node labels of width 2, not 3"),
        (Graph.from_parents([-1, 0, 0], ONES, ONES), " has edge labels of width 3, not 1"),
        (Graph.from_parents([-1, 0, 0], ONES, [1]), " needs one edge label an edge"),
        (Graph.from_parents([-1, 0, 3], ONES, [1, 1]), " has an edge to a node"),
        (Graph.from_parents([-1, 0, 0], ONES * np.nan, [1, 1]), " has NaN"),
        (Graph.from_edges([], ONES[:0]), " has no nodes"),
        (nx.path_graph(3), ": The graph is undirected"),
    ],
)
def test_a_faulty_graph_is_named(fitted, graph, message):
    X, y = marked_trees(4, 0)
    X[2] = graph
    with pytest.raises(ValueError, match=f"Graph 2{message}"):
        RecursiveNNClassifier().fit(X, y)
    with pytest.raises(ValueError, match=f"Graph 2{message}"):
        fitted.predict(X)


def test_other_input_is_refused_by_name(fitted):
    with pytest.raises(TypeError, match="Put MRTBuilder before it"):
        fitted.predict(["photo.jpg"])
    with pytest.raises(TypeError, match=r"Pass \[graph\]"):
        fitted.predict(marked_trees(1, 0)[0][0])


def test_importing_does_not_load_torch():
    code = "import sys, sksegrec; sksegrec.make_tree_pipeline(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_users_scheduler_replaces_the_cosine_and_takes_nested_parameters():
    scheduler = LRScheduler("StepLR", step_size=1, gamma=0.9)
    before = dict(vars(scheduler))
    model = RecursiveNNClassifier(max_epochs=3, callbacks=[scheduler])
    model = clone(model.set_params(callbacks__LRScheduler__gamma=0.5))
    (history,) = model.set_params(callbacks=[scheduler]).fit(*marked_trees(6, 0)).history_
    assert_allclose([row["event_lr"] for row in history], [0.01, 0.005, 0.0025])
    assert vars(scheduler) == before


def test_each_network_of_a_pool_has_its_own_checkpoints(tmp_path):
    best = Checkpoint("train_loss_best", dirname=tmp_path)
    callbacks = [("best", best), TrainEndCheckpoint(dirname=tmp_path)]
    model = RecursiveNNClassifier(max_epochs=2, multi_class="one_vs_rest", callbacks=callbacks)
    model.fit(*marked_trees(9, 0))
    for k, weights in enumerate(model.weights_):
        saved = torch.load(tmp_path / f"class{k}_train_end_params.pt", weights_only=True)
        assert_array_equal(saved["weights.g_out"], weights["g_out"])
        assert (tmp_path / f"class{k}_params.pt").exists()
    assert best.fn_prefix == ""


def test_the_optimizer_and_its_parameters_act_and_are_saved(tmp_path):
    X, y = marked_trees(6, 0)
    choices = [
        {},
        {"optimizer__betas": (0.5, 0.9)},
        {"optimizer": torch.optim.SGD},
        {"optimizer": "SGD", "optimizer__momentum": 0.9},
    ]
    models = [clone(RecursiveNNClassifier(max_epochs=3, **each)).fit(X, y) for each in choices]
    assert len({model.history_[0][-1]["train_loss"] for model in models}) == len(choices)
    save_model(models[-1], tmp_path / "model")
    assert load_model(tmp_path / "model").get_params() == models[-1].get_params()
    with pytest.raises(TypeError, match="no parameter 'n_state'"):
        RecursiveNNClassifier(n_state=3).fit(X, y)
    with pytest.raises(ValueError, match="not a class in torch"):
        RecursiveNNClassifier(optimizer="Adama").fit(X, y)


@pytest.fixture
def trainings(monkeypatch):
    """The dataset and the held-out mask that each network is given."""
    calls, train = [], training.train
    monkeypatch.setattr(training, "train", lambda *args: calls.append(args[1:3]) or train(*args))
    return calls


def test_balanced_networks_of_a_pool_train_on_half_positives(trainings):
    options = {"multi_class": "one_vs_rest", "class_weight": "balanced", "max_epochs": 1}
    RecursiveNNClassifier(**options).fit(*marked_trees(14, 0, n_classes=4))
    shares = [np.average(graphs.targets, weights=graphs.weights) for graphs, _ in trainings]
    assert_allclose(shares, [0.5] * 4)


@pytest.mark.parametrize(("noise", "give_groups"), [(0.05, False), (1, True)])
def test_copies_and_groups_are_held_out_together(trainings, noise, give_groups):
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(20), 3)
    X = rng.normal(rng.normal(size=(20, 50))[rows], noise)
    model = RecursiveNNClassifier(early_stopping=True, max_epochs=1)
    model.fit(X, rows % 2, groups=rows if give_groups else None)
    ((graphs, held_out),) = trainings
    assert held_out.sum() == 12 and len(set(rows[graphs.rows[held_out]])) == 4


def test_repeats_equal_weights():
    (X, y), counts = marked_trees(9, 0), np.arange(9) % 4
    model, rows = RecursiveNNClassifier(max_epochs=3), np.repeat(np.arange(9), counts)[::-1]
    expected = model.fit(X, y, sample_weight=counts).predict_proba(X)
    assert_allclose(model.fit([X[row] for row in rows], y[rows]).predict_proba(X), expected)
    assert not np.allclose(model.fit(X, y, sample_weight=counts > 0).predict_proba(X), expected)


@pytest.mark.parametrize(("heavy", "n_visits"), [(1, 12), (5, 16), (1e9, 106)])
def test_a_heavy_graph_is_visited_again_within_a_limit(trainings, heavy, n_visits):
    weights = np.array([heavy, *[1] * 11])
    RecursiveNNClassifier(max_epochs=1).fit(*marked_trees(12, 0), sample_weight=weights)
    ((graphs, _),) = trainings
    assert len(graphs) == n_visits
    assert_allclose(np.bincount(graphs.rows, graphs.weights) / n_visits, weights / weights.sum())


def test_the_fitted_aggregation_decides(fitted):
    X, changed = marked_trees(3, 1)[0], pickle.loads(pickle.dumps(fitted))
    assert_array_equal(
        changed.set_params(aggregation="sum").predict_proba(X), fitted.predict_proba(X)
    )


def test_huge_networks_are_refused():
    X, y = np.eye(10), np.arange(10)
    with pytest.raises(ValueError, match=r"'n_states'.*1024"):
        RecursiveNNClassifier(8000).fit(X, y)
    with pytest.raises(ValueError, match="past the readout's limit"):
        RecursiveNNClassifier(1000, multi_class="one_vs_rest").fit(X, y)
