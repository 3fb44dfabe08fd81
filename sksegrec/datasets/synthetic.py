"""Synthetic scenes: one textured object over clutter, with its true mask."""

import colorsys
from numbers import Integral, Real
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from sklearn.utils import Bunch, check_scalar

from sksegrec.core.base import Seed, draw_seed
from sksegrec.datasets.silhouettes import SILHOUETTES, Silhouette, distractor

_SUPERSAMPLING = 4
_MARGIN = 0.03


def make_objects(
    n_per_class: int = 20,
    *,
    n_classes: int = 5,
    size: int = 128,
    n_background: int = 0,
    n_distractors: int = 3,
    object_size: float = 0.62,
    off_centre: float = 0.7,
    max_rotation: float = 20.0,
    return_X_y: bool = False,
    random_state: Seed = 0,
) -> Any:
    """Draw scenes in which only an object's shape tells its class.

    Each object has its own proportions, pose, colour and texture, and faces left or right. Colours
    and textures are drawn in the same way for every class, and for the distractors.

    Parameters
    ----------
    n_per_class : int, default=20
        Images of each class.
    n_classes : int, default=5
        How many of these to draw, in this order: fish, star, mug, mushroom, butterfly, house, key,
        fir, plane, duck, anchor, bottle.
    size : int, default=128
        The side of the square images, in pixels.
    n_background : int, default=0
        Further images, labelled ``"background"``, which have a distractor in place of the object.
    n_distractors : int, default=3
        Blobs and polygons that lie behind the object in each image.
    object_size : float, default=0.62
        The object's typical longer side, as a fraction of ``size``.
    off_centre : float, default=0.7
        From 0, centred, to 1, anywhere that the whole object is in the frame.
    max_rotation : float, default=20.0
        The largest tilt, in degrees; 180 gives any orientation.
    return_X_y : bool, default=False
        Return ``(images, labels)`` instead of a ``Bunch``.
    random_state : int, RandomState or None, default=0
        The seed. With one seed, asking for more images or classes keeps the earlier scenes.

    Returns
    -------
    data : Bunch
        ``images``, uint8 of shape (n, size, size, 3); ``labels``, the class names, of shape (n,);
        and ``masks``, boolean of shape (n, size, size). The classes take turns, and background
        images come last.
    (images, labels) : tuple
        In its place, if ``return_X_y`` is True.

    See Also
    --------
    make_cells : Microscope fields of many objects.
    fetch_caltech101 : Real photographs.

    Examples
    --------
    >>> from sksegrec.datasets import make_objects
    >>> scenes = make_objects(2, n_classes=2, n_background=1)
    >>> scenes.images.shape
    (5, 128, 128, 3)
    >>> scenes.labels.tolist()
    ['fish', 'star', 'fish', 'star', 'background']
    """
    check_scalar(n_per_class, "n_per_class", Integral, min_val=0 if n_background else 1)
    check_scalar(n_classes, "n_classes", Integral, min_val=1, max_val=len(SILHOUETTES))
    check_scalar(size, "size", Integral, min_val=16, max_val=2048)
    check_scalar(n_background, "n_background", Integral, min_val=0)
    check_scalar(n_distractors, "n_distractors", Integral, min_val=0)
    check_scalar(object_size, "object_size", Real, min_val=0.1, max_val=1)
    check_scalar(off_centre, "off_centre", Real, min_val=0, max_val=1)
    check_scalar(max_rotation, "max_rotation", Real, min_val=0, max_val=180)

    seed, names = draw_seed(random_state), ["background", *SILHOUETTES]
    scenes = [(kind, index) for index in range(n_per_class) for kind in range(1, n_classes + 1)]
    scenes += [(0, index) for index in range(n_background)]
    images = np.empty((len(scenes), size, size, 3), np.uint8)
    masks = np.zeros(images.shape[:3], bool)
    for row, (kind, index) in enumerate(scenes):
        rng = np.random.default_rng([seed, kind, index])
        silhouette = SILHOUETTES.get(names[kind], distractor)(rng)
        posed = _pose(rng, silhouette, object_size, max_rotation)
        coverage = _coverage(_place(rng, posed, off_centre), size)
        images[row] = _scene(rng, coverage, n_distractors)
        if kind:
            masks[row] = coverage >= 0.5
    labels = np.array([names[kind] for kind, _ in scenes])
    return (images, labels) if return_X_y else Bunch(images=images, labels=labels, masks=masks)


