"""Make a similarity matrix a valid kernel by dropping its negative eigenvalues."""

import numpy as np
from scipy.linalg import eigh

_SMALLEST_EIGENVALUE = 1e-9


def positive_spectrum(similarities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positive eigenvalues, largest first, and their eigenvectors as columns.

    With eigenvalues L and eigenvectors V, a row k of similarities has the features k V L^(-1/2),
    and the repaired kernel row k V V'. Both hold for training rows and new ones alike.
    """
    values, vectors = eigh(np.asarray(similarities, dtype=np.float64), driver="evd")
    values, vectors = values[::-1], vectors[:, ::-1]
    kept = max(1, int((values > _SMALLEST_EIGENVALUE * max(values[0], 0)).sum()))
    return np.maximum(values[:kept], 1e-30), np.ascontiguousarray(vectors[:, :kept])
