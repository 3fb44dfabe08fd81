"""Time public calls on few and many images, small and large, and print a Markdown table.

``cold`` is the first call in a new process that has imported the package, and ``first`` also has
no compiled kernels. A command always starts a new process, imports included. With 12-megapixel
files, only the calls that can see the image's size are timed.
"""

import argparse
import os
import re
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.corner_cases import CASES, EVERYDAY, MAKERS
from benchmarks.measuring import in_fresh_process, timed
from benchmarks.protocols import TWENTY_CLASSES, caltech101

N_NEW = 100
SEES_SIZE = re.compile(
    r"^load_image$|^Image|Ensemble|MRT|mask|copies|boundary |tree |^explain|Explanation|Display"
    r"|sksegrec (?!--help|.*--paint)"
)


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
        self.time(MAKERS[name])
        return self[name]

    def arguments(self, case):
        return [self[name] for name in case.arguments]

    def time(self, case):
        result, seconds = timed(case.function, *self.arguments(case))
        self.update({name: result for name, maker in MAKERS.items() if maker is case})
        return seconds


def run_case(title, arguments):
    CASES[title].function(*arguments)


def seconds_in(state, title, values):
    case = CASES[title]
    if state == "warm":
        is_quick = len(values["paths"]) <= N_NEW and not title.startswith("sksegrec ")
        return min(values.time(case) for _ in range(2 if is_quick else 1))
    arguments = values.arguments(case)
    empty_cache = {"NUMBA_CACHE_DIR": mkdtemp(dir=values["work"])}
    with patch.dict(os.environ, empty_cache if state == "first" else {}):
        return in_fresh_process(run_case, title, arguments)[1]


def time_column(titles, count, size, states):
    """Return each call's cell for one set of images, and report each as it comes."""
    cells = dict.fromkeys(titles, "")
    with TemporaryDirectory() as work:
        values = Values(Path(work), count, size == "12MP")
        for title in titles:
            if size == "small" or SEES_SIZE.search(title):
                times = [seconds_in(state, title, values) for state in states]
                cells[title] = " / ".join(f"{t:.2f}" if t < 1 else f"{t:.1f}" for t in times)
                print(f"{count} {size}, {title}: {cells[title]}", file=sys.stderr)
    return cells


def print_row(*cells):
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        metavar="PATTERN",
        help="the calls to time; '.' is all (default: those that most users wait for)",
    )
    parser.add_argument("--counts", type=int, nargs="+", default=[10, 500])
    parser.add_argument("--sizes", nargs="+", choices=["small", "12MP"], default=["small"])
    parser.add_argument("--states", nargs="+", choices=["warm", "cold", "first"], default=["warm"])
    options = parser.parse_args()
    os.environ["MPLBACKEND"] = "agg"
    os.environ["PYTHONDONTWRITEBYTECODE"] = ""  # An installed package has its bytecode.
    titles = [t for t in CASES if re.search(options.only, t)] if options.only else EVERYDAY
    columns = {
        f"{count:,} {size} images": time_column(titles, count, size, options.states)
        for count in options.counts
        for size in options.sizes
    }
    print_row(f"Seconds, {' / '.join(options.states)}", *columns)
    print_row(*["---"] * (1 + len(columns)))
    for title in titles:
        print_row(f"`{title}`", *(cells[title] for cells in columns.values()))
