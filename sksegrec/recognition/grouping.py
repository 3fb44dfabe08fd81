"""Top-down grouping: merge the parts whose composition is most telling of a category."""

from functools import partial
from itertools import chain

import numpy as np
from scipy.spatial.distance import cdist

from sksegrec.core.parallel import map_items
from sksegrec.kernel_methods.codebook import soft_codes
from sksegrec.kernel_methods.whitening import unit_rows
from sksegrec.recognition.subcurves import Parts

_REACH = (0.06, 0.3)
_MERGED_SHARE = 0.8


def _neighbours(positions: np.ndarray) -> np.ndarray:
    """Tell which pairs of parts lie near enough to compose, yet do not coincide."""
    distances = cdist(positions, positions)
    return (distances > _REACH[0]) & (distances < _REACH[1])


def cooccurrence(parts: Parts, codebook: np.ndarray) -> np.ndarray:
    """Return the distribution of word pairs among one image's neighbouring parts."""
    codes = soft_codes(parts.vectors, codebook)
    counts = codes.T @ _neighbours(parts.positions).astype(np.float32) @ codes
    return counts / max(counts.sum(), 1e-12)


def compose(
    leaves: Parts, codebook: np.ndarray, statistics: np.ndarray, depth: int
) -> tuple[Parts, Parts]:
    """Group ``depth`` times, given the (n_classes, words, words) co-occurrence ``statistics``.

    Returns the compositions, described by their upper and lower constituent side by side, and
    the hierarchy of parts: the leaves, then each composition as the mean of its constituents.
    """
    floor = np.float32(0.1 / statistics[0].size)
    level, levels = leaves, [leaves]
    vectors = [np.zeros((0, 2 * leaves.vectors.shape[1]), np.float32)]
    for _ in range(depth):
        codes = soft_codes(level.vectors, codebook)
        best = total = np.zeros((len(codes), len(codes)), np.float32)
        for table in statistics:
            likelihood = codes @ table @ codes.T + floor
            best, total = np.maximum(best, likelihood), total + likelihood
        pairs = _greedy_pairs(best / total * _neighbours(level.positions))
        if not len(pairs):
            break
        pairs = np.take_along_axis(pairs, level.positions[pairs, 1].argsort(axis=1), axis=1)
        constituents = level.vectors[pairs]
        vectors.append(constituents.reshape(len(pairs), -1) * np.float32(0.5**0.5))
        level = Parts(unit_rows(constituents.sum(axis=1)), level.positions[pairs].mean(axis=1))
        levels.append(level)
    hierarchy = Parts(*map(np.vstack, zip(*levels, strict=True)))
    return Parts(np.vstack(vectors), hierarchy.positions[len(leaves.vectors) :]), hierarchy


def _greedy_pairs(posterior: np.ndarray) -> np.ndarray:
    """Take the pair with the highest posterior, then the best of the unused parts, and so on."""
    pairs = []
    for _ in range(int(_MERGED_SHARE * len(posterior) / 2 + 0.5)):
        pair = list(divmod(int(posterior.argmax()), len(posterior)))
        if posterior[pair[0], pair[1]] <= 0:
            break
        pairs.append(pair)
        posterior[pair] = posterior[:, pair] = 0
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def learn_grouping(
    leaves: list[Parts],
    codes: np.ndarray,
    groups: np.ndarray,
    words: np.ndarray,
    depth: int,
    n_jobs: int | None,
) -> tuple[list[Parts], np.ndarray]:
    """Return the training images' compositions, and each class's co-occurrence statistics.

    These are estimated from the subcurves, and after grouping once more from all parts.
    """
    sizes, hierarchies = np.bincount(codes), leaves
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    places = np.argsort(np.concatenate(members))
    for _ in range(2):
        sums = np.zeros((len(sizes), len(words), len(words)), np.float32)
        tables = map_items(partial(cooccurrence, codebook=words), hierarchies, n_jobs=n_jobs)
        for table, code in zip(tables, codes, strict=True):
            sums[code] += table
        regroup = partial(_compose_without_own, words, sums, sizes, depth)
        teams = [[(leaves[i], hierarchies[i], codes[i]) for i in rows] for rows in members]
        grouped = list(chain.from_iterable(map_items(regroup, teams, n_jobs=n_jobs)))
        grouped = [grouped[place] for place in places]
        hierarchies = [hierarchy for _, hierarchy in grouped]
    return [parts for parts, _ in grouped], sums / sizes[:, None, None].astype(np.float32)


def _compose_without_own(
    words: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    depth: int,
    images: list[tuple[Parts, Parts, int]],
) -> list[tuple[Parts, Parts]]:
    """Group a training image and its copies as new ones: their own counts must not steer them."""
    sums, sizes = sums.copy(), sizes.copy()
    for _, hierarchy, code in images:
        sums[code] = np.maximum(sums[code] - cooccurrence(hierarchy, words), 0)
        sizes[code] -= 1
    sums /= np.maximum(sizes, 1)[:, None, None].astype(np.float32)
    return [compose(leaves, words, sums, depth) for leaves, _, _ in images]
