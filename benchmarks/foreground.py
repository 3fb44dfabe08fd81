"""Object masks against drawn outlines and GrabCut; then the recognisers that use the foreground."""

import argparse
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.measuring import Scores, timed
from benchmarks.peers import on_all_cores
from benchmarks.protocols import BACKGROUND, OUTLINED_CLASSES, caltech101, data_home, field, split
from sksegrec import (
    BoundaryStringExtractor,
    CompositionalClassifier,
    ImageClassifier,
    KernelGMMForeground,
    SegmentVoteClassifier,
    make_boundary_pipeline,
)
from sksegrec.datasets import fetch_caltech101, make_objects


def grab_cut(image):
    height, width = image.shape[:2]
    x, y = max(round(0.04 * width), 1), max(round(0.04 * height), 1)
    mask, box = np.zeros((height, width), np.uint8), (x, y, width - 2 * x, height - 2 * y)
    cv2.setRNGSeed(0)
    cv2.grabCut(image, mask, box, None, None, 5, cv2.GC_INIT_WITH_RECT)
    return mask % 2 == 1


def centred_ellipse(image):
    shape = image.shape[:2]
    y, x = np.indices(shape)
    return np.hypot(y / shape[0] - 0.5, x / shape[1] - 0.5) < 0.4


class Task(NamedTuple):
    images: Sequence
    labels: np.ndarray
    truths: list
    background: str | None
    n_per_class: int | None = 25


def photographs():
    found = fetch_caltech101(
        categories=[*OUTLINED_CLASSES, BACKGROUND], outlines=True, data_home=data_home()
    )
    truths = [
        None
        if outline is None
        else cv2.fillPoly(0 * cv2.imread(path, 0), [np.rint(outline).astype(np.int32)], 1) > 0
        for path, outline in zip(found.images, found.outlines, strict=True)
    ]
    return Task(np.array(found.images), found.labels, truths, BACKGROUND)


def blood_cells():
    paths, labels = field("blood_cells")
    files = (
        data_home() / "masks" / "blood_cells" / label / f"{Path(path).stem}.png"
        for path, label in zip(paths, labels, strict=True)
    )
    return Task(paths, labels, [cv2.imread(str(file), 0) > 64 for file in files], None, None)


def scenes():
    options = {"object_size": 0.45, "off_centre": 1, "n_distractors": 4, "random_state": 7}
    drawn = make_objects(45, n_background=45, **options)
    truths = [mask if mask.any() else None for mask in drawn.masks]
    return Task(drawn.images, drawn.labels, truths, "background")


def classifier_masks(task):
    def predict(train, test):
        model = ImageClassifier(background_label=task.background)
        return model.fit(task.images[train], task.labels[train]).predict_mask(task.images[test])

    return predict


def masks_without_background(task):
    predict = classifier_masks(task._replace(background=None))
    return lambda train, test: predict(train[task.labels[train] != task.background], test)


def string_masks(task):
    bags = BoundaryStringExtractor().fit_transform(task.images)

    def predict(train, test):
        model = KernelGMMForeground(task.background)
        return model.fit(bags[train], task.labels[train]).predict_mask(bags[test])

    return predict


def unlearned_masks(function, task):
    @cache
    def mask(index):
        image = task.images[index]
        return function(cv2.imread(image) if isinstance(image, str) else image)

    return lambda train, test: on_all_cores(mask, test)


TASKS = {load.__name__: load for load in (photographs, blood_cells, scenes)}
METHODS = {
    "ImageClassifier": classifier_masks,
    "no_background": masks_without_background,
    "KernelGMMForeground": string_masks,
    "GrabCut": partial(unlearned_masks, grab_cut),
    "ellipse": partial(unlearned_masks, centred_ellipse),
}
KNOW_BACKGROUNDS = ("ImageClassifier", "KernelGMMForeground")


def masks(n_splits, tasks, methods):
    for name in tasks:
        task, scores = TASKS[name](), Scores()
        is_drawn = np.array([truth is not None for truth in task.truths])
        for method in methods:
            if method == "no_background" and not task.background:
                continue
            predict = METHODS[method](task)
            can_be_empty = bool(task.background) and method in KNOW_BACKGROUNDS
            for seed in range(n_splits):
                train, test = split(task.labels, seed, task.n_per_class)
                is_background = can_be_empty & (task.labels[test] == task.background)
                test = test[is_drawn[test] | is_background]
                found = dict(zip(test, predict(train, test), strict=True))
                pairs = [(found[i], task.truths[i]) for i in test[is_drawn[test]]]
                overlaps = [(mask & truth).sum() / (mask | truth).sum() for mask, truth in pairs]
                scores.add(f"{method}: IoU", 100 * np.mean(overlaps))
                if can_be_empty:
                    is_empty = 100 * np.array([not mask.any() for mask in found.values()])
                    scores.add(f"{method}: empty, background", is_empty[~is_drawn[test]].mean())
                    scores.add(f"{method}: empty, objects", is_empty[is_drawn[test]].mean())
        print(f"{name}, %")
        scores.report()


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
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS, help="for masks")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="for masks")
    arguments = parser.parse_args()
    if arguments.experiment == "masks":
        masks(arguments.splits, arguments.tasks, arguments.methods)
    else:
        recognisers(arguments.splits)
