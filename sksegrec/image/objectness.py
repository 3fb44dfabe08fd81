"""The transformer that says where each image's object lies."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    RaggedTransformer,
    all_or_nothing,
    execution,
    real_from,
)
from sksegrec.core.images import Item
from sksegrec.core.inputs import Images, Records
from sksegrec.core.parallel import map_items, map_records
from sksegrec.core.ragged import Ragged
from sksegrec.image.colours import COLOUR_GRID, colour_bins
from sksegrec.image.loader import check_pictures, default_loader
from sksegrec.image.picture import MAP_SIZE, Picture, View, image_at, resized, small_lab
from sksegrec.image.prior import border_of, colour_density, scene_of
from sksegrec.segmentation.features import blur

#: What is learned without labels is learned from this many images.
SAMPLED_IMAGES = 48
_RAREST_COLOUR = 1e-4

type Prior = Callable[[np.ndarray], np.ndarray]


class Objectness(RaggedTransformer):
    """Give each picture a map of how likely each place is to lie on its object.

    One image's map comes from what is cut off from its border [1]_. The set as a whole then tells
    which colours are an object's, such as green on gravel. A picture with a mask keeps it.

    Parameters
    ----------
    prior : callable, default=None
        Takes an (H, W, 3) uint8 image, and returns a map of probabilities that covers it, at any
        resolution. It stands in for the distance from the border.
    colour_weight : float, default=1
        The weight of the colours that are learned from the set; 0 judges each image alone.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache each image's result.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    colour_log_odds_ : ndarray of shape (n_colours,)
        What each colour of a grid in CIELAB adds to a pixel's log-odds.
    loader_ : ImageLoader
        How plain images are read.

    See Also
    --------
    ImageClassifier : Weighs cues on the object against cues of the whole frame.

    References
    ----------
    .. [1] J. Zhang et al., "Minimum Barrier Salient Object Detection at 80 FPS", 2015.

    Examples
    --------
    >>> from sksegrec import Objectness
    >>> from sksegrec.datasets import make_objects
    >>> Objectness().fit_transform(make_objects(1).images)[0].object_map.shape
    (90, 90)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "prior": [callable, None],
        "colour_weight": [real_from(0)],
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        prior: Prior | None = None,
        *,
        colour_weight: float = 1,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        verbose: int = 0,
    ) -> None:
        self.prior = prior
        self.colour_weight = colour_weight
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Images | Records, y: ArrayLike | None = None) -> Self:
        """Learn the objects' colours from a sample of the images or pictures ``X``."""
        self._validate_params()
        items = check_pictures(self, X, reset=True)
        self.loader_ = default_loader(items)
        count = partial(_count_colours, self.loader_.loading_function(), self.prior)
        counts = map_items(count, items, rows=sampled_rows(items), n_jobs=self.n_jobs)
        inside, border = np.mean(list(counts), axis=0) + np.float32(_RAREST_COLOUR)
        self.colour_log_odds_ = np.log(inside / border) * np.float32(self.colour_weight)
        return self

    def transform(self, X: Images | Records) -> Ragged[Picture]:
        """Return the `Picture` of each item in ``X``, with its ``object_map``."""
        check_is_fitted(self)
        items, find = check_pictures(self, X, reset=False), self.viewing_function()
        return map_records(partial(_picture, find), items, Picture, **execution(self, "Objects"))

    def viewing_function(self) -> Callable[[Item | Picture], View]:
        """Return a picklable function from one item to a view of its picture and object."""
        return partial(_view, self.loader_.loading_function(), self.prior, self.colour_log_odds_)


def sampled_rows(items: Sequence[object] | Ragged[Picture]) -> np.ndarray:
    """Return the indices of at most `SAMPLED_IMAGES` items, from all over the set."""
    return np.linspace(0, len(items) - 1, min(len(items), SAMPLED_IMAGES)).round().astype(int)


def _log_odds(prior: Prior | None, view: View) -> np.ndarray:
    lab = small_lab(view)
    if prior is None:
        return scene_of(lab).log_odds
    found = np.asarray(prior(image_at(view, 2 * MAP_SIZE).copy()), np.float32)
    if found.ndim != 2 or not found.size or not ((found >= 0) & (found <= 1)).all():
        raise ValueError("The prior must return a 2-D map of probabilities, from 0 to 1.")
    return logit(resized(found, lab.shape).clip(1e-4, 1 - 1e-4))


def _count_colours(
    load: Callable[[Item | Picture], Picture], prior: Prior | None, item: Item | Picture
) -> list[np.ndarray]:
    view = View(load(item))
    bins, given = colour_bins(view), view.picture.object_map
    inside = resized(given, bins.shape) if given.size else expit(_log_odds(prior, view)) ** 2
    return [
        colour_density(bins, each, COLOUR_GRID, 0.6) for each in (inside, border_of(bins.shape))
    ]


def _view(
    load: Callable[[Item | Picture], Picture],
    prior: Prior | None,
    colour_log_odds: np.ndarray,
    item: Item | Picture,
) -> View:
    view = View(load(item))
    if not view.picture.object_map.size:
        log_odds = _log_odds(prior, view) + blur(colour_log_odds.take(colour_bins(view)), 0.8)
        view.picture = replace(view.picture, object_map=1 / (1 + np.exp(-log_odds.clip(-20, 20))))
    return view


def _picture(find: Callable[[Item | Picture], View], item: Item | Picture) -> Picture:
    return find(item).picture
