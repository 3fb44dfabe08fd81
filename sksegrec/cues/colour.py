"""The cue of colour."""

from typing import ClassVar

import numpy as np

from sksegrec.core.base import Constraints, real_from
from sksegrec.cues.base import Cue, attention, pixel_centres
from sksegrec.cues.brightness import per_unit_mass
from sksegrec.image.colours import COLOUR_GRID, colour_bins
from sksegrec.image.evidence import Places
from sksegrec.image.picture import MAP_SIZE, View
from sksegrec.image.prior import colour_density, smooth_colours

_SIGMA = 0.7
# All greys share one bin, so that grey images have no colour to tell them apart.
_MERGED = np.arange(np.prod(COLOUR_GRID)).reshape(COLOUR_GRID)
_MERGED[:, *np.floor_divide(COLOUR_GRID[1:], 2)] = _MERGED[*np.floor_divide(COLOUR_GRID, 2)]


class ColourCue(Cue[np.ndarray]):
    """The square roots of a histogram of colours in CIELAB, in which all greys are one colour.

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
    BrightnessCue : The histogram of lightness, or of each channel.
    PatchCue : Takes colour and texture together, with ``colour_weight``.
    ImageClassifier : Learns which of several cues count.

    Examples
    --------
    >>> from sksegrec import ColourCue
    >>> from sksegrec.datasets import make_objects
    >>> ColourCue().fit_transform(make_objects(1).images).shape
    (5, 6912)
    """

    _parameter_constraints: ClassVar[Constraints] = {"focus": [real_from(0)]}

    def __init__(self, *, focus: float = 2) -> None:
        self.focus = focus

    def _pixels(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """Return the pixels' weights and their bins."""
        bins = colour_bins(view)
        weights = attention(view, self.focus, bins.shape).ravel()
        return weights / weights.sum(dtype=np.float64), _MERGED.take(bins).ravel()

    def measure(self, view: View) -> np.ndarray:
        """Return one image's histogram, of unit length."""
        weights, bins = self._pixels(view)
        return np.sqrt(colour_density(bins, weights, COLOUR_GRID, _SIGMA))

    def locate(self, view: View, direction: np.ndarray, offset: float) -> list[Places]:
        """Divide ``describe(view) @ direction + offset`` among the pixels."""
        weights, bins = self._pixels(view)
        pulls = smooth_colours(per_unit_mass(direction, self.describe(view)), COLOUR_GRID, _SIGMA)
        places = pixel_centres(colour_bins(view).shape)
        return [Places(places, weights * (pulls[bins] + offset), 1 / MAP_SIZE)]
