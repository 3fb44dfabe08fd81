"""Time every public call on few and many images, small and large, cold and warm.

``cold`` is the first call in a new process that has imported the package, and ``first`` also has
no compiled kernels. A command always starts a new process, imports included. With 12-megapixel
files, only the calls that can see the image's size are timed.
"""

import argparse
import os
import re
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.corner_cases import CASES
from benchmarks.measuring import in_fresh_process, timed
from benchmarks.protocols import TWENTY_CLASSES, caltech101

N_NEW = 100
SEES_SIZE = re.compile(r"^load_image$|Ensemble|MRT|mask|boundary |tree |^explain|Display|sksegrec ")


@cache
def enlarged(path):
    """Return a 12-megapixel JPEG with sensor noise, so that it is as large as a camera's."""
    pixels = cv2.resize(cv2.imread(path), (4000, 3000), interpolation=cv2.INTER_CUBIC)
    noise = np.random.default_rng(0).integers(0, 8, pixels.shape, np.uint8)
    return cv2.imencode(".jpg", cv2.add(pixels, noise), [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


class Values(dict):
    """The inputs, and the results of the cases, each computed when it is first needed."""

    def __init__(self, work, count, large):
        sources, labels = caltech101(TWENTY_CLASSES[: max(2, count // 50)])
        rows = np.random.default_rng(0).permutation(len(labels))[:count]
        paths = [work / "all" / labels[row] / f"{row}.jpg" for row in rows]
        for index, (row, path) in enumerate(zip(rows, paths, strict=True)):
            content = Path(sources[row]).read_bytes()
            if large:  # Three photographs a class; the last bytes keep them from being copies.
                content = enlarged(sources[labels == labels[row]][row % 3]) + str(row).encode()
            for folder in ("all", "new")[: 1 + (index < N_NEW)]:
                (work / folder / path.parent.name).mkdir(parents=True, exist_ok=True)
                (work / folder / path.parent.name / path.name).write_bytes(content)
        super().__init__(
            paths=paths, path=paths[0], labels=labels[rows],
            work=work, folder=work / "all", new_folder=work / "new",
        )  # fmt: skip

    def __missing__(self, name):
        if name.startswith("new_"):
            return self[name.removeprefix("new_")][:N_NEW]
        self.time(next(key for key, case in CASES.items() if case.result == name))
        return self[name]

    def arguments(self, name):
        return [self[argument] for argument in CASES[name].arguments]

    def time(self, name):
        result, seconds = timed(CASES[name].function, *self.arguments(name))
        if CASES[name].result:
            self[CASES[name].result] = result
        return seconds


def run_case(name, arguments):
    CASES[name].function(*arguments)


def seconds_in(state, name, values):
    if state == "warm":
        return min(values.time(name) for _ in range(2 if len(values["paths"]) <= N_NEW else 1))
    arguments = values.arguments(name)
    empty_cache = {"NUMBA_CACHE_DIR": mkdtemp(dir=values["work"])}
    with patch.dict(os.environ, empty_cache if state == "first" else {}):
        return in_fresh_process(run_case, name, arguments)[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern that the call's name must match")
    parser.add_argument("--counts", type=int, nargs="+", default=[10, 1000])
    parser.add_argument("--sizes", nargs="+", choices=["small", "12MP"], default=["small", "12MP"])
    parser.add_argument(
        "--states", nargs="+", choices=["warm", "cold", "first"], default=["warm", "cold"]
    )
    options = parser.parse_args()
    os.environ["MPLBACKEND"] = "agg"
    for count in options.counts:
        for size in options.sizes:
            print(f"{f'{count} images, {size}':48}", *(f"{s:>8}" for s in options.states))
            with TemporaryDirectory() as work:
                values = Values(Path(work), count, size == "12MP")
                for name in filter(re.compile(options.only).search, CASES):
                    if size == "small" or SEES_SIZE.search(name):
                        times = [seconds_in(state, name, values) for state in options.states]
                        print(f"  {name:46}", *(f"{t:8.3f}" for t in times), flush=True)
