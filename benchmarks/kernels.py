"""The compiled kernels against plain implementations and the machine's sgemm rate, on one core."""

import warnings

import numba
import numpy as np
from dtaidistance import dtw_ndim
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from benchmarks.measuring import best_time, timed
from benchmarks.protocols import caltech101, split
from sksegrec import SegmentationEnsemble, StringAlignment, make_boundary_pipeline
from sksegrec.segmentation.features import site_features


def mixture_loop(image, ensemble):
    features, rng = site_features(image).reshape(6, -1).T, np.random.default_rng(0)
    for n_modes in np.resize(ensemble.n_modes, ensemble.n_segmentations):
        mixture = GaussianMixture(
            n_modes, covariance_type="tied", max_iter=ensemble.em_steps, init_params="k-means++"
        )
        mixture.fit(features[rng.integers(len(features), size=ensemble.n_sites)]).predict(features)


def segmentation(paths):
    ensemble = SegmentationEnsemble(n_jobs=1).fit(paths)
    ours = best_time(lambda: ensemble.transform(paths)) / len(paths)
    with warnings.catch_warnings(action="ignore"):
        mixture_loop(ensemble.transform(paths[:1])[0].image, ensemble)  # Warm, as ours is.
        theirs = np.mean(
            [timed(mixture_loop, s.image, ensemble)[1] for s in ensemble.transform(paths)]
        )
    print(f"Ensemble {1e3 * ours:.1f} ms an image, the loop {theirs:.2f} s: {theirs / ours:.0f}x")


def cells_a_second(encoder, references, queries):
    panels, strings = encoder.pack_bags(references), [encoder.strings(bag) for bag in queries]
    cells = panels.lengths.sum() * sum(len(each.vectors) for each in strings)
    return cells / best_time(lambda: [panels.align(each) for each in strings]), panels


def cosine_alignment(paths):
    bags = make_boundary_pipeline()[:2].fit_transform(paths)
    encoder = StringAlignment().fit(bags[::8]).references_.encoder
    rate, panels = cells_a_second(encoder, bags, bags[::25])
    matrix = np.random.default_rng(0).random((3000, 3000), np.float32)
    sgemm = 2 * 3000**3 / best_time(lambda: matrix @ matrix)
    flops = 2 * panels.values.shape[1] * rate
    print(f"Cosine {rate / 1e9:.3f} G cells/s, {flops / sgemm:.0%} of {sgemm / 1e9:.0f} GFLOP/s")
    series = [np.float64(panels.unpack(np.array([s])).vectors) for s in range(300)]
    lengths = np.array([len(each) for each in series])
    cells = (lengths.sum() ** 2 - lengths @ lengths) / 2
    peer = cells / best_time(lambda: dtw_ndim.distance_matrix_fast(series, parallel=False))
    print(f"  dtaidistance's DTW {peer / 1e9:.4f} G cells/s")


@numba.njit(fastmath=True, error_model="numpy")
def plain_point_score(a, b):
    """Equation 1, given patches that are already standardised."""
    chi = texture = grey = np.float32(0)
    for k in range(60):
        chi += (a[k] - b[k]) ** 2 / (a[k] + b[k] + np.float32(1e-12))
        texture += a[60 + k] * b[60 + k]
        grey += a[120 + k] * b[120 + k]
    return 0.5 - (chi / 2 + 2 - abs(texture) - abs(grey)) / 3


@numba.njit(fastmath=True)
def plain_paper_alignment(first, second, first_laps, second_laps):
    """Equation 2 as a double loop. Each pair of points is scored once, for all laps."""
    scores = np.empty((len(first), len(second)), np.float32)
    for i in range(len(first)):
        for j in range(len(second)):
            scores[i, j] = plain_point_score(first[i], second[j])
    values = np.zeros((len(first) * first_laps + 1, len(second) * second_laps + 1), np.float32)
    for i in range(len(values) - 1):
        row = scores[i % len(first)]
        for j in range(values.shape[1] - 1):
            score = row[j if j < len(row) else j - len(row)]
            skip = max(values[i, j + 1], values[i + 1, j]) - 0.1
            values[i + 1, j + 1] = max(0, values[i, j] + score, skip)
    return values.max()


def paper_alignment(paths):
    bags = make_boundary_pipeline("paper_direct")[:2].fit_transform(paths)
    encoder = StringAlignment("paper").fit(bags[:2]).references_.encoder
    rate, _ = cells_a_second(encoder, bags, bags[::50])
    strings = [
        (np.c_[bag.descriptors[:, :60], encoder.embed(bag)[:, 60:]][bag.span(s)], 1 + int(closed))
        for bag in bags[::25]
        for s, closed in enumerate(bag.closed)
    ]
    seconds = best_time(
        lambda: [plain_paper_alignment(a, b, m, n) for a, m in strings for b, n in strings], 1
    )
    plain = sum(len(a) for a, _ in strings) ** 2 / seconds
    print(f"Paper {rate / 1e6:.0f} M cells/s, a loop {plain / 1e6:.1f} M: {rate / plain:.1f}x")


if __name__ == "__main__":
    paths, labels = caltech101()
    paths = paths[split(labels, 0)[0]]
    with threadpool_limits(1):
        segmentation(paths[::50])
        cosine_alignment(paths)
        paper_alignment(paths[::2])
