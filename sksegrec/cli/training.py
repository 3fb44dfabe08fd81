"""The commands that train: to evaluate a preset, and to save a model."""

import sys
from argparse import Namespace

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from sksegrec.cli.evaluation import Evaluation, cross_validate, summary
from sksegrec.cli.models import set_everywhere
from sksegrec.cli.reading import on_readable_images
from sksegrec.cli.text import note, printable, to_standard_output
from sksegrec.core.writing import write_atomically
from sksegrec.datasets import make_objects
from sksegrec.persistence import save_model
from sksegrec.presets.boundaries import make_boundary_pipeline
from sksegrec.presets.trees import make_tree_pipeline
from sksegrec.recognition.foreground import KernelGMMForeground

_TREE_PRESETS = {"tree": "default", "tree_paper": "paper"}


def evaluate(options: Namespace) -> None:
    """Cross-validate a preset, print its scores and perhaps write a report."""
    if options.folds < 2:
        raise ValueError(f"--folds must be at least 2; got {options.folds}.")

    def validate(X: np.ndarray, y: np.ndarray) -> Evaluation:
        model = _pipeline(options)
        return cross_validate(model, X, y, options.folds, options.seed, progress=options.progress)

    skipped: list[str] = []
    if options.folder is None:
        result, source = validate(*make_objects(return_X_y=True)), "embedded synthetic scenes"
    else:
        (result, skipped), source = on_readable_images(validate, options), options.folder
    heading = f"{source}, preset {options.preset}"
    text = "\n".join(map(printable, [heading, *summary(result)]))
    to_standard_output(text.encode(sys.stdout.encoding, "backslashreplace") + b"\n")
    if options.report:
        from sksegrec.cli.report import render  # It loads matplotlib.

        write_atomically(options.report, render(result, heading, skipped).encode())
        note(f"Wrote {options.report}")


def fit(options: Namespace) -> None:
    """Train a preset on a folder, and save it."""
    if options.background is not None and not options.masks:
        raise ValueError("--background needs --masks.")
    if options.masks and options.preset in _TREE_PRESETS:
        raise ValueError("--masks needs a boundary preset, not a tree preset.")
    steps = list(_pipeline(options))
    if options.masks and not any(isinstance(step, KernelGMMForeground) for step in steps):
        steps.insert(2, KernelGMMForeground())
    model = make_pipeline(*steps)
    set_everywhere(model, background_label=options.background, random_state=options.seed)
    set_everywhere(model, n_jobs=options.jobs, verbose=int(options.progress))

    def train(X: np.ndarray, y: np.ndarray) -> int:
        model.fit(X, y)
        return len(y)

    n_images, skipped = on_readable_images(train, options)
    save_model(set_everywhere(model, n_jobs=None, verbose=0), options.output)
    note(
        f"Wrote {options.output}: {n_images} images of {len(model.classes_)} classes"
        + (f"; {len(skipped)} unreadable." if skipped else ".")
    )


def _pipeline(options: Namespace) -> Pipeline:
    shared = {"n_jobs": options.jobs, "random_state": options.seed}
    if options.preset in _TREE_PRESETS:
        return make_tree_pipeline(_TREE_PRESETS[options.preset], **shared)
    return make_boundary_pipeline(options.preset, **shared)
