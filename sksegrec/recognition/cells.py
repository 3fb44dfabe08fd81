"""Share points softly among the cells of a grid."""

import numpy as np
from scipy.special import softmax


def cell_shares(positions: np.ndarray, cells: np.ndarray, width: float) -> np.ndarray:
    """Return each cell's Gaussian share of each (x, y) position, as (..., n_cells, n_points)."""
    offsets = positions[..., None, :, :] - cells[:, None]
    return softmax(-0.5 * (offsets**2).sum(axis=-1) / width**2, axis=-2)
