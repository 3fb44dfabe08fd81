"""Divide each cue's share of a margin among the places in an image and the training images."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from sksegrec.core.images import Item
from sksegrec.cues.base import pixel_centres
from sksegrec.image.evidence import Account, Places
from sksegrec.image.picture import View

if TYPE_CHECKING:
    from sksegrec.classifier.estimator import ImageClassifier

_EVERYWHERE = pixel_centres((16, 16))


def account_for(
    model: ImageClassifier, item: Item, contrast: np.ndarray | Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, Account]:
    """Return what `ImageClassifier.account` does."""
    view, outside = model.objectness_.viewing_function()(item), model.outside_cues_
    features = {
        name: outside[name].features([item])[0] if name in outside else cue.describe(view)
        for name, cue in model.cues_.items()
    }
    opinions = {name: model.experts_[name].judge(row) for name, row in features.items()}
    scores, logits, distances = model._weighed([opinions], list(opinions))
    strangeness = model.novelty_.strangeness(distances, logits)
    proba = np.exp(model._log_proba(logits, strangeness))[0]
    weights = np.asarray(contrast(proba) if callable(contrast) else contrast, np.float64)
    trusted = weights * model.novelty_.trust(strangeness)
    baseline = float(weights @ model.log_priors_ + trusted @ model.offsets_)
    shares = dict(zip(features, (scores[0] @ trusted).tolist(), strict=True))
    return proba, _located(model, view, features, trusted, baseline, shares)


def _located(
    model: ImageClassifier,
    view: View,
    features: dict[str, np.ndarray],
    contrast: np.ndarray,
    baseline: float,
    shares: dict[str, float],
) -> Account:
    """Return the account of a contrast of the logits, given the cues' features and shares."""
    codes = np.searchsorted(model.classes_, model.training_labels_[model.reference_indices_])
    # Only the images of the classes that are spoken for can count for them.
    rows = np.flatnonzero(contrast[codes] > 0)
    places, supports = {}, np.zeros(len(rows))
    for name, expert in model.experts_.items():
        if expert.sketch is None:
            continue
        supports += model.cue_weights_[name] * expert.sketch.cosines(features[name], rows)
        if name in model.outside_cues_:  # Its features say nothing of where they come from.
            evenly = np.full(len(_EVERYWHERE), shares[name] / len(_EVERYWHERE))
            places[name] = [Places(_EVERYWHERE, evenly, 1 / 16)]
        else:
            direction = expert.direction(model.slopes_[name] * contrast)
            offset = shares[name] - float(features[name] @ direction)
            places[name] = _summing_to(
                shares[name], model.cues_[name].locate(view, direction, offset)
            )
    height, width = view.picture.original_shape.tolist()
    indices = model.reference_indices_[rows]
    return Account(view.picture.image, (height, width), baseline, shares, places, indices, supports)


def _summing_to(share: float, places: list[Places]) -> list[Places]:
    """Spread what single precision has lost over all the places."""
    amounts = np.concatenate([each.amounts for each in places], dtype=np.float64)
    lost = (share - amounts.sum()) / len(amounts)
    return [each._replace(amounts=each.amounts.astype(np.float64) + lost) for each in places]
