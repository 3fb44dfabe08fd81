"""The ``sksegrec`` command."""

import atexit
import gc
import warnings
from collections.abc import Sequence
from importlib import import_module

from sksegrec.cli.arguments import make_parser
from sksegrec.cli.text import note

__all__ = ["main"]

# Only the chosen command's module is imported, so neither --help nor predict waits for the rest.
_MODULES = {"evaluate": "training", "fit": "training", "predict": "prediction"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Parameters
    ----------
    argv : sequence of str, default=None
        The arguments. None takes the program's own.

    Returns
    -------
    int
        The exit status: 0 on success, 1 on an error, 130 if interrupted.

    Examples
    --------
    >>> from sksegrec.cli import main
    >>> main(["evaluate", "no-such-folder"])
    1
    """
    options = make_parser().parse_args(argv)
    if argv is None:  # The process is the command's own.
        _spare_garbage_collections()
    module = import_module(f"sksegrec.cli.{_MODULES[options.command]}")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(f"Warning: {message}")
            getattr(module, options.command)(options)
    except (OSError, TypeError, ValueError) as error:
        note(f"sksegrec: error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _spare_garbage_collections() -> None:
    """Keep Python from searching the libraries' many objects again and again, and as it exits."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
