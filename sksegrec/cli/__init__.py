"""The ``sksegrec`` command."""

import argparse
import gc
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from sksegrec.cli.text import note

__all__ = ["main"]

_PRESETS = (
    "default",
    "boundary",
    "rotation_invariant",
    "paper_direct",
    "paper_combined",
    "tree",
    "tree_paper",
)
_STACKS = ("refuse", "max", "mean", "channels", "first_page")
_SEGMENTERS = ("otsu", "otsu_watershed")
_LAST_CHANNELS = ("auto", "alpha", "data")
_SOURCE = "a folder of class folders, or a CSV table of paths and labels"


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
    if argv is None:  # In a process of its own, it need not keep searching modules for garbage.
        gc.set_threshold(50_000)
    # Only now, and only the one, so that neither --help nor predict waits for imports.
    name = "prediction" if options.command == "predict" else "training"
    module = import_module(f"sksegrec.cli.{name}")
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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sksegrec", description="Recognise objects in images from their segmentations."
    )
    parser.add_argument("--version", action="version", version=version("sksegrec"))
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    evaluate = add_command("evaluate", "Measure accuracy by cross-validation.")
    evaluate.add_argument("source", nargs="?", help=f"{_SOURCE} (default: synthetic scenes)")
    evaluate.add_argument("--folds", type=int, default=5, help="number of folds (default: 5)")
    evaluate.add_argument("--report", type=_new_file, metavar="FILE", help="write an HTML report")
    evaluate.add_argument(
        "--predictions", type=_new_file, metavar="FILE", help="write each image's result as CSV"
    )
    evaluate.add_argument(
        "--find-copies",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="keep near-copies in one fold (default: on)",
    )

    fit = add_command("fit", "Train on all the images, and save the model.")
    fit.add_argument("source", help=_SOURCE)
    fit.add_argument(
        "-o", "--output", type=_new_file, metavar="FILE", required=True, help="the model to write"
    )
    fit.add_argument(
        "--masks", action="store_true", help="learn to make masks; the default always can"
    )
    fit.add_argument(
        "--background", metavar="CLASS", help="with --masks, the class that shows no object"
    )
    fit.add_argument(
        "--include-images",
        action="store_true",
        help="keep small copies of the training images in a boundary preset's model",
    )

    predict = add_command("predict", "Classify images with a saved model, as CSV.")
    predict.add_argument("model", help="a file from sksegrec fit or save_model")
    predict.add_argument("images", nargs="+", help="image files, folders to search, or CSV tables")
    predict.add_argument(
        "-o", "--output", type=_new_file, metavar="FILE", help="the CSV (default: standard output)"
    )
    predict.add_argument(
        "--probabilities", action="store_true", help="add a column for each class's probability"
    )
    predict.add_argument(
        "--threshold",
        type=_probability,
        metavar="P",
        help="leave the label empty if its probability is under P, or the image is unknown",
    )
    predict.add_argument("--masks", type=_path, metavar="FOLDER", help="write object masks here")
    _add_object_options(predict)

    for command in (evaluate, fit):
        command.add_argument(
            "--preset",
            choices=_PRESETS,
            default="default",
            metavar="NAME",
            help="%(choices)s (the default is ImageClassifier)",
        )
        command.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
        _add_reading_options(command)
    for command in (evaluate, fit, predict):
        columns = command.add_argument_group("a table's columns")
        for name in ("path", "mask") if command is predict else ("path", "label", "group", "mask"):
            default = name if name in ("path", "label") else None
            columns.add_argument(
                f"--{name}-column", default=default, metavar="NAME", help=f"default: {name}"
            )
        command.add_argument("-j", "--jobs", type=int, help="workers (default: all cores)")
        command.add_argument(
            "--progress",
            action=argparse.BooleanOptionalAction,
            default=sys.stderr is not None and sys.stderr.isatty(),
            help="show progress bars (default: on a terminal)",
        )
    return parser


def _add_object_options(command: argparse.ArgumentParser) -> None:
    objects = command.add_argument_group("many objects an image")
    finder = objects.add_mutually_exclusive_group()
    finder.add_argument(
        "--label-images",
        type=_path,
        metavar="PATH",
        help="a folder of label images named after the images, or one image's file",
    )
    finder.add_argument("--segmenter", choices=_SEGMENTERS, help="find the objects")
    finder.add_argument(
        "--objects", action="store_true", help="take a table's masks as label images"
    )
    objects.add_argument("--paint", type=_path, metavar="FOLDER", help="write class pictures here")
    objects.add_argument("--margin", type=int, help="pixels round each object (default: 8)")
    objects.add_argument("--stack", type=_stack, metavar="HOW", help="default: the model's")
    objects.add_argument("--last-channel", choices=_LAST_CHANNELS, help="default: the model's")


def _add_reading_options(command: argparse.ArgumentParser) -> None:
    reading = command.add_argument_group("reading measurements")
    reading.add_argument(
        "--intensity",
        choices=("auto", "shared", "per_image"),
        default="auto",
        help="one scale for the set, or one an image (default: shared, except for photographs)",
    )
    reading.add_argument(
        "--last-channel",
        choices=_LAST_CHANNELS,
        default="auto",
        help="what the last of two or four channels is (default: ask the file)",
    )
    reading.add_argument(
        "--stack",
        type=_stack,
        default="refuse",
        metavar="HOW",
        help=f"for z-stacks and time series: {', '.join(_STACKS)} or a plane's number, from 0",
    )


def _stack(text: str) -> str | int:
    if text not in _STACKS and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor one of {_STACKS}")
    return text if text in _STACKS else int(text)


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(text)) <= 1:
            return value
    raise argparse.ArgumentTypeError(f"{text!r} is not a probability from 0 to 1, such as 0.9")


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _new_file(text: str) -> Path:
    path = _path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file name in an existing folder")
    return path
