"""What a user waits for before any work is done: ``python -m benchmarks.startup``.

The model is ImageClassifier, fitted on 25 images each of twenty Caltech-101 classes.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import timed
from benchmarks.protocols import caltech101, split
from sksegrec import ImageClassifier, save_model

REPEATS = 5
IMPORTS = "import sklearn, numba, cv2"
FIT_AND_PREDICT = """
import sys
from sksegrec import ImageClassifier
paths = sys.argv[1:]
ImageClassifier().fit(paths, [index % 2 for index in range(len(paths))]).predict(paths)
"""


def python_seconds(*arguments, **variables):
    """Time a new interpreter, which may keep bytecode, as an installed package has it."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    command = [sys.executable, *map(str, arguments)]
    return timed(subprocess.run, command, env=environment, check=True, capture_output=True)[1]


def cold_prediction(model_file, image):
    commands = ("-c", IMPORTS), ("-m", "sksegrec", "predict", model_file, image)
    # The two take turns, so that a busy moment slows both.
    runs = [[python_seconds(*command) for command in commands] for _ in range(REPEATS)]
    imports, predict = map(min, zip(*runs, strict=True))
    print(
        f"A cold sksegrec predict on one image: {predict:.2f} s; {IMPORTS}: {imports:.2f} s; "
        f"{predict - imports:.2f} s more (best of {REPEATS})"
    )


def first_compilation(images):
    with TemporaryDirectory() as empty:
        first = python_seconds("-c", FIT_AND_PREDICT, *images, NUMBA_CACHE_DIR=empty)
        second = python_seconds("-c", FIT_AND_PREDICT, *images, NUMBA_CACHE_DIR=empty)
    print(
        f"The first fit and predict on {len(images)} images: {first:.1f} s; the second: "
        f"{second:.1f} s; {first - second:.1f} s of compilation"
    )


if __name__ == "__main__":
    X, y = caltech101()
    train, test = split(y, 0)
    with TemporaryDirectory() as folder:
        model_file = Path(folder, "model.sksegrec")
        save_model(ImageClassifier().fit(X[train], y[train]), model_file)
        print(f"The model file: {model_file.stat().st_size / 1e6:.1f} MB")
        cold_prediction(model_file, X[test[0]])
    first_compilation(X[train[::50]])
