"""The classes and functions that a model file may name. Nothing else is ever looked up."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import is_dataclass
from importlib import import_module
from inspect import isclass, isfunction
from typing import Any

from sklearn.utils import all_estimators

_FUNCTION_MODULES = (
    "sksegrec.metrics",
    "sklearn.feature_selection",
    "sklearn.metrics",
    "sklearn.metrics.pairwise",
)
_SKLEARN_PARTS = {
    "Bunch", "HalvingGridSearchCV", "HalvingRandomSearchCV", "MetadataRequest",
    "MethodMetadataRequest", "_BinMapper", "_CalibratedClassifier", "_CurveScorer",
    "_MultimetricScorer", "_PassthroughScorer", "_Scorer", "_SigmoidCalibration",
    "_TemperatureScaling",
}  # fmt: skip


def name_of(value: Any) -> str:
    """Return the package and the name of a class or function, but not the modules between."""
    return f"{value.__module__.partition('.')[0]}.{value.__name__}"


def known_names() -> dict[str, set[Any]]:
    """Return what each name stands for. A name with several meanings cannot be used."""
    names = defaultdict(set)
    for value in (*_own_classes(), *_sklearn_classes(), *_functions()):
        names[name_of(value)].add(value)
    return dict(names)


def _own_classes() -> Iterator[type]:
    """Yield the public classes, and every estimator, dataclass and named tuple behind them."""
    public = [_public(import_module(name)) for name in ("sksegrec", "sksegrec.datasets")]
    yield from (value for values in public for value in values if isclass(value))
    for cls in _loaded_classes("sksegrec"):
        if is_dataclass(cls) or hasattr(cls, "_fields") or hasattr(cls, "get_params"):
            yield cls


def _sklearn_classes() -> Iterator[type]:
    yield from (cls for _, cls in all_estimators())
    import_module("sklearn.experimental.enable_halving_search_cv")
    for cls in _loaded_classes("sklearn"):
        if cls.__name__ in _SKLEARN_PARTS or hasattr(cls, "get_n_splits"):
            yield cls


def _functions() -> Iterator[Any]:
    for name in _FUNCTION_MODULES:
        for value in _public(import_module(name)):
            if isfunction(value) and value.__module__.startswith(name):
                yield value


def _public(module: Any) -> list[Any]:
    names = getattr(module, "__all__", [name for name in vars(module) if name[0] != "_"])
    return [getattr(module, name, None) for name in names]


def _loaded_classes(package: str) -> Iterator[type]:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == package and module is not None:
            yield from (v for v in vars(module).values() if isclass(v) and v.__module__ == name)
