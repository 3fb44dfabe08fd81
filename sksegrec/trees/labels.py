"""Node and edge labels. Lengths are in units of the square root of the image's area."""

import cv2
import numpy as np

from sksegrec.core.jit import compiled
from sksegrec.trees.growing import sum_up_tree, touching_pairs
from sksegrec.trees.surroundings import SURROUNDINGS, describe_surroundings

EDGE_LABELS = ("color_distance", "barycenter_distance", "area_ratio")

_COLORS = ("color_0", "color_1", "color_2")
_POSITION_FREE = (
    *("area", "log_area", "perimeter", "compactness", "major_axis", "minor_axis"),
    *_COLORS,
    *("color_spread", "texture", "texture_coherence"),
)
_PAPER = (
    *_POSITION_FREE,
    *("x", "y", "left", "top", "right", "bottom", "moment_xx", "moment_yy", "moment_xy"),
    *("texture_upright", "texture_diagonal"),
)
# Waves of the barycentre's coordinates make nearby regions alike and distant ones unrelated.
_WAVES = {
    f"{wave.__name__}_{k}_pi_{axis}": (wave, k, axis)
    for wave in (np.sin, np.cos)
    for k in (1, 2)
    for axis in "xy"
}
NODE_LABELS = {
    "position_free": _POSITION_FREE,
    "paper": _PAPER,
    "full": (*_PAPER, *_WAVES, *SURROUNDINGS),
}

_FLAT_ENERGY = 1e-4


def measure_regions(
    colors: np.ndarray, grey: np.ndarray, leaves: np.ndarray, parents: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the named measurements of every node, from its leaves' sums alone."""
    height, width = leaves.shape
    unit = np.sqrt(leaves.size)
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, *axis, scale=1 / 2040) for axis in ((1, 0), (0, 1)))
    sums, boxes = _sum_pixels(colors, dx, dy, leaves, parents)
    sum_up_tree(sums, parents)
    area = sums[:, 0]
    x, y, xx, yy, xy, *color, squares, dxx, dyy, dxy = (sums[:, 1:] / area[:, None]).T
    # A pixel is a unit square, whose own second moment is 1/12.
    xx, yy, xy = xx - x * x + 1 / 12, yy - y * y + 1 / 12, xy - x * y
    skew = np.hypot(xx - yy, 2 * xy)
    perimeter = _perimeters(leaves, parents, *touching_pairs(leaves))
    energy = dxx + dyy + _FLAT_ENERGY
    return {
        "area": area / leaves.size,
        "log_area": np.log(area / leaves.size),
        "perimeter": perimeter / unit,
        "compactness": 4 * np.sqrt(area) / perimeter,
        "major_axis": np.sqrt((xx + yy + skew) / 2) / unit,
        "minor_axis": np.sqrt((xx + yy - skew) / 2) / unit,
        **{name: mean / 255 for name, mean in zip(_COLORS, color, strict=True)},
        "color_spread": np.sqrt(np.maximum(squares - np.square(color).sum(axis=0), 0)) / 255,
        "texture": np.sqrt(dxx + dyy),
        "texture_coherence": np.hypot(dxx - dyy, 2 * dxy) / energy,
        "x": (x + 0.5) / width,
        "y": (y + 0.5) / height,
        "left": boxes[:, 0] / width,
        "top": boxes[:, 1] / height,
        "right": (1 - boxes[:, 2]) / width,
        "bottom": (1 - boxes[:, 3]) / height,
        "moment_xx": xx / leaves.size,
        "moment_yy": yy / leaves.size,
        "moment_xy": xy / leaves.size,
        "texture_upright": (dxx - dyy) / energy,
        "texture_diagonal": 2 * dxy / energy,
    }


def label_nodes(measures: dict[str, np.ndarray], grey: np.ndarray, labels: str) -> np.ndarray:
    """Return the table whose columns are ``NODE_LABELS[labels]``."""
    columns = [measures[name] for name in NODE_LABELS[labels] if name in measures]
    if labels == "full":
        columns += [wave(k * np.pi * measures[axis]) for wave, k, axis in _WAVES.values()]
        columns.append(describe_surroundings(grey, measures["x"], measures["y"], measures["area"]))
    return np.column_stack(columns).astype(np.float32)


def label_edges(
    measures: dict[str, np.ndarray], edges: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Return the table whose columns are ``EDGE_LABELS``, for (parent, child) pairs of regions."""
    parents, children = edges.T
    step = {name: measures[name][children] - measures[name][parents] for name in (*_COLORS, *"xy")}
    columns = [
        np.sqrt(sum(step[name] ** 2 for name in _COLORS)),
        np.hypot(step["x"] * shape[1], step["y"] * shape[0]) / np.sqrt(shape[0] * shape[1]),
        measures["area"][children] / measures["area"][parents],
    ]
    return np.column_stack(columns).astype(np.float32)


@compiled
def _sum_pixels(
    colors: np.ndarray, dx: np.ndarray, dy: np.ndarray, leaves: np.ndarray, parents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each leaf's sums of the terms below, and each node's least x, y, -x and -y."""
    sums = np.zeros((len(parents) + 1, 13))
    boxes = np.full((len(parents) + 1, 4), np.inf)
    for row in range(leaves.shape[0]):
        for column in range(leaves.shape[1]):
            leaf, x, y = leaves[row, column], np.float64(column), np.float64(row)
            a, b = np.float64(colors[row, column, 0]), np.float64(colors[row, column, 1])
            c = np.float64(colors[row, column, 2])
            u, v = np.float64(dx[row, column]), np.float64(dy[row, column])
            squares = a * a + b * b + c * c
            terms = (1.0, x, y, x * x, y * y, x * y, a, b, c, squares, u * u, v * v, u * v)
            for i in range(13):
                sums[leaf, i] += terms[i]
            sides = (x, y, -x, -y)
            for i in range(4):
                boxes[leaf, i] = min(boxes[leaf, i], sides[i])
    for child in range(len(parents)):
        for i in range(4):
            boxes[parents[child], i] = min(boxes[parents[child], i], boxes[child, i])
    return sums, boxes


@compiled
def _perimeters(
    leaves: np.ndarray, parents: np.ndarray, pairs: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    perimeters = np.zeros(len(parents) + 1)
    for row in range(leaves.shape[0]):
        perimeters[leaves[row, 0]] += 1
        perimeters[leaves[row, -1]] += 1
    for column in range(leaves.shape[1]):
        perimeters[leaves[0, column]] += 1
        perimeters[leaves[-1, column]] += 1
    for child in range(len(parents)):
        perimeters[parents[child]] += perimeters[child]
    for i in range(len(pairs)):  # A border counts until its two sides have merged.
        low, high = pairs[i, 0], pairs[i, 1]
        while low < high:
            perimeters[low] += lengths[i]
            low, high = min(parents[low], high), max(parents[low], high)
    return perimeters
