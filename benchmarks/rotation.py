"""Train on upright images of the twenty classes; test on turned and mirrored ones.

HOG is trained twice: on the upright images, and on copies that are turned as the test images are.
"""

import sys
from functools import cache
from itertools import product

import numpy as np
from PIL import Image

from benchmarks import peers
from benchmarks.measuring import Scores
from benchmarks.protocols import caltech101, split
from sksegrec import make_boundary_pipeline

N_ANGLES = {"quarter turns": 4, "any angle": 8}  # Of HOG's copies, each also mirrored.


def turned(path, angle, mirrored, mode="RGB"):
    """Turn on a canvas that holds it all; new corners take the border's median colour."""
    pixels = np.asarray(Image.open(path).convert(mode))
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    fill = tuple(np.median(border, axis=0).astype(int).ravel().tolist())
    image = Image.fromarray(pixels[:, ::-1] if mirrored else pixels)
    return np.asarray(image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=fill))


@cache
def hogs_of_copies(path, n_angles, first_angle):
    angles = first_angle + np.arange(n_angles) * 360 / n_angles
    return [peers.hog_of(turned(path, *pose, "L")) for pose in product(angles, (False, True))]


def main(paths, labels, n_splits):
    rng, scores = np.random.default_rng(0), Scores()
    model = make_boundary_pipeline("rotation_invariant")
    upright, hogs = model[:2].fit_transform(paths), peers.hog_features(paths)
    tests = {}
    for name, angles in (
        ("quarter turns", 90 * rng.integers(4, size=len(paths))),
        ("any angle", rng.uniform(0, 360, len(paths))),
    ):
        images = list(map(turned, paths, angles, rng.random(len(paths)) < 0.5, strict=True))
        tests[name] = model[:2].fit_transform(images), peers.hog_features(images)
    first_angles = {
        "quarter turns": np.zeros(len(paths)),
        "any angle": rng.uniform(0, 360, len(paths)),
    }
    for seed in range(n_splits):
        train, test = split(labels, seed)
        fitted = model[2:].fit(upright[train], labels[train])
        for name, (bags, new_hogs) in tests.items():
            copies = peers.on_all_cores(
                lambda i, name=name: hogs_of_copies(
                    paths[i], N_ANGLES[name], first_angles[name][i]
                ),
                train,
            )
            predictions = {
                "rotation_invariant": fitted.predict(bags[test]),
                "HOG": peers.hog_predict(hogs[train], labels[train], new_hogs[test]),
                "HOG with turned copies": peers.hog_predict_from_copies(
                    np.array(copies), labels[train], new_hogs[test]
                ),
            }
            for method, predicted in predictions.items():
                scores.add_accuracy(f"{name}, {method}", labels[test], predicted)
    scores.report()


if __name__ == "__main__":
    main(*caltech101(), int(sys.argv[1]) if sys.argv[1:] else 5)
