"""The ``sksegrec`` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from sksegrec.cli.text import note

__all__ = ["main"]

_PRESETS = ("default", "rotation_invariant", "paper_direct", "paper_combined", "tree", "tree_paper")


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
    options = _parser().parse_args(argv)
    from sksegrec.cli import prediction, training  # Only now, so that --help need not wait.

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(f"Warning: {message}")
            module = prediction if options.command == "predict" else training
            getattr(module, options.command)(options)
    except (OSError, TypeError, ValueError) as error:
        note(f"sksegrec: error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sksegrec", description="Recognise objects in images from their segmentations."
    )
    parser.add_argument("--version", action="version", version=version("sksegrec"))
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    evaluate = add_command("evaluate", "Measure accuracy by cross-validation.")
    evaluate.add_argument(
        "folder", nargs="?", help="a folder of class folders (default: embedded synthetic scenes)"
    )
    evaluate.add_argument("--folds", type=int, default=5, help="number of folds (default: 5)")
    evaluate.add_argument("--report", type=_new_file, metavar="FILE", help="write an HTML report")

    fit = add_command("fit", "Train on all the images in a folder, and save the model.")
    fit.add_argument("folder", help="a folder of class folders")
    fit.add_argument(
        "-o", "--output", type=_new_file, metavar="FILE", required=True, help="the model to write"
    )
    fit.add_argument("--masks", action="store_true", help="also learn to find the object")
    fit.add_argument(
        "--background", metavar="CLASS", help="with --masks, the class that shows no object"
    )

    predict = add_command("predict", "Classify images with a saved model, as CSV.")
    predict.add_argument("model", help="a file from sksegrec fit or save_model")
    predict.add_argument("images", nargs="+", help="image files, or folders to search")
    predict.add_argument(
        "-o", "--output", type=_new_file, metavar="FILE", help="the CSV (default: standard output)"
    )
    predict.add_argument("--masks", type=Path, metavar="FOLDER", help="write object masks here")

    for command in (evaluate, fit):
        command.add_argument(
            "--preset", choices=_PRESETS, default="default", metavar="NAME", help="%(choices)s"
        )
        command.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
    for command in (evaluate, fit, predict):
        command.add_argument("-j", "--jobs", type=int, help="workers (default: all cores)")
        command.add_argument(
            "--progress",
            action=argparse.BooleanOptionalAction,
            default=sys.stderr.isatty(),
            help="show progress bars (default: on a terminal)",
        )
    return parser


def _new_file(text: str) -> Path:
    """Refuse a place that cannot be written before the work starts, not after it."""
    path = Path(text).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file name in an existing folder")
    return path
