"""The one way in which this package compiles a function."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from numba.core import event

from sksegrec import __version__

# Sums may be reordered and fused so that they vectorise; infinities and NaN keep their meaning.
_RELAXED_ARITHMETIC = {"reassoc", "contract", "nsz", "arcp"}


class _Announcer(event.Listener):
    """Explains the first wait. Loading a kernel from the cache raises no such event."""

    has_spoken = False

    def on_start(self, started: event.Event) -> None:
        if not self.has_spoken and started.data["dispatcher"].py_func.__module__.startswith(
            "sksegrec."
        ):
            self.has_spoken = True
            print("sksegrec is compiling its kernels, once, for this machine.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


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
    # Cache files are named after this. numba fails on another release's, if a class has moved.
    name = function.__qualname__
    function.__qualname__ = f"{name}_{__version__.replace('.', '_')}"
    try:
        kernel = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the user's cache folder is writable.
        kernel = numba.njit(**options)(function)
    call = _interruptible(kernel)
    call.__qualname__ = name
    return call


def vectorised(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `compiled`, for kernels whose floating-point sums may be reordered."""
    return compiled(function, relaxed=True)


def _interruptible(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Let Ctrl-C through. numba reports it as a SystemError, which a search takes for a bad fit."""

    @wraps(kernel, updated=())
    def call(*args: object, **kwargs: object) -> object:
        try:
            return kernel(*args, **kwargs)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    vars(call)["_numba_type_"] = numba.typeof(kernel)  # Other kernels call it directly.
    return call
