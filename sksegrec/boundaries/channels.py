"""The dense map behind the cue that tells a measurement's channels, and their brightness, apart."""

import numpy as np

from sksegrec.image.feature_maps import halved
from sksegrec.segmentation.features import blur


def channel_levels(channels: np.ndarray) -> np.ndarray:
    """Each channel's level at half the resolution, raised by its spread over the whole image.

    Through the spread, a channel that lights up far from any string still shows at every point.
    """
    levels = np.atleast_3d(blur(halved(channels / np.float32(255)), 1.0))
    return levels + 2 * levels.std(axis=(0, 1))
