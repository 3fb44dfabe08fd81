"""Roth and Ommer's experiments on the twenty classes, with their descriptors and score."""

import argparse

import numpy as np
from sklearn.base import clone
from sklearn.metrics import confusion_matrix

from benchmarks.measuring import Scores
from benchmarks.protocols import caltech101, split
from sksegrec import make_boundary_pipeline


def top_k(probabilities, classes, truth, k):
    hits = (classes[np.argsort(-probabilities, axis=1)[:, :k]] == truth[:, None]).any(axis=1)
    return 100 * np.mean([hits[truth == name].mean() for name in classes])


def direct(scores, paths, labels, n_splits, n_segmentations):
    model = make_boundary_pipeline("paper_direct")
    model.set_params(segmentationensemble__n_segmentations=n_segmentations)
    bags = model[:2].fit_transform(paths)  # These two steps learn nothing.
    for seed in range(n_splits):
        train, test = split(labels, seed)
        vote = model[2:].fit(bags[train], labels[train])
        probabilities = vote.predict_proba(bags[test])
        for k in (1, 2, 3):
            name = f"direct, {n_segmentations} segmentations, top {k}"
            scores.add(name, top_k(probabilities, vote.classes_, labels[test], k))


def combined(scores, paths, labels, n_splits):
    model = make_boundary_pipeline("paper_combined")
    bags, confusion = model[:2].fit_transform(paths), 0
    variants = {
        "bag of features": {"grouping_depth": 0, "shape_model": False},
        "combined, no grouping": {"grouping_depth": 0},
        "combined": {},
    }
    for seed in range(n_splits):
        train, test = split(labels, seed)
        seen, new = (
            model[2].fit_transform(bags[train], labels[train]),
            model[2].transform(bags[test]),
        )
        for name, options in variants.items():
            predicted = clone(model[3]).set_params(**options).fit(seen, labels[train]).predict(new)
            scores.add_accuracy(name, labels[test], predicted)
        confusion += 100 * confusion_matrix(labels[test], predicted, normalize="true") / n_splits
    for name, row in zip(np.unique(labels), confusion, strict=True):
        print(f"{name:16s}" + "".join(f"{value:3.0f}" if value >= 0.5 else "  ." for value in row))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["direct", "five", "combined"])
    parser.add_argument("--splits", type=int, default=5)
    arguments, scores = parser.parse_args(), Scores()
    if arguments.experiment == "combined":
        combined(scores, *caltech101(), arguments.splits)
    else:
        direct(
            scores, *caltech101(), arguments.splits, 5 if arguments.experiment == "five" else 100
        )
    scores.report()


if __name__ == "__main__":
    main()
