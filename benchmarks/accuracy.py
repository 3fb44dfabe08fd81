"""Accuracy on the twenty classes and on classes that no setting was chosen on, with the peers.

For each split, the peers and sksegrec get the same training images. Features that involve no
learning are computed once.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks import peers
from benchmarks.measuring import Scores
from benchmarks.protocols import SIX_CLASSES, caltech4, caltech101, split
from sksegrec import Ragged, make_boundary_pipeline
from sksegrec.boundaries.bag import quantise
from sksegrec.boundaries.descriptors import DEFAULT_CUES, describe

SETS = {"twenty": caltech101, "six": lambda: caltech101(SIX_CLASSES), "four": caltech4}


def on_a_grid(bag, side=14):
    """The no-segmentation control: the same descriptors on a grid, a point a string."""
    n, shape = side * side, bag.image.shape[1::-1]
    fractions = (np.indices((side, side)).reshape(2, n).T + 0.5) / side
    points = np.ascontiguousarray(fractions * shape - 0.5, np.float32)
    lengths, closed = np.ones(n, np.int64), np.zeros(n, bool)
    where = (points.view(np.complex64).ravel(), np.ones(n, np.complex64), lengths, closed)
    codes, scales = quantise(
        np.hstack([describe(c, bag.image, None, *where)[1] for c in DEFAULT_CUES])
    )
    return replace(
        bag, lengths=lengths, closed=closed, points=points, positions=np.float32(fractions - 0.5),
        objectness=np.ones(n, np.float32), codes=codes, scales=scales,
    )  # fmt: skip


def predict(bags, labels, train, test, **options):
    model = make_boundary_pipeline()[2:]
    model[0].set_params(**options)
    return model.fit(bags[train], labels[train]).predict(bags[test])


def compare(paths, labels, n_splits, sizes, control):
    bags = make_boundary_pipeline()[:2].fit_transform(paths)
    grids = Ragged(map(on_a_grid, bags)) if control else None
    hogs, sifts = peers.hog_features(paths), peers.on_all_cores(peers.dense_sift, paths)
    scores = Scores()
    for seed in range(n_splits):
        pool, test = split(labels, seed)
        # The peer's vocabulary always sees 25 images a class, which favours it at smaller sizes.
        fishers = peers.FisherEncoder().fit([sifts[i] for i in pool]).transform(sifts)
        for size in sizes:
            train = split(labels, seed, size)[0]
            predictions = {
                "sksegrec": predict(bags, labels, train, test),
                "Fisher": peers.ridge_predict(fishers[train], labels[train], fishers[test]),
                "HOG": peers.hog_predict(hogs[train], labels[train], hogs[test]),
            }
            if control and size == 25:
                predictions["grid control"] = predict(grids, labels, train, test)
            for method, predicted in predictions.items():
                scores.add_accuracy(f"{size:2d} a class, {method}", labels[test], predicted)
    scores.report()


def ablate(paths, labels, n_splits):
    bags, scores = make_boundary_pipeline()[:2].fit_transform(paths), Scores()
    variants = {
        "alignment alone": {"pooling_weight": 0},
        "pooling alone": {"pooling_weight": 1},
        "pooling alone, no objectness weights": {"pooling_weight": 1, "focus": 0},
    }
    for seed in range(n_splits):
        train, test = split(labels, seed)
        for name, options in variants.items():
            scores.add_accuracy(name, labels[test], predict(bags, labels, train, test, **options))
    scores.report()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=[*SETS, "ablation"])
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.experiment == "ablation":
        ablate(*caltech101(), arguments.splits)
    elif arguments.experiment == "twenty":
        compare(*caltech101(), arguments.splits, (1, 5, 10, 25), control=True)
    else:
        compare(*SETS[arguments.experiment](), arguments.splits, (5, 25), control=False)
