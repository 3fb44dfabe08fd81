"""Fit our own cues on a sample of pictures, which share their maps and are measured once."""

from collections.abc import Callable
from functools import partial
from itertools import batched

import numpy as np

from sksegrec.classifier.describing import blaming
from sksegrec.classifier.training import in_threads
from sksegrec.core.base import CacheFolder
from sksegrec.core.cache import Entry, fingerprint
from sksegrec.cues.base import Cue
from sksegrec.image.objectness import Objectness
from sksegrec.image.picture import Picture, View

_CUES_AT_ONCE = 16  # Their measurements of the whole sample are held.

#: A fitted cue, and its features of the sample.
type Learned = tuple[Cue, list[np.ndarray]]


def fit_cues(
    cues: dict[str, Cue],
    objectness: Objectness,
    sample: dict[int, Picture],
    memory: CacheFolder,
    n_jobs: int | None,
) -> dict[str, Learned]:
    """Fit the cues on the pictures of some rows, or find them in the cache."""
    view = objectness.viewing_function()
    sample_key = memory and fingerprint(view, list(sample.values()))
    entries: dict[str, Entry[Learned]] = {}
    for name, cue in cues.items():
        with blaming(name):
            cue._validate_params()
        is_repeatable = getattr(cue, "random_state", 0) is not None
        key = partial(tuple, (sample_key, cue.cache_key()))
        entries[name] = Entry(memory if is_repeatable else None, key)
    learned = {name: found for name, entry in entries.items() if (found := entry.read())}
    # The channels' cues are listed first, and share no maps with the others.
    missing = [name for name in reversed(cues) if name not in learned]
    for names in batched(missing, _CUES_AT_ONCE, strict=False):
        some = {name: cues[name] for name in names}
        measured = in_threads(partial(_measure, view, some), sample.items(), n_jobs)
        results = in_threads(partial(_learn, some, measured), names, n_jobs)
        for name, result in zip(names, results, strict=True):
            learned[name] = result
            entries[name].write(result)
    return learned


def _measure(
    view: Callable[[Picture], View], cues: dict[str, Cue], numbered: tuple[int, Picture]
) -> dict[str, object]:
    row, picture = numbered
    seen, measured = view(picture), {}
    for name, cue in cues.items():
        with blaming(name, f"Image {row}: "):
            measured[name] = cue.measure(seen)
    return measured


def _learn(cues: dict[str, Cue], measured: list[dict[str, object]], name: str) -> Learned:
    with blaming(name):
        return cues[name], cues[name].learn([each.pop(name) for each in measured])
