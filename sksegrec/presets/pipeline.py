"""The pipeline that the presets return."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from sksegrec.core.base import forget_fit
from sksegrec.core.inputs import Images, Records


class ImagePipeline(Pipeline):
    """A `Pipeline` that is fitted as a whole, and that takes ``sample_weight`` and ``groups``.

    If a fit fails or is interrupted, every step is left unfitted, whoever wrote it.

    See Also
    --------
    make_boundary_pipeline, make_tree_pipeline : Return one.
    """

    def fit(self, X: Images, y: ArrayLike | None = None, **params: object) -> Self:
        """Fit every step. ``sample_weight`` and ``groups`` go to each step that takes them."""
        params = self._addressed(params)
        with _as_a_whole(self):
            return super().fit(X, y, **params)

    @available_if(lambda self: hasattr(super(), "fit_transform"))
    def fit_transform(self, X: Images, y: ArrayLike | None = None, **params: object) -> Records:
        """Fit as `fit` does, and return the last step's transform of ``X``."""
        params = self._addressed(params)
        with _as_a_whole(self):
            return super().fit_transform(X, y, **params)

    def _addressed(self, params: dict[str, object]) -> dict[str, object]:
        """Turn ``groups`` into ``step__groups``, and the same for ``sample_weight``."""
        if get_config()["enable_metadata_routing"]:
            return params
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


def make_preset(
    presets: Mapping[str, Callable[[], list[BaseEstimator]]], name: str, **shared: object
) -> ImagePipeline:
    """Return the pipeline of a preset's steps, each with the ``shared`` parameters that it has."""
    if name not in presets:
        raise ValueError(f"preset must be one of {list(presets)}; got {name!r}.")
    steps = presets[name]()
    for step in steps:
        step.set_params(**{key: shared[key] for key in shared.keys() & step.get_params()})
        nested_seeds = [key for key in step.get_params() if key.endswith("__random_state")]
        step.set_params(**dict.fromkeys(nested_seeds, shared["random_state"]))
    return ImagePipeline(make_pipeline(*steps).steps)


@contextmanager
def _as_a_whole(pipeline: Pipeline) -> Iterator[None]:
    try:
        yield
    except BaseException:
        _forget(pipeline)
        raise


def _forget(step: object) -> None:
    if isinstance(step, Pipeline):
        for _, inner in step.steps:
            _forget(inner)
    elif isinstance(step, BaseEstimator):
        forget_fit(step)
