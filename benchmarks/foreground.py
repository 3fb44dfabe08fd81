"""Object masks against drawn outlines and GrabCut; then the recognisers that use the foreground."""

import argparse

import cv2
import numpy as np

from benchmarks.measuring import Scores, timed
from benchmarks.peers import on_all_cores
from benchmarks.protocols import BACKGROUND, OUTLINED_CLASSES, caltech101, data_home, split
from sksegrec import (
    BoundaryStringExtractor,
    CompositionalClassifier,
    KernelGMMForeground,
    SegmentVoteClassifier,
    make_boundary_pipeline,
)
from sksegrec.datasets import fetch_caltech101, make_objects
from sksegrec.recognition.masks import object_mask, string_weights
from sksegrec.recognition.prototypes import foreground_prior


def grab_cut(image):
    height, width = image.shape[:2]
    x, y = max(round(0.04 * width), 1), max(round(0.04 * height), 1)
    mask, box = np.zeros((height, width), np.uint8), (x, y, width - 2 * x, height - 2 * y)
    cv2.setRNGSeed(0)
    cv2.grabCut(image, mask, box, None, None, 5, cv2.GC_INIT_WITH_RECT)
    return mask % 2 == 1


def centred_ellipse(shape):
    y, x = np.indices(shape)
    return np.hypot(y / shape[0] - 0.5, x / shape[1] - 0.5) < 0.4


def compare_masks(name, images, labels, truths, background, n_splits):
    bags, scores = BoundaryStringExtractor().fit_transform(images), Scores()
    drawn = [index for index, truth in enumerate(truths) if truth is not None]

    def overlaps(masks):
        pairs = zip(drawn, masks, strict=True)
        return {i: 100 * (m & truths[i]).sum() / (m | truths[i]).sum() for i, m in pairs}

    unlearned = {
        "centred ellipse": lambda i: centred_ellipse(truths[i].shape),
        "GrabCut": lambda i: grab_cut(
            cv2.imread(images[i]) if isinstance(images[i], str) else images[i]
        ),
        "salience": lambda i: object_mask(bags[i], bags[i].salience),
        "salience and objectness": lambda i: object_mask(
            bags[i], string_weights(bags[i], foreground_prior(bags[i]))
        ),
    }
    fixed = {method: overlaps(on_all_cores(mask, drawn)) for method, mask in unlearned.items()}
    for seed in range(n_splits):
        train, test = split(labels, seed)
        learned = {}
        for method, used, label in (
            ("learned", train, background),
            ("learned, no background images", train[labels[train] != background], None),
        ):
            model = KernelGMMForeground(label).fit(bags[used], labels[used])
            learned[method] = overlaps(model.predict_mask(bags[drawn]))
        scores.add("strings moved by EM", 100 * model.moved_fraction_)
        for method, values in (fixed | learned).items():
            scores.add(method, np.mean([values[i] for i in test if i in values]))
    print(f"{name}: intersection over union, %")
    scores.report()


def masks(n_splits):
    found = fetch_caltech101(
        categories=[*OUTLINED_CLASSES, BACKGROUND], outlines=True, data_home=data_home()
    )
    truths = [
        None
        if outline is None
        else cv2.fillPoly(0 * cv2.imread(path, 0), [np.rint(outline).astype(np.int32)], 1) > 0
        for path, outline in zip(found.images, found.outlines, strict=True)
    ]
    compare_masks("Caltech-101", found.images, found.labels, truths, BACKGROUND, n_splits)
    options = {"object_size": 0.45, "off_centre": 1, "n_distractors": 4, "random_state": 7}
    scenes = make_objects(45, n_background=25, **options)
    truths = [mask if mask.any() else None for mask in scenes.masks]
    compare_masks("Off-centre scenes", scenes.images, scenes.labels, truths, "background", n_splits)


def cells(encoder, bags, panels):
    return sum(encoder.aligned_rows(bag)[1].sum() for bag in bags) * float(panels.lengths.sum())


def recognisers(n_splits):
    paths, labels = caltech101()
    bags, scores = BoundaryStringExtractor().fit_transform(paths), Scores()
    for seed in range(n_splits):
        train, test = split(labels, seed)
        seen, new, y = bags[train], bags[test], labels[train]
        scores.add_accuracy("vote", labels[test], SegmentVoteClassifier().fit(seen, y).predict(new))
        foreground = KernelGMMForeground()
        seen_kept = foreground.fit_transform(seen, y)
        new_kept, selecting = timed(foreground.transform, new)
        composed = CompositionalClassifier().fit(seen_kept, y).predict(new_kept)
        scores.add_accuracy("foreground, compositional", labels[test], composed)
        work, seconds = [], []
        for name, fitted, queries in (
            ("default", seen, new),
            ("foreground, default", seen_kept, new_kept),
        ):
            model = make_boundary_pipeline()[2:].fit(fitted, y)
            predicted, taken = timed(model.predict, queries)
            scores.add_accuracy(name, labels[test], predicted)
            references = model[0].references_.named_transformers_.alignment.references_
            work.append(cells(references.encoder, queries, references.panels))
            seconds.append(taken)
        prototypes = foreground.judge_.prototypes
        selection = cells(prototypes.encoder, new, prototypes.panels)
        scores.add("alignment cells saved, selection included (x)", work[0] / (work[1] + selection))
        scores.add(
            "time saved after the strings are made (x)", seconds[0] / (seconds[1] + selecting)
        )
    scores.report()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["masks", "recognisers"])
    parser.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    {"masks": masks, "recognisers": recognisers}[arguments.experiment](arguments.splits)
