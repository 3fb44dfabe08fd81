"""A grid of colours: fine near grey, where the tints of one material differ, and coarse far off."""

import numpy as np

from sksegrec.core.jit import vectorised
from sksegrec.image.picture import View, shared, small_lab

#: The bins of lightness, and of CIELAB's a and b.
COLOUR_GRID = (12, 24, 24)


@shared
def colour_bins(view: View) -> np.ndarray:
    """Return the flat index in `COLOUR_GRID` of each pixel of the object map."""
    return _bins(small_lab(view))


@vectorised
def _bins(lab: np.ndarray) -> np.ndarray:
    bins = np.empty(lab.shape[:2], np.int64)
    for y, x in np.ndindex(bins.shape):
        a, b = np.float32(lab[y, x, 1]) - 128, np.float32(lab[y, x, 2]) - 128
        scale, middle = 1.2 / np.sqrt(np.sqrt(a * a + b * b) + 9), COLOUR_GRID[1] / 2 + 0.5
        row = min(max(int(a * scale + middle), 0), COLOUR_GRID[1] - 1)
        column = min(max(int(b * scale + middle), 0), COLOUR_GRID[2] - 1)
        bins[y, x] = (lab[y, x, 0] // 22 * COLOUR_GRID[1] + row) * COLOUR_GRID[2] + column
    return bins
