"""Time and peak memory of a fit on 2,000 and on 20,000 images, and of a long prediction.

The images are the twenty classes' photographs, each with its own random crop, read from files.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.measuring import in_fresh_process
from benchmarks.peers import on_all_cores
from benchmarks.protocols import caltech101
from sksegrec import ImageClassifier, make_boundary_pipeline, make_tree_pipeline

PIPELINES = {
    "classifier": ImageClassifier,
    "boundary": make_boundary_pipeline,
    "tree": make_tree_pipeline,
}


def write_crop(folder, sources, index):
    pixels, path = cv2.imread(sources[index % len(sources)]), str(Path(folder, f"{index}.jpg"))
    margins = np.random.default_rng(index).random((2, 2)) * 0.08 * pixels.shape[:2]
    (top, left), (bottom, right) = margins.astype(int)
    cv2.imwrite(path, pixels[top : -1 - bottom, left : -1 - right])
    return path


def fit(name, paths, labels):
    PIPELINES[name]().fit(paths, labels)


def predict(name, paths, labels):
    """Predict them all with a model of 100, which keeps the run short."""
    PIPELINES[name]().fit(paths[:1000:10], labels[:1000:10]).predict(paths)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", choices=PIPELINES)
    parser.add_argument("step", choices=["fit", "predict"])
    parser.add_argument("--counts", type=int, nargs="+", default=[2_000, 20_000])
    options = parser.parse_args()
    sources, labels = caltech101()
    fit(options.pipeline, sources[::20], labels[::20])  # Compiles the kernels.
    with TemporaryDirectory() as folder:
        crop = partial(write_crop, folder, sources)
        paths = list(on_all_cores(crop, range(max(options.counts))))
        for count in options.counts:
            step = {"fit": fit, "predict": predict}[options.step]
            arguments = options.pipeline, paths[:count], np.resize(labels, count)
            _, seconds, peak = in_fresh_process(step, *arguments)
            print(f"{count:6d} images: {seconds:5.0f} s, peak {peak:.2f} GB", flush=True)
