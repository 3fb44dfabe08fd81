"""Every public call, as a function of the inputs and earlier results that its arguments name.

``paths`` and ``labels`` are the whole set, and a name after ``new_`` is up to 100 of its items.
``cells`` are synthetic fields with about as many cells as the set has images.
"""

import io
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd
import tifffile

import sksegrec
from sksegrec import datasets, metrics
from sksegrec.presets import boundaries, trees

CELLS_A_FIELD = 100


class Case(NamedTuple):
    function: Callable
    arguments: list[str]


#: The calls that are timed, by their titles, and what makes each value that one of them takes.
CASES, MAKERS = {}, {}


def add(title, function, arguments="", result=None):
    CASES[title] = Case(function, arguments.split())
    if result:
        MAKERS[result] = CASES[title]


def prepare(result, function, arguments):
    MAKERS[result] = Case(function, arguments.split())


def call(method, owner, *arguments):
    return getattr(owner, method)(*arguments)


def construct_and_call(name, method, *arguments):
    return getattr(make_estimator(name), method)(*arguments)


def make_estimator(name):
    """Return the defaults, but for the estimators that must be told what they work on."""
    match name:
        case "KernelDiscriminant":
            return sksegrec.KernelDiscriminant(kernel="precomputed")
        case "KernelSum":
            parts = [("pooled", sksegrec.PooledPoints()), ("strings", sksegrec.StringAlignment())]
            return sksegrec.KernelSum(parts)
        case "Landmarks":
            return sksegrec.Landmarks(sksegrec.StringAlignment(), n_landmarks=100)
    return getattr(sksegrec, name)()


def add_estimator(name, inputs, methods, output=None):
    """Add ``fit`` on all the inputs, and the other methods on the new ones."""
    if output:
        fit_transform = partial(construct_and_call, name, "fit_transform")
        add(f"{name}.fit_transform", fit_transform, f"{inputs} labels", output)
    add(f"{name}.fit", partial(construct_and_call, name, "fit"), f"{inputs} labels", name)
    for method in methods.split():
        arguments = f"{name} new_{inputs}" + " new_labels" * (method == "score")
        add(f"{name}.{method}", partial(call, method), arguments)


def add_command(title, template):
    """Add a command, whose template names the values that it takes."""
    names = re.findall(r"{(\w+)}", template)
    add(f"sksegrec {title}", partial(run_command, template, names), " ".join(names))


