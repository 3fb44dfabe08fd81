"""The objects of some fields, and the way from predictions back to tables and pictures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator


@dataclass(frozen=True, eq=False, repr=False)
class Objects:
    """What `extract_objects` returns: one sample and one row of measurements an object.

    Attributes
    ----------
    samples : ndarray of shape (n_objects,), object
        Each object's ``(crop, mask)`` pair, for any classifier's ``fit`` and ``predict``. A crop
        has the field's own values.
    table : DataFrame of n_objects rows
        ``field``, the index of its image; ``label``, its number there; and its measurements.
    corners : ndarray of shape (n_objects, 2)
        The row and column of each crop's first pixel in its field.
    field_shapes : list of (int, int)
        Each field's height and width.

    See Also
    --------
    extract_objects : Make these from fields and their label images.

    Examples
    --------
    >>> import numpy as np
    >>> from sksegrec import extract_objects
    >>> objects = extract_objects(np.ones((2, 4)), np.array([[7, 7, 0, 0], [0, 0, 0, 9]]))
    >>> objects.paint(["rod", "dot"]).tolist()
    [[2, 2, 0, 0], [0, 0, 0, 1]]
    """

    samples: np.ndarray
    table: pd.DataFrame
    corners: np.ndarray
    field_shapes: list[tuple[int, int]]

    @property
    def groups(self) -> np.ndarray:
        """Each object's field, for ``groups=`` in cross-validation."""
        return self.table["field"].to_numpy()

    def predict(self, model: BaseEstimator) -> pd.DataFrame:
        """Classify the objects.

        Parameters
        ----------
        model : classifier
            A fitted classifier of ``(image, mask)`` pairs that has ``predict_proba``.

        Returns
        -------
        DataFrame of n_objects rows
            ``table``, with each object's ``prediction`` and its ``probability``.
        """
        n_classes = len(model.classes_)
        proba = model.predict_proba(self.samples) if len(self) else np.empty((0, n_classes))
        return self.table.assign(
            prediction=model.classes_[proba.argmax(axis=1)], probability=proba.max(axis=1)
        )

    def paint(
        self, values: ArrayLike, *, classes: ArrayLike | None = None, field: int | None = None
    ) -> np.ndarray:
        """Paint each object of a field with one value.

        Parameters
        ----------
        values : array-like of shape (n_objects,)
            One for each row of ``table``. Floats are painted as they are, on NaN. Anything else is
            a class, painted as 1 plus its index in ``classes``, on 0.
        classes : array-like, default=None
            Pass ``model.classes_`` so that all pictures agree. The default is the sorted values.
        field : int, default=None
            The field to paint, if there are several.

        Returns
        -------
        ndarray of shape (height, width)
            float32 for floats, and otherwise unsigned integers.
        """
        paints = np.asarray(values)
        if paints.shape != (len(self),):
            raise ValueError(f"Expected {len(self)} values, one an object; got {paints.shape}.")
        if field is None and len(self.field_shapes) > 1:
            raise ValueError(f"There are {len(self.field_shapes)} fields. Choose one with field=.")
        field = range(len(self.field_shapes))[field or 0]
        if classes is None and paints.dtype.kind == "f":
            picture = np.full(self.field_shapes[field], np.nan, np.float32)
        else:
            known = pd.Index(np.unique(paints) if classes is None else classes)
            if len(unknown := paints[known.get_indexer(paints) < 0]):
                raise ValueError(f"{unknown.tolist()[0]!r} is not among the classes.")
            paints = 1 + known.get_indexer(paints)
            picture = np.zeros(self.field_shapes[field], np.min_scalar_type(len(known)))
        for row in np.flatnonzero(self.groups == field):
            (top, left), (_, mask) = self.corners[row], self.samples[row]
            picture[top : top + mask.shape[0], left : left + mask.shape[1]][mask] = paints[row]
        return picture

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"Objects({len(self)} in {len(self.field_shapes)} field(s))"
