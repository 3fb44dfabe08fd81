"""The one way in which this package compiles a function."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered and fused so that they vectorise; infinities and NaN keep their meaning.
_RELAXED_ARITHMETIC = {"reassoc", "contract", "nsz", "arcp"}


def compiled(function: Callable[..., Any], *, relaxed: bool = False) -> Callable[..., Any]:
    """Compile a serial kernel that releases the GIL and is cached on disk.

    A kernel may call only kernels of its own file: numba's cache does not notice edits elsewhere.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "no_cfunc_wrapper": True,  # Nothing calls it, and it takes time to compile.
        "error_model": "numpy",
        "fastmath": relaxed and _RELAXED_ARITHMETIC,
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the user's cache folder is writable.
        return numba.njit(**options)(function)


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `compiled`, for kernels whose floating-point sums may be reordered."""
    return compiled(function, relaxed=True)
