"""Why a model gave an image its class."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.decoding import is_path
from sksegrec.core.images import Item, split_item
from sksegrec.core.inputs import check_images
from sksegrec.core.parallel import single_threaded_libraries
from sksegrec.image.evidence import Account
from sksegrec.recognition.kernel_accounts import account_for, class_scores
from sksegrec.recognition.reasons import Evidence, Explanation

# A foreground step may choose other strings than it did in fit, so not all points come back.
_LEAST_SHARED_POINTS = 0.2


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
    question = _Question(steps[-1].classes_.tolist(), label, against, n_references)
    inputs = _Inputs(steps[:at], None if training_images is None else _listed(training_images))
    if isinstance(steps[at], AlignmentKernel):
        classifier = Pipeline([(str(i), step) for i, step in enumerate(steps[at + 1 :])])
        with single_threaded_libraries():  # Threads only spin on one image.
            return _explain_kernel(steps[at], classifier, image, question, inputs)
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


@dataclass(frozen=True)
class _Question:
    classes: list[Hashable]
    label: Hashable
    against: Hashable
    n_references: int

    def __post_init__(self) -> None:
        for name, value in (("label", self.label), ("against", self.against)):
            if value is not None and value not in self.classes:
                raise ValueError(f"{name} {value!r} is not one of the classes {self.classes}.")

    def code(self, scores: np.ndarray) -> int:
        return int(scores.argmax()) if self.label is None else self.classes.index(self.label)

    def contrast(self, scores: np.ndarray) -> np.ndarray:
        """Return the classes' weights in the margin, given the image's scores or probabilities."""
        codes, own = np.arange(len(self.classes)), self.code(scores)
        others = codes != own if self.against is None else codes == self.classes.index(self.against)
        if others[own]:
            raise ValueError(
                f"against={self.against!r} is the class explained. Name another, or pass label."
            )
        return (codes == own) - others / others.sum()

    def strongest(self, account: Account) -> list[int]:
        return np.argsort(-account.supports, kind="stable")[: self.n_references].tolist()

    def answer(
        self,
        account: Account,
        scores: np.ndarray,
        probabilities: np.ndarray | None,
        evidence: list[Evidence],
    ) -> Explanation:
        own = self.code(scores)
        second = next(code for code in np.argsort(-scores, kind="stable") if code != own)
        chances = [None, None] if probabilities is None else probabilities[[own, second]].tolist()
        return Explanation(
            label=self.classes[own],
            against=self.against,
            runner_up=self.classes[second],
            probability=chances[0],
            runner_up_probability=chances[1],
            margin=account.baseline + sum(account.cue_shares.values()),
            baseline=account.baseline,
            cue_shares=account.cue_shares,
            evidence=evidence,
            picture=account.picture,
            original_shape=account.original_shape,
            places=account.places,
        )


@dataclass(frozen=True)
class _Inputs:
    """The steps before the explained one, and the user's training images, if any."""

    steps: list[BaseEstimator]
    training_images: list[object] | None

    def prepared(self, image: object) -> Any:
        """Return a batch of one image, as the explained step receives it."""
        batch = image if isinstance(image, pd.DataFrame) else [image]
        for step in self.steps:
            batch = step.transform(batch)
        return batch

    def training_image(self, index: int) -> Any:
        images = self.training_images or []
        if index >= len(images):
            raise ValueError(
                f"training_images has {len(images)} items, but no training image {index}."
            )
        return images[index]


def _explain_classifier(
    model: BaseEstimator, image: object, question: _Question, inputs: _Inputs
) -> Explanation:
    def item_of(image: object) -> Item:
        batch = inputs.prepared(image)
        return check_images(model, batch, reset=False, image_shape=model.image_shape)[0]

    probabilities, account = model.account(item_of(image), question.contrast)
    evidence, labels = [], np.asarray(model.training_labels_).tolist()
    for rank in question.strongest(account):
        index, picture = int(account.training_indices[rank]), None
        name = model.training_names_[index]
        if inputs.training_images is not None:
            source = split_item(item_of(inputs.training_image(index)))[0]
            renamed = name is not None and _file_name(source) not in (None, name)
            if renamed or len(inputs.training_images) != len(labels):
                raise _wrong_image(index)
            picture = model.objectness_.loader_.loading_function()(source).image
        evidence.append(
            Evidence(index, float(account.supports[rank]), name, labels[index], picture)
        )
    return question.answer(account, probabilities, probabilities, evidence)


def _explain_kernel(
    kernel: AlignmentKernel,
    classifier: Pipeline,
    image: object,
    question: _Question,
    inputs: _Inputs,
) -> Explanation:
    bags = check_bags(kernel, inputs.prepared(image), reset=False)
    bag, similarities = bags[0], kernel.similarities(bags)[0]
    row = (similarities @ kernel.projection_)[None]
    scores = class_scores(classifier, row)[0]
    if question.label is None:  # Votes can choose another class than the scores do.
        question = replace(question, label=classifier.predict(row).tolist()[0])
    chances = classifier.predict_proba(row)[0] if hasattr(classifier, "predict_proba") else None
    account, outlines = account_for(
        kernel, classifier, bag, similarities, question.contrast(scores)
    )
    evidence = []
    for rank in question.strongest(account):
        index, reference = int(account.training_indices[rank]), kernel.reference_bags_[rank]
        name = None
        if inputs.training_images is not None:
            source = inputs.training_image(index)
            name = _file_name(split_item(source)[0])
            own = check_bags(kernel, inputs.prepared(source), reset=False)[0]
            if not _share_outlines(reference, own):
                raise _wrong_image(index)
            reference = replace(reference, image=own.image)
        evidence.append(
            Evidence(
                index,
                float(account.supports[rank]),
                name,
                picture=reference.image if reference.image.size else None,
                reference=reference,
                alignment=kernel.align(bag, rank),
                outline_support=float(outlines[rank]),
            )
        )
    return replace(question.answer(account, scores, chances, evidence), bag=bag)


def _file_name(source: Any) -> str | None:
    return PurePath(source).name if is_path(source) else None


def _share_outlines(reference: StringBag, bag: StringBag) -> bool:
    distances, _ = KDTree(bag.points).query(reference.points)
    same_size = bag.image.shape[:2] == reference.image.shape[:2]
    return same_size and bool(np.mean(distances < 0.01) >= _LEAST_SHARED_POINTS)


def _wrong_image(index: int) -> ValueError:
    return ValueError(
        f"training_images[{index}] is not the image that the model was fitted on. Pass the same "
        "images, in the same order."
    )
