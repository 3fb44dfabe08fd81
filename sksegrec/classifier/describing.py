"""From images to each cue's features: one decoding and one set of maps for all our own cues."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from sksegrec.core.base import CacheFolder
from sksegrec.core.cache import Entry, cached, fingerprint, item_fingerprint
from sksegrec.core.images import Item, is_path, split_item
from sksegrec.cues.base import Cue
from sksegrec.image.objectness import Objectness
from sksegrec.image.picture import Picture, View

#: Each cue's features, of one image or of several.
type Features = dict[str, np.ndarray]


class Loader:
    """Reads an item through the cache, and lets a picture pass."""

    def __init__(self, load: Callable[[Item | Picture], Picture], memory: CacheFolder) -> None:
        self.load, self.memory, self.key = load, memory, memory and fingerprint(load)

    def __call__(self, item: Item | Picture) -> Picture:
        if isinstance(item, Picture):
            return item
        return cached(
            self.memory, lambda: (self.key, item_fingerprint(item)), partial(self.load, item)
        )


class Describer:
    """Gives one image's features under each of our cues.

    An image has one entry in the cache, which gains the features of each cue that is tried on it.
    """

    def __init__(self, objectness: Objectness, cues: dict[str, Cue], memory: CacheFolder) -> None:
        self.load = Loader(objectness.loader_.loading_function(), memory)
        self.view, self.cues, self.memory = objectness.viewing_function(), cues, memory
        self.view_key = memory and fingerprint(self.view)
        self.keys = {
            name: fingerprint(cue.cache_key()) if memory else name for name, cue in cues.items()
        }

    def __call__(self, item: Item | Picture, known: Features | None = None) -> Features:
        picture = self.load(item)
        entry: Entry[Features] = Entry(self.memory, lambda: (self.view_key, picture))
        stored, view = entry.read() or {}, cache(partial(self.view, picture))
        missing = {name: key for name, key in self.keys.items() if key not in stored}
        for name, key in missing.items():
            stored[key] = known[name] if known and name in known else self._one(name, view())
        if missing:
            entry.write(stored)
        return {name: stored[key] for name, key in self.keys.items()}

    def _one(self, name: str, view: View) -> np.ndarray:
        with blaming(name):
            return self.cues[name].describe(view)


@contextmanager
def blaming(name: str, where: str = "") -> Iterator[None]:
    """Name the cue in which an error arises."""
    try:
        yield
    except ImportError, MemoryError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise ValueError(f"{where}The cue {name!r} failed. {reason}") from error


@dataclass(frozen=True, eq=False)
class OutsideCue:
    """Any other transformer. It gets the images as they were given; its columns are rescaled."""

    name: str
    transformer: BaseEstimator
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(
        cls, name: str, transformer: BaseEstimator, items: Sequence[Item], y: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Return the fitted cue, and the features of the training images."""
        fitted = clone(transformer)

        def alone(row: int) -> object:
            with suppress(AttributeError):  # NotFittedError: the failure was in fit.
                return fitted.transform([items[row]])
            return clone(transformer).fit([items[row]], y[[row]])

        table = _table(name, items, partial(fitted.fit_transform, items, y), alone)
        varies = np.ptp(table, axis=0) > 1e-12 * np.abs(table).max(axis=0)
        scale = np.where(varies, table.std(axis=0), np.inf)
        cue = cls(name, fitted, table.mean(axis=0), scale)
        return cue, cue._standardised(table)

    def features(self, items: Sequence[Item]) -> np.ndarray:
        """Return the standardised features of new images."""
        transform = self.transformer.transform
        table = _table(self.name, items, partial(transform, items), lambda i: transform([items[i]]))
        if table.shape[1] != len(self.mean):
            raise ValueError(
                f"The cue {self.name!r} gave {table.shape[1]} features; in fit, {len(self.mean)}."
            )
        return self._standardised(table)

    def _standardised(self, table: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((table - self.mean) / self.scale, np.float32)


def _table(
    name: str, items: Sequence[Item], batch: Callable[[], object], alone: Callable[[int], object]
) -> np.ndarray:
    """Return a batch's features. If it fails, find the image that fails in the same way alone."""
    try:
        with blaming(name):
            result = batch()
            table = np.asarray(result.toarray() if sparse.issparse(result) else result, np.float64)  # type: ignore[attr-defined]
    except ValueError as failure:
        for row in range(len(items)):
            try:
                alone(row)
            except Exception as error:
                if type(error) is type(failure.__cause__):
                    raise ValueError(f"{_where(items, row)}{failure}") from error
        raise
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or len(table) != len(items) or not table.size:
        raise ValueError(
            f"The cue {name!r} must give one row of features for each of {len(items)} images; got "
            f"the shape {table.shape}."
        )
    if not (finite := np.isfinite(table).all(axis=1)).all():
        raise ValueError(
            f"{_where(items, int(finite.argmin()))}The cue {name!r} gave NaN or infinity."
        )
    return table


def _where(items: Sequence[Item], row: int) -> str:
    source = split_item(items[row])[0]
    return f"Image {row} ({source}): " if is_path(source) else f"Image {row}: "