def _pose(rng: Generator, parts: Silhouette, extent: float, max_rotation: float) -> Silhouette:
    """Bend, mirror, turn and scale a silhouette, and centre it on the origin."""
    points = np.concatenate(parts)
    points += 0.06 * np.sin(points @ rng.normal(0, 1.5, (2, 2)) + rng.uniform(0, 7, 2))
    points[:, 0] *= rng.choice([-1, 1]) * rng.uniform(0.88, 1.12)
    angle = np.radians(rng.uniform(-max_rotation, max_rotation))
    points = points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    low, high = points.min(axis=0), points.max(axis=0)
    scale = min(extent * rng.uniform(0.82, 1.18), 1 - 2 * _MARGIN) / (high - low).max()
    return np.split((points - (low + high) / 2) * scale, np.cumsum([len(p) for p in parts])[:-1])


def _place(rng: Generator, parts: Silhouette, off_centre: float) -> Silhouette:
    room = 0.5 - _MARGIN - np.concatenate(parts).max(axis=0)
    centre = 0.5 + off_centre * room * rng.uniform(-1, 1, 2)
    return [part + centre for part in parts]


def _coverage(parts: Silhouette, size: int) -> np.ndarray:
    """Return the fraction of each pixel that polygons in the unit square cover."""
    canvas = np.zeros((size * _SUPERSAMPLING,) * 2, np.uint8)
    for part in parts:  # Drawn in one call, overlapping polygons would cancel.
        cv2.fillPoly(canvas, [(part * len(canvas)).astype(np.int32)], (255,))
    return cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA) / np.float32(255)


def _scene(rng: Generator, coverage: np.ndarray, n_distractors: int) -> np.ndarray:
    size, hue = len(coverage), rng.random()
    near, far = (_colour(rng, hue + rng.uniform(-0.1, 0.1), (0.08, 0.35)) for _ in range(2))
    ground = np.clip(0.5 + 1.2 * _noise(rng, size, 3), 0, 1)
    image = near[:, None, None] + (far - near)[:, None, None] * ground
    image *= 1 + 0.05 * _texture(rng, size)
    middle = np.argwhere(coverage).mean(axis=0)[::-1] / size
    for _ in range(n_distractors):
        parts = _pose(rng, distractor(rng), rng.uniform(0.16, 0.34), 180)
        # Distractors keep clear of the object where they can, so that its outline stays readable.
        spots = rng.uniform(0.05, 0.95, (4, 2))
        spot = spots[np.linalg.norm(spots - middle, axis=1).argmax()]
        _paint(rng, image, _coverage([part + spot for part in parts], size), hue)
    _paint(rng, image, coverage, hue)
    image += 0.04 * (rng.random((size, size), np.float32) - 0.5)
    return np.moveaxis(np.clip(image * 255 + 0.5, 0, 255), 0, 2).astype(np.uint8)


def _paint(rng: Generator, image: np.ndarray, coverage: np.ndarray, ground_hue: float) -> None:
    """Lay a textured, shaded shape and its shadow on a channel-major image."""
    size = len(coverage)
    colour = _colour(rng, ground_hue + rng.uniform(0.15, 0.85), (0.42, 0.75))
    step = max(size // 64, 1)
    blurred = cv2.blur(cv2.blur(coverage, (2 * step + 1,) * 2), (2 * step + 1,) * 2)
    padded = np.pad(blurred, step, mode="edge")
    lit, shaded = padded[2 * step :, 2 * step :], padded[: -2 * step, : -2 * step]
    shading = 1 + 0.16 * (lit - shaded) + rng.uniform(0.06, 0.16) * _texture(rng, size)
    image *= (1 - 0.2 * shaded) * (1 - coverage)
    image += colour[:, None, None] * (shading * coverage)


def _colour(rng: Generator, hue: float, saturation: tuple[float, float]) -> np.ndarray:
    rgb = colorsys.hsv_to_rgb(hue % 1, rng.uniform(*saturation), rng.uniform(0.45, 0.95))
    return np.array(rgb, np.float32)


def _noise(rng: Generator, size: int, cells: int) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def _texture(rng: Generator, size: int) -> np.ndarray:
    """Return stripes, spots, marbling or grain, with values of about -1 to 1."""
    kind, angle = rng.integers(4), rng.uniform(0, np.pi)
    if kind == 0:
        return 0.6 * _noise(rng, size, int(rng.integers(16, 64)))
    x = np.linspace(0, rng.uniform(70, 140), size, dtype=np.float32)
    cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    along = x * cos + x[:, None] * sin + _noise(rng, size, 6)
    if kind == 1:
        return np.sin(along)
    if kind == 2:
        return np.clip(np.sin(along) + np.sin(x[:, None] * cos - x * sin), 0, 1) * 1.6 - 0.5
    return np.sin(0.4 * along + 2 * _noise(rng, size, 12))
