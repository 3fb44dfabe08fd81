"""Explain the decision of a classifier that follows an AlignmentKernel."""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy.spatial import KDTree
from sklearn.pipeline import Pipeline

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.shares import divide_similarities
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.core.images import split_item
from sksegrec.core.inputs import Records
from sksegrec.core.ragged import Ragged
from sksegrec.image.evidence import Account, Places
from sksegrec.recognition.evidence_maps import fractions_of
from sksegrec.recognition.questions import Inputs, Question, file_name, wrong_image
from sksegrec.recognition.reasons import Evidence, Explanation

_SPREAD = 0.035
_ROUNDING = 1e-7
# A foreground step may choose other strings than it did in fit, so not all points come back.
_LEAST_SHARED_POINTS = 0.2


def explain_kernel(
    kernel: AlignmentKernel,
    classifier: Pipeline,
    image: object,
    question: Question,
    inputs: Inputs,
) -> Explanation:
    """Explain one image; ``classifier`` holds the steps after the kernel."""

    def bags_of(image: object) -> Ragged[StringBag]:
        return check_bags(kernel, cast(Records, inputs.prepared(image)), reset=False)

    bags = bags_of(image)
    bag, similarities = bags[0], kernel.similarities(bags)[0]
    row = (similarities @ kernel.projection_)[None]
    scores = _class_scores(classifier, row)[0]
    if question.label is None:  # Votes can choose another class than the scores do.
        question = replace(question, label=classifier.predict(row).tolist()[0])
    chances = classifier.predict_proba(row)[0] if hasattr(classifier, "predict_proba") else None
    account, outlines = _account(kernel, classifier, bag, similarities, question.contrast(scores))
    evidence = []
    for rank in question.strongest(account):
        index, reference = int(account.training_indices[rank]), kernel.reference_bags_[rank]
        name = None
        if inputs.training_images is not None:
            source = inputs.training_image(index)
            name = file_name(split_item(source)[0])
            own = bags_of(source)[0]
            if not _share_outlines(reference, own):
                raise wrong_image(index)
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


def _class_scores(classifier: Pipeline, rows: np.ndarray) -> np.ndarray:
    """Return ``decision_function``, with a column for the first of two classes too."""
    scores = np.asarray(classifier.decision_function(rows), dtype=np.float64)
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores


def _account(
    kernel: AlignmentKernel,
    classifier: Pipeline,
    bag: StringBag,
    similarities: np.ndarray,
    contrast: np.ndarray,
) -> tuple[Account, np.ndarray]:
    """Divide the margin of a bag with these similarities, if it is linear in them.

    Otherwise the whole margin is left as the baseline, and only the supports are known. Also
    returns the part of each support that alignment gives.
    """

    def margins(rows: np.ndarray) -> np.ndarray:
        return _class_scores(classifier, rows) @ contrast

    projection = kernel.projection_
    row = similarities @ projection
    margin, halfway, baseline = margins(np.outer([1, 0.5, 0], row))
    # Probing needs no knowledge of the classifier, nor of the steps before it.
    weights = margins(projection) - baseline
    linear = weights @ similarities * np.array([1, 0.5]) + baseline
    tolerance = _ROUNDING * (abs(baseline) + np.abs(weights) @ np.abs(similarities))
    places: dict[str, list[Places]] = {}
    if np.allclose(linear, [margin, halfway], rtol=0, atol=tolerance):
        points, aligned = divide_similarities(kernel, bag, weights)
        places = {name: [Places(fractions_of(bag), part, _SPREAD)] for name, part in points.items()}
        supports, outline_supports = weights * _excess(similarities), weights * _excess(aligned)
    else:
        supports = margin - margins(row - _excess(similarities)[:, None] * projection)
        baseline, outline_supports = margin, np.zeros(len(supports))
    account = Account(
        picture=bag.image,
        original_shape=(int(bag.original_shape[0]), int(bag.original_shape[1])),
        baseline=float(baseline),
        cue_shares={name: float(parts[0].amounts.sum()) for name, parts in places.items()},
        places=places,
        training_indices=kernel.reference_indices_,
        supports=supports,
    )
    return account, outline_supports


def _excess(similarities: np.ndarray) -> np.ndarray:
    """Return how much more similar each reference is than the median one."""
    return np.maximum(similarities - np.median(similarities), 0)


def _share_outlines(reference: StringBag, bag: StringBag) -> bool:
    distances, _ = KDTree(bag.points).query(reference.points)
    same_size = bag.image.shape[:2] == reference.image.shape[:2]
    return same_size and bool(np.mean(distances < 0.01) >= _LEAST_SHARED_POINTS)
