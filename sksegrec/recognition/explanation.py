"""Which training outlines decided an image's class."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from sklearn.pipeline import Pipeline

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.strings import Alignment
from sksegrec.boundaries.bag import StringBag

# A foreground step may choose other strings than it did in fit, so not all points come back.
_LEAST_SHARED_POINTS = 0.2


class Evidence(NamedTuple):
    """One training image's part in a decision.

    ``support`` is how much the class's margin would fall if the image were no more similar than
    the median reference. ``alignment`` is the best pair of strings, the query's first.
    """

    training_index: int
    reference: StringBag
    support: float
    alignment: Alignment


class Explanation(NamedTuple):
    """An image's strings, the class explained, and the evidence for it, strongest first."""

    bag: StringBag
    label: Any
    evidence: list[Evidence]


def explain(
    pipeline: Pipeline,
    image: Any,
    *,
    label: Any = None,
    n_references: int = 3,
    training_images: Iterable[object] | None = None,
) -> Explanation:
    """Find the training images, and the outlines in them, that speak most for an image's class.

    Parameters
    ----------
    pipeline : Pipeline
        A fitted pipeline with an `AlignmentKernel` step and a classifier that has a
        ``decision_function``, or a fitted search over one.
    image : path, PIL image or array
        One input of the pipeline.
    label : class label, default=None
        The class to explain. The default is the predicted one.
    n_references : int, default=3
        How many training images to return.
    training_images : sequence, default=None
        The ``X`` that the pipeline was fitted on, in the same order. A model that was saved
        without its pictures takes them from here, reading only those it returns. Otherwise its
        references have their outlines, and an ``image`` with no channels.

    Returns
    -------
    Explanation
        The image's ``bag``, the ``label`` and a list of ``evidence``. Each piece has a
        ``training_index``, that image's ``reference`` bag, its ``support`` and an ``alignment``.

    Examples
    --------
    >>> from sksegrec import explain, make_boundary_pipeline
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(3, n_classes=2, return_X_y=True)
    >>> model = make_boundary_pipeline().fit(X, y)
    >>> explain(model, X[4]).evidence[0].training_index
    4
    """
    pipeline = getattr(pipeline, "best_estimator_", pipeline)
    steps = [step for _, step in getattr(pipeline, "steps", [])]
    at = next((i for i, step in enumerate(steps[:-1]) if isinstance(step, AlignmentKernel)), None)
    if at is None:
        raise TypeError("explain needs a Pipeline with an AlignmentKernel before its classifier.")
    kernel, classifier = steps[at], pipeline[at + 1 :]
    bags = pipeline[:at].transform([image]) if at else [image]
    similarities = kernel.similarities(bags)[0]
    # Row 0 is the image as it is; in row j + 1, reference j is made ordinary.
    changes = np.minimum(np.median(similarities) - similarities, 0)
    rows = similarities @ kernel.projection_
    rows = np.vstack([rows, rows + changes[:, None] * kernel.projection_])
    scores = np.asarray(classifier.decision_function(rows))
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    classes = classifier.classes_.tolist()
    label = classifier.predict(rows[:1]).tolist()[0] if label is None else label
    if label not in classes:
        raise ValueError(f"label {label!r} is not one of the classes {classes}.")
    margins = scores[:, classes.index(label)] - scores.mean(axis=1)
    support = margins[0] - margins[1:]
    evidence = [
        Evidence(
            int(kernel.reference_indices_[reference]),
            kernel.reference_bags_[reference],
            float(support[reference]),
            kernel.align(bags[0], reference),
        )
        for reference in np.argsort(-support, kind="stable")[:n_references].tolist()
    ]
    if training_images is not None:
        images = list(training_images)
        evidence = [_with_picture(piece, pipeline[:at], images) for piece in evidence]
    return Explanation(bags[0], label, evidence)


def _with_picture(evidence: Evidence, earlier_steps: Pipeline, images: list[Any]) -> Evidence:
    """Put a training image under its outlines, having checked that they were drawn on it."""
    index, reference = evidence.training_index, evidence.reference
    if index >= len(images):
        raise ValueError(f"training_images has {len(images)} items, but no training image {index}.")
    bag = earlier_steps.transform([images[index]])[0] if len(earlier_steps) else images[index]
    distances, _ = KDTree(bag.points).query(reference.points)
    if (
        bag.image.shape[:2] != reference.image.shape[:2]
        or np.mean(distances < 0.01) < _LEAST_SHARED_POINTS
    ):
        raise ValueError(
            f"training_images[{index}] is not the image that the model was fitted on. Pass the "
            "same images, in the same order."
        )
    return evidence._replace(reference=replace(reference, image=bag.image))
