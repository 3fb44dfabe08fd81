"""The classes and functions that a model file may name. Nothing else is ever looked up.

A name is a package and an attribute, such as ``sklearn.SVC``, so modules can move. Modules are
imported from the fixed lists here, and only until the name is found.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from importlib import import_module
from inspect import isclass, isfunction

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

_OWN = import_module("sksegrec")
_FUNCTION_MODULES = (
    "sksegrec.metrics",
    "sklearn.feature_selection",
    "sklearn.metrics",
    "skimage.segmentation",
)
# What scikit-learn's estimators hold, besides other estimators and splitters.
_PART_MODULES = (
    "sklearn._loss",
    "sklearn.calibration",
    "sklearn.ensemble",
    "sklearn.gaussian_process",
    "sklearn.linear_model",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._scorer",
    "sklearn.neighbors",
    "sklearn.neural_network",
    "sklearn.tree._tree",
    "sklearn.utils._metadata_requests",
)
_PIPELINE_MODULE = "sksegrec.presets.pipeline"
_NOT_ESTIMATORS = {"datasets", "experimental", "externals"}
_FIXED: dict[str, object] = {
    **{f"builtins.{kind.__name__}": kind for kind in (bool, int, float, str, object)},
    **{f"numpy.{kind.__name__}": kind for kind in np.sctypeDict.values()},
    **{f"numpy.{f.__name__}": f for f in (np.mean, np.median, np.max, np.min, np.sum)},
}
_UFUNC_MODULES = {"numpy": "numpy", "scipy": "scipy.special"}


def name_of(value: object) -> str | None:
    """Return the name under which a class or function is saved, or None if it may not be."""
    short = getattr(value, "__name__", None)
    if not isinstance(short, str):
        return None
    own_package = str(getattr(value, "__module__", "")).partition(".")[0]
    for package in _UFUNC_MODULES if isinstance(value, np.ufunc) else [own_package]:
        meanings = _loaded(f"{package}.{short}")
        if value in meanings and len(meanings) > 1:
            raise TypeError(f"Several classes have the name {package}.{short}: {meanings}.")
        if value in meanings:
            return f"{package}.{short}"
    return None


def look_up(name: str) -> object:
    """Return what a saved name stands for."""
    meanings, imports = _loaded(name), _import_one_by_one(*name.split(".", 1))
    while not meanings and next(imports, None):
        meanings = _loaded(name)
    if len(meanings) != 1:
        raise ValueError(f"it names {name!r}, which this release does not know.")
    return meanings[0]


def _import_one_by_one(package: str, short: str = "") -> Iterator[object]:
    if package == "sksegrec":
        # A public class brings the classes that it holds with it, so the rest is rarely needed.
        yield getattr(_OWN, short) if short in _OWN.__all__ else import_module(_PIPELINE_MODULE)
        yield from (getattr(_OWN, public) for public in _OWN.__all__)
        yield from map(import_module, ("sksegrec.datasets", "sksegrec.metrics"))
    elif package == "sklearn":
        for module in ("pipeline", "model_selection", "svm", *sklearn.__all__):
            if module not in _NOT_ESTIMATORS:
                with suppress(ModuleNotFoundError):  # The list has a few functions too.
                    yield import_module(f"sklearn.{module}")
        yield import_module("sklearn.experimental.enable_halving_search_cv")
    elif package == "skimage":
        yield import_module("skimage.segmentation")
    elif package == "scipy":
        yield import_module("scipy.special")


def _loaded(name: str) -> list[object]:
    """Return the allowed meanings of a name among the modules that are imported already."""
    if name in _FIXED:
        return [_FIXED[name]]
    package, _, short = name.partition(".")
    if package in _UFUNC_MODULES:
        function = getattr(sys.modules.get(_UFUNC_MODULES[package]), short, None)
        return [function] if isinstance(function, np.ufunc) else []
    found = (
        (home, getattr(module, "__dict__", {}).get(short))
        for home, module in list(sys.modules.items())
        if home.startswith(f"{package}.")
    )
    return [v for home, v in found if getattr(v, "__module__", None) == home and _allowed(v, home)]


def _allowed(value: object, home: str) -> bool:
    if isfunction(value):
        return home.startswith(_FUNCTION_MODULES) and not value.__name__.startswith("_")
    if not isclass(value):
        return False
    is_estimator = issubclass(value, BaseEstimator) or hasattr(value, "get_n_splits")
    if home.startswith("sksegrec."):
        is_data = is_dataclass(value) or hasattr(value, "_fields")
        return is_estimator or is_data or value.__name__ in _OWN.__all__
    return home.startswith("sklearn.") and (is_estimator or home.startswith(_PART_MODULES))
