"""Cut fields of view into one sample an object."""

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage
from skimage.measure import regionprops_table
from sklearn.utils import check_scalar

from sksegrec.core.decoding import Source, decode, is_path
from sksegrec.core.images import full_image, split_alpha
from sksegrec.core.masks import read_labels
from sksegrec.core.parallel import map_items
from sksegrec.core.pixels import Measurement, upright
from sksegrec.core.tiff import Stack
from sksegrec.objects.collection import Objects
from sksegrec.objects.finding import find_objects, numbered
from sksegrec.segmentation.segmenters import Segmenter

PROPERTIES = (
    *("centroid", "bbox", "area", "perimeter", "eccentricity", "solidity", "orientation"),
    *("axis_major_length", "axis_minor_length", "intensity_mean", "intensity_min", "intensity_max"),
)
#: The most pixels in all of a field's crops.
MAX_CROPPED_PIXELS = 1_000_000_000


def extract_objects(
    images: Source | Sequence[Source],
    label_images: Source | Sequence[Source] | None = None,
    *,
    segmenter: Segmenter | None = None,
    margin: int = 8,
    properties: Sequence[str] = PROPERTIES,
    last_channel: str = "auto",
    stack: Stack = "refuse",
) -> Objects:
    """Make one sample and one row of measurements for each object in one or more fields.

    Each field is decoded once. Crops keep its values, so brightness can be compared between them.

    Parameters
    ----------
    images : path, PIL image or array, or a list or 4-D array of them
        One field, or several.
    label_images : path, PIL image or array, or a list or stack of them, default=None
        For each field, 0 on the ground and each object's number on it. In a mask of one value,
        each connected part is an object.
    segmenter : {"otsu", "otsu_watershed"} or callable, default=None
        What finds the objects, in place of ``label_images``. "otsu" thresholds the mean of the
        channels [1]_, and "otsu_watershed" also parts objects that touch. A callable takes the
        field as `load_image` gives it, and returns (H, W) labels or a mask.
    margin : int, default=8
        A crop is the square round the object, plus this many pixels a side, within the field.
    properties : sequence of str, default=PROPERTIES
        The names of `skimage.measure.regionprops` to measure. By default: position, area,
        perimeter, ellipse, solidity, and each channel's mean, least and greatest value.
    last_channel : {"auto", "alpha", "data"}, default="auto"
        What the last of two or four channels is. Alpha is left out.
    stack : {"refuse", "max", "mean", "channels", "first_page"} or int, default="refuse"
        What becomes of a TIFF's z or time axis; an integer chooses one plane.

    Returns
    -------
    Objects
        Their ``samples``, ``table`` and ``groups``, by field and then by number.

    See Also
    --------
    Objects : Classify the result, and paint it back.
    skimage.measure.regionprops_table : The measurements.

    References
    ----------
    .. [1] N. Otsu, "A Threshold Selection Method from Gray-Level Histograms", 1979.

    Examples
    --------
    >>> from sksegrec import extract_objects
    >>> from sksegrec.datasets import make_cells
    >>> cells = make_cells(2, n_cells=6)
    >>> objects = extract_objects(cells.images, cells.label_images)
    >>> objects.groups.tolist()
    [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]
    """
    check_scalar(margin, "margin", Integral, min_val=0)
    if (label_images is None) == (segmenter is None):
        raise ValueError("Pass either label_images or a segmenter.")
    several = _holds_several(images)
    sources = _listed(images, several)
    masks = [None] * len(sources) if label_images is None else _listed(label_images, several)
    if not sources or len(masks) != len(sources):
        raise ValueError(f"Got {len(sources)} images and {len(masks)} label images.")
    cut = partial(_cut_field, segmenter, margin, tuple(properties), last_channel, stack)
    # One field at a time: each may take a large share of the memory.
    fields = list(map_items(cut, list(zip(sources, masks, strict=True)), n_jobs=1))
    tables = [field.table.assign(field=index) for index, field in enumerate(fields)]
    return Objects(
        samples=np.concatenate([field.samples for field in fields]),
        table=pd.concat([table for table in tables if len(table)] or tables, ignore_index=True),
        corners=np.concatenate([field.corners for field in fields]),
        field_shapes=[field.field_shapes[0] for field in fields],
    )


def _listed(images: object, several: bool) -> list[object]:
    if several and isinstance(images, Iterable) and not is_path(images):
        return list(images)
    return [images]


def _holds_several(images: object) -> bool:
    if isinstance(images, np.ndarray):
        return images.ndim == 4 or images.dtype.kind in "OU"
    return not is_path(images) and not isinstance(images, Image.Image)


def _cut_field(
    segmenter: Segmenter | None,
    margin: int,
    properties: tuple[str, ...],
    last_channel: str,
    stack: Stack,
    field: tuple[Source, Source],
) -> Objects:
    decoded = decode(field[0], stack=stack)
    shape = decoded.upright_shape
    values = upright(split_alpha(decoded, last_channel)[0], decoded.orientation)
    if segmenter is None:
        layers = read_labels(field[1], shape)
        if len(layers) > 1:
            raise ValueError(f"A label image must have one plane; got {len(layers)}.")
        labels, numbers = numbered(layers[0])
    else:
        labels, numbers = numbered(find_objects(segmenter, full_image(decoded, last_channel)))
    windows = [_window(box, margin, shape) for box in ndimage.find_objects(labels)]
    cropped = sum(labels[window].size for window in windows)
    if cropped > MAX_CROPPED_PIXELS:
        raise ValueError(
            f"The objects' crops have {cropped:,} pixels; the limit is {MAX_CROPPED_PIXELS:,}. If "
            "one number marks objects far apart, number them with skimage.measure.label."
        )
    # Views of one copy where crops overlap much, and otherwise copies, which let the field go.
    overlapping = cropped > labels.size
    values = (values.copy() if overlapping else values).view(Measurement)
    crops = (values[window] if overlapping else values[window].copy() for window in windows)
    masks = (labels[window] == index for index, window in enumerate(windows, 1))
    intensities = np.asarray(values[:, :, 0] if values.shape[2] == 1 else values)
    measured = regionprops_table(labels, intensities, [p for p in properties if p != "label"])
    corners = [[rows.start, columns.start] for rows, columns in windows]
    return Objects(
        samples=np.fromiter(zip(crops, masks, strict=True), object, len(windows)),
        table=pd.DataFrame({"field": 0, "label": numbers, **measured}),
        corners=np.array(corners, int).reshape(-1, 2),
        field_shapes=[shape],
    )


def _window(box: tuple[slice, ...], margin: int, shape: tuple[int, int]) -> tuple[slice, ...]:
    side = max(span.stop - span.start for span in box) + 2 * margin
    starts = [(span.start + span.stop - side) // 2 for span in box]
    return tuple(
        slice(max(start, 0), min(start + side, length))
        for start, length in zip(starts, shape, strict=True)
    )
