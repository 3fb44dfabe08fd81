"""The account of a decision by a classifier that follows an AlignmentKernel."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.shares import divide_similarities
from sksegrec.boundaries.bag import StringBag
from sksegrec.image.evidence import Account, Places
from sksegrec.recognition.evidence_maps import fractions_of

_SPREAD = 0.035
_ROUNDING = 1e-7


class KernelAccount(NamedTuple):
    """An account, and the part of each of its supports that alignment gives."""

    account: Account
    outline_supports: np.ndarray


def class_scores(classifier: Pipeline, rows: np.ndarray) -> np.ndarray:
    """Return ``decision_function``, with a column for the first of two classes too."""
    scores = np.asarray(classifier.decision_function(rows), dtype=np.float64)
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores


def account_for(
    kernel: AlignmentKernel,
    classifier: Pipeline,
    bag: StringBag,
    similarities: np.ndarray,
    contrast: np.ndarray,
) -> KernelAccount:
    """Divide the margin of a bag with these similarities, if it is linear in them.

    Otherwise the whole margin is left as the baseline, and only the supports are known.
    """
    margins, projection = partial(_margins, classifier, contrast), kernel.projection_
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
    return KernelAccount(account, outline_supports)


def _margins(classifier: Pipeline, contrast: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return class_scores(classifier, rows) @ contrast


def _excess(similarities: np.ndarray) -> np.ndarray:
    """Return how much more similar each reference is than the median one."""
    return np.maximum(similarities - np.median(similarities), 0)
