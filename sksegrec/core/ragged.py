"""The container for results whose size differs from image to image."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from operator import length_hint
from typing import ClassVar, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """One image's result: a frozen dataclass whose fields are all NumPy arrays."""

    #: The estimator whose ``transform`` makes this kind of record, for error messages.
    made_by: ClassVar[str]

    def summary(self) -> np.ndarray:
        """Return a vector whose width is the same for every image."""
        raise NotImplementedError

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}={value.shape}" for name, value in vars(self).items())
        return f"{type(self).__name__}({shapes})"


def offsets_of(counts: ArrayLike) -> np.ndarray:
    """Return the ``len(counts) + 1`` boundaries of consecutive runs with these lengths."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def run_indices(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return ``start, ..., start + count - 1`` for every run, concatenated."""
    offsets = offsets_of(counts)
    return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])


class _Column:
    """One field of many records, copied in as they come, so that they need not be kept."""

    def __init__(self, first: np.ndarray, expected: int) -> None:
        self.values = np.empty(0, first.dtype)
        self.used = 0
        self.expected = expected
        self.shapes: list[tuple[int, ...]] = []

    def append(self, array: np.ndarray) -> None:
        self.shapes.append(array.shape)
        end, dtype = self.used + array.size, np.promote_types(self.values.dtype, array.dtype)
        if end > len(self.values) or dtype != self.values.dtype:
            # Spare room costs no memory until it is written.
            growth = min(max(1.25 * self.expected / len(self.shapes), 1.5), 16)
            larger = np.empty(int(end * growth), dtype)
            larger[: self.used] = self.values[: self.used]
            self.values = larger
        self.values[self.used : end] = array.ravel()
        self.used = end

    def finish(self) -> np.ndarray:
        self.values.resize(self.used, refcheck=False)
        return self.values


