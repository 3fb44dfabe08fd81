import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import pytest
import scipy.linalg  # noqa: F401  # Loads the second BLAS before any limit is set.
from joblib import parallel_config
from threadpoolctl import ThreadpoolController

from sksegrec.core import parallel
from sksegrec.core.parallel import count_workers, map_items, map_records, single_threaded_libraries
from sksegrec.core.ragged import Record

BLAS = ThreadpoolController().select(user_api="blas")


def blas_threads(_=None):
    return {library["num_threads"] for library in BLAS.info()}


@pytest.fixture
def two_blas_threads():
    with BLAS.limit(limits=2):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no thread control")
        yield


@pytest.mark.parametrize("n_jobs", [None, 1, 3])
@pytest.mark.parametrize("n_items", [0, 1, 70])
def test_results_come_in_order(n_jobs, n_items):
    assert list(map_items(str, range(n_items), n_jobs=n_jobs)) == [str(n) for n in range(n_items)]


def test_process_backend():
    with parallel_config("loky", n_jobs=2):
        assert list(map_items(abs, range(0, -20, -1), n_jobs=None)) == list(range(20))


def test_worker_count():
    with parallel_config(n_jobs=5):
        assert count_workers(None) == 5
        assert count_workers(2) == 2
    with BLAS.limit(limits=1):
        assert count_workers(None) == 1


@pytest.mark.filterwarnings("ignore:.*tasks")
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(("bad", "error"), [("x", ValueError), (None, TypeError)])
def test_error_names_the_item_and_restores_blas(two_blas_threads, n_jobs, bad, error):
    with pytest.raises(error, match="Image 37: "), ThreadPoolExecutor(1) as pool:
        pool.submit(list, map_items(int, [*range(37), bad], n_jobs=n_jobs)).result()
    assert blas_threads() == {2}


def test_blas_is_limited_inside_and_restored_after(two_blas_threads):
    assert list(map_items(blas_threads, range(4), n_jobs=2)) == [{1}] * 4
    assert blas_threads() == {2}


def test_opencv_is_limited_inside_and_restored_after(request):
    request.addfinalizer(partial(cv2.setNumThreads, cv2.getNumThreads()))
    cv2.setNumThreads(3)
    assert list(map_items(lambda _: cv2.getNumThreads(), range(4), n_jobs=1)) == [1] * 4
    assert cv2.getNumThreads() == 3


def test_overlapping_limits_are_restored_by_the_last(two_blas_threads):
    first, second = single_threaded_libraries(), single_threaded_libraries()
    workers = count_workers(None)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        assert count_workers(None) == workers
    assert blas_threads() == {2}


@pytest.mark.parametrize("verbose", [0, 1])
def test_progress_bar(capsys, verbose):
    list(map_items(str, range(3), n_jobs=1, verbose=verbose, label="Counting"))
    assert ("Counting" in capsys.readouterr().err) == bool(verbose)


@pytest.mark.filterwarnings("error")
def test_the_first_bad_item_is_named_even_if_a_later_one_fails_sooner():
    second_failed = threading.Event()

    def fail(item):
        second_failed.set() if item else second_failed.wait(10)
        raise ValueError("bad")

    with pytest.raises(ValueError, match="Image 0: bad"):
        list(map_items(fail, range(8), n_jobs=2))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_multiprocessing_backend(n_jobs):
    with parallel_config("multiprocessing"):
        assert list(map_items(abs, range(0, -600, -1), n_jobs=n_jobs)) == list(range(600))
        with pytest.raises(ValueError, match="Image 37: "):
            list(map_items(int, [*range(37), "x"], n_jobs=n_jobs))


@dataclass(frozen=True, eq=False, repr=False)
class Numbers(Record):
    values: np.ndarray


def read_numbers(item):
    return Numbers(np.array(item) if isinstance(item, np.ndarray) else np.load(item))


def test_a_deferred_batch_never_changes_silently(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "MAX_HELD_IMAGES", 1)
    for folder, value in (("second", 7), ("first", 1)):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        np.save("a.npy", [value])
    items = ["a.npy", np.array([2])]
    batch = map_records(read_numbers, items, Numbers, n_jobs=1)
    array = items.pop()
    monkeypatch.chdir(tmp_path / "second")
    assert [record.values[0] for record in batch] == [1, 2]
    array[0] = 3
    with pytest.raises(ValueError, match="Image 1: It has changed"):
        list(batch)
    np.save(tmp_path / "first" / "a.npy", [4])
    with pytest.raises(ValueError, match=r"Image 0: .*a\.npy has changed"):
        batch[0]
