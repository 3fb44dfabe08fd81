"""The transformer that reads images, and their masks, at working size."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    RaggedTransformer,
    all_or_nothing,
    execution,
    integer_from,
)
from sksegrec.core.images import ImageReader, Intensity, Item, split_item
from sksegrec.core.inputs import Images, Records, check_images, check_records, record_type_of
from sksegrec.core.masks import marks_objects, read_label_map
from sksegrec.core.parallel import map_records
from sksegrec.core.ragged import Ragged
from sksegrec.core.reading_parameters import READING_CONSTRAINTS, fit_reader
from sksegrec.core.resample import working_shape
from sksegrec.core.tiff import Stack
from sksegrec.image.picture import MAP_SIZE, Picture, resized

LOADING_CONSTRAINTS: Constraints = {
    "size": [integer_from(16, 2048)],
    **READING_CONSTRAINTS,
    "image_shape": [tuple, list, None],
}


class ImageLoader(RaggedTransformer):
    """Read images, or ``(image, mask)`` pairs, as pictures of a bounded size on one scale.

    Cues and `Objectness` do this by themselves. Put it before them to change how they read.

    Parameters
    ----------
    size : int, default=256
        A larger image is reduced to about ``size ** 2`` pixels, keeping its proportions.
    intensity : {"auto", "shared", "per_image"} or (float, float), default="auto"
        "shared" learns one scale for the whole set, so that differences in brightness count.
        "per_image" scales each image alone. "auto" does that for ordinary photographs only. A pair
        gives the values of black and white.
    last_channel : {"auto", "alpha", "data"}, default="auto"
        What the last of two or four channels is. "auto" asks the file, or else the values.
    stack : {"refuse", "max", "mean", "channels", "first_page"} or int, default="refuse"
        What becomes of a TIFF's z or time axis; an integer chooses one plane.
    image_shape : tuple of int, default=None
        The shape of the images when ``X`` is a 2-D array of flattened ones. Without it a row is
        an image one pixel high.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache each image's result.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    reader_ : object
        The channels and the intensity scale of the training images.

    See Also
    --------
    Objectness : Adds a map of the object to each picture that has no mask.
    load_image : Reads one image at its full size.

    Examples
    --------
    >>> from sksegrec import ImageLoader
    >>> from sksegrec.datasets import make_objects
    >>> ImageLoader(size=64).fit_transform(make_objects(1).images)
    Ragged(5 x Picture)
    """

    _parameter_constraints: ClassVar[Constraints] = LOADING_CONSTRAINTS | EXECUTION_CONSTRAINTS

    def __init__(
        self,
        size: int = 256,
        *,
        intensity: Intensity = "auto",
        last_channel: str = "auto",
        stack: Stack = "refuse",
        image_shape: tuple[int, ...] | None = None,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        verbose: int = 0,
    ) -> None:
        self.size = size
        self.intensity = intensity
        self.last_channel = last_channel
        self.stack = stack
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Images, y: ArrayLike | None = None) -> Self:
        """Learn the channels and the intensity scale of the images ``X``."""
        self._validate_params()
        items = check_images(self, X, reset=True, image_shape=self.image_shape)
        self.reader_ = fit_reader(self, items)
        return self

    def transform(self, X: Images) -> Ragged[Picture]:
        """Return the `Picture` of each item in ``X``."""
        check_is_fitted(self)
        items = check_images(self, X, reset=False, image_shape=self.image_shape)
        return map_records(self.loading_function(), items, Picture, **execution(self, "Reading"))

    def loading_function(self) -> Callable[[Item | Picture], Picture]:
        """Return a picklable function from one item to its `Picture`."""
        return partial(_load, self.reader_, self.size)


def _load(reader: ImageReader, size: int, item: Item | Picture) -> Picture:
    if isinstance(item, Picture):
        return item
    source, mask = split_item(item)
    channels, rgb, original_shape = reader.read(source, size, enlarge=False)
    object_map = np.zeros((0, 0), np.float32)
    if mask is not None:
        labels = read_label_map(mask, original_shape, rgb.shape)
        if labels.any() and marks_objects(labels):
            inside = (labels > 0).astype(np.float32)
            object_map = resized(inside, working_shape(rgb.shape, MAP_SIZE))
    measured = channels[:, :, :0] if reader.reads_photographs else channels
    return Picture(rgb, measured, np.array(original_shape), object_map)


def check_pictures(
    estimator: BaseEstimator, X: Images | Records, *, reset: bool
) -> list[Item] | Ragged[Picture]:
    """Return an earlier step's pictures, or else the images that ``X`` lists."""
    if record_type_of(X) is Picture:
        return check_records(estimator, cast(Records, X), Picture, None, reset=reset)
    return check_images(estimator, cast(Images, X), reset=reset)


def default_loader(items: list[Item] | Ragged[Picture]) -> ImageLoader:
    """Return the fitted loader of a step that was given plain images, or pictures."""
    return ImageLoader().fit([np.zeros((2, 2), np.uint8)] if isinstance(items, Ragged) else items)
