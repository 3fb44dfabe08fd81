"""How true ImageClassifier's account of itself is: ``python -m benchmarks.decisions PART``.

PART is erasing, defects, unknown or cost.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize

from benchmarks import networks
from benchmarks.fields import kept, new_table, print_table, score
from benchmarks.measuring import best_time
from benchmarks.protocols import FIELDS, caltech101, data_home, field, split
from sksegrec import ImageClassifier, explain

_GRID = 6


def fitted(X, y, n_per_class=None):
    train, test = split(y, 0, n_per_class)
    return ImageClassifier().fit(X[train], y[train]), np.random.default_rng(0).permutation(test)


def margins(model, images, label):
    scores = model.decision_function(images)
    own = scores[:, model.classes_ == label][:, 0]
    return own - (scores.sum(axis=1) - own) / (scores.shape[1] - 1)


def erased(image, priority):
    """Inpaint the tenth of the pixels with the highest priority."""
    mask = np.zeros(priority.size, np.uint8)
    mask[np.argsort(-priority, axis=None)[: priority.size // 10]] = 1
    return cv2.inpaint(image, mask.reshape(priority.shape), 3, cv2.INPAINT_TELEA)


def occlusion_map(model, image, label):
    """How far the margin falls when each square of a grid takes the image's mean colour."""
    cells = cv2.resize(
        np.arange(_GRID**2, dtype=np.uint8).reshape(_GRID, _GRID),
        image.shape[1::-1],
        interpolation=cv2.INTER_NEAREST,
    )
    mean = image.mean(axis=(0, 1)).astype(np.uint8)
    covered = [np.where(cells[:, :, None] == cell, mean, image) for cell in range(_GRID**2)]
    falls = -margins(model, covered, label).reshape(_GRID, _GRID)
    return cv2.resize(falls, image.shape[1::-1])


def erasing(n_images=100):
    """The fall of the predicted class's margin when a tenth of a test image is inpainted."""
    print("| Set | Evidence | Centre | Random | Occlusion | Evidence / centre |")
    sets = {"twenty": (*caltech101(), 25)} | {
        name: field(name) for name in ("flowers", "seedlings")
    }
    for name, (X, *task) in sets.items():
        (model, test), rng, falls = fitted(X, *task), np.random.default_rng(0), []
        for path in X[test[:n_images]]:
            image = np.array(Image.open(path).convert("RGB"))
            why, (height, width) = explain(model, image), image.shape[:2]
            rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
            priorities = [
                why.evidence_map,
                -(rows**2) - columns**2,
                cv2.resize(rng.random((8, 8)), (width, height), interpolation=cv2.INTER_CUBIC),
                occlusion_map(model, image, why.label),
            ]
            damaged = [erased(image, priority) for priority in priorities]
            falls.append(why.margin - margins(model, damaged, why.label))
        means = np.mean(falls, axis=0)
        cells = " | ".join(f"{value:.2f}" for value in (*means, means[0] / means[1]))
        print(f"| {name} | {cells} |", flush=True)


def defects():
    """How often the peak of the true class's evidence lies on a tile's defect, or near it."""
    X, y = field("tiles")
    model, test = fitted(X, y)
    distances = []
    for path in map(Path, X[test[y[test] != "Free"]]):
        mask = data_home() / "masks" / "tiles" / path.parent.name / f"{path.stem}.png"
        clear = (np.asarray(Image.open(mask).convert("L")) <= 127).view(np.uint8)
        evidence = explain(model, path, label=path.parent.name).evidence_map
        distances.append(cv2.distanceTransform(clear, cv2.DIST_L2, 5).flat[evidence.argmax()])
    on, near = (np.sum(np.less_equal(distances, reach)) for reach in (0, 8))
    print(f"Of {len(distances)} peaks, {on} are on the defect and {near} within 8 pixels of it.")


def auroc(known, others):
    return 100 * roc_auc_score(np.arange(len(known) + len(others)) < len(known), [*known, *others])


