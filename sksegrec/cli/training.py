"""The commands that train: to evaluate a preset, and to save a model."""

from argparse import Namespace

import numpy as np

from sksegrec.cli.evaluation import cross_validate
from sksegrec.cli.models import (
    configured,
    fit_with_groups,
    is_boundary_pipeline,
    make_model,
    reading_settings,
    set_everywhere,
    with_mask_maker,
)
from sksegrec.cli.outputs import check_outputs
from sksegrec.cli.reading import Samples, on_readable_images, read_samples
from sksegrec.cli.results import Evaluation
from sksegrec.cli.text import note, printable, to_standard_output
from sksegrec.core.images import ImageReader
from sksegrec.core.writing import write_atomically
from sksegrec.datasets import make_objects
from sksegrec.persistence import save_model


def evaluate(options: Namespace) -> None:
    """Cross-validate a preset, print its scores and perhaps write its predictions and a report."""
    if options.folds < 2:
        raise ValueError(f"--folds must be at least 2; got {options.folds}.")
    samples = _scenes() if options.source is None else read_samples(options)
    check_outputs([options.predictions, options.report], [options.source, *samples.images])

    def validate(samples: Samples) -> Evaluation:
        return cross_validate(configured(make_model(options), options), samples, options)

    result, skipped = on_readable_images(validate, samples, options)
    heading = f"{options.source or 'embedded synthetic scenes'}, preset {options.preset}"
    try:
        lines = [heading, *result.summary()]
        to_standard_output("".join(f"{printable(line)}\n" for line in lines))
    finally:
        if options.predictions:
            write_atomically(options.predictions, result.table())
            note(f"Wrote {options.predictions}")
        if options.report:
            from sksegrec.cli.report.page import render  # It loads matplotlib.

            reader = ImageReader.fit(list(result.samples.images), **reading_settings(options))
            page = render(result, heading, skipped, reader)
            write_atomically(options.report, page.encode())
            note(f"Wrote {options.report}")


def _scenes() -> Samples:
    images, labels = make_objects(return_X_y=True)
    return Samples(np.array([f"scene {row}" for row in range(len(labels))]), images, labels)


def fit(options: Namespace) -> None:
    """Train a preset, and save it."""
    if options.background is not None and not options.masks:
        raise ValueError("--background needs --masks.")
    model = make_model(options)
    if options.include_images and not is_boundary_pipeline(model):
        raise ValueError("--include-images needs a boundary preset: the others keep no pictures.")
    model = with_mask_maker(model, options.background) if options.masks else model
    set_everywhere(configured(model, options), verbose=int(options.progress))
    samples = read_samples(options)
    check_outputs([options.output], [options.source, *samples.images], are_models=True)

    def train(samples: Samples) -> int:
        fit_with_groups(model, samples.images, samples.labels, samples.groups)
        return len(samples.labels)

    n_images, skipped = on_readable_images(train, samples, options)
    set_everywhere(model, n_jobs=None, verbose=0)
    save_model(model, options.output, include_images=options.include_images)
    note(
        f"Wrote {options.output}: {n_images} images of {len(model.classes_)} classes"
        + (f"; {len(skipped)} unreadable." if skipped else ".")
    )
