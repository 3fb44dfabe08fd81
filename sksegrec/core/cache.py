"""A disk cache keyed on content, parameters and the package's own source code."""

import hashlib
import pickle
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import cloudpickle
import cv2
import numpy as np
import sklearn
from joblib import Memory
from PIL import Image
from xxhash import xxh3_128

from sksegrec.core.base import CacheFolder
from sksegrec.core.decoding import decode_pil
from sksegrec.core.images import is_path

# A cache hit hashes every array that it touches, and SHA-256 would be most of its cost.
_CHECKSUM_BYTES = xxh3_128().digest_size
_LIBRARIES = ("imagecodecs", "numba", "numpy", "pillow", "scikit-image", "scipy", "tifffile")


def fingerprint(*parts: object) -> str:
    """Hash values by content: equal arrays, containers and records give equal digests."""
    digest = xxh3_128()
    _feed(digest, parts)
    return digest.hexdigest()


def item_fingerprint(item: object) -> str:
    """Hash one image or record; a path stands for its file's bytes."""
    if isinstance(item, list | tuple):
        return fingerprint(*map(item_fingerprint, item))
    if is_path(item) and Path(item).is_file():
        with Path(item).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return fingerprint(decode_pil(item) if isinstance(item, Image.Image) else item)


def _feed(digest: xxh3_128, value: object) -> None:
    # Pickles differ with object identity and memory layout, so equal inputs would often miss.
    digest.update(type(value).__name__.encode())
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        digest.update(f"{value.dtype.descr}{value.shape}".encode())
        digest.update(np.ascontiguousarray(value).ravel().view(np.uint8))
    elif type(value) is str:
        digest.update(repr(value).encode())
    elif isinstance(value, list | tuple):
        digest.update(str(len(value)).encode())
        for part in value:
            _feed(digest, part)
    elif isinstance(value, dict):
        _feed(digest, list(value.items()))
    elif isinstance(value, partial):
        _feed(digest, (value.func, value.args, value.keywords))
    elif type(value).__module__.startswith("sksegrec.") and hasattr(value, "__dict__"):
        _feed(digest, value.__getstate__())
    else:
        digest.update(cloudpickle.dumps(value))
        if callable(value):  # An imported function pickles as its name, which survives an edit.
            digest.update(_source_fingerprint(value))


def _source_fingerprint(function: object) -> bytes:
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None or not Path(code.co_filename).is_file():
        return b""
    return Path(code.co_filename).read_bytes()


@cache
def _code_fingerprint() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    libraries = [version(name) for name in ("sksegrec", *_LIBRARIES)]
    libraries += [cv2.__version__, sklearn.__version__]
    return fingerprint(libraries, [source.read_bytes() for source in sources])


def cache_folder(memory: CacheFolder) -> Path | None:
    """Return the folder for a ``memory`` parameter, or None if nothing is cached."""
    location = memory.location if isinstance(memory, Memory) else memory
    return None if location is None else Path(location).expanduser().absolute() / "sksegrec"


class Entry[T]:
    """The place of one result in ``memory``. Without a memory, nothing is kept."""

    def __init__(self, memory: CacheFolder, key: Callable[[], object]) -> None:
        self.folder, self.key = cache_folder(memory), key
        self.name = self._name() if self.folder else ""

    def _name(self) -> str:
        return fingerprint(_code_fingerprint(), self.key())

    def read(self) -> T | None:
        """Return the result, or None if it is missing or damaged."""
        if self.folder is not None:
            with suppress(OSError):
                stored = memoryview(Path(self.folder, self.name[:2], self.name).read_bytes())
                if xxh3_128(stored[_CHECKSUM_BYTES:]).digest() == stored[:_CHECKSUM_BYTES]:
                    return pickle.loads(stored[_CHECKSUM_BYTES:])
        return None

    def write(self, result: T) -> None:
        """Keep the result, unless its key has changed, as when a file was edited meanwhile."""
        if (folder := self.folder) is None or self._name() != self.name:
            return
        payload, path = pickle.dumps(result, protocol=5), Path(folder, self.name[:2], self.name)
        try:
            _store(folder, path, xxh3_128(payload).digest() + payload)
        except OSError as error:
            message = f"Cannot write to the cache {str(folder)!r}: {error.strerror}."
            warnings.warn(message, stacklevel=1)


def cached[T](memory: CacheFolder, key: Callable[[], object], compute: Callable[[], T]) -> T:
    """Return ``compute()``, from ``memory`` if an equal ``key()`` has been computed before."""
    entry: Entry[T] = Entry(memory, key)
    if (result := entry.read()) is None:
        entry.write(result := compute())
    return result


def _store(folder: Path, path: Path, content: bytes) -> None:
    """Entries hold pixels and are pickles, so only their owner may read or write them."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    path.parent.mkdir(0o700, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.touch(0o600)
        draft.write_bytes(content)
        # Windows cannot replace a file that is open. Its reader has found this same entry.
        with suppress(PermissionError):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
