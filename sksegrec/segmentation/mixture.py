"""Shared-covariance Gaussian mixtures with relevance detection, and the labellings they give.

Arrays are channel-major, so every inner loop runs over sites and vectorises. A fitted mixture is
one linear score a mode: row k of ``scores`` holds its weights, then its bias.
"""

import numpy as np

from sksegrec.core.jit import compiled, vectorised

_RIDGE = 1e-3
_CONVERGED_SHIFT = 1e-2
_TILE = 512


@compiled
def fit_mixtures(
    features: np.ndarray,
    draws: np.ndarray,
    n_modes: np.ndarray,
    penalty: float,
    max_iter: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit one mixture for each row of ``draws``, uniform numbers that pick its sites.

    Returns the scores, (n_fits, max modes, d + 1), and the feature relevances, (n_fits, d).
    """
    d, n_pixels = features.shape
    n_fits, n_sites = draws.shape
    most_modes = 1
    for count in n_modes:  # numba's own max takes half a second to compile.
        most_modes = max(most_modes, count)
    scores = np.zeros((n_fits, most_modes, d + 1), np.float32)
    relevances = np.empty((n_fits, d))
    sites = np.empty((d, n_sites), np.float32)
    for fit in range(n_fits):
        for site in range(n_sites):
            pixel = int(draws[fit, site] * n_pixels)
            for i in range(d):
                sites[i, site] = features[i, pixel]
        _fit(sites, penalty, max_iter, scores[fit, : n_modes[fit]], relevances[fit])
    return scores, relevances


@vectorised
def _dot(first: np.ndarray, second: np.ndarray) -> np.floating:
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@vectorised
def _fit(
    sites: np.ndarray, penalty: float, max_iter: int, scores: np.ndarray, relevance: np.ndarray
) -> None:
    """Run EM. Its M-step is LDA by optimal scoring, with a group lasso over the features."""
    d, n = sites.shape
    k = len(scores)
    ones, scratch = np.ones(n, np.float32), np.empty(n, np.float32)
    centre, total = np.empty(d), np.empty((d, d))
    for i in range(d):
        centre[i] = _dot(sites[i], ones) / n
        for j in range(i + 1):
            total[i, j] = _dot(sites[i], sites[j]) / n - centre[i] * centre[j]
        relevance[i] = 1 / d
    membership = np.empty((k, n), np.float32)
    _start(sites, scores, membership, scratch)
    weights, means = np.empty(k), np.zeros((k, d))
    matrix, solved = np.empty((d, d)), np.empty((k, d))
    for _ in range(max_iter):
        shift = 0.0
        for mode in range(k):
            weights[mode] = _dot(membership[mode], ones) / n + 1e-9
            for i in range(d):
                mean = _dot(membership[mode], sites[i]) / (n * weights[mode]) - centre[i]
                shift = max(shift, abs(mean - means[mode, i]))
                means[mode, i] = mean
        # Optimal scoring's coefficients have these row norms whatever the rotation of the scores.
        _penalise(total, relevance, penalty, matrix)
        _solve(matrix, means, solved)
        norm = 0.0
        for i in range(d):
            square = 1e-12
            for mode in range(k):
                square += weights[mode] * solved[mode, i] ** 2
            relevance[i] = np.sqrt(square)
            norm += relevance[i]
        for i in range(d):
            relevance[i] /= norm
        # Distances in the discriminant space are Mahalanobis ones of the penalised within-scatter.
        _penalise(total, relevance, penalty, matrix)
        for mode in range(k):
            for i in range(d):
                for j in range(i + 1):
                    matrix[i, j] -= weights[mode] * means[mode, i] * means[mode, j]
        _solve(matrix, means, solved)
        for mode in range(k):
            bias = np.log(weights[mode])
            for i in range(d):
                scores[mode, i] = solved[mode, i]
                bias -= solved[mode, i] * (0.5 * means[mode, i] + centre[i])
            scores[mode, d] = bias
        if shift < _CONVERGED_SHIFT:
            break
        _expect(sites, scores, membership, scratch)


@vectorised
def _start(
    sites: np.ndarray, scores: np.ndarray, membership: np.ndarray, scratch: np.ndarray
) -> None:
    """Assign each site to its nearest k-means++ seed. The sites are already in random order."""
    d, n = sites.shape
    nearest = np.full(n, np.inf, np.float32)
    seed = 0
    for mode in range(len(scores)):
        scratch[:] = 0
        scores[mode, d] = 0
        for i in range(d):
            value = sites[i, seed]
            scores[mode, i] = 100 * value
            scores[mode, d] -= 50 * value * value
            for site in range(n):
                scratch[site] += (sites[i, site] - value) ** 2
        mass = np.float32(0)
        for site in range(n):
            nearest[site] = min(nearest[site], scratch[site])
            mass += nearest[site]
        remaining = mass * ((0.5 + 0.618034 * mode) % 1)
        for seed in range(n):
            remaining -= nearest[seed]
            if remaining <= 0:
                break
    _expect(sites, scores, membership, scratch)


@compiled
def _penalise(total: np.ndarray, relevance: np.ndarray, penalty: float, out: np.ndarray) -> None:
    d = len(relevance)
    for i in range(d):
        for j in range(i):
            out[i, j] = total[i, j]
        out[i, i] = total[i, i] + _RIDGE + penalty / (d * relevance[i])


@compiled
def _solve(matrix: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Solve by Cholesky, in place on the lower triangle; LAPACK's call costs more at 6x6."""
    d = len(matrix)
    for i in range(d):
        for j in range(i + 1):
            value = matrix[i, j]
            for p in range(j):
                value -= matrix[i, p] * matrix[j, p]
            matrix[i, j] = 1 / np.sqrt(max(value, 1e-9)) if i == j else value * matrix[j, j]
    for i in range(d):
        for row in range(len(rows)):
            value = rows[row, i]
            for p in range(i):
                value -= matrix[i, p] * out[row, p]
            out[row, i] = value * matrix[i, i]
    for i in range(d - 1, -1, -1):
        for row in range(len(rows)):
            value = out[row, i]
            for p in range(i + 1, d):
                value -= matrix[p, i] * out[row, p]
            out[row, i] = value * matrix[i, i]


@vectorised
def _score(features: np.ndarray, start: int, w: np.ndarray, out: np.ndarray) -> None:
    """Evaluate one mode's score; the six features are spelled out to stay in registers."""
    stop = start + len(out)
    a, b, c = features[0, start:stop], features[1, start:stop], features[2, start:stop]
    d, e, f = features[3, start:stop], features[4, start:stop], features[5, start:stop]
    wa, wb, wc, wd, we, wf, bias = w[0], w[1], w[2], w[3], w[4], w[5], w[6]
    for i in range(len(out)):
        out[i] = bias + wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i] + we * e[i] + wf * f[i]


