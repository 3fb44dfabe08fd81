"""The boundary map's F-measure on BSDS500, beside Canny's at its best setting.

Boundaries are thinned, and matched one to one with each person's within 0.75% of the diagonal.
One threshold serves all images (the benchmark's ODS).
"""

import cv2
import numpy as np
from scipy import ndimage, sparse
from scipy.io import loadmat
from scipy.sparse.csgraph import maximum_flow
from scipy.spatial import KDTree

from benchmarks.protocols import data_home
from sksegrec import SegmentationEnsemble


def largest_matching(left, right, n_left, n_right):
    """Tell which left vertices a maximum matching covers; as a flow it is found far sooner."""
    source, sink = n_left + n_right, n_left + n_right + 1
    tails = np.r_[np.full(n_left, source), left, n_left + np.arange(n_right)].astype(np.int32)
    heads = np.r_[np.arange(n_left), n_left + right, np.full(n_right, sink)].astype(np.int32)
    graph = sparse.csr_array((np.ones(len(tails), np.int32), (tails, heads)), (sink + 1,) * 2)
    return maximum_flow(graph, source, sink).flow[[source], :n_left].toarray()[0] > 0


def match_counts(found, drawings):
    """Return matched and total found pixels, then matched and total drawn pixels."""
    pixels = np.argwhere(found)
    tree, correct, recalled = KDTree(pixels), np.zeros(len(pixels), bool), 0
    for drawn in drawings:
        near = tree.sparse_distance_matrix(
            drawn, 0.0075 * np.hypot(*found.shape), output_type="ndarray"
        )
        matched = largest_matching(near["i"], near["j"], len(pixels), drawn.n)
        correct |= matched
        recalled += matched.sum()
    return correct.sum(), len(pixels), recalled, sum(drawn.n for drawn in drawings)


def f_measure(maps, truths):
    correct, found, recalled, drawn = np.sum(
        list(map(match_counts, maps, truths, strict=True)), axis=0
    )
    precision, recall = correct / found, recalled / drawn
    return 2 * precision * recall / (precision + recall)


def ridges(boundary_map, shape, sigma):
    """Enlarge the map, and keep the pixels that are highest across their ridge."""
    smooth = ndimage.gaussian_filter(cv2.resize(boundary_map, shape[::-1]), sigma)
    yy, xy, xx = (ndimage.gaussian_filter(smooth, 1, order) for order in ((2, 0), (1, 1), (0, 2)))
    across = np.arctan2(-2 * xy, yy - xx) / 2
    step, grid = np.array([np.sin(across), np.cos(across)]), np.indices(shape)
    sides = [
        ndimage.map_coordinates(smooth, grid + s * step, order=1, mode="nearest") for s in (1, -1)
    ]
    return smooth * (smooth > np.maximum(*sides))


def canny(image, sigma, high):
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)
    dx, dy = (np.int16(4 * sigma * cv2.Sobel(smooth, -1, d, 1 - d)) for d in (1, 0))
    return cv2.Canny(dx, dy, 0.5 * high, high, L2gradient=True) > 0


def load():
    paths = sorted((data_home() / "bsds500" / "images").glob("*.jpg"))
    people = [
        loadmat(p.parents[1] / "groundTruth" / f"{p.stem}.mat")["groundTruth"][0] for p in paths
    ]
    return paths, [[KDTree(np.argwhere(p["Boundaries"][0, 0])) for p in each] for each in people]


def best_of_ensemble(paths, truths, sigmas=(1, 2), thresholds=(0.25, 0.3, 0.4, 0.5, 0.6)):
    segmented, scores = SegmentationEnsemble().fit_transform(paths), []
    for sigma in sigmas:
        maps = [ridges(s.boundary_map, tuple(s.original_shape), sigma) for s in segmented]
        scores += [(f_measure([m > t for m in maps], truths), sigma, t) for t in thresholds]
    return max(scores)


def main():
    paths, truths = load()
    print(
        "boundary map: F = {:.3f} (sigma {}, threshold {})".format(*best_of_ensemble(paths, truths))
    )
    for name, flag in (("grey", cv2.IMREAD_GRAYSCALE), ("colour", cv2.IMREAD_COLOR)):
        images = [cv2.imread(str(path), flag) for path in paths]
        best = max(
            (f_measure([canny(image, sigma, high) for image in images], truths), sigma, high)
            for sigma in (2, 3, 4)
            for high in (400, 500, 600, 750, 900)
        )
        print("Canny, {}: F = {:.3f} (sigma {}, threshold {})".format(name, *best), flush=True)


if __name__ == "__main__":
    main()
