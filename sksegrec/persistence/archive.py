"""Plain data (see `plain`) in a zip archive: one JSON document, and an ``.npy`` file an array."""

import json
from collections.abc import Mapping
from functools import cache
from inspect import isclass
from typing import Any
from zipfile import ZipFile

import numpy as np

_DOCUMENT = "model.json"


def write_content(archive: ZipFile, content: object) -> None:
    """Store nested lists, tuples and dictionaries of JSON's values and NumPy's."""
    files: dict[int, str] = {}

    def encode(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            if id(value) not in files:
                files[id(value)] = f"arrays/{len(files)}.npy"
                with archive.open(files[id(value)], "w", force_zip64=True) as file:
                    np.lib.format.write_array(file, np.asarray(value), allow_pickle=False)
            return {"array" if isinstance(value, np.ndarray) else "scalar": files[id(value)]}
        if isinstance(value, dict):
            return {"dict": {key: encode(item) for key, item in value.items()}}
        if isinstance(value, tuple):
            return {"tuple": encode(list(value))}
        return [encode(item) for item in value] if isinstance(value, list) else value

    archive.writestr(_DOCUMENT, json.dumps(encode(content)))


def read_content(archive: ZipFile) -> Any:
    """Return what `write_content` stored."""
    array = cache(lambda name: _read_array(archive, name))

    def decode(value: object) -> object:
        match value:
            case list():
                return [decode(item) for item in value]
            case {"tuple": items}:
                return tuple(map(decode, items))
            case {"dict": items}:
                return {key: decode(item) for key, item in items.items()}
            case {"array": name}:
                return array(name)
            case {"scalar": name}:
                return array(name)[()]
        return value

    return decode(json.loads(archive.read(_DOCUMENT)))


def read_skops_content(archive: ZipFile, custom_objects: Mapping[str, object]) -> Any:
    """Return the content of a format-1 file, which is a skops archive.

    Importing skops imports all of scikit-learn and PyTorch, so it gets only the rare file with
    more than plain values in it, such as a ``RandomState`` or a random forest.
    """
    array = cache(lambda name: _read_array(archive, name))

    def decode(node: object) -> object:
        match node:
            case {"__loader__": "JsonNode", "content": text}:
                return json.loads(text)
            case {"__loader__": "ListNode", "__class__": "list", "content": items}:
                return list(map(decode, items))
            case {"__loader__": "TupleNode", "__class__": "tuple", "content": items}:
                return tuple(map(decode, items))
            case {"__loader__": "DictNode", "__class__": "dict", "content": items}:
                return {key: decode(item) for key, item in items.items()}
            case {"__loader__": "NdArrayNode", "__class__": kind, "file": name}:
                return array(name) if kind == "ndarray" else array(name)[()]
        raise NotImplementedError

    try:
        return decode(json.loads(archive.read("schema.json")))
    except NotImplementedError:
        import skops.io

        classes = filter(isclass, custom_objects.values())
        trusted = ["numpy.dtype", *(f"{cls.__module__}.{cls.__name__}" for cls in classes)]
        return skops.io.load(archive.fp, trusted=trusted)


def _read_array(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as file:
        return np.lib.format.read_array(file, allow_pickle=False)
