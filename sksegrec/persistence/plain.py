"""Turn a model into plain data and back.

Each object becomes a row ``{"class": name, "state": {attribute: value}}`` of one table, so shared
objects stay shared and a migration is a loop over rows. A value is a list, a leaf (None, a number,
a string or an array), or a tuple whose first item says what it stands for.
"""

from collections import OrderedDict
from collections.abc import Mapping
from functools import cache, partial
from inspect import isclass, isroutine
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import scipy  # It imports scipy.stats, which is slow, on first use.
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from sksegrec.core.cache import fingerprint
from sksegrec.core.ragged import Ragged
from sksegrec.persistence.names import look_up, name_of
from sksegrec.persistence.pictures import without_pictures
from sksegrec.persistence.table import State, Table

_LEAVES = (type(None), bool, int, float, str, np.generic, np.ndarray)
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset, bytes, bytearray)}
_MAPPINGS: dict[str, type] = {kind.__name__: kind for kind in (dict, Bunch, OrderedDict)}
_BOUNDS = {kind.__name__: kind for kind in (range, slice)}
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_GRIDS = ("param_grid", "param_distributions")


class Flattener:
    """Collects the table of objects, and the names of the custom objects that were used."""

    def __init__(self, custom_objects: Mapping[str, object], *, include_images: bool) -> None:
        self.custom_objects, self.include_images = custom_objects, include_images
        self.objects: Table = []
        self.needed: set[str] = set()
        self._name_of = cache(name_of)
        self._rows: dict[int, tuple[int, object]] = {}  # Holding the object keeps its id unique.

    def flatten(self, value: Any, where: str) -> object:
        """Return ``value`` as plain data; ``where`` is its attribute, for error messages."""
        flatten, kind = partial(self.flatten, where=where), type(value)
        if isinstance(value, np.ma.MaskedArray):
            return "masked", flatten(value.data), np.ma.getmaskarray(value)
        if isinstance(value, np.ndarray) and value.dtype == object:
            return "object_array", list(value.shape), flatten(list(value.flat))
        if isinstance(value, _LEAVES):
            return value
        if kind is list:
            return [flatten(item) for item in value]
        if kind in _COLLECTIONS.values():
            return kind.__name__, flatten(list(value))
        if kind in _MAPPINGS.values():
            return kind.__name__, flatten(list(value)), flatten(list(value.values()))
        if kind in _BOUNDS.values():
            return kind.__name__, flatten([value.start, value.stop, value.step])
        if name := self._name(value):
            return "name", name
        if (parts := _take_apart(value)) is not None:
            return parts[0], *map(flatten, parts[1:])
        if isinstance(value, Ragged) and kind is not Ragged:  # A deferred batch holds functions.
            return flatten(Ragged(value))
        if name := self._name(kind):
            if isinstance(value, tuple):
                return "named_tuple", name, flatten(list(value))
            # A compiled class, such as a decision tree, keeps its state outside its attributes.
            if name.startswith("sklearn.") and kind.__reduce__ is not object.__reduce__:
                maker, arguments, *states = value.__reduce__()
                arguments = arguments if maker is kind else None
                return "compiled", name, flatten(arguments), flatten(states[:1])
            if hasattr(value, "__dict__"):
                return "object", self._row(value, name)
        raise TypeError(
            f"Cannot save {value!r} in {where}: a model file holds no code. Give it, or its class, "
            "a name with custom_objects={'name': ...}, in both save_model and load_model."
        )

    def _name(self, value: object) -> str | None:
        named = isclass(value) or isroutine(value) or isinstance(value, np.ufunc)
        if named and (known := self._name_of(value)):
            return known
        for name, custom in self.custom_objects.items():
            # Searches and ensembles hold copies of the objects that they were given.
            alike = not named and type(custom) is type(value)
            if custom is value or (alike and fingerprint(custom) == fingerprint(value)):
                self.needed.add(name)
                return f"custom:{name}"
        return None

    def _row(self, value: object, name: str) -> int:
        if id(value) not in self._rows:
            self._rows[id(value)] = len(self.objects), value
            state: State = {}
            self.objects.append({"class": name, "state": state})
            saved = value if self.include_images else without_pictures(value)
            for key, item in _without_cache(saved, _get_state(saved)).items():
                state[key] = self.flatten(item, f"{type(value).__name__}.{key}")
        return self._rows[id(value)][0]


