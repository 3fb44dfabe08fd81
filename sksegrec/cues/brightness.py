"""The cue of brightness: of a photograph, or in each of a measurement's channels."""

from typing import ClassVar

import numpy as np
from scipy.ndimage import gaussian_filter1d

from sksegrec.core.base import Constraints, real_from
from sksegrec.cues.base import Cue, attention, pixel_centres
from sksegrec.image.evidence import Places
from sksegrec.image.picture import MAP_SIZE, View, resized, small_lab

# Each of the 256 levels is shared among a few of 43 bins.
_LEVEL_BINS = 6 * gaussian_filter1d(np.eye(256), 6)[:, 2::6]


class BrightnessCue(Cue[np.ndarray]):
    """The square roots of a histogram of lightness, or of the levels in each measured channel.

    Parameters
    ----------
    focus : float, default=2
        Pixels are weighted by their objectness to this power; 0 takes the whole frame.

    Attributes
    ----------
    n_features_out_ : int
        The number of bins.

    See Also
    --------
    ColourCue : The histogram of colours.
    ImageClassifier : Learns which of several cues count.

    Examples
    --------
    >>> from sksegrec import BrightnessCue
    >>> from sksegrec.datasets import make_objects
    >>> BrightnessCue().fit_transform(make_objects(1).images).shape
    (5, 43)
    """

    _parameter_constraints: ClassVar[Constraints] = {"focus": [real_from(0)]}

    def __init__(self, *, focus: float = 2) -> None:
        self.focus = focus

    def _pixels(self, view: View) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the pixels' weights, and their levels in each channel."""
        lab = small_lab(view)
        weights = attention(view, self.focus, lab.shape[:2]).ravel()
        channels = view.picture.channels if view.picture.channels.size else lab[:, :, :1]
        planes = map(np.ascontiguousarray, np.moveaxis(channels, 2, 0))
        levels = [resized(plane, lab.shape).ravel() for plane in planes]
        return weights / weights.sum(dtype=np.float64), levels

    def measure(self, view: View) -> np.ndarray:
        """Return one image's histograms, each of about unit length."""
        weights, levels = self._pixels(view)
        histograms = [np.bincount(each, weights, 256) for each in levels] @ _LEVEL_BINS
        return np.sqrt(histograms).astype(np.float32).ravel()

    def locate(self, view: View, direction: np.ndarray, offset: float) -> list[Places]:
        """Divide ``describe(view) @ direction + offset`` among the pixels."""
        weights, levels = self._pixels(view)
        pulls = per_unit_mass(direction, self.describe(view)).reshape(len(levels), -1)
        earnings = sum((_LEVEL_BINS @ pull)[each] for pull, each in zip(pulls, levels, strict=True))
        places = pixel_centres(small_lab(view).shape)
        return [Places(places, weights * (earnings + offset), 1 / MAP_SIZE)]


def per_unit_mass(direction: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Return what each unit of mass in a bin adds to ``roots @ direction``: all add the same."""
    return np.divide(direction, roots, out=np.zeros(len(roots)), where=roots > 0)
