"""Accuracy of trees: python -m benchmarks.tree_accuracy [paper] [four] [twenty] [six]."""

import sys

import numpy as np
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.peers import hog_features, hog_predict
from benchmarks.protocols import SIX_CLASSES, caltech4, caltech101, mean_and_spread, split
from sksegrec import make_tree_pipeline
from sksegrec.metrics import equal_error_score

RUNS, SPLITS = 10, 5
PUBLISHED_CLASSES = ("airplanes", "motorbikes", "faces", "cars")
TABLE_1 = {
    ("tree", 5): (100, 97.91, 100, 92.7),
    ("tree", 7): (95.83, 92.7, 100, 90.6),
    ("tree", 10): (94.79, 92.7, 100, 92.7),
    ("dag", 5): (75, 69.79, 73.54, 76.04),
    ("dag", 7): (75, 70.83, 70.41, 77),
    ("dag", 10): (75, 68.75, 71.67, 78.12),
}
TABLE_2 = {
    "Bianchini et al.": (100, 97.91, 100),
    "Zhang et al.": (98.3, 99, 99.7),
    "Fergus et al.": (90.2, 92.5, 96.4),
    "Opelt et al.": (88.9, 92.2, 93.5),
    "Thureson and Carlsson": (83.8, 93.2, 83.1),
}


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def svc(*steps):
    return GridSearchCV(make_pipeline(*steps, SVC()), {"svc__C": [1, 10, 100]}, cv=3)


def draw(positive, seed):
    """Return 96 training, 48 validation and 96 test indices, half of each positive."""
    rng = np.random.default_rng(seed)
    sides = np.array([rng.permutation(np.flatnonzero(m))[:120] for m in (positive, ~positive)])
    return [part.ravel() for part in np.split(sides, [48, 72], axis=1)]


def one_against_three(model, X, labels):
    """Return 100 - EER for each class and run. Only early stopping sees the validation images."""
    scores = np.empty((len(PUBLISHED_CLASSES), RUNS))
    for row, name in enumerate(PUBLISHED_CLASSES):
        positive = np.char.startswith(np.char.lower(labels), name)
        for seed in range(RUNS):
            train, validation, test = draw(positive, seed)
            fitted = clone(model)
            if getattr(model, "early_stopping", False):  # It holds out a third: 48 of the 144.
                train = np.concatenate([train, validation])
            if hasattr(model, "random_state"):
                fitted.set_params(random_state=seed)
            decisions = fitted.fit(X[train], positive[train]).decision_function(X[test])
            scores[row, seed] = 100 * equal_error_score(positive[test], decisions)
    return scores


def show_scores(name, scores, *more):
    show(name, *map(mean_and_spread, scores), f"{scores.mean():.2f}", *more)


def paper():
    paths, labels = caltech4()
    builder, network = make_tree_pipeline("paper")
    show("Table 1", *PUBLISHED_CLASSES, "mean", "published")
    results = {}
    for structure, max_regions, sizes in [
        ("tree", None, (5, 7, 10)),
        ("dag", None, (5, 7, 10)),
        ("dag", 120, (5,)),
        ("forest", None, (5, 7, 10)),
    ]:
        graphs = builder.set_params(structure=structure, max_regions=max_regions).fit_transform(
            paths
        )
        nodes, levels = graphs.counts("node_labels").mean(), graphs.counts("level_nodes").mean()
        print(f"{structure}: {nodes:.0f} nodes, {levels:.1f} levels")
        if structure == "tree":
            roots = np.asarray(graphs)
        for n in sizes:
            scores = one_against_three(network.set_params(n_states=n), graphs, labels)
            results[structure, n] = scores
            show_scores(f"{structure}, {n} states", scores, TABLE_1.get((structure, n), ""))
    show_scores("SVC on the root's label", one_against_three(svc(StandardScaler()), roots, labels))
    show_scores("HOG + SVC", one_against_three(svc(), hog_features(paths), labels))
    show("Table 2", *PUBLISHED_CLASSES[:3])
    best = np.max([results["tree", n].mean(axis=1) for n in (5, 7, 10)], axis=0)
    show("paper preset, best size", *best[:3].round(1))
    for name, figures in TABLE_2.items():
        show(name, *figures)


def four():
    paths, labels = caltech4()
    builder, network = make_tree_pipeline()
    trees = builder.fit_transform(paths)
    show("Four classes", *PUBLISHED_CLASSES, "mean")
    for name, model, X in [
        ("defaults", network, trees),
        ("SVC on the root's label", svc(StandardScaler()), np.asarray(trees)),
        ("HOG + SVC", svc(), hog_features(paths)),
    ]:
        show_scores(name, one_against_three(model, X, labels))


def many_classes(title, paths, labels):
    builder, network = make_tree_pipeline()
    trees, hog = builder.fit_transform(paths), hog_features(paths)

    def using(model, X):
        return lambda train, test: clone(model).fit(X[train], labels[train]).predict(X[test])

    untrained = clone(network).set_params(max_epochs=1, learning_rate=1e-12)
    show(title, "mean per-class accuracy")
    for name, predict in {
        "defaults": using(network, trees),
        "defaults, untrained states": using(untrained, trees),
        'readout="root"': using(clone(network).set_params(readout="root"), trees),
        "defaults on the root's label": using(network, np.asarray(trees)),
        "SVC on the root's label": using(svc(StandardScaler()), np.asarray(trees)),
        "HOG + kernel ridge": lambda a, b: hog_predict(hog[a], labels[a], hog[b]),
    }.items():
        splits = [split(labels, seed) for seed in range(SPLITS)]
        scores = [100 * balanced_accuracy_score(labels[b], predict(a, b)) for a, b in splits]
        show(name, mean_and_spread(scores))


PARTS = {
    "paper": paper,
    "four": four,
    "twenty": lambda: many_classes("Twenty classes", *caltech101()),
    "six": lambda: many_classes("Six other classes", *caltech101(SIX_CLASSES)),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
