"""Clocks, memory and scores for the benchmarks."""

import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from sklearn.metrics import balanced_accuracy_score

from benchmarks.protocols import mean_and_spread


def timed(function, *args, **kwargs):
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, time.perf_counter() - start


def best_time(function, repeats=3):
    function()
    return min(timed(function)[1] for _ in range(repeats))


def _measured(function, args):
    result, seconds = timed(function, *args)
    with open("/proc/self/status") as status:  # noqa: PTH123  # ru_maxrss would include the parent.
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return result, seconds, peak / 1e6


def in_fresh_process(function, *args):
    """Return the result, the seconds taken and the peak memory in GB (Linux)."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_measured, function, args).result()


class Scores:
    """Collects each method's score on each split, printing as it goes."""

    def __init__(self):
        self.values = defaultdict(list)

    def add(self, method, value):
        self.values[method].append(value)
        print(f"  {method}: {value:.1f}", flush=True)

    def add_accuracy(self, method, truth, predicted):
        self.add(method, 100 * balanced_accuracy_score(truth, predicted))

    def report(self):
        for method, values in self.values.items():
            print(f"{method:44s} {mean_and_spread(values)} ({len(values)} splits)")
