"""Split the training images' strings into foreground and background, by kernel mixtures."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sksegrec.alignment.encoding import Encoder
from sksegrec.alignment.panels import Strings
from sksegrec.alignment.references import References
from sksegrec.boundaries.bag import StringBag
from sksegrec.core.base import CacheFolder
from sksegrec.core.parallel import map_items
from sksegrec.core.ragged import offsets_of
from sksegrec.kernel_methods.mixture import Mixture, fit_mixture, leading_features

_STRINGS_A_MIXTURE = 2000


class Labelling(NamedTuple):
    """Each training image's strings, with their prior and fitted foreground probabilities."""

    strings: list[Strings]
    priors: list[np.ndarray]
    memberships: list[np.ndarray]
    n_iter: int


class _Image(NamedTuple):
    strings: Strings
    prior: np.ndarray
    mode: int


def label_strings(
    references: References,
    bags: list[StringBag],
    codes: np.ndarray,
    *,
    background: int,
    n_categories: int | None,
    n_components: int,
    max_iter: int,
    tol: float,
    seed: int,
    n_jobs: int | None,
    memory: CacheFolder,
) -> Labelling:
    """Run the kernel mixtures on the ``references``, which are the ``bags`` encoded.

    ``background`` is the code of the images without objects, or -1.
    """
    strings = [references.strings_of(image) for image in range(len(bags))]
    priors = [foreground_prior(bag) for bag in bags]
    counts = np.array([len(bag.lengths) for bag in bags])
    groups = _draw_groups(codes, counts, background, n_categories, seed)
    modes = np.where(codes == background, 0, codes + 1).tolist()
    mixtures = map_items(
        partial(_fit_group, references.encoder, n_components, max_iter, tol),
        [[_Image(strings[i], priors[i], modes[i]) for i in group] for group in groups],
        n_jobs=n_jobs,
        memory=memory,
    )
    memberships = [np.zeros(count) for count in counts]
    n_iter, converged = 1, True
    for group, mixture in zip(groups, mixtures, strict=True):
        parts = np.split(1 - mixture.memberships[:, 0], offsets_of(counts[group])[1:-1])
        for image, part in zip(group, parts, strict=True):
            memberships[image] = part
        n_iter, converged = max(n_iter, mixture.n_iter), converged and mixture.converged
    if not converged:
        message = f"EM did not converge in {max_iter} iterations. Raise max_iter or tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return Labelling(strings, priors, memberships, n_iter)


def foreground_prior(bag: StringBag) -> np.ndarray:
    """Return each string's probability of being foreground, before any label is seen."""
    means = np.add.reduceat(bag.objectness, bag.starts) / bag.lengths
    return 0.1 + 0.8 * means**2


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
    n_teams = max(len(categories) // n_categories, 1) if n_categories else 1
    for team in np.array_split(categories, n_teams):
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
        expected = np.outer(means[strings], means[strings]) / (means.mean() + 1e-12)
        scores[np.ix_(strings, strings)] = expected
    modes = np.repeat([image.mode for image in images], counts)
    start = (modes[:, None] == np.union1d(modes, [0])).astype(float)
    # A string belongs to its image's category or to the background, never to another category.
    foreground = np.concatenate([image.prior for image in images])
    priors = start * foreground[:, None]
    priors[:, 0] += 1 - foreground
    features = leading_features(scores, min(n_components, max(len(scores) // 16, 1)))
    start = start if start[:, 0].any() else priors
    return fit_mixture(features, start, priors, max_iter=max_iter, tol=tol)
