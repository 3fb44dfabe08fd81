"""Train on upright images of the twenty classes; test on turned and mirrored ones."""

import sys

import numpy as np
from PIL import Image

from benchmarks import peers
from benchmarks.measuring import Scores
from benchmarks.protocols import caltech101, split
from sksegrec import make_boundary_pipeline


def turned(path, angle, mirrored):
    """Turn on a canvas that holds it all; new corners take the border's median colour."""
    pixels = np.asarray(Image.open(path).convert("RGB"))
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    fill = tuple(np.median(border, axis=0).astype(int).tolist())
    image = Image.fromarray(pixels[:, ::-1] if mirrored else pixels)
    return np.asarray(image.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=fill))


def main(n_splits):
    (paths, labels), rng, scores = caltech101(), np.random.default_rng(0), Scores()
    model = make_boundary_pipeline("rotation_invariant")
    upright, hogs = model[:2].fit_transform(paths), peers.hog_features(paths)
    tests = {}
    for name, angles in (
        ("quarter turns", 90 * rng.integers(4, size=len(paths))),
        ("any angle", rng.uniform(0, 360, len(paths))),
    ):
        images = list(map(turned, paths, angles, rng.random(len(paths)) < 0.5))
        tests[name] = model[:2].fit_transform(images), peers.hog_features(images)
    for seed in range(n_splits):
        train, test = split(labels, seed)
        fitted = model[2:].fit(upright[train], labels[train])
        for name, (bags, new_hogs) in tests.items():
            scores.add_accuracy(
                f"{name}, rotation_invariant", labels[test], fitted.predict(bags[test])
            )
            by_hog = peers.hog_predict(hogs[train], labels[train], new_hogs[test])
            scores.add_accuracy(f"{name}, HOG", labels[test], by_hog)
    scores.report()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
