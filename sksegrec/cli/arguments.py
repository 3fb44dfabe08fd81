"""The commands' arguments. Nothing slow is imported here, so that ``--help`` is quick."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from sksegrec import __version__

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


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of all the commands."""
    parser = argparse.ArgumentParser(
        prog="sksegrec", description="Recognise objects in images from their segmentations."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, add_arguments, summary in (
        ("evaluate", _add_evaluate_arguments, "Measure accuracy by cross-validation."),
        ("fit", _add_fit_arguments, "Train on all the images, and save the model."),
        ("predict", _add_predict_arguments, "Classify images with a saved model, as CSV."),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        add_arguments(command)
        _add_running_options(command)
    return parser


def _add_evaluate_arguments(evaluate: argparse.ArgumentParser) -> None:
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
    _add_training_options(evaluate)


def _add_fit_arguments(fit: argparse.ArgumentParser) -> None:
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
    _add_training_options(fit)


def _add_predict_arguments(predict: argparse.ArgumentParser) -> None:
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
    _add_column_options(predict, "path", "mask")


def _add_training_options(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--preset",
        choices=_PRESETS,
        default="default",
        metavar="NAME",
        help="%(choices)s (the default is ImageClassifier)",
    )
    command.add_argument("--seed", type=int, default=0, help="random seed (default: 0)")
    _add_reading_options(command)
    _add_column_options(command, "path", "label", "group", "mask")


def _add_column_options(command: argparse.ArgumentParser, *names: str) -> None:
    columns = command.add_argument_group("a table's columns")
    for name in names:
        # None takes the column of that name only if the table has one.
        default = name if name in ("path", "label") else None
        columns.add_argument(
            f"--{name}-column", default=default, metavar="NAME", help=f"default: {name}"
        )


def _add_running_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("-j", "--jobs", type=int, help="workers (default: all cores)")
    command.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        default=sys.stderr is not None and sys.stderr.isatty(),
        help="show progress bars (default: on a terminal)",
    )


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
