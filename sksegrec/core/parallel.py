"""Run one function over many images: in parallel, cached, and naming the item that fails."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from sksegrec.core.base import CacheFolder
from sksegrec.core.cache import cached, fingerprint, item_fingerprint
from sksegrec.core.images import is_path
from sksegrec.core.ragged import Ragged, Record

MAX_HELD_IMAGES = 1500
_PIECE = 500
_MAX_BLOCK = 16
_BLOCKS_A_WORKER = 8
_BAD_INPUT = (FileNotFoundError, TypeError, ValueError)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be seen too.

    return ThreadpoolController().select(user_api="blas")


class _SharedLimit:
    """Thread limits are process-wide, so overlapping users share one and the last restores it."""

    lock = threading.Lock()
    users = 0
    limiter: ClassVar[Any] = None
    threads_before = opencv_threads_before = 1


def _available_threads() -> int:
    if _SharedLimit.users:
        return _SharedLimit.threads_before
    return min([cpu_count(), *(library["num_threads"] for library in _blas().info())])


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Keep BLAS and OpenCV to one thread.

    BLAS's results would depend on the number of cores. OpenCV's threads only spin on small images.
    """
    with _SharedLimit.lock:
        if _SharedLimit.users == 0:
            _SharedLimit.threads_before = _available_threads()
            _SharedLimit.limiter = _blas().limit(limits=1)
            _SharedLimit.opencv_threads_before = cv2.getNumThreads()
            cv2.setNumThreads(1)
        _SharedLimit.users += 1
    try:
        yield
    finally:
        with _SharedLimit.lock:
            _SharedLimit.users -= 1
            if _SharedLimit.users == 0:
                _SharedLimit.limiter.restore_original_limits()
                cv2.setNumThreads(_SharedLimit.opencv_threads_before)


