"""The one way in which this package compiles a function."""

import sys
from collections.abc import Callable
from functools import cache, wraps
from inspect import getfile, isfunction
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from xxhash import xxh3_64

from sksegrec import __version__

# Sums may be reordered and fused so that they vectorise; infinities and NaN keep their meaning.
_RELAXED_ARITHMETIC = {"reassoc", "contract", "nsz", "arcp"}

#: numba infers a kernel's types from each call's arguments.
type Kernel = Callable[..., Any]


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


def compiled(function: Callable[..., object], *, relaxed: bool = False) -> Kernel:
    """Compile a serial kernel that releases the GIL and is cached on disk.

    Threads queue for the GIL after every call into NumPy or OpenCV, so a kernel also pays where it
    only replaces a run of short calls.
    """
    options: dict[str, Any] = {
        "nogil": True,
        "no_cfunc_wrapper": True,  # Nothing calls it, and it takes time to compile.
        "error_model": "numpy",
        "fastmath": relaxed and _RELAXED_ARITHMETIC,
        # A called kernel exists in two copies that may round differently, and which one runs
        # depends on whether it was just compiled or loaded from the cache.
        "forceinline": relaxed,
    }
    name = function.__qualname__
    function.__qualname__ = f"{name}_{_stamp(function)}"  # Cache files are named after this.
    try:
        kernel = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the user's cache folder is writable.
        kernel = numba.njit(**options)(function)
    call = _interruptible(kernel)
    call.__qualname__ = name
    vars(call)["py_func"] = function
    return call


def vectorised(function: Callable[..., object]) -> Kernel:
    """Like `compiled`, for kernels whose floating-point sums may be reordered."""
    return compiled(function, relaxed=True)


def _stamp(function: Callable[..., object]) -> str:
    """Return a digest of the release, and of the kernels that a kernel's file imports.

    numba watches a kernel's own file alone, and fails on another release's cache if a class moved.
    """
    here = Path(__file__)
    digest = xxh3_64(__version__.encode() + _source(here) + _source(here.with_name("lanes.py")))
    for value in function.__globals__.values():
        other = getattr(value, "py_func", None) if isfunction(value) else None
        if other and other.__module__ != function.__module__:
            digest.update(other.__qualname__.encode() + _source(Path(getfile(other))))
    return digest.hexdigest()[:8]


@cache
def _source(path: Path) -> bytes:
    return path.read_bytes()


def _interruptible(kernel: Callable[..., object]) -> Kernel:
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
