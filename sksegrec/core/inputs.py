"""Validate what estimators receive: images, an earlier step's records, or a numeric table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Number
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from sksegrec.core.decoding import Source, is_path
from sksegrec.core.images import Item, split_item
from sksegrec.core.ragged import Ragged, Record

#: The ``X`` of an estimator that takes images: paths, PIL images, arrays or (image, mask) pairs,
#: in a list, a stack or a pandas column; or a 2-D array of flattened images.
type Images = Iterable[Item] | np.ndarray
#: The ``X`` of a later step: the records that an earlier one made, or a 2-D array.
type Records = Ragged | Sequence[Record] | np.ndarray


def check_images(
    estimator: BaseEstimator, X: Images, *, reset: bool, image_shape: tuple[int, ...] | None = None
) -> list[Item]:
    """Return each image's source, or its (image, mask) pair. No file is opened."""
    name = type(estimator).__name__
    if found := record_type_of(X):
        raise TypeError(f"{name} takes images, but got the output of {found.made_by}.")
    if is_path(X) and Path(X).is_dir():
        raise TypeError(
            f"{name} takes a list of images, but got a folder. List it with load_image_folder "
            "or list_image_files, from sksegrec.datasets."
        )
    if is_path(X) or isinstance(X, Image.Image):
        raise TypeError(f"{name} takes a list of images, but got a single one. Pass [image].")
    if isinstance(X, Mapping | set | bytes) and not sparse.issparse(X):
        raise TypeError(f"{name} takes a list of images, but got a {type(X).__name__}.")
    if not is_table(X):
        return _listed_images(estimator, X, reset)
    if image_shape is None and not reset and not hasattr(estimator, "n_features_in_"):
        raise ValueError(
            f"{name} was fitted on images, but got a 2-D array. Pass [image] for a single grey "
            "image, or set image_shape for flattened images."
        )
    table = _check_table(estimator, X, reset)
    if image_shape is not None and np.prod(image_shape) != table.shape[1]:
        raise ValueError(f"image_shape={image_shape} does not fit rows of {table.shape[1]} values.")
    return list(table.reshape(len(table), *(image_shape or (1, -1))))


def _listed_images(estimator: BaseEstimator, X: Images, reset: bool) -> list[Item]:
    if hasattr(X, "columns"):
        mask_first = "mask" in str(next(iter(X.columns), "")).lower()
        X = np.asarray(X)[:, :: -1 if mask_first else 1]
    shape = tuple(getattr(X, "shape", ()))
    if len(shape) == 2:
        X = [_item_of(*row) for row in _one_or_two_columns(np.asarray(X))]
    if len(shape) == 3 and shape[2] <= 4:
        raise ValueError(
            f"An array of shape {shape} looks like a single image, not a stack. Pass [image]."
        )
    images = list(X)
    if not images:
        raise ValueError(f"{type(estimator).__name__} needs at least one image; got none.")
    _forget_table(estimator, reset)
    return images


def _one_or_two_columns(table: np.ndarray) -> np.ndarray:
    if table.shape[1] not in (1, 2) or _holds_numbers(pd.Series(table[:, -1]).dropna()):
        raise ValueError(
            "Expected one column of images or paths, and at most one of masks; got "
            f"{table.shape[1]} columns. Select them, as in table[['path', 'mask']]."
        )
    return table


def _item_of(image: Source, mask: Source | None = None) -> Item:
    """Pair an image with its mask, unless that cell is empty."""
    if mask is None or (pd.api.types.is_scalar(mask) and (pd.isna(mask) or mask == "")):
        return image
    return image if split_item((image, mask))[1] is None else (image, mask)


def check_records[R: Record](
    estimator: BaseEstimator,
    X: Records,
    record_type: type[R],
    from_row: Callable[[np.ndarray], R] | None,
    *,
    reset: bool,
) -> Ragged[R]:
    """Return an earlier step's records; the rows of a numeric table go through ``from_row``."""
    found = record_type_of(X)
    if found is record_type:
        if len(X) == 0:
            raise ValueError(f"{type(estimator).__name__} needs at least one image; got none.")
        _forget_table(estimator, reset)
        return X if isinstance(X, Ragged) else Ragged(cast("Sequence[R]", X))
    if found is None and from_row is not None and is_table(X):
        if not reset and not hasattr(estimator, "n_features_in_"):
            raise ValueError(
                f"{type(estimator).__name__} was fitted on the output of {record_type.made_by}, "
                "but got a 2-D array. For a single grey image, pass [image] to the whole pipeline."
            )
        return Ragged(from_row(row) for row in _check_table(estimator, X, reset))
    got = f"the output of {found.made_by}" if found else "images or other raw input"
    raise TypeError(
        f"{type(estimator).__name__} takes the output of {record_type.made_by}, but got {got}. "
        f"Put {record_type.made_by} before it in the pipeline."
    )


def record_type_of(X: object) -> type[Record] | None:
    """Return the type of the records that ``X`` holds, if it holds any."""
    if isinstance(X, Ragged):
        return X.record_type
    first = _first(X)
    return type(first) if isinstance(first, Record) else None


def holds_images(X: object) -> bool:
    """Tell whether ``X`` starts with a path, a PIL image or a picture's array."""
    first = None if hasattr(X, "columns") else _first(X)
    return is_path(first) or isinstance(first, Image.Image) or getattr(first, "ndim", 0) >= 2


def _first(X: object) -> object:
    if isinstance(X, Iterable) and hasattr(X, "__len__") and not sparse.issparse(X):
        return next(iter(X), None)
    return None


def is_table(X: object) -> bool:
    """Tell whether ``X`` is meant as rows of numbers; scikit-learn then judges its shape."""
    if isinstance(X, list | tuple):
        first = _first(X)
        row = isinstance(first, list | tuple) or getattr(first, "ndim", None) == 1
        return isinstance(_first(first), Number) if row else _holds_numbers(X)
    if sparse.issparse(X):
        return True
    if not hasattr(X, "__array__"):
        return False
    array = np.asarray(X)
    if array.dtype.kind != "O":
        return array.ndim <= 2 and array.dtype.kind not in "US"
    return array.ndim <= 2 and _holds_numbers(array.ravel())


def _holds_numbers(items: Iterable[object]) -> bool:
    # Every item is looked at, since a missing path in a pandas column is a number, NaN.
    return any(isinstance(item, Number) for item in items) and not any(
        is_path(item) or isinstance(item, Image.Image) or getattr(item, "ndim", 0) for item in items
    )


def _check_table(estimator: BaseEstimator, X: object, reset: bool) -> np.ndarray:
    table = validate_data(estimator, X, reset=reset, dtype="numeric", ensure_all_finite=False)
    finite = np.isfinite(table).all(axis=1)
    if not finite.all():
        raise ValueError(f"Row {finite.argmin()} contains NaN or infinity.")
    return table


def _forget_table(estimator: BaseEstimator, reset: bool) -> None:
    if reset:
        vars(estimator).pop("n_features_in_", None)
        vars(estimator).pop("feature_names_in_", None)
