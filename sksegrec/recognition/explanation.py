"""Why a model gave an image its class."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.core.images import Item, split_item
from sksegrec.core.inputs import Images, check_images
from sksegrec.core.parallel import single_threaded_libraries
from sksegrec.recognition.kernel_accounts import explain_kernel
from sksegrec.recognition.questions import Inputs, Question, file_name, wrong_image
from sksegrec.recognition.reasons import Evidence, Explanation


def explain(
    pipeline: BaseEstimator,
    image: object,
    *,
    label: Hashable = None,
    against: Hashable = None,
    n_references: int = 3,
    training_images: Iterable[object] | None = None,
) -> Explanation:
    """Divide a class's margin among the cues, the places in the image, and the training images.

    The margin is the class's ``decision_function``, less that of ``against`` or else the mean of
    the other classes'. With two classes it is ``decision_function`` itself, or its negative for
    the first class.

    Parameters
    ----------
    pipeline : estimator
        A fitted `ImageClassifier`, a pipeline that ends in one, a pipeline with an
        `AlignmentKernel` before its classifier, or a search over any of these. A classifier that
        is not linear in the kernel gets only its ``evidence``: its ``baseline`` is the margin.
    image : path, PIL image or array
        One input of the model.
    label : class label, default=None
        The class to explain. The default is the predicted one.
    against : class label, default=None
        The class to compare it with. The default is the mean of all others.
    n_references : int, default=3
        How many training images to return.
    training_images : sequence, default=None
        The ``X`` that the model was fitted on, in the same order. The pictures of a model that
        keeps none come from here; only those returned are read.

    Returns
    -------
    Explanation
        The ``margin``, which is the ``baseline`` plus the ``cue_shares``; the ``evidence_map``,
        which sums to those shares; and the training images, as a list of ``evidence``.

    See Also
    --------
    sksegrec.recognition.Explanation : The result.
    RecursiveNNClassifier.explain : The same question for trees.
    sksegrec.plot.ExplanationDisplay : Draws the result.

    Examples
    --------
    >>> from sksegrec import explain, make_boundary_pipeline
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(3, n_classes=2, return_X_y=True)
    >>> model = make_boundary_pipeline().fit(X, y)
    >>> why = explain(model, X[4])
    >>> why.evidence[0].training_index, why.evidence_map.shape
    (4, (128, 128))
    >>> bool(abs(why.baseline + why.evidence_map.sum() - why.margin) < 1e-6)
    True
    """
    steps = _steps(pipeline)
    if (at := _explained_step(steps)) is None:
        if hasattr(pipeline, "refit"):  # A search shows its model only once it is fitted.
            check_is_fitted(pipeline)
        raise TypeError(
            "explain needs an ImageClassifier, or a Pipeline with an AlignmentKernel before its "
            "classifier."
        )
    if not isinstance(n_references, Integral) or n_references < 0:
        raise ValueError(f"n_references must be an integer from 0; got {n_references!r}.")
    check_is_fitted(steps[at])
    question = Question(steps[-1].classes_.tolist(), label, against, n_references)
    inputs = Inputs(steps[:at], None if training_images is None else _listed(training_images))
    if isinstance(steps[at], AlignmentKernel):
        classifier = Pipeline([(str(i), step) for i, step in enumerate(steps[at + 1 :])])
        with single_threaded_libraries():  # Threads only spin on one image.
            return explain_kernel(steps[at], classifier, image, question, inputs)
    return _explain_classifier(steps[at], image, question, inputs)


def can_explain(model: BaseEstimator) -> bool:
    """Tell whether `explain` takes a model of this kind."""
    return _explained_step(_steps(model)) is not None


def _steps(model: BaseEstimator) -> list[BaseEstimator]:
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, Pipeline):
        return [] if model in (None, "passthrough") else [model]
    return [inner for _, step in model.steps for inner in _steps(step)]


def _explained_step(steps: list[BaseEstimator]) -> int | None:
    if steps and hasattr(steps[-1], "account"):
        return len(steps) - 1
    return next((i for i, step in enumerate(steps[:-1]) if isinstance(step, AlignmentKernel)), None)


def _listed(images: Iterable[object]) -> list[object]:
    if isinstance(images, pd.DataFrame):
        return [images.iloc[[row]] for row in range(len(images))]
    return list(images)


def _explain_classifier(
    model: BaseEstimator, image: object, question: Question, inputs: Inputs
) -> Explanation:
    def item_of(image: object) -> Item:
        batch = cast(Images, inputs.prepared(image))
        return check_images(model, batch, reset=False, image_shape=model.image_shape)[0]

    probabilities, account = model.account(item_of(image), question.contrast)
    evidence, labels = [], np.asarray(model.training_labels_).tolist()
    for rank in question.strongest(account):
        index, picture = int(account.training_indices[rank]), None
        name = model.training_names_[index]
        if inputs.training_images is not None:
            source = split_item(item_of(inputs.training_image(index)))[0]
            renamed = name is not None and file_name(source) not in (None, name)
            if renamed or len(inputs.training_images) != len(labels):
                raise wrong_image(index)
            picture = model.objectness_.loader_.loading_function()(source).image
        evidence.append(
            Evidence(index, float(account.supports[rank]), name, labels[index], picture)
        )
    return question.answer(account, probabilities, probabilities, evidence)