def count_workers(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``. None follows ``parallel_config``, or else takes as many cores as BLAS.

    BLAS is already capped inside a parallel search's workers, so nothing is oversubscribed.
    """
    if n_jobs is None and get_active_backend()[1] is None:
        return _available_threads()
    return effective_n_jobs(n_jobs)


def map_items[T](
    function: Callable[..., T],
    items: Sequence[object] | Ragged,
    *,
    n_jobs: int | None,
    memory: CacheFolder = None,
    verbose: int = 0,
    label: str = "",
    rows: np.ndarray | None = None,
) -> Iterator[T]:
    """Yield ``function(item)`` for each item, or for those in ``rows``, in order.

    ``function`` must be picklable and hold all that the result depends on, as a ``partial`` of a
    module-level function does: with ``memory`` its fingerprint is part of each item's cache key.
    """
    function, items, numbers = _from_sources(function, items, memory)
    if rows is not None:
        items, numbers = [items[row] for row in rows.tolist()], numbers[rows]
    workers = max(1, min(count_workers(n_jobs), len(items)))
    size = max(1, min(_MAX_BLOCK, len(items) // (4 * workers)))
    shared = _send_once(function) if workers > 1 else function
    tasks = (
        delayed(_try_block)(
            shared, items[start : start + size], numbers[start : start + size].tolist()
        )
        for start in range(0, len(items), size)
    )
    progress = tqdm(total=len(items), desc=label, unit="image", disable=not verbose)
    with single_threaded_libraries(), progress:
        blocks = _results(tasks, workers)
        for block in blocks:
            if isinstance(block, Exception):
                blocks.throw(block)  # joblib cancels the remaining tasks, and raises it.
            progress.update(len(block))
            yield from block


def _results(tasks: Iterator[object], workers: int) -> Generator[Any]:
    """Yield the tasks' results in order, holding few at a time."""
    if get_active_backend(prefer="threads")[0].supports_return_generator:
        yield from Parallel(workers, prefer="threads", return_as="generator")(tasks)
        return
    with Parallel(workers) as parallel:  # "multiprocessing" can only return lists.
        while some := list(islice(tasks, _BLOCKS_A_WORKER * workers)):
            yield from parallel(some)


def _send_once[T](function: Callable[..., T]) -> Callable[..., T]:
    """Under Dask, replace a function and the references it holds by a future that tasks share.

    Unlike scattered data, a submitted task is computed again if its worker dies.
    """
    client = getattr(get_active_backend()[0], "client", None)
    return function if client is None else client.submit(partial, function, pure=False)


def map_records[R: Record](
    function: Callable[..., R],
    items: Sequence[object] | Ragged,
    record_type: type[R],
    *,
    n_jobs: int | None,
    memory: CacheFolder = None,
    verbose: int = 0,
    label: str = "",
) -> Ragged[R]:
    """Like `map_items` for a pipeline step's records; a large batch is `Deferred`."""
    if len(items) > MAX_HELD_IMAGES:
        joined, sources, numbers = _from_sources(function, items, memory)
        if not isinstance(items, Deferred):
            joined, sources = partial(_if_unchanged, joined), [_pinned(item) for item in items]
        return Deferred(joined, sources, numbers, record_type, n_jobs, verbose)
    records = map_items(function, items, n_jobs=n_jobs, memory=memory, verbose=verbose, label=label)
    return Ragged(records, len(items))


def paired[R: Record](batch: Ragged[R], extras: Sequence[object]) -> Any:
    """Return (record, extra) items to map over, without computing a deferred batch."""
    if not isinstance(batch, Deferred):
        return list(zip(batch, extras, strict=True))
    sources = list(zip(batch.sources, extras, strict=True))
    function: Callable[..., Any] = partial(_on_first, batch.function)
    return Deferred(function, sources, batch.numbers, batch.record_type, batch.n_jobs)


def _on_first[T](function: Callable[..., T], pair: tuple[object, object]) -> tuple[T, object]:
    return function(pair[0]), pair[1]


class Deferred[R: Record](Ragged[R]):
    """A batch too large to hold: its records are computed from their sources when asked for.

    A later step joins its own function to this one, so each worker takes an image from its file
    to its final result, and a plain ``Pipeline`` streams. ``Ragged(deferred)`` holds it all.
    A source that has changed since is refused. ``numbers`` are the sources' indices in the user's
    batch, for error messages.
    """

    def __init__(
        self,
        function: Callable[..., R],
        sources: Sequence[object],
        numbers: np.ndarray,
        record_type: type[R],
        n_jobs: int | None,
        verbose: int = 0,
    ) -> None:
        self.function, self.sources, self.numbers = function, sources, numbers
        self.record_type, self.n_jobs, self.verbose = record_type, n_jobs, verbose

    def __getattr__(self, name: str) -> Any:
        if name not in ("values", "shapes", "offsets"):
            raise AttributeError(name)
        vars(self).update(vars(Ragged(self)))
        return vars(self)[name]

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[R]:
        return map_items(_itself, self, n_jobs=self.n_jobs, verbose=self.verbose)

    def pieces(self) -> Iterator[Ragged[R]]:
        """Compute and yield consecutive parts, one at a time."""
        size = min(_PIECE, MAX_HELD_IMAGES)
        with tqdm(total=len(self), unit="image", disable=not self.verbose) as progress:
            for start in range(0, len(self), size):
                piece = self[start : start + size]
                progress.update(len(piece))
                yield piece

    def _record(self, index: int) -> R:
        return _run_block(self.function, [self.sources[index]], [self.numbers[index]])[0]

    def _take(self, rows: np.ndarray) -> Ragged[R]:
        sources = [self.sources[row] for row in rows]
        part = Deferred(self.function, sources, self.numbers[rows], self.record_type, self.n_jobs)
        return Ragged(part) if 0 < len(part) <= MAX_HELD_IMAGES else part


def _pinned(item: object) -> tuple[object, str]:
    """Return a source that the working folder cannot redirect, and a digest of its content."""
    source = _with_absolute_paths(item)
    return source, item_fingerprint(source)


def _with_absolute_paths(item: Any) -> object:
    if type(item) in (list, tuple):
        return type(item)(map(_with_absolute_paths, item))
    return Path(item).absolute() if is_path(item) else item


def _if_unchanged[T](function: Callable[..., T], pinned: tuple[object, str]) -> T:
    source, digest = pinned
    result = function(source)
    if item_fingerprint(source) != digest:
        raise ValueError(
            f"{str(source) if is_path(source) else 'It'} has changed since transform was called. "
            f"A batch of over {MAX_HELD_IMAGES} images is computed when it is used: transform "
            "again, or hold the results at once with Ragged(batch)."
        )
    return result


def _itself[R: Record](record: R) -> R:
    return record


def _from_sources[T](
    function: Callable[..., T], items: Any, memory: CacheFolder
) -> tuple[Any, Any, np.ndarray]:
    if memory is not None:
        function = partial(_cached_call, function, fingerprint(function), memory)
    if isinstance(items, Deferred):
        return partial(_chain, items.function, function), items.sources, items.numbers
    return function, items, np.arange(len(items))


def _chain[T](first: Callable[..., object], second: Callable[..., T], item: object) -> T:
    return second(first(item))


def _cached_call[T](
    function: Callable[..., T], function_key: str, memory: CacheFolder, item: object
) -> T:
    return cached(memory, lambda: (function_key, item_fingerprint(item)), partial(function, item))


def _run_block[T](
    function: Callable[..., T], items: Iterable[object], numbers: list[int]
) -> list[T]:
    results = []
    with single_threaded_libraries():
        for index, item in zip(numbers, items, strict=True):
            try:
                results.append(function(item))
            except _BAD_INPUT as error:
                kind = next(kind for kind in _BAD_INPUT if isinstance(error, kind))
                raise kind(f"Image {index}: {error}") from error
    return results


def _try_block[T](
    function: Callable[..., T], items: Iterable[object], numbers: list[int]
) -> list[T] | Exception:
    """Hand a failure back in order, so that the first bad item is named, not the quickest."""
    try:
        return _run_block(function, items, numbers)
    except _BAD_INPUT as error:
        return error
