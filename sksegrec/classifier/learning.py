"""Fit our own cues on a sample of pictures, which share their maps and are measured once."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sksegrec.classifier.describing import blaming
from sksegrec.classifier.training import in_threads
from sksegrec.core.base import CacheFolder
from sksegrec.core.cache import cached, fingerprint, is_cached
from sksegrec.cues.base import Cue
from sksegrec.image.objectness import Objectness
from sksegrec.image.picture import Picture, View

_CUES_AT_ONCE = 16  # Their measurements of the whole sample are held.


def fit_cues(
    cues: dict[str, Cue],
    objectness: Objectness,
    sample: list[Picture],
    memory: CacheFolder,
    n_jobs: int | None,
) -> Iterator[tuple[str, Cue, list[np.ndarray]]]:
    """Yield each cue's name, the fitted cue and its features of the sample."""
    for name, cue in cues.items():
        with blaming(name):
            cue._validate_params()
    view = objectness.viewing_function()
    sample_key = memory and fingerprint(view, sample)
    keys = {name: (sample_key, cue.cache_key()) for name, cue in cues.items()}
    # A cue without a seed is to learn other centres each time.
    folders = {
        name: None if getattr(cue, "random_state", 0) is None else memory
        for name, cue in cues.items()
    }

    def fit(measured: list[dict[str, object]], name: str) -> tuple[Cue, list[np.ndarray]]:
        def learn() -> tuple[Cue, list[np.ndarray]]:
            measurements = [
                # A damaged entry of the cache has not been measured for.
                (each if name in each else _measure(view, {name: cues[name]}, picture)).pop(name)
                for each, picture in zip(measured, sample, strict=True)
            ]
            with blaming(name):
                return cues[name], cues[name].learn(measurements)

        return cached(folders[name], lambda: keys[name], learn)

    names = list(cues)[::-1]  # The channels' cues come first, and share no maps with the others.
    for start in range(0, len(names), _CUES_AT_ONCE):
        some = names[start : start + _CUES_AT_ONCE]
        needed = {name: cues[name] for name in some if not is_cached(folders[name], keys[name])}
        measured = in_threads(partial(_measure, view, needed), sample, n_jobs)
        for name, result in zip(
            some, in_threads(partial(fit, measured), some, n_jobs), strict=True
        ):
            yield name, *result


def _measure(
    view: Callable[[Picture], View], cues: dict[str, Cue], picture: Picture
) -> dict[str, object]:
    seen, measured = view(picture) if cues else View(picture), {}
    for name, cue in cues.items():
        with blaming(name):
            measured[name] = cue.measure(seen)
    return measured
