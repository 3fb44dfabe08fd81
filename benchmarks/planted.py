"""Scenes in which one thing alone tells two classes apart: ``python -m benchmarks.planted``."""

import cv2
import numpy as np

from sksegrec import ImageClassifier, explain

_SIDE = 128
#: The cues that are meant to see each kind of difference.
RIGHT_CUES = {
    "colour": ("colour", "surface"),
    "texture": ("texture", "pattern", "surface"),
    "outline": ("contour", "silhouette", "outline", "upright_outline", "colour_outline", "layout"),
    "mark": ("spots", "flaws"),
}


def scene(kind, label, rng):
    """Return an image of one blob, and the place where its class shows."""
    shown = dict(zip(RIGHT_CUES, rng.integers(2, size=4).tolist(), strict=True)) | {kind: label}
    rows, columns = np.indices((_SIDE, _SIDE))
    offsets = (columns + 1j * rows - complex(*rng.uniform(48, 80, 2))) * np.exp(7j * rng.random())
    radius = rng.uniform(30, 38) * (1 + 0.2 * np.cos((3, 5)[shown["outline"]] * np.angle(offsets)))
    blob = abs(offsets) < radius
    waves = np.sin(offsets.real) * (np.sin(offsets.imag) * 2**0.5 if shown["texture"] else 1)
    tint = np.add([(200, 125, 110), (100, 165, 135)][shown["colour"]], rng.normal(0, 5, 3))
    image = np.where(blob[:, :, None], tint + 14 * waves[:, :, None], rng.uniform(60, 100))
    to_mark = abs(offsets - complex(*rng.uniform(-14, 14, 2)))
    image[to_mark < 2.5 * shown["mark"]] *= 0.35
    places = {
        "outline": abs(abs(offsets) - radius) < 12,
        "mark": to_mark < 16,
    }
    image = cv2.GaussianBlur(image, (0, 0), 0.6) + rng.normal(0, 3, (_SIDE, _SIDE, 1))
    return image.clip(0, 255).astype(np.uint8), places.get(kind, blob)


def shares(kind, n_train=40, n_test=10):
    """Return the evidence's shares in the right cues and the right place, and that place's."""
    rng, labels = np.random.default_rng(0), np.arange(n_train) % 2
    model = ImageClassifier().fit([scene(kind, label, rng)[0] for label in labels], labels)
    found = []
    for image, place in (scene(kind, 1, rng) for _ in range(n_test)):
        why = explain(model, image, label=1)
        cues = {name: max(amount, 0) for name, amount in why.cue_shares.items()}
        right, evidence = sum(cues[name] for name in RIGHT_CUES[kind]), why.evidence_map.clip(0)
        found.append(
            [right / sum(cues.values()), evidence[place].sum() / evidence.sum(), place.mean()]
        )
    return np.mean(found, axis=0), model.cue_weights_


if __name__ == "__main__":
    print("| What tells | In the right cues | In the right place | Its area | Heaviest cue |")
    for kind in RIGHT_CUES:
        values, weights = shares(kind)
        cells = " | ".join(f"{value:.0%}" for value in values)
        print(f"| {kind} | {cells} | {max(weights, key=weights.get)} |")
