"""Where each class's objects lie, and which colours they have, averaged over training images."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np
from scipy.special import expit, logit

from sksegrec.segmentation.features import blur

_GRID, _N_COLOURS = (16, 16), 6 * 8 * 8
_BORROWED_IMAGES = 3
_RAREST_COLOUR = 2e-3
_STEP = 1 / 16  # The log-odds that one unit of a byte stands for.
# Log-odds for contrast, place, colour and the images' agreement on the place; then an offset.
_WEIGHTS = (0.5, 2.2, 0.6, 2.0, -3.85)
_PIXELS_A_MASK = 200


def background_code(label: Hashable, classes: np.ndarray) -> int:
    """Return the index of the class that holds no object, or -1 if none is named."""
    if label is None:
        return -1
    if label not in classes.tolist():
        raise ValueError(f"background_label={label!r} is not in y, which has {classes.tolist()}.")
    return classes.tolist().index(label)


def among_objects(proba: np.ndarray, is_object: np.ndarray) -> np.ndarray:
    """Return the classes' probabilities, given that the image holds an object."""
    shares = (proba + 1e-12) * is_object
    return shares / shares.sum()


class Sighting(NamedTuple):
    """An image in 8-bit CIELAB, and a map of its object that has the same height and width."""

    lab: np.ndarray
    object_map: np.ndarray


def summarise(seen: Sighting, *, is_mask: bool = False) -> np.ndarray:
    """Return a coarse map of one image's object, then the colours on it and those off it."""
    inside = seen.object_map if is_mask else expit(2 * _contrast(seen.object_map))
    bins = _colour_bins(seen.lab[::2, ::2]).ravel()
    on = np.bincount(bins, inside[::2, ::2].ravel(), _N_COLOURS)
    off = np.bincount(bins, minlength=_N_COLOURS) - on
    coarse = cv2.resize(inside, _GRID, interpolation=cv2.INTER_AREA)
    return np.hstack([coarse.ravel(), on / (on.sum() + 1e-6), off / (off.sum() + 1e-6)])


@dataclass(frozen=True, eq=False)
class MaskPrior:
    """Each class's log-odds of an object, in bytes, for a grid of places and a grid of colours.

    ``weights`` combine the maps of `_cues` into a first guess, and end with an offset.
    """

    places: np.ndarray
    colours: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, summaries: np.ndarray, codes: np.ndarray, n_classes: int) -> Self:
        """Average the images' summaries by class; a class of few images leans on all the others."""
        sums = np.tile(_BORROWED_IMAGES * summaries.mean(axis=0), (n_classes, 1))
        np.add.at(sums, codes, summaries)
        means = sums / (np.bincount(codes, minlength=n_classes) + _BORROWED_IMAGES)[:, None]
        coarse, on, off = np.split(means, [-2 * _N_COLOURS, -_N_COLOURS], axis=1)
        places = logit(np.clip([blur(each.reshape(_GRID), 0.5) for each in coarse], 0.02, 0.98))
        colours = np.log((on + _RAREST_COLOUR) / (off + _RAREST_COLOUR))
        return cls(_in_bytes(places), _in_bytes(colours), np.array(_WEIGHTS))

    @classmethod
    def unlearned(cls, n_classes: int) -> Self:
        """Return the prior of central objects of any colour."""
        distances = np.hypot(*np.indices(_GRID) - 7.5).ravel()
        summary = np.hstack([expit(1.5 - distances / 3), np.zeros(2 * _N_COLOURS)])
        return cls.fit(summary[None], np.zeros(1, int), n_classes)

    def taught_by(self, examples: Sequence[tuple[Sighting, int, np.ndarray]]) -> Self:
        """Refit the weights to drawn masks; each example is a sighting, its class and its mask."""
        from sklearn.linear_model import LogisticRegression  # Imported late, to start faster.

        rng, shares, rows, truths = np.random.default_rng(0), np.eye(len(self.places)), [], []
        for seen, code, mask in examples:
            # Half are drawn from the object, so that a small one is seen too.
            chances = mask.ravel() / mask.sum(dtype=float) + np.full(mask.size, 1 / mask.size)
            drawn = rng.choice(mask.size, _PIXELS_A_MASK, p=chances / chances.sum())
            cues = self._cues(seen, shares[code])[:3].reshape(3, -1)
            rows.append(np.column_stack([cues.T[drawn], 2 / mask.size / chances[drawn]]))
            truths.append(mask.take(drawn))
        # A pixel on a mask's edge is partly inside, so each counts once for either label.
        table, inside = np.vstack(rows * 2), np.concatenate(truths)
        labels, weights = np.repeat([0, 1], len(inside)), np.concatenate([1 - inside, inside])
        model = LogisticRegression(solver="newton-cholesky")
        model.fit(table[:, :3], labels, sample_weight=table[:, 3] * weights.clip(1e-6))
        return replace(self, weights=np.hstack([model.coef_[0], 0, model.intercept_]))

    def log_odds(self, seen: Sighting, shares: np.ndarray) -> np.ndarray:
        """Return a first guess at the object, given the probability of each class."""
        cues = self._cues(seen, shares)
        return (np.tensordot(self.weights[:-1], cues, 1) + self.weights[-1]).astype(np.float32)

    def _cues(self, seen: Sighting, shares: np.ndarray) -> np.ndarray:
        """Return maps of the object's contrast, place and colour, and of the place's certainty."""
        lab, object_map = seen
        place = cv2.resize(np.tensordot(_STEP * shares, self.places, 1), object_map.shape[::-1])
        colour = (_STEP * shares @ self.colours).take(_colour_bins(lab))
        # Maps that disagree were swollen by clutter, and so their mean overstates the object.
        agreement = np.full_like(place, min(place.std(), 1.6))
        return np.array([_contrast(object_map), place, colour, agreement])


def _contrast(object_map: np.ndarray) -> np.ndarray:
    """Standardise a map round the level that best divides it in two."""
    upper = cv2.threshold(cv2.convertScaleAbs(object_map, alpha=255), 0, 1, cv2.THRESH_OTSU)[1]
    level = sum(cv2.mean(object_map, side)[0] for side in (upper, 1 - upper)) / 2
    return (object_map - level) / (cv2.meanStdDev(object_map)[1].item() + 0.02)


def _colour_bins(lab: np.ndarray) -> np.ndarray:
    lightness, a, b = cv2.split(lab.astype(np.int16))
    return (lightness // 43 * 8 + ((a - 96) // 8).clip(0, 7)) * 8 + ((b - 98) // 10).clip(0, 7)


def _in_bytes(log_odds: np.ndarray) -> np.ndarray:
    return np.rint(log_odds / _STEP).astype(np.int8)
