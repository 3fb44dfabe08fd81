"""Node labels that tell a measurement's channels, and their brightness, apart."""

from functools import cache

import numpy as np
from scipy.linalg import hadamard

from sksegrec.trees.growing import sum_rows, sum_up_tree

_FEWEST_MIXTURES = 32


@cache
def _mixing(n_channels: int) -> np.ndarray:
    """Return orthogonal rows of signs: one for each channel's mean, then for each one's spread.

    The network standardises every label, which would make an empty channel's noise as loud as
    the signal. Where every label mixes all channels, they keep their proportions.
    """
    size = max(1 << (2 * n_channels - 1).bit_length(), _FEWEST_MIXTURES)
    return hadamard(size)[: 2 * n_channels] / np.sqrt(2 * n_channels)


def channel_label_names(n_channels: int) -> list[str]:
    """Name the columns of `label_channels`."""
    return [f"channel_mixture_{index}" for index in range(_mixing(n_channels).shape[1])]


def label_channels(channels: np.ndarray, leaves: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return mixtures of every channel's mean and spread in each node's region."""
    values = channels.reshape(leaves.size, -1) / 255
    moments = np.column_stack([np.ones(leaves.size), values, values**2])
    sums = sum_up_tree(sum_rows(moments, leaves.ravel(), len(parents) + 1), parents)
    means, squares = np.hsplit(sums[:, 1:] / np.maximum(sums[:, :1], 1), 2)
    spreads = np.sqrt(np.maximum(squares - means**2, 0))
    return (np.hstack([means, spreads]) @ _mixing(values.shape[1])).astype(np.float32)
