"""Turn a model into plain data and back.

Each object becomes a row ``{"class": name, "state": {attribute: value}}`` of one table, so shared
objects stay shared and a migration is a loop over rows. A value is a list, a leaf that skops
stores (numbers, strings, arrays), or a tuple whose first item says what it stands for.
"""

from collections.abc import Mapping
from functools import partial
from inspect import isclass, isroutine
from typing import Any

import numpy as np
import skops.io
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from sksegrec.core.cache import fingerprint
from sksegrec.core.ragged import Ragged
from sksegrec.persistence.names import known_names, name_of

_LEAVES = (type(None), bool, int, float, str, np.generic, np.ndarray)
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_GRIDS = ("param_grid", "param_distributions")
_FAMILIES = (stats.rv_continuous, stats.rv_discrete)


def trusted_types(custom_objects: Mapping[str, Any]) -> list[str]:
    """Return what skops may build beyond its defaults."""
    classes = filter(isclass, custom_objects.values())
    return ["numpy.dtype", *(f"{cls.__module__}.{cls.__name__}" for cls in classes)]


class Flattener:
    """Collects the table of objects, and the names of the custom objects that were used."""

    def __init__(self, custom_objects: Mapping[str, Any]) -> None:
        self.custom_objects = custom_objects
        self.objects: list[dict[str, Any]] = []
        self.needed: set[str] = set()
        self._known = known_names()
        self._rows: dict[int, tuple[int, Any]] = {}  # Holding the object keeps its id unique.

    def flatten(self, value: Any, where: str) -> Any:
        """Return ``value`` as plain data; ``where`` is its attribute, for error messages."""
        flatten, kind = partial(self.flatten, where=where), type(value)
        if isinstance(value, np.ma.MaskedArray):
            return "masked", flatten(value.data), np.ma.getmaskarray(value)
        if isinstance(value, np.ndarray) and value.dtype == object:
            return "object_array", list(value.shape), flatten(list(value.flat))
        if isinstance(value, _LEAVES):
            return np.asarray(value) if isinstance(value, np.memmap) else value
        if kind is list:
            return [flatten(item) for item in value]
        if kind in _COLLECTIONS.values():
            return kind.__name__, flatten(list(value))
        if kind in (dict, Bunch):
            return kind.__name__, flatten(list(value)), flatten(list(value.values()))
        if kind is range:
            return "range", [value.start, value.stop, value.step]
        if isinstance(getattr(value, "dist", None), _FAMILIES) and hasattr(stats, value.dist.name):
            return "distribution", value.dist.name, flatten(value.args), flatten(value.kwds)
        if name := self._name(value):
            return "name", name
        if isinstance(value, Ragged) and kind is not Ragged:  # A deferred batch holds functions.
            return flatten(Ragged(value))
        if name := self._name(kind):
            if isinstance(value, tuple):
                return "named_tuple", name, flatten(list(value))
            if hasattr(value, "__dict__"):
                return "object", self._row(value, name)
        return self._leaf(value, where)

    def _name(self, value: Any) -> str | None:
        named = isclass(value) or isroutine(value)
        if named and getattr(value, "__module__", None):
            meanings = self._known.get(name_of(value), set())
            if value in meanings and len(meanings) > 1:
                raise TypeError(f"Several classes have the name {name_of(value)}: {meanings}.")
            if value in meanings:
                return name_of(value)
        for name, custom in self.custom_objects.items():
            # Searches and ensembles hold copies of the objects that they were given.
            alike = not named and type(custom) is type(value)
            if custom is value or (alike and fingerprint(custom) == fingerprint(value)):
                self.needed.add(name)
                return f"custom:{name}"
        return None

    def _row(self, value: Any, name: str) -> int:
        if id(value) not in self._rows:
            self._rows[id(value)] = len(self.objects), value
            state: dict[str, Any] = {}
            self.objects.append({"class": name, "state": state})
            for key, item in _without_cache(value, value.__getstate__() or {}).items():
                state[key] = self.flatten(item, f"{type(value).__name__}.{key}")
        return self._rows[id(value)][0]

    def _leaf(self, value: Any, where: str) -> Any:
        advice = (
            f"Cannot save {value!r} in {where}: a model file holds no code. Give it, or its class, "
            "a name with custom_objects={'name': ...}, in both save_model and load_model."
        )
        try:
            untrusted = skops.io.get_untrusted_types(data=skops.io.dumps(value))
        except (TypeError, ValueError, AttributeError, RecursionError) as error:
            raise TypeError(advice) from error
        if set(untrusted) - set(trusted_types(self.custom_objects)):
            raise TypeError(advice)
        return value


class Restorer:
    """Rebuilds objects from the table, calling no constructor that the file chooses."""

    def __init__(self, objects: list[dict[str, Any]], custom_objects: Mapping[str, Any]) -> None:
        self._objects, self._custom_objects = objects, custom_objects
        self._known = known_names()
        self._built: dict[int, Any] = {}

    def restore(self, value: Any) -> Any:
        """Return what the plain ``value`` stands for."""
        restore = self.restore
        if isinstance(value, list):
            return [restore(item) for item in value]
        if isinstance(value, BaseEstimator):  # It would keep its cache folder.
            raise ValueError("an estimator is stored outside the table of objects.")
        if not isinstance(value, tuple):
            return value
        match value:
            case "object", row:
                return self._object(row)
            case "name", name:
                return self._look_up(name)
            case "named_tuple", name, items:
                return self._look_up(name)._make(restore(items))
            case ("dict" | "Bunch") as kind, keys, values:
                mapping = Bunch() if kind == "Bunch" else {}
                mapping.update(zip(restore(keys), restore(values), strict=True))
                return mapping
            case "range", bounds:
                return range(*bounds)
            case "masked", data, mask:
                return np.ma.MaskedArray(restore(data), mask)
            case "object_array", shape, items:
                return np.fromiter(restore(items), object, len(items)).reshape(shape)
            case "distribution", name, args, kwds if isinstance(getattr(stats, name), _FAMILIES):
                return getattr(stats, name)(*restore(args), **restore(kwds))
            case kind, items if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](restore(items))
        raise ValueError(f"it holds an unknown kind of value, {value[0]!r}.")

    def _look_up(self, name: str) -> Any:
        if name.startswith("custom:"):
            return self._custom_objects[name.removeprefix("custom:")]
        meanings = self._known.get(name, set())
        if len(meanings) != 1:
            raise ValueError(f"it names {name!r}, which this release does not know.")
        return next(iter(meanings))

    def _object(self, row: int) -> Any:
        if row not in self._built:
            cls = self._look_up(self._objects[row]["class"])
            self._built[row] = instance = object.__new__(cls)
            state = {key: self.restore(item) for key, item in self._objects[row]["state"].items()}
            set_state = getattr(instance, "__setstate__", vars(instance).update)
            set_state(_without_cache(instance, state))
        return self._built[row]


def _without_cache(owner: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Cache entries are pickles, so a file must never decide where they are read from."""
    if not hasattr(owner, "fit"):
        return state
    cleared = {"memory": None} if "memory" in state else {}
    grids = {name: _grid_without_cache(state[name]) for name in _GRIDS if name in state}
    return state | cleared | grids


def _grid_without_cache(grid: Any) -> Any:
    if not isinstance(grid, Mapping):
        return [_grid_without_cache(part) for part in grid]
    return {name: values for name, values in grid.items() if name.split("__")[-1] != "memory"}
