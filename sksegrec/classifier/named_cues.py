"""Reach an estimator's cues by name, as a ``FeatureUnion``'s parts are, also the default ones."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator

from sksegrec.cues.defaults import default_cues

type NamedCues = Sequence[tuple[str, BaseEstimator | str]]


class HasNamedCues(BaseEstimator):
    """Adds each cue, and its parameters, to an estimator's own."""

    cues: NamedCues | None

    def _named_cues(self) -> dict[str, BaseEstimator]:
        try:
            return dict(default_cues() if self.cues is None else self.cues)
        except TypeError, ValueError:  # Only fit may complain.
            return {}

    def _cues_in_use(self) -> list[tuple[str, BaseEstimator]]:
        """Check the cues, and return those that are not dropped."""
        named, own = self._named_cues(), super().get_params(deep=False)
        if self.cues is not None and len(named) != len(self.cues):
            raise ValueError("cues must be a list of (name, transformer), with different names.")
        for name, cue in named.items():
            if not isinstance(name, str) or "__" in name or name in own:
                raise ValueError(f"A cue's name is no parameter's, and has no '__'; got {name!r}.")
            if cue != "drop" and not (hasattr(cue, "fit_transform") and hasattr(cue, "transform")):
                raise TypeError(
                    f"The cue {name!r} must be a transformer or 'drop'; got {cue!r}. Wrap a "
                    "function of a list of images in a FunctionTransformer."
                )
        if not (used := [(name, cue) for name, cue in named.items() if cue != "drop"]):
            raise ValueError("At least one cue is needed.")
        return used

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """Return the parameters; if ``deep``, with the cues and theirs."""
        parameters = super().get_params(deep)
        for name, cue in self._named_cues().items() if deep else ():
            inner = cue.get_params() if hasattr(cue, "get_params") else {}
            parameters |= {name: cue} | {f"{name}__{key}": value for key, value in inner.items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, replace or drop cues by their names, or set the cues' parameters."""
        self.cues = parameters.pop("cues", self.cues)
        named = self._named_cues()
        if any(key.partition("__")[0] in named for key in parameters):
            self.cues = [(name, parameters.pop(name, cue)) for name, cue in named.items()]
        return super().set_params(**parameters)