class Ragged[R: Record]:
    """A sequence of per-image records, stored as one flat array a field plus offsets.

    An integer index gives one record, whose arrays are views. A slice, a mask or a list of
    indices gives another ``Ragged``, and ``+`` concatenates. ``np.asarray`` gives each record's
    fixed-width ``summary()``, so a ``Ragged`` can also feed any ordinary estimator.

    Parameters
    ----------
    records : iterable of records
        At least one record, all of one type.
    expected : int, default=None
        About how many records there are, if ``records`` has no length. It only saves copying.

    Attributes
    ----------
    record_type : type
        The type of the records.
    values : dict of str to ndarray
        Each field's values, flattened and concatenated.
    shapes : dict of str to ndarray of shape (n_images, ndim)
        Each field's shape in each record.
    offsets : dict of str to ndarray of shape (n_images + 1,)
        Where each record starts in ``values``.
    row_labels : pandas.Index or None
        The index of the pandas column that the images came from. Later steps give it to their
        data frames.

    See Also
    --------
    sksegrec.Segmentations : The record that `SegmentationEnsemble` makes.
    sksegrec.StringBag : The record that `BoundaryStringExtractor` makes.
    sksegrec.Graph : The record that `MRTBuilder` makes.

    Examples
    --------
    >>> import numpy as np
    >>> from sksegrec import SegmentationEnsemble
    >>> images = np.random.default_rng(0).random((3, 20, 30, 3))
    >>> segmented = SegmentationEnsemble().fit_transform(images)
    >>> segmented[1:] + segmented[[0]]
    Ragged(3 x Segmentations)
    """

    ndim = 2
    dtype = np.dtype(np.float64)
    row_labels: pd.Index | None = None

    def __init__(self, records: Iterable[R], expected: int | None = None) -> None:
        expected = expected or length_hint(records)
        records = iter(records)
        if (first := next(records, None)) is None:
            raise ValueError("A Ragged needs at least one record.")
        columns = {f.name: _Column(getattr(first, f.name), expected) for f in fields(first)}
        for record in chain([first], records):
            for name, column in columns.items():
                column.append(getattr(record, name))
        self.record_type: type[R] = type(first)
        self.values = {name: column.finish() for name, column in columns.items()}
        self.shapes = {name: np.array(column.shapes, np.int64) for name, column in columns.items()}
        self.offsets = self._offsets()

    def _offsets(self) -> dict[str, np.ndarray]:
        return {name: offsets_of(shapes.prod(axis=1)) for name, shapes in self.shapes.items()}

    def _like(self, values: dict[str, np.ndarray], shapes: dict[str, np.ndarray]) -> Ragged[R]:
        other = object.__new__(Ragged)
        other.record_type, other.values, other.shapes = self.record_type, values, shapes
        other.offsets = other._offsets()
        return other

    @staticmethod
    def concatenate(parts: Sequence[Ragged[R]]) -> Ragged[R]:
        """Join containers of one record type, in order."""
        first = parts[0]
        if any(part.record_type is not first.record_type for part in parts):
            raise TypeError("Only containers of one record type can be concatenated.")
        joined = first._like(
            {name: np.concatenate([p.values[name] for p in parts]) for name in first.values},
            {name: np.concatenate([p.shapes[name] for p in parts]) for name in first.shapes},
        )
        if first.row_labels is not None and all(part.row_labels is not None for part in parts):
            joined.row_labels = first.row_labels.append([part.row_labels for part in parts[1:]])
        return joined

    def pieces(self) -> Iterator[Ragged[R]]:
        """Yield consecutive parts, each small enough to hold."""
        yield self

    def stacked(self, name: str) -> np.ndarray:
        """Return a field of every record, joined along its first axis, without a copy."""
        shapes = self.shapes[name]
        return self.values[name].reshape(shapes[:, 0].sum(), *shapes[0, 1:])

    def counts(self, name: str) -> np.ndarray:
        """Return the length of a field in each record."""
        return self.shapes[name][:, 0]

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of ``np.asarray(self)``."""
        return len(self), len(self[0].summary()) if len(self) else 0

    def __len__(self) -> int:
        return len(next(iter(self.shapes.values())))

    def __iter__(self) -> Iterator[R]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, key: int | np.integer) -> R: ...
    @overload
    def __getitem__(self, key: slice | list[int] | np.ndarray) -> Ragged[R]: ...
    @overload
    def __getitem__(self, key: tuple[object, ...]) -> R | Ragged[R] | np.ndarray: ...
    def __getitem__(
        self, key: int | np.integer | slice | list[int] | np.ndarray | tuple
    ) -> R | Ragged[R] | np.ndarray:
        if isinstance(key, tuple):  # scikit-learn takes rows as X[rows, ...].
            whole_rows = all(
                part is Ellipsis or (isinstance(part, slice) and part == slice(None))
                for part in key[1:]
            )
            return self[key[0]] if whole_rows else np.asarray(self)[key]
        if isinstance(key, int | np.integer):
            return self._record(range(len(self))[key])
        rows = np.arange(len(self))[key]
        part = self._take(rows)
        if self.row_labels is not None:
            part.row_labels = self.row_labels[rows]
        return part

    def _record(self, index: int) -> R:
        return self.record_type(
            **{
                name: self._flat(name, index).reshape(shapes[index])
                for name, shapes in self.shapes.items()
            }
        )

    def _take(self, rows: np.ndarray) -> Ragged[R]:
        return self._like(
            {
                name: np.concatenate([values[:0], *(self._flat(name, row) for row in rows)])
                for name, values in self.values.items()
            },
            {name: shapes[rows] for name, shapes in self.shapes.items()},
        )

    def _flat(self, name: str, index: int) -> np.ndarray:
        offsets = self.offsets[name]
        return self.values[name][offsets[index] : offsets[index + 1]]

    def __add__(self, other: Ragged[R]) -> Ragged[R]:
        return Ragged.concatenate([self, other])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array([record.summary() for record in self], dtype=dtype or self.dtype)

    def __repr__(self) -> str:
        return f"Ragged({len(self)} x {self.record_type.__name__})"
