"""Split training segments into foreground and background, and keep the best as prototypes."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sksegrec.alignment.encoding import Encoder, fit_encoder
from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.landmarks import choose_landmarks
from sksegrec.alignment.panels import Panels, Strings
from sksegrec.boundaries.bag import StringBag
from sksegrec.core.base import draw_seed
from sksegrec.core.parallel import map_items, single_threaded_libraries
from sksegrec.core.ragged import Ragged, offsets_of
from sksegrec.kernel_methods.mixture import Mixture, fit_mixture, leading_features

MAX_LEARNING_IMAGES = 1000
_STRINGS_A_MIXTURE = 2000
# Choosing the foreground must cost much less than the alignments that it saves.
_COARSE_STRIDE = 7


@dataclass(frozen=True, eq=False)
class Prototypes:
    """The best strings of each training image, in image order, with their image's class code."""

    encoder: Encoder
    panels: Panels
    images: np.ndarray
    strings: np.ndarray
    codes: np.ndarray


class Labelling(NamedTuple):
    """The training images used, and their strings' prior and fitted foreground probabilities."""

    images: np.ndarray
    priors: list[np.ndarray]
    memberships: list[np.ndarray]
    n_iter: int
    background: int


class _Image(NamedTuple):
    strings: Strings
    prior: np.ndarray
    mode: int


def learn_prototypes(
    bags: Ragged[StringBag], classes: np.ndarray, codes: np.ndarray, settings: Any
) -> tuple[Prototypes, Labelling]:
    """Run the kernel mixtures that a `KernelGMMForeground`'s parameters describe."""
    settings._validate_params()
    alignment = settings.alignment or AlignmentKernel(stride=_COARSE_STRIDE)
    alignment._validate_params()
    background = _background_code(settings.background_label, classes)
    seed = draw_seed(settings.random_state)
    used = choose_landmarks(codes, max(MAX_LEARNING_IMAGES, len(classes)), seed)
    chosen, codes = list(bags if len(used) == len(bags) else bags[used]), codes[used]
    with single_threaded_libraries():
        encoder = fit_encoder(chosen, alignment)
    strings = list(map_items(encoder.strings, chosen, n_jobs=settings.n_jobs))
    priors = [foreground_prior(bag) for bag in chosen]
    counts = np.array([len(bag.lengths) for bag in chosen])
    groups = _draw_groups(codes, counts, background, settings.n_categories, seed)
    modes = np.where(codes == background, 0, codes + 1).tolist()
    mixtures = map_items(
        partial(_fit_group, encoder, settings.n_components, settings.max_iter, settings.tol),
        [[_Image(strings[i], priors[i], modes[i]) for i in group] for group in groups],
        n_jobs=settings.n_jobs,
        memory=settings.memory,
    )
    memberships = [np.zeros(count) for count in counts]
    n_iter, converged = 1, True
    for group, mixture in zip(groups, mixtures, strict=True):
        parts = np.split(1 - mixture.memberships[:, 0], offsets_of(counts[group])[1:-1])
        for image, part in zip(group, parts, strict=True):
            memberships[image] = part
        n_iter, converged = max(n_iter, mixture.n_iter), converged and mixture.converged
    if not converged:
        message = f"EM did not converge in {settings.max_iter} iterations. Raise max_iter or tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    # Most memberships are near 0 or 1, so salience ranks the segments that are surely foreground.
    best = [
        np.argsort(-(membership + 0.05) * bag.salience, kind="stable")[: settings.n_prototypes]
        for membership, bag in zip(memberships, chosen, strict=True)
    ]
    owners = np.repeat(np.arange(len(best)), [len(indices) for indices in best])
    panels = encoder.pack(Strings.concatenate(list(map(Strings.take, strings, best))))
    return (
        Prototypes(encoder, panels, used[owners], np.concatenate(best), codes[owners]),
        Labelling(used, priors, memberships, n_iter, background),
    )


def foreground_prior(bag: StringBag) -> np.ndarray:
    """Return each string's probability of being foreground, before any label is seen."""
    means = np.add.reduceat(bag.objectness, offsets_of(bag.lengths)[:-1]) / bag.lengths
    return 0.1 + 0.8 * means**2


def _background_code(label: Any, classes: np.ndarray) -> int:
    if label is None:
        return -1
    if label not in classes.tolist():
        raise ValueError(f"background_label={label!r} is not in y, which has {classes.tolist()}.")
    return classes.tolist().index(label)


def _draw_groups(
    codes: np.ndarray, counts: np.ndarray, background: int, n_categories: int | None, seed: int
) -> list[np.ndarray]:
    """Return each mixture's images: a few random categories, and a category's worth of background.

    Large groups are split by image, so that no matrix outgrows about 2,000 strings.
    """
    rng = np.random.default_rng(seed)
    categories = rng.permutation(np.setdiff1d(codes, [background]))
    spare = np.flatnonzero(codes == background)
    groups = []
    for team in np.array_split(categories, max(len(categories) // (n_categories or len(codes)), 1)):
        images = np.concatenate([rng.permutation(np.flatnonzero(codes == code)) for code in team])
        images = np.concatenate([images, rng.permutation(spare)[: len(images) // len(team)]])
        n_parts = min(-(-counts[images].sum() // _STRINGS_A_MIXTURE), len(images))
        groups += [images[part::n_parts] for part in range(n_parts)]
    return groups


def _fit_group(
    encoder: Encoder, n_components: int, max_iter: int, tol: float, images: list[_Image]
) -> Mixture:
    counts = [len(image.prior) for image in images]
    panels = encoder.pack(Strings.concatenate([image.strings for image in images]))
    scores = panels.normalised_scores()
    # Overlapping strings of one image would make each image a cluster of its own.
    means = scores.mean(axis=0)
    for strings in np.split(np.arange(len(scores)), offsets_of(counts)[1:-1]):
        scores[np.ix_(strings, strings)] = np.outer(means[strings], means[strings]) / (
            means.mean() + 1e-12
        )
    modes = np.repeat([image.mode for image in images], counts)
    start = (modes[:, None] == np.union1d(modes, [0])).astype(float)
    # A string belongs to its image's category or to the background, never to another category.
    foreground = np.concatenate([image.prior for image in images])
    priors = start * foreground[:, None]
    priors[:, 0] += 1 - foreground
    features = leading_features(scores, min(n_components, max(len(scores) // 16, 1)))
    start = start if start[:, 0].any() else priors
    return fit_mixture(features, start, priors, max_iter=max_iter, tol=tol)
