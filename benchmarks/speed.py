"""ImageClassifier's time beside a ResNet-18 probe's, from files.

``python -m benchmarks.speed [PART ...]``, where PART is fit_and_predict, one_image or adding.
"""

import sys
from collections import Counter
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import networks
from benchmarks.measuring import best_time, in_fresh_process, timed
from benchmarks.protocols import FIELDS, TWENTY_CLASSES, caltech101, field, split
from sksegrec import ImageClassifier

FORWARDS = {"ResNet-18, PyTorch": networks.torch_forward, "ResNet-18, ONNX": networks.onnx_forward}


def ours(X, y, train, test):
    return ImageClassifier().fit(X[train], y[train]).predict(X[test])


def resnet(forward, X, y, train, test):
    return networks.probe(networks.network_features(networks.RESNET, X, forward), y, train, test)


def fit_and_predict():
    methods = {"ImageClassifier": ours} | {name: partial(resnet, f) for name, f in FORWARDS.items()}
    tasks = {name: (*field(name), None) for name in FIELDS} | {"twenty": (*caltech101(), 25)}
    X, y = field("blood_cells")
    for method in methods.values():  # Loads the networks and the compiled kernels.
        method(X, y, *split(y, 0, 5))
    totals = Counter()
    for task, (X, y, count) in tasks.items():
        seconds = {name: timed(run, X, y, *split(y, 0, count))[1] for name, run in methods.items()}
        totals.update(seconds)
        print(task, {name: round(value, 1) for name, value in seconds.items()}, flush=True)
    for name, seconds in totals.items():
        print(f"{name}: {seconds:.1f} s; ours is {totals['ImageClassifier'] / seconds:.2f} of it")


def one_image():
    X, y = caltech101()
    train, test = split(y, 0)
    model, paths = ImageClassifier().fit(X[train], y[train]), X[test[::20]]
    pixels = networks.network_input(paths[0])[None]
    calls = {"predict": lambda: [model.predict([path]) for path in paths]}
    for name, forward in FORWARDS.items():
        calls[name] = lambda forward=forward: [forward(networks.RESNET, pixels) for _ in paths]
    for name, call in calls.items():
        print(f"One image, {name}: {1000 * best_time(call) / len(paths):.1f} ms")
    peak = in_fresh_process(ours, X, y, train, test)[2]
    print(f"Peak memory on the twenty classes: {peak:.2f} GB")


def adding():
    """Fit 500 images with ``memory``, then again with ten more, and with another class."""
    X, y = caltech101((*TWENTY_CLASSES, "butterfly"))
    chosen, others = split(y, 0)
    first, new_class = chosen[y[chosen] != "butterfly"], chosen[y[chosen] == "butterfly"]
    ten = others[y[others] != "butterfly"][::60][:10]
    ImageClassifier().fit(X[first[::25]], y[first[::25]])  # Loads the compiled kernels.
    for name, added in {"ten images": ten, "a class of 25": new_class}.items():
        with TemporaryDirectory() as folder:
            model, rows = ImageClassifier(memory=folder, warm_start=True), np.append(first, added)
            before, after = (timed(model.fit, X[each], y[each])[1] for each in (first, rows))
        print(f"Adding {name}: {after:.2f} s, {after / before:.2f} of the first {before:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fit_and_predict, one_image, adding)}
    for name in sys.argv[1:] or parts:
        parts[name]()
