"""Object masks from what the classifier knows: the likely class, and where its evidence lies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from sksegrec.classifier.describing import Loader
from sksegrec.classifier.training import Examples
from sksegrec.core.images import Item, split_item
from sksegrec.core.masks import read_labels
from sksegrec.core.parallel import map_items
from sksegrec.image.evidence import Account
from sksegrec.image.objectness import SAMPLED_IMAGES
from sksegrec.image.picture import Picture, View, resized, small_lab
from sksegrec.masking.priors import MaskPrior, Sighting, among_objects, background_code, summarise
from sksegrec.masking.refining import enclosure, refined_mask
from sksegrec.segmentation.features import blur

if TYPE_CHECKING:
    from sksegrec.classifier.estimator import ImageClassifier

type _Viewer = Callable[[Item | Picture], View]

_IMAGES_A_CLASS, _FEWEST_IMAGES, _MOST_IMAGES = 8, 16, 500
# The shares of new images whose masks should be empty: of backgrounds, and at most of objects.
_EMPTY_BACKGROUNDS, _EMPTY_OBJECTS = 0.85, 0.04
# Log-odds for lying near the class's evidence, and for lying amid it; chosen on training images.
_NEAR_WEIGHT, _AMID_WEIGHT = 2.45, 1.6


@dataclass(frozen=True, eq=False)
class MaskMaker:
    """What an `ImageClassifier` keeps for its masks. ``is_object`` has a value for each class."""

    prior: MaskPrior
    is_object: np.ndarray
    is_taught: bool

    @classmethod
    def fit(cls, model: ImageClassifier, sources: list[Item | Picture], examples: Examples) -> Self:
        """Learn from a sample of the object images: from those with masks, if there are any."""
        background = background_code(model.background_label, model.classes_)
        is_object = np.arange(len(model.classes_)) != background
        objects = np.flatnonzero(is_object[examples.codes])
        if drawn := [i for i in objects if _may_have_mask(sources[examples.rows[i]])]:
            objects = np.array(drawn)
        sample = objects[_first_of_each_class(examples.codes[objects])]
        rows, codes = examples.rows[sample], examples.codes[sample]
        load = Loader(model.objectness_.loader_.loading_function(), model.memory)
        view = model.objectness_.viewing_function()
        summary = partial(_summary, load, view)
        pairs = map_items(summary, sources, rows=rows, n_jobs=model.n_jobs, memory=model.memory)
        summaries, is_drawn = map(np.array, zip(*pairs, strict=True))
        used = is_drawn | ~is_drawn.any()
        prior = MaskPrior.fit(summaries[used], codes[used], len(model.classes_))
        lessons = [
            _lesson(view, load(sources[rows[i]]), codes[i])
            for i in np.flatnonzero(is_drawn)[:SAMPLED_IMAGES]
        ]
        return cls(prior.taught_by(lessons) if lessons else prior, is_object, bool(lessons))

    def mask(self, model: ImageClassifier, item: Item) -> np.ndarray:
        """Return one image's mask."""
        source, given = split_item(item)
        picture = model.objectness_.loader_.loading_function()(item)
        if given is not None and picture.object_map.size:
            height, width = picture.original_shape.tolist()
            return read_labels(given, (height, width)).max(axis=0) > 0
        seen = _sighting(model.objectness_.viewing_function()(picture))
        if model.fitted_on_masks_:  # Its cues expect a mask, so one is made without the class.
            anything = self.is_object / self.is_object.sum()
            item = source, _refined(picture, seen, self.prior.log_odds(seen, anything))
        proba, account = model.account(item, self._contrast)
        if self._is_background(model, proba):
            return np.zeros(picture.original_shape, bool)
        guess = self.prior.log_odds(seen, among_objects(proba, self.is_object))
        if not self.is_taught:
            guess += _by_evidence(account, guess)
        return _refined(picture, seen, guess)

    def _is_background(self, model: ImageClassifier, proba: np.ndarray) -> bool:
        """Tell whether the background is likely enough, as the left-out training images show.

        Backgrounds have little in common, so many of them come second to some class of objects.
        """
        if self.is_object.all():
            return False
        left_out = self._background_share(model.left_out_proba_)
        has_object = self.is_object[np.searchsorted(model.classes_, model.training_labels_)]
        is_used = model.groups_ >= 0
        wanted = np.quantile(left_out[is_used & ~has_object], 1 - _EMPTY_BACKGROUNDS)
        allowed = np.quantile(left_out[is_used & has_object], 1 - _EMPTY_OBJECTS)
        return bool(self._background_share(proba) > min(max(wanted, allowed), 0.5))

    def _background_share(self, proba: np.ndarray) -> np.ndarray:
        """Return the background's probability against the likeliest class of objects alone."""
        background = proba[..., ~self.is_object].sum(axis=-1)
        return background / (background + proba[..., self.is_object].max(axis=-1))

    def _contrast(self, proba: np.ndarray) -> np.ndarray:
        """Set the likeliest class of objects against all classes."""
        likeliest = among_objects(proba, self.is_object).argmax()
        return (np.arange(len(proba)) == likeliest) - 1 / len(proba)


def _first_of_each_class(codes: np.ndarray) -> np.ndarray:
    """Return the indices of a few examples a class, which teach as much as all would.

    Examples are in the order of their hashes, so these are random, and yet mostly the same ones
    when images are added. Their summaries are then in the cache.
    """
    classes = np.unique(codes)
    enough = max(_IMAGES_A_CLASS * len(classes), SAMPLED_IMAGES)
    affordable = min(_FEWEST_IMAGES + len(codes) // 2, _MOST_IMAGES)
    each = max(min(enough, affordable) // len(classes), 1)
    return np.concatenate([np.flatnonzero(codes == code)[:each] for code in classes])


def _may_have_mask(source: Item | Picture) -> bool:
    if isinstance(source, Picture):
        return bool(source.object_map.size)
    return split_item(source)[1] is not None


def _sighting(view: View) -> Sighting:
    lab = small_lab(view)
    return Sighting(lab, resized(view.picture.object_map, lab.shape))


def _summary(load: Loader, view: _Viewer, item: Item | Picture) -> tuple[np.ndarray, bool]:
    picture = load(item)
    is_mask = bool(picture.object_map.size)
    return summarise(_sighting(view(picture)), is_mask=is_mask), is_mask


def _lesson(view: _Viewer, picture: Picture, code: int) -> tuple[Sighting, int, np.ndarray]:
    """Return how an image would be seen without its mask, its class, and the mask."""
    seen = _sighting(view(replace(picture, object_map=picture.object_map[:0])))
    return seen, code, resized(picture.object_map, seen.lab.shape)


def _refined(picture: Picture, seen: Sighting, guess: np.ndarray) -> np.ndarray:
    return refined_mask(picture.image, seen.object_map, guess, picture.original_shape)


def _by_evidence(account: Account, like: np.ndarray) -> np.ndarray:
    """Return log-odds that favour the places near and amid the points that speak for the class."""
    summed = np.zeros_like(like)
    for places in (each for listed in account.places.values() for each in listed):
        columns, rows = (places.points.clip(0, 0.9999) * like.shape[::-1]).astype(int).T
        np.add.at(summed, (rows, columns), places.amounts.astype(np.float32))
    near, fine = (blur(summed, sigma).clip(0) + np.float32(1e-20) for sigma in (4, 2))
    amid = enclosure(fine / fine.max())
    return _NEAR_WEIGHT * np.sqrt(near / near.max()) + _AMID_WEIGHT * np.sqrt(amid)
