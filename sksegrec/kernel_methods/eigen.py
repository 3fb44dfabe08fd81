"""The eigenpairs of a symmetric matrix that are worth keeping."""

import numpy as np
from scipy.linalg import eigh

_SMALLEST_EIGENVALUE = 1e-9


def positive_spectrum(
    matrix: np.ndarray, n_components: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positive eigenvalues, largest first, and their eigenvectors as columns.

    At least one is kept, and at most ``n_components``, unless that cut would part equal ones.

    This makes any similarity a valid kernel. With eigenvalues L and eigenvectors V, a row k has
    the features k V L^(-1/2) and the repaired kernel row k V V', for training and new rows alike.
    """
    values, vectors = eigh(np.asarray(matrix, dtype=np.float64), driver="evd")
    values, vectors = values[::-1], vectors[:, ::-1]
    floor = _SMALLEST_EIGENVALUE * max(values[0], 0)
    if n_components is not None:
        floor = max(floor, values[:n_components][-1] * (1 - 1e-9))
    kept = max(1, int((values > floor).sum()))
    return np.maximum(values[:kept], 1e-30), np.ascontiguousarray(vectors[:, :kept])
