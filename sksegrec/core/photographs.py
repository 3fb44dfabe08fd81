"""Tell ordinary photographs, in any lossless form, from measurements."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from sksegrec.core.intensity import nominal_range, thinned

_FEWEST_LEVELS = 8
_SMALLEST_DARK_SET = 4


class Kind(Enum):
    """What one image's values look like."""

    BRIGHT = auto()  # Eight bits, or floats up to 1 or 255, that pass mid-grey.
    DARK = auto()  # Eight bits that do not.
    FAINT = auto()  # Finer floats that use little of the range from 0 to 1.
    MEASURED = auto()


def kind_of(values: np.ndarray) -> Kind:
    """Judge (H, W, C) values that have no alpha."""
    if values.shape[2] not in (1, 3):
        return Kind.MEASURED
    black, white = nominal_range(values)
    sample = thinned(values)
    if values.dtype == np.uint8:
        return Kind.BRIGHT if np.count_nonzero(sample > 127) > 3 else Kind.DARK
    levels = sample * np.float64(255 / white)
    is_bright, low, high = np.count_nonzero(levels > 127) > 3, levels.min(), levels.max()
    if black or (high > 255.5 and (low > 127 or high > 1.15 * 255)):
        return Kind.MEASURED
    # Integers are off by their own rounding, and half-precision floats by a sixteenth of a level.
    tolerance = 0.51 * 255 / white if values.dtype.kind in "ui" else 0.07
    if np.abs(levels - (whole := np.rint(levels))).max() <= tolerance:
        by_chance = white > 255 and high < 254 and len(np.unique(whole)) < _FEWEST_LEVELS
        return Kind.MEASURED if by_chance else Kind.BRIGHT if is_bright else Kind.DARK
    if values.dtype.kind == "f" and white <= 255 and is_bright and high - low > 32:
        return Kind.BRIGHT
    return Kind.FAINT if white == 1 else Kind.MEASURED


def are_photographs(kinds: Sequence[Kind]) -> bool:
    """Tell whether a sample of images is best read as ordinary photographs."""
    if Kind.MEASURED in kinds or kinds.count(Kind.FAINT) > len(kinds) / 5:
        return False
    return Kind.BRIGHT in kinds or len(kinds) < _SMALLEST_DARK_SET