@vectorised
def _expect(
    sites: np.ndarray, scores: np.ndarray, membership: np.ndarray, scratch: np.ndarray
) -> None:
    k, n = membership.shape
    scratch[:] = -np.inf
    for mode in range(k):
        row = membership[mode]
        _score(sites, np.int64(0), scores[mode], row)
        for site in range(n):
            scratch[site] = row[site] if row[site] > scratch[site] else scratch[site]
    for mode in range(k):
        row = membership[mode]
        for site in range(n):
            # exp(x) as exp(x / 16) ** 16 by Taylor's series, since libm's exp does not vectorise.
            x = (row[site] - scratch[site]) * np.float32(1 / 16)
            x = x if x > np.float32(-1) else np.float32(-1)
            x = np.float32(1) + x * (np.float32(1) + x * (np.float32(0.5) + x * np.float32(1 / 6)))
            x *= x
            x *= x
            x *= x
            row[site] = x * x
    scratch[:] = 0
    for mode in range(k):
        for site in range(n):
            scratch[site] += membership[mode, site]
    for site in range(n):
        scratch[site] = np.float32(1) / scratch[site]
    for mode in range(k):
        for site in range(n):
            membership[mode, site] *= scratch[site]


@vectorised
def label_sites(features: np.ndarray, scores: np.ndarray, n_modes: np.ndarray) -> np.ndarray:
    """Give each site its most probable mode under each mixture, as (n_fits, n_sites) uint8."""
    n = features.shape[1]
    labels = np.empty((len(scores), n), np.uint8)
    value, best = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    winner = np.empty(_TILE, np.int32)
    for start in range(0, n, _TILE):
        count = min(_TILE, n - start)
        for fit in range(len(scores)):
            _score(features, start, scores[fit, 0], best[:count])
            winner[:] = 0
            for mode in range(1, n_modes[fit]):
                _score(features, start, scores[fit, mode], value[:count])
                for i in range(count):
                    # Arithmetic, not a branch: a conditional store is very slow on some CPUs.
                    winner[i] = max(winner[i], np.int32(mode * (value[i] > best[i])))
                    best[i] = max(value[i], best[i])
            row = labels[fit, start : start + count]
            for i in range(count):
                row[i] = winner[i]
    return labels
