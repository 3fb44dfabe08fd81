"""Every public call, as a function of the inputs and earlier results that its arguments name.

``paths`` and ``labels`` are the whole set, and a name after ``new_`` is up to 100 of its items.
"""

import io
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import sksegrec
from sksegrec import datasets, metrics
from sksegrec.presets import boundaries, trees


class Case(NamedTuple):
    function: Callable
    arguments: tuple[str, ...]
    result: str | None


CASES = {}


def add(name, function, arguments="", result=None):
    CASES[name] = Case(function, tuple(arguments.split()), result)


def call(method, owner, *arguments):
    return getattr(owner, method)(*arguments)


def construct_and_call(name, method, *arguments):
    options = {"kernel": "precomputed"} if name == "KernelDiscriminant" else {}
    return getattr(getattr(sksegrec, name)(**options), method)(*arguments)


def add_estimator(name, inputs, methods, output=None):
    """Add ``fit`` on all the inputs, and the other methods on the new ones."""
    if output:
        fit_transform = partial(construct_and_call, name, "fit_transform")
        add(f"{name}.fit_transform", fit_transform, f"{inputs} labels", output)
    add(f"{name}.fit", partial(construct_and_call, name, "fit"), f"{inputs} labels", name)
    for method in methods.split():
        arguments = f"{name} new_{inputs}" + " new_labels" * (method == "score")
        add(f"{name}.{method}", partial(call, method), arguments)


def fit_preset(make, preset, paths, labels):
    return make(preset).fit(paths, labels)


def draw(display, *arguments):
    import matplotlib.pyplot as plt

    from sksegrec import plot

    figure = getattr(plot, display).from_estimator(*arguments).figure_
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def command(template, folder, work):
    words = [word.format(folder=folder, work=work) for word in template.split()]
    subprocess.run([sys.executable, "-m", "sksegrec", *words], check=True, capture_output=True)


def save(model, work):
    sksegrec.save_model(model, work / "saved.skops")
    return work / "saved.skops"


def split_all(paths, labels):
    return list(datasets.PerClassSplit(2).split(paths, labels))


CLASSIFY = "predict predict_proba score"
add("load_image", lambda path: sksegrec.load_image(path), "path")
add("load_image_folder", datasets.load_image_folder, "folder")
add("list_image_files", datasets.list_image_files, "folder")
add("make_objects", lambda labels: datasets.make_objects(len(labels) // 5), "labels")
add("PerClassSplit", split_all, "labels labels")
add("equal_error_rate", lambda y: metrics.equal_error_rate(y == y[0], range(len(y))), "labels")
add_estimator("SegmentationEnsemble", "paths", "transform", "segmented")
add_estimator("BoundaryStringExtractor", "segmented", "transform", "bags")
add_estimator("AlignmentKernel", "bags", "transform similarities string_scores", "kernel")
add("AlignmentKernel.string_kernel", partial(call, "string_kernel"), "AlignmentKernel new_bags")
add("AlignmentKernel.align", lambda model, bags: model.align(bags[0], 1), "AlignmentKernel bags")
add_estimator(
    "KernelDiscriminant", "kernel", f"{CLASSIFY} predict_log_proba decision_function transform"
)
add_estimator(
    "KernelGMMForeground", "bags", "transform foreground_probability predict_mask", "foreground"
)
add_estimator("SegmentVoteClassifier", "bags", f"{CLASSIFY} segment_votes")
add_estimator("CompositionalClassifier", "bags", CLASSIFY)
add_estimator("MRTBuilder", "paths", "transform", "trees")
add_estimator("RecursiveNNClassifier", "trees", f"{CLASSIFY} decision_function node_states explain")
for kind, make, presets in (
    ("boundary", sksegrec.make_boundary_pipeline, boundaries.PRESETS),
    ("tree", sksegrec.make_tree_pipeline, trees.PRESETS),
):
    for preset in presets:
        model = f"{kind}_{preset}"
        add(f"{kind} {preset}: fit", partial(fit_preset, make, preset), "paths labels", model)
        add(f"{kind} {preset}: predict", partial(call, "predict"), f"{model} new_paths")
add("explain", sksegrec.explain, "boundary_default path")
add("save_model", save, "boundary_default work", "file")
add("load_model", sksegrec.load_model, "file")
for display, arguments in {
    "SegmentationDisplay": "boundary_default path",
    "BoundaryStringsDisplay": "boundary_default path",
    "AlignmentDisplay": "boundary_default path path",
    "ExplanationDisplay": "boundary_default path",
    "ForegroundDisplay": "boundary_paper_combined path",
    "TreeDisplay": "tree_default path",
}.items():
    add(display, partial(draw, display), arguments)
for name, template, folder in (
    ("--help", "--help", "work"),
    ("evaluate --report", "evaluate {folder} --report {work}/report.html", "folder"),
    ("fit --masks", "fit {folder} --masks -o {work}/model.skops", "folder"),
    ("predict", "predict {work}/model.skops {folder}", "new_folder"),
    ("predict --masks", "predict {work}/model.skops {folder} --masks {work}/masks", "new_folder"),
):
    add(f"sksegrec {name}", partial(command, template), f"{folder} work")
