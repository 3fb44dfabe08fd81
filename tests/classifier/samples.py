"""Tiny tasks whose answers are known, and small cues that solve them quickly."""

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from sksegrec import ColourCue, EdgeCue, ImageClassifier, PatchCue

SIDE = 40


def outline_cue():
    return EdgeCue(radii=(3, 7), size=SIDE, n_points=100, n_centres=8, n_components=12)


def small_cues():
    texture = PatchCue(size=SIDE, n_points=150, n_centres=8, n_components=12)
    return [("outline", outline_cue()), ("texture", texture), ("colour", ColourCue())]


def small(*more_cues, **parameters):
    return ImageClassifier([*small_cues(), *more_cues], **{"n_jobs": 1} | parameters)


def shape(rng, kind, side=SIDE):
    """Return the mask of a disc (0), a square (1) or a cross (2), at any angle."""
    y, x = np.indices((side, side)) - rng.uniform(0.42, 0.58, (2, 1, 1)) * side
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi)) / rng.uniform(0.24, 0.32) / side
    short, long = np.sort(np.abs([turned.real, turned.imag]), axis=0)
    return [np.abs(turned) < 1, long < 0.85, (long < 1.1) & (short < 0.35)][kind]


def draw(rng, *, outline=None, colour=None, texture=None):
    """Draw one object. Each trait is 0, 1 or 2, and random if it is not given."""
    outline, colour, texture = (
        rng.integers(3) if trait is None else trait for trait in (outline, colour, texture)
    )
    y, x = np.indices((SIDE, SIDE))
    grain = [0 * x, (-1) ** (x // 2), (-1) ** (x // 2 + y // 2)][texture]
    paint = 140 + 60 * np.eye(3)[colour] + rng.normal(0, 5, 3)
    image = np.where(shape(rng, outline)[:, :, None], paint, 50) + 6 * grain[:, :, None]
    return (image + rng.normal(0, 2, image.shape)).clip(0, 255).astype(np.uint8)


def task(trait, count, *, seed=0, n_classes=3):
    """Return images whose classes take turns, and differ in one trait."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % n_classes
    return [draw(rng, **{trait: label}) for label in labels], labels


def own_cue(function):
    """Return a user's cue that applies a function to each image."""
    return FunctionTransformer(lambda images: np.array([function(image) for image in images]))
