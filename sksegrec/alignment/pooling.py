"""An order-free summary of an image's boundary points: their residuals round learned centres.

Alignment rewards long runs that match. Pooling adds the evidence of every point, at a small
part of the cost.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sksegrec.alignment.encoding import Encoder
from sksegrec.boundaries.bag import StringBag
from sksegrec.boundaries.descriptors import family_columns, tilt_matrix
from sksegrec.core.parallel import map_items
from sksegrec.kernel_methods.codebook import POINTS_A_CENTRE, fit_centres, pool_points
from sksegrec.kernel_methods.products import to_bytes
from sksegrec.kernel_methods.whitening import Projection, unit_rows

_SAMPLED_IMAGES = 250


@dataclass(frozen=True, eq=False)
class Codebook:
    """One family of cues: its projection at each tilt, and the centres in their common space."""

    projections: list[Projection]
    centres: np.ndarray


def fit_codebooks(
    bags: list[StringBag], encoder: Encoder, settings: Any, seed: int
) -> list[Codebook]:
    """Learn the codebooks that an `AlignmentKernel`'s parameters describe."""
    if encoder.paper or settings.pooling_weight == 0:
        return []
    angles = np.radians([-settings.tilt, settings.tilt] if settings.tilt else [0])
    tilts = [tilt_matrix(encoder.cues, encoder.cue_widths, angle) for angle in angles]
    bags = bags[:: -(-len(bags) // _SAMPLED_IMAGES)]
    sizes = settings.n_components, settings.n_centres
    fit = partial(_fit_codebook, bags, encoder, tilts, *sizes, seed)
    families = family_columns(encoder.cues, encoder.cue_widths)
    return list(map_items(fit, families, n_jobs=settings.n_jobs))


def _fit_codebook(
    bags: list[StringBag],
    encoder: Encoder,
    tilts: list[np.ndarray],
    n_components: int,
    n_centres: int,
    seed: int,
    columns: slice,
) -> Codebook:
    upright = encoder.fit_projection(encoder.sample(bags), columns, n_components)
    projections = [upright.after(tilt) for tilt in tilts]
    if np.array_equal(projections[0].matrix, projections[-1].matrix):
        projections = projections[:1]  # A map that is read at the point has no direction.
    n_points = len(projections) * sum(len(bag.points) for bag in bags)
    rows, poses = slice(0, None, max(n_points // (POINTS_A_CENTRE * n_centres), 1)), encoder.poses
    points = [
        encoder.project(projections, bag, poses[i % len(poses)], rows) for i, bag in enumerate(bags)
    ]
    return Codebook(projections, fit_centres(np.concatenate(points), n_centres, seed))


def pool_bag(encoder: Encoder, codebooks: list[Codebook], bag: StringBag) -> np.ndarray:
    """Return one int8 vector of all points, in every pose and tilt; codebooks weigh the same."""
    parts = [np.zeros(0, np.float32)]
    for book in codebooks:
        points = np.vstack([encoder.project(book.projections, bag, pose) for pose in encoder.poses])
        weights = np.resize(encoder.point_weights(bag), len(points))
        parts.append(unit_rows(pool_points(points, weights, book.centres)[None])[0])
    return to_bytes(np.concatenate(parts))
