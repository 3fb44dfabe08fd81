"""Accuracy on the twenty classes and on two other sets, with the peers.

For each split, the peers and sksegrec get the same training images. Features that involve no
learning are computed once.
"""

import argparse
from dataclasses import replace
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.special import expit

from benchmarks import peers
from benchmarks.measuring import Scores
from benchmarks.protocols import SIX_CLASSES, caltech4, caltech101, split
from sksegrec import BoundaryStringExtractor, Ragged, SegmentationEnsemble, make_boundary_pipeline
from sksegrec.boundaries.bag import quantise
from sksegrec.boundaries.descriptors import DEFAULT_CUES, Sites, describe
from sksegrec.boundaries.extractor import _positions_and_frames
from sksegrec.image.prior import emphasis_map, objectness_at, read_scene

SETS = {"twenty": caltech101, "six": lambda: caltech101(SIX_CLASSES), "four": caltech4}


def on_a_grid(bag, side, with_objectness):
    """The no-segmentation control: the same descriptors on a grid, a point a string."""
    n, shape = side * side, bag.image.shape[1::-1]
    fractions = (np.indices((side, side)).reshape(2, n).T + 0.5) / side
    points = np.ascontiguousarray(fractions * shape - 0.5, np.float32)
    object_map = expit(read_scene(bag.image).log_odds * with_objectness)
    positions, frames = _positions_and_frames(points, object_map, "upright")
    lengths, closed = np.ones(n, np.int64), np.zeros(n, bool)
    sites = Sites(points.view(np.complex64).ravel(), frames, lengths, closed)
    emphasis = emphasis_map(object_map, BoundaryStringExtractor().background_weight)
    codes, scales = quantise(
        np.hstack([describe(cue, bag.image, None, emphasis, sites)[1] for cue in DEFAULT_CUES])
    )
    return replace(
        bag, lengths=lengths, closed=closed, points=points, codes=codes, scales=scales,
        positions=positions if with_objectness else np.float32(fractions - 0.5),
        objectness=objectness_at(object_map, points),
    )  # fmt: skip


def predict(bags, labels, train, test, **options):
    model = make_boundary_pipeline()[2:]
    model[0].set_params(**options)
    return model.fit(bags[train], labels[train]).predict(bags[test])


def pipeline_method(paths, labels):
    bags = make_boundary_pipeline()[:2].fit_transform(paths)
    return lambda pool, train, test: predict(bags, labels, train, test)


def fisher_method(paths, labels):
    sifts = peers.on_all_cores(peers.dense_sift, paths)

    # The vocabulary always sees 25 images a class, which favours this peer at smaller sizes.
    @lru_cache(1)
    def encoded(pool):
        return peers.FisherEncoder().fit([sifts[i] for i in pool]).transform(sifts)

    def method(pool, train, test):
        fishers = encoded(tuple(pool))
        return peers.ridge_predict(fishers[train], labels[train], fishers[test])

    return method


def hog_method(paths, labels):
    hogs = peers.hog_features(paths)
    return lambda pool, train, test: peers.hog_predict(hogs[train], labels[train], hogs[test])


METHODS = {"sksegrec": pipeline_method, "Fisher": fisher_method, "HOG": hog_method}


def compare(paths, labels, n_splits, sizes, names):
    scores = Scores()
    for name in names:
        method = METHODS[name](paths, labels)
        for seed, size in product(range(n_splits), sizes):
            (pool, test), train = split(labels, seed), split(labels, seed, size)[0]
            scores.add_accuracy(
                f"{size:2d} a class, {name}", labels[test], method(pool, train, test)
            )
    scores.report()


def ablate(paths, labels, n_splits):
    segmented, scores = SegmentationEnsemble().fit_transform(paths), Scores()

    def run(variants, bags=None, **options):
        bags = bags or BoundaryStringExtractor(**options).fit_transform(segmented)
        for seed, (name, settings) in product(range(n_splits), variants.items()):
            train, test = split(labels, seed)
            scores.add_accuracy(name, labels[test], predict(bags, labels, train, test, **settings))
        return bags

    pooling = {"pooling_weight": 1}
    bags = run(
        {
            "alignment alone": {"pooling_weight": 0},
            "pooling alone": pooling,
            "pooling, no tilts": pooling | {"tilt": 0},
            "160 landmarks": {"n_landmarks": 160},
        }
    )
    run({"a 14x14 grid, no objectness": {}}, Ragged(on_a_grid(bag, 14, False) for bag in bags))
    run({"pooling, a 23x23 grid": pooling}, Ragged(on_a_grid(bag, 23, True) for bag in bags))
    run({"pooling, no objectness weights": pooling | {"focus": 0}}, background_weight=1)
    run({"pooling, no stroke cue": pooling}, descriptors=DEFAULT_CUES[:-1])
    scores.report()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=[*SETS, "ablation"])
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 5, 10, 25])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    arguments = parser.parse_args()
    if arguments.experiment == "ablation":
        ablate(*caltech101(), arguments.splits)
    else:
        compare(*SETS[arguments.experiment](), arguments.splits, arguments.sizes, arguments.methods)