def run_command(template, names, *values):
    words = [word.format_map(dict(zip(names, values, strict=True))) for word in template.split()]
    done = subprocess.run(
        [sys.executable, "-m", "sksegrec", *words], capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{template}: {done.stderr}")


def fit_preset(make, preset, paths, labels):
    return make(preset).fit(paths, labels)


def draw(display, *arguments):
    import matplotlib.pyplot as plt

    from sksegrec import plot

    figure = getattr(plot, display).from_estimator(*arguments).figure_
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def save(name, model, work):
    sksegrec.save_model(model, work / f"{name}.sksegrec")
    return work / f"{name}.sksegrec"


def write_table(paths, labels, work):
    """Write a table of the images, in groups of two."""
    groups = [row // 2 for row in range(len(paths))]
    pd.DataFrame({"path": paths, "label": labels, "group": groups}).to_csv(work / "images.csv")
    return work / "images.csv"


def make_cells(labels):
    n_cells = min(len(labels), CELLS_A_FIELD)
    return datasets.make_cells(len(labels) // n_cells, n_cells=n_cells)


def write_fields(cells, work):
    """Write the fields, each beside its label image."""
    folder = work / "fields"
    folder.mkdir()
    for index, (image, numbers) in enumerate(zip(cells.images, cells.label_images, strict=True)):
        channels = image.transpose(2, 0, 1)
        tifffile.imwrite(folder / f"{index}.tif", channels, imagej=True, metadata={"axes": "CYX"})
        tifffile.imwrite(folder / f"{index}_labels.tif", numbers)
    return folder


def find_objects(segmenter, cells):
    return sksegrec.extract_objects(cells.images, segmenter=segmenter)


def fit_on_objects(objects, cells):
    return sksegrec.ImageClassifier().fit(objects.samples, cells.labels)


def split_all(labels):
    return list(datasets.PerClassSplit(2).split(labels, labels))


CLASSIFY = "predict predict_proba score"
SCORE = f"{CLASSIFY} predict_log_proba decision_function transform"

# The classifier and its parts
add_estimator(
    "ImageClassifier",
    "paths",
    f"{SCORE} score_samples is_known predict_proba_and_known predict_mask",
)
add("explain, ImageClassifier", sksegrec.explain, "ImageClassifier path", "why")
add("Explanation.evidence_map", lambda why: replace(why).evidence_map, "why")  # It is cached.
add(
    "ExplanationDisplay, ImageClassifier",
    partial(draw, "ExplanationDisplay"),
    "ImageClassifier path",
)
add(
    "save_model, ImageClassifier", partial(save, "classifier"), "ImageClassifier work", "model_file"
)
add("load_model, ImageClassifier", sksegrec.load_model, "model_file")
add_estimator("ImageLoader", "paths", "transform", "pictures")
add_estimator("Objectness", "pictures", "transform", "weighed")
for cue in ("EdgeCue", "PatchCue", "ContourCue", "ColourCue", "BrightnessCue", "SpotCue"):
    add_estimator(cue, "weighed", "transform")
add_estimator("PretrainedCue", "weighed", "transform")

# Data
prepare("table", write_table, "paths labels work")
add("load_image", sksegrec.load_image, "path")
add("load_image_folder", datasets.load_image_folder, "folder")
add("load_image_table", datasets.load_image_table, "table")
add("list_image_files", datasets.list_image_files, "folder")
add("find_near_copies", datasets.find_near_copies, "paths")
add("make_objects", lambda labels: datasets.make_objects(len(labels) // 5), "labels")
add("make_cells", make_cells, "labels", "cells")
add("PerClassSplit", split_all, "labels")
add("equal_error_rate", lambda y: metrics.equal_error_rate(y == y[0], range(len(y))), "labels")

# Many objects an image
prepare("fields", write_fields, "cells work")
prepare("cell_model", fit_on_objects, "objects cells")
prepare("cell_file", partial(save, "cells"), "cell_model work")
add(
    "extract_objects",
    lambda c: sksegrec.extract_objects(c.images, c.label_images),
    "cells",
    "objects",
)
for segmenter in ("otsu", "otsu_watershed"):
    add(f"extract_objects, {segmenter}", partial(find_objects, segmenter), "cells")
add("Objects.predict", partial(call, "predict"), "objects cell_model")
add("Objects.paint", lambda objects, cells: objects.paint(cells.labels, field=0), "objects cells")

# The papers' estimators
add_estimator("SegmentationEnsemble", "paths", "transform", "segmented")
add_estimator("BoundaryStringExtractor", "segmented", "transform", "bags")
add_estimator("PooledPoints", "bags", "transform")
add_estimator("StringAlignment", "bags", "transform string_scores string_kernel")
add_estimator("KernelSum", "bags", "transform")
add_estimator("Landmarks", "bags", "transform")
add_estimator(
    "AlignmentKernel", "bags", "transform similarities string_scores string_kernel", "kernel"
)
for owner in ("StringAlignment", "AlignmentKernel"):
    add(f"{owner}.align", lambda model, bags: model.align(bags[0], bags[1]), f"{owner} bags")
add_estimator("KernelDiscriminant", "kernel", SCORE)
add_estimator(
    "KernelGMMForeground", "bags", "transform foreground_probability predict_mask", "foreground"
)
add_estimator("SegmentVoteClassifier", "bags", f"{CLASSIFY} segment_votes")
add_estimator("CompositionalClassifier", "bags", CLASSIFY)
add_estimator("MRTBuilder", "paths", "transform", "trees")
add_estimator("RecursiveNNClassifier", "trees", f"{CLASSIFY} decision_function node_states explain")

# The papers' pipelines
for kind, make, presets in (
    ("boundary", sksegrec.make_boundary_pipeline, boundaries.PRESETS),
    ("tree", sksegrec.make_tree_pipeline, trees.PRESETS),
):
    for preset in presets:
        model = f"{kind}_{preset}"
        add(f"{kind} {preset}: fit", partial(fit_preset, make, preset), "paths labels", model)
        add(f"{kind} {preset}: predict", partial(call, "predict"), f"{model} new_paths")
add("explain, boundaries", sksegrec.explain, "boundary_default path")
add("save_model, boundaries", partial(save, "boundaries"), "boundary_default work", "boundary_file")
add("load_model, boundaries", sksegrec.load_model, "boundary_file")
add("ExplanationDisplay, boundaries", partial(draw, "ExplanationDisplay"), "boundary_default path")
for display, arguments in {
    "SegmentationDisplay": "boundary_default path",
    "BoundaryStringsDisplay": "boundary_default path",
    "AlignmentDisplay": "boundary_default path path",
    "ForegroundDisplay": "boundary_paper_combined path",
    "TreeDisplay": "tree_default path",
}.items():
    add(display, partial(draw, display), arguments)

# Commands
add_command("--help", "--help")
add_command("evaluate --report", "evaluate {folder} --report {work}/report.html")
add_command("evaluate TABLE", "evaluate {table} --predictions {work}/predictions.csv")
add_command("fit", "fit {folder} -o {work}/fitted.sksegrec")
add_command("fit TABLE", "fit {table} -o {work}/fitted.sksegrec")
add_command("predict", "predict {model_file} {new_folder}")
add_command("predict TABLE", "predict {model_file} {table} --probabilities --threshold 0.5")
add_command("predict --masks", "predict {model_file} {new_folder} --masks {work}/masks")
add_command(
    "predict --label-images --paint",
    "predict {cell_file} {fields} --label-images {fields} --paint {work}/painted",
)
add_command("predict --segmenter", "predict {cell_file} {fields}/0.tif --segmenter otsu_watershed")

#: What most users wait for.
EVERYDAY = (
    "ImageClassifier.fit",
    "ImageClassifier.predict",
    "ImageClassifier.predict_proba",
    "ImageClassifier.predict_mask",
    "explain, ImageClassifier",
    "ExplanationDisplay, ImageClassifier",
    "save_model, ImageClassifier",
    "load_model, ImageClassifier",
    "find_near_copies",
    "extract_objects",
    "boundary default: fit",
    "boundary default: predict",
    "tree default: fit",
    "tree default: predict",
    "sksegrec evaluate --report",
    "sksegrec fit",
    "sksegrec predict",
)
