"""An image at working size, and the dense maps that several cues share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import wraps
from typing import ClassVar, cast

import cv2
import numpy as np

from sksegrec.core.ragged import Record
from sksegrec.core.resample import working_shape
from sksegrec.image.feature_maps import halved

#: Object maps have about this many pixels a side.
MAP_SIZE = 90


@dataclass(frozen=True, eq=False, repr=False)
class Picture(Record):
    """One upright image at working size, with a map of its object once that is known.

    Attributes
    ----------
    image : ndarray of shape (H, W, 3), uint8
        The image, or a composite of its channels.
    channels : ndarray of shape (H, W, C), uint8
        A measurement's channels, on the scale of its set. A photograph has none.
    original_shape : ndarray of shape (2,)
        The upright image's height and width before resizing.
    object_map : ndarray of shape (h, w), float32
        How likely each place is to lie on the object, from a mask or from `Objectness`. It is
        empty before either.

    See Also
    --------
    ImageLoader : Makes pictures.
    Objectness : Fills in their object maps.

    Examples
    --------
    >>> from sksegrec import ImageLoader
    >>> from sksegrec.datasets import make_objects
    >>> ImageLoader().fit_transform(make_objects(1).images)[0].image.shape
    (128, 128, 3)
    """

    made_by: ClassVar[str] = "ImageLoader"

    image: np.ndarray
    channels: np.ndarray
    original_shape: np.ndarray
    object_map: np.ndarray

    def summary(self) -> np.ndarray:
        """Return the image and its object map, each averaged over an 8x8 grid."""
        object_map = self.object_map if self.object_map.size else np.ones((1, 1), np.float32)
        parts = self.image / np.float32(255), object_map
        return np.hstack([cv2.resize(p, (8, 8), interpolation=cv2.INTER_AREA).flat for p in parts])


class View:
    """A picture, and what `shared` functions have computed from it so far."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self.results: dict[Hashable, object] = {}


def shared[Function: Callable[..., object]](function: Function) -> Function:
    """Compute ``function(view, *arguments)`` once for each view. Its result is not to be edited."""

    @wraps(function)
    def remembering(view: View, *arguments: Hashable) -> object:
        key = (function.__name__, *arguments)
        if key not in view.results:
            view.results[key] = function(view, *arguments)
        return view.results[key]

    return cast(Function, remembering)


def resized(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize a picture or a map to (height, width), averaging where it shrinks by much."""
    if values.shape[:2] == shape[:2]:
        return values
    shrinks = shape[0] < 0.6 * len(values)
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(values, shape[1::-1], interpolation=method)


@shared
def image_at(view: View, size: int) -> np.ndarray:
    """Return the image with about ``size ** 2`` pixels, and sides that are even."""
    height, width = working_shape(view.picture.image.shape, size // 2)
    return resized(view.picture.image, (2 * height, 2 * width))


@shared
def grey_at(view: View, size: int, multiple: int) -> np.ndarray:
    """Return the image in grey, with about ``size ** 2`` pixels and sides that are a multiple."""
    height, width = working_shape(view.picture.image.shape, size // multiple)
    return resized(_grey(view), (multiple * height, multiple * width))


@shared
def _grey(view: View) -> np.ndarray:
    return cv2.cvtColor(view.picture.image, cv2.COLOR_RGB2GRAY)


@shared
def half_lab(view: View, size: int) -> np.ndarray:
    """Return `image_at` in 8-bit CIELAB, at half its resolution."""
    return cv2.cvtColor(halved(image_at(view, size)), cv2.COLOR_RGB2Lab)


def small_lab(view: View) -> np.ndarray:
    """Return the image in CIELAB, at the size of an object map."""
    return half_lab(view, 2 * MAP_SIZE)


def channel_view(view: View, channel: int | None) -> View:
    """Return a view of one channel alone, as a grey image; None gives the whole picture."""
    if channel is None:
        return view
    picture = view.picture
    channels = picture.channels if picture.channels.size else picture.image
    if channel >= channels.shape[2]:
        raise ValueError(f"channel is {channel}, but the image has {channels.shape[2]} channel(s).")
    grey = cv2.cvtColor(np.ascontiguousarray(channels[:, :, channel]), cv2.COLOR_GRAY2RGB)
    return View(replace(picture, image=grey))
