"""A decision's margin, divided among cues, places and training images."""

from typing import NamedTuple

import numpy as np


class Places(NamedTuple):
    """Amounts of evidence at (x, y) ``points``, which are fractions of the width and the height.

    Each amount belongs to a Gaussian patch, whose sigma is ``spread`` times the root of the area.
    """

    points: np.ndarray
    amounts: np.ndarray
    spread: float


class Account(NamedTuple):
    """How one image's logits come about, for a contrast that weighs the classes and sums to 0.

    The margin is ``baseline`` plus the ``cue_shares``, and each cue's ``places`` sum to its share.
    ``supports`` rank the ``training_indices`` by how much they count.
    """

    picture: np.ndarray
    original_shape: tuple[int, int]
    baseline: float
    cue_shares: dict[str, float]
    places: dict[str, list[Places]]
    training_indices: np.ndarray
    supports: np.ndarray
