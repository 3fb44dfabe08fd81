"""What every cue of this package shares: images in, one row of features an image out."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self, final

import cv2
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import Constraints, Transformer, all_or_nothing
from sksegrec.core.images import Item
from sksegrec.core.inputs import Images, Records
from sksegrec.core.parallel import map_items, single_threaded_libraries
from sksegrec.image.evidence import Places
from sksegrec.image.loader import check_pictures
from sksegrec.image.objectness import Objectness, sampled_rows
from sksegrec.image.picture import Picture, View, resized, shared

_SMALLEST_WEIGHT = 0.002


class Cue[M](ClassNamePrefixFeaturesOutMixin, Transformer):
    """A transformer that works on a `View`, so that several can share one image's maps.

    Alone, it reads images and finds their objects by the defaults, on the workers of
    `joblib.parallel_config` or else on every core.
    """

    _parameter_constraints: ClassVar[Constraints]

    @all_or_nothing
    def fit(self, X: Images | Records, y: ArrayLike | None = None) -> Self:
        """Learn from a sample of the images or pictures ``X``; labels are not used."""
        self._validate_params()
        items = check_pictures(self, X, reset=True)
        self.objectness_ = Objectness().fit(items)
        view = self.objectness_.viewing_function()
        with single_threaded_libraries():
            measure = partial(_on_view, self.measure, view)
            self.learn(list(map_items(measure, items, rows=sampled_rows(items), n_jobs=None)))
        return self

    def transform(self, X: Images | Records) -> np.ndarray:
        """Return the (n_images, n_features) float32 features."""
        check_is_fitted(self)
        items = check_pictures(self, X, reset=False)
        describe = partial(_on_view, self.describe, self.objectness_.viewing_function())
        return np.array(list(map_items(describe, items, n_jobs=None)))

    def learn(self, measurements: list[M]) -> list[np.ndarray]:
        """Learn from what `measure` gave for a sample of images, and return their features."""
        self._learn(measurements)
        features = [self._encode(each) for each in measurements]
        self.n_features_out_ = len(features[0])
        return features

    def cache_key(self) -> object:
        """Return all that the features of a view depend on."""
        return type(self), sorted(item for item in vars(self).items() if item[0] != "objectness_")

    @property
    def _n_features_out(self) -> int:
        return self.n_features_out_

    def measure(self, view: View) -> M:
        """Return all that the cue takes from an image, which needs nothing that is learned."""
        raise NotImplementedError

    def _learn(self, measurements: list[M]) -> None:
        """Set the fitted attributes, if the cue has any."""

    def _encode(self, measurement: M) -> np.ndarray:
        """Turn a measurement into float32 features, unless it is those already."""
        return np.asarray(measurement)

    @final
    def describe(self, view: View) -> np.ndarray:
        """Return one image's float32 features."""
        return self._encode(self.measure(view))

    def locate(self, view: View, direction: np.ndarray, offset: float) -> list[Places]:
        """Divide ``describe(view) @ direction + offset`` among the places that it comes from."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _on_view[M](
    function: Callable[[View], M], view: Callable[[Item | Picture], View], item: Item | Picture
) -> M:
    return function(view(item))


@shared
def attention(view: View, focus: float, shape: tuple[int, ...]) -> np.ndarray:
    """Return weights up to 1 that favour the object, the more so the higher the ``focus``."""
    if not focus:
        return np.ones(shape, np.float32)
    object_map = resized(view.picture.object_map, shape)
    scale = 1 / (cv2.minMaxLoc(object_map)[1] + 1e-6)
    return np.maximum(cv2.pow((object_map + 1e-6) * scale, focus), _SMALLEST_WEIGHT)


def pixel_centres(shape: tuple[int, ...]) -> np.ndarray:
    """Return the (x, y) of every pixel in turn, as fractions of the width and the height."""
    return (np.indices(shape[:2]).reshape(2, -1).T[:, ::-1] + 0.5) / shape[1::-1]
