"""The finest segmentation: k-means on colours, connected components, specks absorbed."""

import numpy as np
from skimage.measure import label

from sksegrec.core.jit import compiled

_MAX_ITERATIONS = 12
_FULL_TEXTURE = 16.0
_FAR_APART = 1e4


def count_clusters(colors: np.ndarray, fewest: int, most: int) -> int:
    """Return K, which rises with the mean step in the first channel between adjacent pixels."""
    channel = colors[:, :, 0].astype(np.int16)
    steps = sum(int(np.abs(np.diff(channel, axis=axis)).sum()) for axis in (0, 1))
    texture = steps / (2 * channel.size)
    return fewest + round((most - fewest) * min(texture / _FULL_TEXTURE, 1))


def cluster_colors(colors: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return each pixel's cluster among uint8 (H, W, 3) colours."""
    cells, means, counts = _histogram(colors.reshape(-1, 3))
    return _kmeans(means, counts, n_clusters)[cells].reshape(colors.shape[:2])


def find_leaves(
    colors: np.ndarray, labels: np.ndarray, min_area: int, inside: np.ndarray | None = None
) -> np.ndarray:
    """Number the connected regions of ``labels``; none is under ``min_area`` pixels.

    The outline of the boolean mask ``inside`` cuts them, and specks stay on their side if they can.
    """
    if inside is not None:
        labels, colors = 2 * labels + inside, colors + _FAR_APART * inside[:, :, None]
    regions = label(labels + 1, connectivity=1).ravel().astype(np.int64) - 1
    _absorb_specks(
        regions, int(regions.max()) + 1, colors.reshape(-1, 3), colors.shape[1], min_area
    )
    return regions.reshape(labels.shape)


@compiled
def _histogram(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pool colours that differ only in their last two bits, so that k-means has few points."""
    table = np.zeros(1 << 18, np.int32)
    cells = np.empty(len(pixels), np.int64)
    means = np.zeros((len(pixels), 3))
    counts = np.zeros(len(pixels))
    n_cells = 0
    for i in range(len(pixels)):
        key = np.int64(0)
        for channel in range(3):
            key = key * 64 + np.int64(pixels[i, channel]) // 4
        if table[key] == 0:
            n_cells += 1
            table[key] = n_cells
        cell = cells[i] = table[key] - 1
        counts[cell] += 1
        for channel in range(3):
            means[cell, channel] += pixels[i, channel]
    for cell in range(n_cells):
        for channel in range(3):
            means[cell, channel] /= counts[cell]
    return cells, means[:n_cells], counts[:n_cells]


@compiled
def _distance(first: np.ndarray, i: int, second: np.ndarray, j: int) -> float:
    return (
        (first[i, 0] - second[j, 0]) ** 2
        + (first[i, 1] - second[j, 1]) ** 2
        + (first[i, 2] - second[j, 2]) ** 2
    )


@compiled
def _kmeans(points: np.ndarray, weights: np.ndarray, n_clusters: int) -> np.ndarray:
    """Run Lloyd's algorithm; each start is the point that k-means++ would most likely draw."""
    centres = np.zeros((n_clusters, 3))
    nearest = np.full(len(points), 1e6)
    for k in range(n_clusters):
        start = 0
        for i in range(len(points)):
            if weights[i] * nearest[i] > weights[start] * nearest[start]:
                start = i
        for channel in range(3):
            centres[k, channel] = points[start, channel]
        for i in range(len(points)):
            nearest[i] = min(nearest[i], _distance(points, i, centres, k))
    clusters = np.zeros(len(points), np.int64)
    for _ in range(_MAX_ITERATIONS):
        sums = np.zeros((n_clusters, 4))
        for i in range(len(points)):
            best, least = 0, np.inf
            for k in range(n_clusters):
                distance = _distance(points, i, centres, k)
                if distance < least:
                    best, least = k, distance
            clusters[i] = best
            sums[best, 3] += weights[i]
            for channel in range(3):
                sums[best, channel] += weights[i] * points[i, channel]
        for k in range(n_clusters):
            if sums[k, 3] > 0:
                for channel in range(3):
                    centres[k, channel] = sums[k, channel] / sums[k, 3]
    return clusters


@compiled
def _find(links: np.ndarray, item: int) -> int:
    while links[item] != item:
        links[item] = links[links[item]]
        item = links[item]
    return item


@compiled
def _join(links: np.ndarray, first: int, second: int) -> None:
    first, second = _find(links, first), _find(links, second)
    links[max(first, second)] = min(first, second)


@compiled
def _renumber(links: np.ndarray, regions: np.ndarray) -> int:
    """Replace ``regions`` by consecutive numbers of their sets, and return how many there are."""
    count = 0
    for item in range(len(links)):  # A link never points to a later item.
        if links[item] == item:
            links[item] = count
            count += 1
        else:
            links[item] = links[links[item]]
    for i in range(len(regions)):
        regions[i] = links[regions[i]]
    return count


@compiled
def _absorb_specks(
    regions: np.ndarray, count: int, pixels: np.ndarray, width: int, min_area: int
) -> None:
    size, before = len(regions), -1
    # Every speck joins its most similar neighbour at once, so each round halves their number.
    while count != before:
        areas, means = np.zeros(count), np.zeros((count, 3))
        for i in range(size):
            areas[regions[i]] += 1
            for channel in range(3):
                means[regions[i], channel] += pixels[i, channel]
        for region in range(count):
            for channel in range(3):
                means[region, channel] /= areas[region]
        hosts, least = np.arange(count), np.full(count, np.inf)
        for row in range(0, size, width):
            for i in range(row, row + width):
                for j in (max(i - 1, row), i - width if row else i):
                    a, b = regions[i], regions[j]
                    if a != b and min(areas[a], areas[b]) < min_area:
                        distance = _distance(means, a, means, b)
                        if distance < least[a]:
                            hosts[a], least[a] = b, distance
                        if distance < least[b]:
                            hosts[b], least[b] = a, distance
        links = np.arange(count)
        for region in range(count):
            if areas[region] < min_area:
                _join(links, region, hosts[region])
        count, before = _renumber(links, regions), count
