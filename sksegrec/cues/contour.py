"""The cue of an outline's own geometry, whatever its size and angle."""

from typing import ClassVar

import cv2
import numpy as np

from sksegrec.core.base import Constraints, Seed
from sksegrec.cues.points import POINT_CONSTRAINTS, PointCue, Points, Pooling, Sites
from sksegrec.image.picture import View

_N_POINTS = 96
#: How many points ahead and behind each point looks.
_SPANS = np.array([1, 2, 3, 5, 8, 12, 18, 26, 38])
_BEHIND, _AHEAD = ((np.arange(_N_POINTS)[:, None] + s * _SPANS) % _N_POINTS for s in (-1, 1))
_SPREAD = 0.02


class ContourCue(PointCue):
    """Pool points along the object's outer contour, each described by where the contour goes next.

    Distances are measured against the contour's own length and direction, as in the height
    functions of [1]_, so size, angle and mirroring do not count.

    Parameters
    ----------
    n_centres : int, default=96
        The number of centres round which points are pooled.
    n_components : int, default=24
        Dimensions of the learned projection of the descriptors.
    random_state : int, RandomState or None, default=0
        Seeds the centres.

    Attributes
    ----------
    embedding_ : object
        The projection of the descriptors.
    centres_ : ndarray of shape (n_centres, n_dimensions)
        The centres. There are as many features as values here.

    See Also
    --------
    EdgeCue : With ``edges="silhouette"``, also sees holes and parts that are detached.
    ImageClassifier : Learns which of several cues count.

    References
    ----------
    .. [1] J. Wang et al., "Shape Matching and Classification Using Height Functions", 2012.

    Examples
    --------
    >>> from sksegrec import ContourCue
    >>> from sksegrec.datasets import make_objects
    >>> ContourCue(n_centres=8).fit_transform(make_objects(1).images).shape
    (5, 192)
    """

    _parameter_constraints: ClassVar[Constraints] = POINT_CONSTRAINTS

    def __init__(
        self, *, n_centres: int = 96, n_components: int = 24, random_state: Seed = 0
    ) -> None:
        self.n_centres = n_centres
        self.n_components = n_components
        self.random_state = random_state

    def _pooling(self) -> Pooling:
        behind, ahead = np.arange(4 * len(_SPANS)).reshape(2, -1)
        mirror = np.concatenate([ahead, behind, ahead[-1] + np.arange(1, 3)])
        return Pooling(mirror, position_weight=0, whitening=0.25, sharpness=20, softness=0.3)

    def measure(self, view: View) -> Points:
        """Return one image's described points."""
        levels = cv2.resize((view.picture.object_map * 255).astype(np.uint8), None, fx=2, fy=2)
        points, step = _even_points(_longest_contour(levels))
        spans = (_SPANS * step).astype(np.float32)
        behind, ahead = ((points[rows] - points[:, None]) / spans for rows in (_BEHIND, _AHEAD))
        # Each point faces along the contour.
        turns = np.exp(-1j * np.angle((ahead - behind)[:, :3].sum(axis=1, keepdims=True)))
        behind, ahead = behind * turns, ahead * turns
        outwards = (points - points.mean())[:, None] * turns / (points.std() + 1e-6)
        parts = -behind.real, behind.imag, ahead.real, ahead.imag, abs(outwards), outwards.imag
        weights, nowhere = np.ones(_N_POINTS, np.float32), np.zeros((_N_POINTS, 2), np.float32)
        descriptors = np.hstack(parts, dtype=np.float32)
        return Points(descriptors, weights, nowhere, [Sites(points, levels.shape, _SPREAD)])


def _longest_contour(levels: np.ndarray) -> np.ndarray:
    """Return the complex pixels round the largest bright part, or else one pixel."""
    mask = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return max(contours, key=len, default=np.zeros((1, 1, 2)))[:, 0] @ np.array([1, 1j])


def _even_points(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """Return evenly spaced points round a closed contour, and their spacing."""
    closed = np.append(pixels, pixels[0])
    travelled = np.append(0, np.cumsum(abs(np.diff(closed))))
    step = max(float(travelled[-1]), 1e-3) / _N_POINTS
    return np.interp(np.arange(_N_POINTS) * step, travelled, closed).astype(np.complex64), step
