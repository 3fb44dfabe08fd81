"""The pipeline class that the presets return."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from sksegrec.core.base import forget_fit


class ImagePipeline(Pipeline):
    """A `Pipeline` that is fitted as a whole, and that takes ``sample_weight`` and ``groups``.

    If a fit fails or is interrupted, every step is left unfitted, whoever wrote it.
    """

    def fit(self, X: Any, y: ArrayLike | None = None, **params: object) -> Self:
        """Fit every step. ``sample_weight`` and ``groups`` go to each step that takes them."""
        return self._as_a_whole("fit", X, y, params)

    @available_if(lambda self: hasattr(super(), "fit_transform"))
    def fit_transform(self, X: Any, y: ArrayLike | None = None, **params: object) -> Any:
        """Fit as `fit` does, and return the last step's transform of ``X``."""
        return self._as_a_whole("fit_transform", X, y, params)

    def _as_a_whole(
        self, method: str, X: Any, y: ArrayLike | None, params: dict[str, object]
    ) -> Any:
        if not get_config()["enable_metadata_routing"]:
            params = self._addressed(params)
        try:
            return getattr(super(), method)(X, y, **params)
        except BaseException:
            for _, step in self.steps:
                _forget(step)
            raise

    def _addressed(self, params: dict[str, object]) -> dict[str, object]:
        """Turn ``groups`` into ``step__groups``, and the same for ``sample_weight``."""
        params = dict(params)
        for name in ("sample_weight", "groups"):
            if (value := params.pop(name, None)) is not None:
                keys = [
                    f"{key}__{name}" for key, step in self.steps if has_fit_parameter(step, name)
                ]
                if not keys:
                    raise TypeError(f"No step of this pipeline takes {name}.")
                params = dict.fromkeys(keys, value) | params
        return params


def _forget(step: object) -> None:
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            _forget(inner)
    elif isinstance(step, BaseEstimator):
        forget_fit(step)