def nearest_neighbour(training, features):
    unit = [normalize(each - training.mean(axis=0)) for each in (training, features)]
    return (unit[1] @ unit[0].T).max(axis=1)


def calibration_error(confidence, right):
    bins = np.minimum(confidence * 15, 14).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def unknown():
    """Images of other fields and of unseen classes; calibration; and flipped labels."""
    rng, table, confidence, right = np.random.default_rng(0), new_table(), [], []
    data = {name: field(name) for name in FIELDS}
    resnet = {
        n: kept(networks.network_features)(networks.RESNET, X.tolist())
        for n, (X, _) in data.items()
    }
    junk = [
        rng.integers(256, size=shape, dtype=np.uint8) for shape in [(128, 128, 3), (128, 128)] * 2
    ]
    junk += [np.full((128, 128, 3), level, np.uint8) for level in (0, 128, 255)]
    for name, (X, y) in data.items():
        train, test = split(y, 0, None)
        model = ImageClassifier().fit(X[train], y[train])
        drawn = {n: rng.choice(len(data[n][0]), 10, replace=False) for n in FIELDS if n != name}
        others = [path for n, rows in drawn.items() for path in data[n][0][rows]] + junk
        own, strange = model.score_samples(X[test]), model.score_samples(others)
        proba = model.predict_proba(X[test])
        confidence += proba.max(axis=1).tolist()
        right += (model.classes_[proba.argmax(axis=1)] == y[test]).tolist()
        peer = [resnet[name][test], np.vstack([resnet[n][rows] for n, rows in drawn.items()])]
        found = {
            "Accuracy": score(y[test], model.classes_[proba.argmax(axis=1)]),
            "Accepted": 100 * np.mean(own >= model.offset_),
            "Other fields": auroc(own, strange),
            "ResNet-18": auroc(*(nearest_neighbour(resnet[name][train], each) for each in peer)),
            "Above 0.9": 100 * np.mean(model.predict_proba(others).max(axis=1) > 0.9),
            "Junk refused": 100 * np.mean(strange[-len(junk) :] < model.offset_),
        }
        found |= unseen_classes(X, y, resnet[name], rng) | flipped_labels(X, y, rng)
        for column, value in found.items():
            table[column][name].append(value)
    print_table(table)
    print(f"Calibration error: {calibration_error(np.array(confidence), np.array(right)):.3f}")


def unseen_classes(X, y, resnet, rng):
    """Train without a third of the classes."""
    classes, (train, test) = np.unique(y), split(y, 0, None)
    seen = ~np.isin(y, rng.permutation(classes)[: len(classes) // 3])
    train = train[seen[train]]
    ours = ImageClassifier().fit(X[train], y[train]).score_samples(X[test])
    both = {"Unseen classes": ours, "ResNet-18 ": nearest_neighbour(resnet[train], resnet[test])}
    return {name: auroc(each[seen[test]], each[~seen[test]]) for name, each in both.items()}


def flipped_labels(X, y, rng):
    """Flip a twentieth of the whole field's labels, and look among the least believed tenth."""
    classes, codes = np.unique(y, return_inverse=True)
    flipped = rng.choice(len(y), round(len(y) / 20), replace=False)
    codes[flipped] = (codes[flipped] + rng.integers(1, len(classes), len(flipped))) % len(classes)
    belief = ImageClassifier().fit(X, codes).left_out_proba_[np.arange(len(y)), codes]
    return {"Flips found": 100 * np.isin(flipped, np.argsort(belief)[: len(y) // 10]).mean()}


def cost():
    X, y = caltech101()
    model, test = fitted(X, y, 25)
    paths = X[test[:30]]
    calls = {
        "predict": lambda: [model.predict([path]) for path in paths],
        "predict_proba": lambda: [model.predict_proba([path]) for path in paths],
        "explain, with its map": lambda: [explain(model, path).evidence_map for path in paths],
    }
    for name, call in calls.items():
        print(f"{name}: {1000 * best_time(call) / len(paths):.1f} ms")


if __name__ == "__main__":
    {part.__name__: part for part in (erasing, defects, unknown, cost)}[sys.argv[1]]()
