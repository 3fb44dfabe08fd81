"""Fit every cue's expert, on blocks of images that bound the time and the memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed

from sksegrec.classifier.experts import Expert, Lesson, Solution, centred_kernel, solve
from sksegrec.classifier.sketches import Sketch
from sksegrec.core.labels import join_groups
from sksegrec.core.parallel import count_workers, single_threaded_libraries
from sksegrec.kernel_methods.copies import find_copies

_MOST_THREADS = 4  # Each holds a few matrices.


class Examples(NamedTuple):
    """The distinct labelled images, in an order that depends on their content alone.

    ``rows`` are their indices among the images given, and ``of_row`` is the reverse.
    """

    rows: np.ndarray
    of_row: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    groups: np.ndarray


class Trained(NamedTuple):
    """The experts, and what each made of every example without that example's group."""

    experts: dict[str, Expert]
    scores: np.ndarray
    distances: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    references: np.ndarray


def distinct_examples(
    digests: list[str], codes: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> Examples:
    """Merge exact repeats into weights, and drop images of no weight, whose ``of_row`` is -1."""
    used = np.flatnonzero(weights)
    contents = np.unique(np.take(digests, used), return_inverse=True)[1]
    keys = contents * (codes.max() + 1) + codes[used]
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    of_row = np.full(len(codes), -1)
    of_row[used] = inverse
    joined, rows = join_groups(contents, groups[used])[first], used[first]
    return Examples(rows, of_row, codes[rows], np.bincount(inverse, weights[used]), joined)


def from_each_class(codes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return at most ``count`` random indices, drawn from the classes in turn."""
    order = np.random.default_rng(seed).permutation(len(codes))
    by_class = order[np.argsort(codes[order], kind="stable")]
    turns = np.arange(len(codes)) - np.searchsorted(codes[by_class], codes[by_class])
    return by_class[np.lexsort((np.argsort(order)[by_class], turns))][:count]


def blocks(codes: np.ndarray, limit: int) -> Iterator[np.ndarray]:
    """Share each class out among blocks of about ``limit``; every block learns a rare class."""
    if len(codes) <= limit:
        yield np.arange(len(codes))
        return
    classes = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    n_blocks, least = -(-len(codes) // limit), max(limit // (8 * len(classes)), 2)
    for block in range(n_blocks):
        parts = []
        for members in classes:
            start, stop = (len(members) * edge // n_blocks for edge in (block, block + 1))
            parts.append(members.take(range(start, max(stop, start + least)), mode="wrap"))
        yield np.unique(np.concatenate(parts))


def train_experts(
    features_of: Callable[[np.ndarray], dict[str, np.ndarray]],
    examples: Examples,
    limit: int,
    n_jobs: int | None,
) -> Trained:
    """Fit one ridge for each cue and block, and average the blocks' ridges.

    ``features_of`` takes rows to new arrays of their features.
    """
    n, all_blocks = len(examples.rows), list(blocks(examples.codes, limit))
    weights, groups = np.empty(n), np.empty(n, np.int64)
    sums: dict[str, list[np.ndarray]] = {}
    # The first block comes last, so that its images are the references.
    for number, block in reversed(list(enumerate(all_blocks))):
        features = features_of(examples.rows[block])
        means, kernels = zip(*in_threads(centred_kernel, features.values(), n_jobs), strict=True)
        lesson = _lesson(kernels, examples, block)
        weights[block], groups[block] = lesson.weights, lesson.groups + number * n
        fit = partial(_fit_cue, lesson, keep_sketch=number == 0)
        fits = in_threads(fit, zip(features.values(), means, kernels, strict=True), n_jobs)
        if not sums:
            scores = np.empty((len(features), n, lesson.targets.shape[1]))
            distances = np.empty((n, len(features)))
        for cue, (name, (solution, parts, _)) in enumerate(zip(features, fits, strict=True)):
            scores[cue, block], distances[block, cue] = solution.scores, solution.distances
            before = sums.get(name, [0] * len(parts))
            sums[name] = [a + b / len(all_blocks) for a, b in zip(before, parts, strict=True)]
        del features, kernels
    experts = {
        name: Expert.of(class_means, coef, intercept, sketch)
        for (name, (class_means, coef, intercept)), (*_, sketch) in zip(
            sums.items(), fits, strict=True
        )
    }
    groups = join_groups(groups, examples.groups) if examples.groups.any() else groups
    return Trained(experts, scores, distances, weights, groups, all_blocks[0])


def _lesson(kernels: tuple[np.ndarray, ...], examples: Examples, block: np.ndarray) -> Lesson:
    """Find the near-copies with all cues alike, so that they are left out together."""
    summed = np.zeros(kernels[0].shape)
    for kernel in kernels:
        summed += kernel / max(kernel.diagonal().mean(), 1e-30)
    codes = examples.codes[block]
    copies = find_copies(summed, codes)
    groups = join_groups(copies, examples.groups[block])
    # Images that are all one group can only be left out one at a time.
    groups = groups if groups.any() else np.arange(len(block))
    return Lesson.of(codes, examples.weights[block], copies, groups)


def _fit_cue(
    lesson: Lesson, data: tuple[np.ndarray, np.ndarray, np.ndarray], *, keep_sketch: bool
) -> tuple[Solution, list[np.ndarray], Sketch]:
    """Return the solution; the class means, coefficients and intercept; and the sketch."""
    centred, mean, kernel = data
    solution = solve(kernel, lesson)
    means, coef = np.split(np.hstack([lesson.members, solution.dual], dtype="f4").T @ centred, 2)
    parts = [means + mean, coef, solution.intercept - coef @ mean]
    return solution, parts, Sketch.of(centred if keep_sketch else centred[:0], mean)


def in_threads[T](
    function: Callable[..., T], items: Iterable[object], n_jobs: int | None
) -> list[T]:
    """Map over large arrays in this process, whatever the backend."""
    with single_threaded_libraries():
        workers = min(count_workers(n_jobs), cpu_count(), _MOST_THREADS)
        return Parallel(workers, require="sharedmem")(map(delayed(function), items))
