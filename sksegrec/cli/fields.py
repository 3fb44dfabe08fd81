"""Fields of view that hold many objects: find their label images, and classify each object."""

from argparse import Namespace
from collections import defaultdict
from colorsys import hsv_to_rgb
from pathlib import Path

import numpy as np
from PIL import Image

from sksegrec.cli.decisions import Decider, Input
from sksegrec.cli.pictures import write_picture
from sksegrec.cli.text import Row, note
from sksegrec.datasets import list_image_files
from sksegrec.datasets.mask_files import image_stem
from sksegrec.objects.extraction import extract_objects

_GOLDEN_TURN = 0.382
_SETTINGS = ("margin", "last_channel", "stack")


def with_label_images(images: list[Input], options: Namespace) -> list[Input]:
    """Return the fields, each with its label image unless a segmenter is to find the objects."""
    if options.objects and any(isinstance(image.item, str) for image in images):
        raise ValueError("--objects needs a table with a mask column, which names label images.")
    if (place := options.label_images) is None:
        return images
    if place.is_dir():
        return _paired_by_name(images, place)
    if len(images) > 1:
        raise ValueError(f"For several images, --label-images must be a folder: {str(place)!r}")
    return [Input(image.name, (image.file, str(place))) for image in images]


def _paired_by_name(images: list[Input], place: Path) -> list[Input]:
    files = [Path(file) for file in list_image_files(place)]
    if all(Path(image.file).resolve().is_relative_to(place.resolve()) for image in images):
        files = [file for file in files if image_stem(file) != file.stem]  # Beside their images.
    not_fields = {file.resolve() for file in files}
    by_stem = defaultdict(list)
    for file in files:
        by_stem[image_stem(file)].append(file)
    pairs = []
    owners: dict[Path, str] = {}
    for image in images:
        path = Path(image.file).absolute()
        if path.resolve() in not_fields:
            continue
        namesakes = {*by_stem[path.stem], *by_stem[path.name]}
        found = [
            file for file in namesakes if _in_the_same_sub_folder(file.relative_to(place), path)
        ]
        if len(found) != 1:
            raise ValueError(
                f"{str(place)!r} must hold one label image for {image.name!r}, such as "
                f"'{path.stem}_labels.png'; found {sorted(map(str, found))}."
            )
        if (owner := owners.setdefault(found[0], image.file)) != image.file:
            raise ValueError(f"{str(found[0])!r} could belong to {owner!r} or {image.file!r}.")
        pairs.append(Input(image.name, (image.file, str(found[0]))))
    return pairs


def _in_the_same_sub_folder(relative: Path, image: Path) -> bool:
    return relative.parts[:-1] == image.parts[-len(relative.parts) : -1]


def classify_objects(
    decider: Decider,
    painted_files: dict[str, Path] | None,
    options: Namespace,
    batch: list[Input],
) -> list[Row]:
    """Return a row for each object of one field, and perhaps paint the field."""
    (field,) = batch
    parameters = decider.steps[0].get_params()
    own = {name: value for name, value in parameters.items() if name in _SETTINGS}
    given = {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}
    label_image = None if options.segmenter else field.item[1]
    objects = extract_objects(field.file, label_image, segmenter=options.segmenter, **own | given)
    decisions = decider.decide(objects.samples) if len(objects) else []
    if not decisions:
        note(f"Found no objects in {field.name!r}.")
    if painted_files:
        classes = [*decider.classes, *([] if decider.threshold is None else [None])]
        codes = np.array([classes.index(row["label"]) for row in decisions], int)
        painted = objects.paint(codes, classes=range(len(classes)))
        write_picture(_coloured(painted), field.file, painted_files[field.file])
    table = objects.table.drop(columns="field").rename(columns={"label": "object"})
    return [
        {"path": field.name, **decision, **measurements}
        for decision, measurements in zip(decisions, table.to_dict("records"), strict=True)
    ]


def _coloured(painted: np.ndarray) -> Image.Image:
    """Give the classes' numbers a palette, since a viewer shows small numbers as black."""
    picture = Image.fromarray(painted)
    if painted.dtype == np.uint8:
        colours = [(0, 0, 0), *(hsv_to_rgb(n * _GOLDEN_TURN % 1, 0.75, 255) for n in range(255))]
        picture.putpalette(np.array(colours, np.uint8).tobytes())
    return picture