def _take_apart(value: Any) -> tuple[object, ...] | None:
    """Return the kind and the parts of a value of Python's, NumPy's or SciPy's."""
    if _is_family(getattr(value, "dist", None)) and hasattr(scipy.stats, value.dist.name):
        return "distribution", value.dist.name, value.args, value.kwds
    if type(value) is partial:
        return "partial", value.func, value.args, value.keywords
    if isinstance(value, PurePath):
        return "path", str(value)
    if isinstance(value, np.dtype):
        return "dtype", np.empty(0, value)
    if isinstance(value, np.random.RandomState):
        return "RandomState", value.get_state(legacy=False)
    if isinstance(value, np.random.Generator):
        return "Generator", value.bit_generator.state
    if sparse.issparse(value):
        rows, is_array = value.tocsr(), isinstance(value, sparse.sparray)
        return "sparse", is_array, value.format, (rows.data, rows.indices, rows.indptr), rows.shape
    return None


def _put_together(parts: list[Any]) -> object:
    """Return the value that a kind, and the restored parts after it, stand for."""
    kind = parts[0]
    match parts:
        case "masked", data, mask:
            return np.ma.MaskedArray(data, mask)
        case "object_array", shape, items:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "distribution", name, args, kwds if _is_family(getattr(scipy.stats, name)):
            return getattr(scipy.stats, name)(*args, **kwds)
        case "partial", function, args, keywords:
            return partial(function, *args, **keywords)
        case "path", text:
            return Path(text)
        case "dtype", example:
            return example.dtype
        case "RandomState" | "Generator", state if state["bit_generator"] in _BIT_GENERATORS:
            bits = getattr(np.random, state["bit_generator"])()
            if kind == "Generator":
                bits.state = state
                return np.random.Generator(bits)
            random_state = np.random.RandomState(bits)
            random_state.set_state(state)
            return random_state
        case "sparse", is_array, layout, arrays, shape:
            rows = (sparse.csr_array if is_array else sparse.csr_matrix)(arrays, shape)
            return rows.asformat(layout)
        case _, keys, values if kind in _MAPPINGS:
            mapping = _MAPPINGS[kind]()
            mapping.update(zip(keys, values, strict=True))
            return mapping
        case _, bounds if kind in _BOUNDS:
            return _BOUNDS[kind](*bounds)
        case _, items if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](items)
    raise ValueError(f"it holds an unknown kind of value, {kind!r}.")


class Restorer:
    """Rebuilds objects from the table. Only compiled classes have their constructors called."""

    def __init__(self, objects: Table, custom_objects: Mapping[str, object]) -> None:
        self._objects, self._custom_objects = objects, custom_objects
        self._known = cache(look_up)
        self._built: dict[int, object] = {}

    def restore(self, value: object) -> Any:
        """Return what the plain ``value`` stands for."""
        if isinstance(value, list):
            return [self.restore(item) for item in value]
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
                return self._look_up(name)._make(self.restore(items))
            case "compiled", name, arguments, states:
                return self._compiled(name, self.restore(arguments), self.restore(states))
        return _put_together(self.restore(list(value)))

    def _look_up(self, name: str) -> Any:
        if name.startswith("custom:"):
            return self._custom_objects[name.removeprefix("custom:")]
        return self._known(name)

    def _compiled(self, name: str, arguments: tuple[object] | None, states: list[object]) -> object:
        cls = self._look_up(name)
        if isroutine(cls) or cls.__reduce__ is object.__reduce__:
            raise ValueError(f"it takes {name!r} for a compiled class.")
        instance = cls.__new__(cls) if arguments is None else cls(*arguments)
        for state in states:
            instance.__setstate__(state)
        return instance

    def _object(self, row: int) -> object:
        if row not in self._built:
            cls = self._look_up(self._objects[row]["class"])
            self._built[row] = instance = object.__new__(cls)
            state = {key: self.restore(item) for key, item in self._objects[row]["state"].items()}
            _set_state(instance, _without_cache(instance, state))
        return self._built[row]


def _get_state(instance: Any) -> State:
    # A memory layout has saved_state and load_state, so that files do not depend on it.
    if hasattr(instance, "saved_state"):
        return instance.saved_state()
    return instance.__getstate__() or {}


def _set_state(instance: object, state: State) -> None:
    if hasattr(instance, "load_state"):
        instance.load_state(state)
    elif hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
    else:
        vars(instance).update(state)


def _without_cache(owner: object, state: State) -> State:
    """Cache entries are pickles, so a file must never decide where they are read from."""
    if not hasattr(owner, "fit"):
        return state
    cleared = {"memory": None} if "memory" in state else {}
    grids = {name: _grid_without_cache(state[name]) for name in _GRIDS if name in state}
    return state | cleared | grids


def _grid_without_cache(grid: Mapping[str, object] | list[Mapping[str, object]]) -> object:
    if not isinstance(grid, Mapping):
        return [_grid_without_cache(part) for part in grid]
    return {name: values for name, values in grid.items() if name.split("__")[-1] != "memory"}


def _is_family(value: object) -> bool:
    """Tell whether a value is one of SciPy's families of distributions."""
    return isinstance(value, scipy.stats.rv_continuous | scipy.stats.rv_discrete)
