"""What `ImageClassifier` learns before it regresses: how to read, find objects and describe."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from sksegrec.classifier.describing import Features, Loader
from sksegrec.classifier.learning import fit_cues
from sksegrec.classifier.training import Examples, from_each_class
from sksegrec.core.base import EXECUTION_CONSTRAINTS, draw_seed
from sksegrec.core.cache import fingerprint
from sksegrec.core.images import Item
from sksegrec.core.parallel import map_items
from sksegrec.cues.base import Cue
from sksegrec.cues.defaults import channel_cue
from sksegrec.image.loader import LOADING_CONSTRAINTS, ImageLoader
from sksegrec.image.objectness import SAMPLED_IMAGES, Objectness
from sksegrec.image.picture import Picture

if TYPE_CHECKING:
    from sksegrec.classifier.estimator import ImageClassifier

_HELD_BYTES = 600_000_000


class Prepared(NamedTuple):
    """The fitted finder of objects, which holds the loader, and the fitted cues of our own.

    ``known`` holds, by row, the features of the images that the cues have just learned from.
    """

    objectness: Objectness
    cues: dict[str, Cue]
    known: dict[int, Features]


def still_valid(model: ImageClassifier) -> Prepared | None:
    """Return what a warm start may keep of a model's last fit."""
    if not model.warm_start or not hasattr(model, "objectness_"):
        return None
    finder = model.objectness_
    if not (_alike(finder, _new_objectness(model)) and _alike(finder.loader_, _new_loader(model))):
        return None
    own = {name: cue for name, cue in model.cues_.items() if isinstance(cue, Cue)}
    return Prepared(finder, own, {})


def fit_loader(model: ImageClassifier, items: list[Item], kept: Prepared | None) -> ImageLoader:
    """Learn the channels and the intensity scale."""
    return kept.objectness.loader_ if kept else _new_loader(model).fit(items)


def read_all(
    model: ImageClassifier, loader: ImageLoader, items: list[Item]
) -> tuple[list[Item | Picture], list[str]]:
    """Return each image's picture, or its item if they are too many to hold, and its digest."""
    channels = 3 + loader.reader_.n_channels * (not loader.reader_.reads_photographs)
    hold = len(items) * loader.size**2 * channels <= _HELD_BYTES
    read = partial(_digest, Loader(loader.loading_function(), model.memory), hold)
    results = map_items(read, items, n_jobs=model.n_jobs, verbose=model.verbose, label="Reading")
    pictures, digests = zip(*results, strict=True)
    return list(pictures if hold else items), list(digests)


def prepare(
    model: ImageClassifier,
    cues: dict[str, Cue],
    loader: ImageLoader,
    sources: list[Item | Picture],
    examples: Examples,
    kept: Prepared | None,
) -> Prepared:
    """Fit the objectness and the cues on a sample of the examples, unless they are kept."""
    reader, n_jobs = loader.reader_, model.n_jobs
    if model.per_channel and not reader.reads_photographs and reader.n_channels > 1:
        cues = {f"channel_{i}": channel_cue(i) for i in range(reader.n_channels)} | cues
    earlier = kept.cues if kept else {}
    fitted = {name: cue for name, cue in earlier.items() if _alike(cue, cues.get(name))}
    new = {name: clone(cue) for name, cue in cues.items() if name not in fitted}
    if kept and not new:
        return Prepared(kept.objectness, {name: fitted[name] for name in cues}, {})
    seed = draw_seed(model.random_state)
    rows = examples.rows[from_each_class(examples.codes, SAMPLED_IMAGES, seed)]
    load = Loader(loader.loading_function(), model.memory)
    pictures = list(map_items(load, sources, rows=rows, n_jobs=n_jobs))
    sample = dict(zip(rows.tolist(), pictures, strict=True))
    objectness = kept.objectness if kept else _new_objectness(model).fit(pictures)
    objectness.loader_ = loader
    known: dict[int, Features] = {row: {} for row in sample}
    for name, (cue, features) in fit_cues(new, objectness, sample, model.memory, n_jobs).items():
        fitted[name], cue.objectness_ = cue, objectness
        for own, values in zip(known.values(), features, strict=True):
            own[name] = values
    return Prepared(objectness, {name: fitted[name] for name in cues}, known)


def _new_loader(model: ImageClassifier) -> ImageLoader:
    return ImageLoader(**{name: getattr(model, name) for name in LOADING_CONSTRAINTS})


def _new_objectness(model: ImageClassifier) -> Objectness:
    given = model.objectness
    finder = clone(given) if isinstance(given, Objectness) else Objectness(given)
    return finder.set_params(n_jobs=model.n_jobs)


def _alike(first: BaseEstimator, second: BaseEstimator | None) -> bool:
    """Tell whether two estimators have the same class, and the same settings for their results."""
    if second is None or type(first) is not type(second):
        return False
    names = first.get_params().keys() - EXECUTION_CONSTRAINTS.keys()
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in names)


def _digest(load: Loader, hold: bool, item: Item) -> tuple[Picture | None, str]:
    picture = load(item)
    return picture if hold else None, fingerprint(picture)
