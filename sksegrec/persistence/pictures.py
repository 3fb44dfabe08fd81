"""Take the training pictures out of what is about to be saved."""

from dataclasses import replace

import numpy as np

from sksegrec.core.ragged import Ragged, Record

#: The fields in which records hold pixels.
PIXEL_FIELDS = ("image", "channels")


def without_pictures(value: object) -> object:
    """Return records whose pictures have their height and width, but no channels."""
    if isinstance(value, Ragged) and len(value):
        return Ragged(map(_blanked, value), len(value))
    return _blanked(value) if isinstance(value, Record) else value


def _blanked(record: Record) -> Record:
    pictures = {name: vars(record)[name] for name in PIXEL_FIELDS if name in vars(record)}
    blanks = {name: np.empty((*p.shape[:2], 0), p.dtype) for name, p in pictures.items()}
    return replace(record, **blanks)
