"""An order-free summary of an image's boundary points: their residuals round learned centres.

Alignment rewards long runs that match. Pooling adds the evidence of every point, at a small
part of the cost.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksegrec.alignment.points import POINT_CONSTRAINTS, PointEncoder, layout_of
from sksegrec.boundaries.bag import StringBag, check_bags
from sksegrec.boundaries.descriptors import family_columns
from sksegrec.boundaries.poses import tilt_matrix
from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    Seed,
    Transformer,
    all_or_nothing,
    draw_seed,
    execution,
    integer_from,
    real_from,
)
from sksegrec.core.inputs import Records
from sksegrec.core.parallel import map_items, single_threaded_libraries
from sksegrec.kernel_methods.codebook import POINTS_A_CENTRE, fit_centres, pool_points
from sksegrec.kernel_methods.directions import length_of
from sksegrec.kernel_methods.products import to_bytes
from sksegrec.kernel_methods.sums import stack_rows
from sksegrec.kernel_methods.terms import RecordFunction
from sksegrec.kernel_methods.whitening import Projection, unit_rows

MAX_CENTRES = 8192
_SAMPLED_IMAGES = 250


@dataclass(frozen=True, eq=False)
class Codebook:
    """One family of cues: its projection at each tilt, and the centres in their common space."""

    projections: list[Projection]
    centres: np.ndarray

    def points(self, encoder: PointEncoder, bag: StringBag) -> tuple[np.ndarray, np.ndarray]:
        """Return the bag's point vectors, once for each pose and tilt, and their weights."""
        points = np.vstack([encoder.project(self.projections, bag, pose) for pose in encoder.poses])
        return points, np.resize(encoder.point_weights(bag), len(points))


class PooledPoints(ClassNamePrefixFeaturesOutMixin, Transformer):
    """Summarise each image's boundary points as one unit vector, without regard to their order.

    The vector holds the points' residuals round learned centres (VLAD [1]_). A residual keeps a
    quarter of its centre, so the choice of centres counts too. Each family of cues has its own
    centres and an equal share: gradient and colour are one family, strokes another, and your own
    maps a third. The vector is long, ``n_centres * (n_components + 4)`` a family and 122,880 by
    default; `KernelSum` and `Landmarks` hold it in a byte a value. A row of a plain 2-D array is
    read as a sequence of numbers.

    Parameters
    ----------
    n_components : int, default=76
        Dimensions of the learned projection.
    n_centres : int, default=768
        The number of centres round which points are pooled, for each family of cues.
    position_weight : float, default=0.2
        The share of the cosine that comes from where the points lie on their objects.
    focus : float, default=4
        Points are weighted by their objectness to this power; 0 treats all alike, which suits
        textures and scenes that fill the frame.
    tilt : float, default=16
        Points are pooled as if turned this many degrees each way, which forgives a leaning
        object or limb; 0 pools them once, as they are.
    rotate : bool, default=False
        Also pool the points in every turn of the polar grid.
    mirror : bool, default=False
        Also pool the points of the mirror image.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where to cache each image's vector.
    random_state : int, RandomState or None, default=0
        Seeds the centres.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    codebooks_ : list
        Each family's projections and ``centres``.

    See Also
    --------
    StringAlignment : Compares the same points in their order.
    AlignmentKernel : The weighted sum of the two.

    References
    ----------
    .. [1] H. Jegou, M. Douze, C. Schmid and P. Perez, "Aggregating Local Descriptors into a
       Compact Image Representation", CVPR, 2010.

    Examples
    --------
    >>> from sksegrec import BoundaryStringExtractor, PooledPoints
    >>> from sksegrec.datasets import make_objects
    >>> bags = BoundaryStringExtractor().fit_transform(make_objects(2).images)
    >>> PooledPoints(n_components=12, n_centres=32).fit_transform(bags).shape
    (10, 1024)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "n_centres": [integer_from(1, MAX_CENTRES)],
        "tilt": [real_from(0, 90)],
        "random_state": ["random_state"],
        **POINT_CONSTRAINTS,
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        *,
        n_components: int = 76,
        n_centres: int = 768,
        position_weight: float = 0.2,
        focus: float = 4,
        tilt: float = 16,
        rotate: bool = False,
        mirror: bool = False,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        random_state: Seed = 0,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.n_centres = n_centres
        self.position_weight = position_weight
        self.focus = focus
        self.tilt = tilt
        self.rotate = rotate
        self.mirror = mirror
        self.n_jobs = n_jobs
        self.memory = memory
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Records, y: ArrayLike | None = None) -> Self:
        """Learn the projections and centres from up to 250 of the bags ``X``. ``y`` is ignored."""
        self._validate_params()
        batch = check_bags(self, X, reset=True)
        step = -(-len(batch) // _SAMPLED_IMAGES)
        bags = list(batch[::step] if step > 1 else batch)
        layout = layout_of(bags[0])
        encoder = PointEncoder(
            *layout,
            bool(self.rotate),
            bool(self.mirror),
            float(self.position_weight),
            float(self.focus),
        )
        angles = np.radians([-self.tilt, self.tilt] if self.tilt else [0])
        with single_threaded_libraries():
            tilts = [tilt_matrix(*layout, angle) for angle in angles]
        settings = self.n_components, self.n_centres, draw_seed(self.random_state)
        fit = partial(_fit_codebook, bags, encoder, tilts, *settings)
        self.codebooks_ = list(map_items(fit, family_columns(*layout), n_jobs=self.n_jobs))
        self.encoder_ = encoder
        self._n_features_out = sum(book.centres.size for book in self.codebooks_)
        return self

    def transform(self, X: Records) -> np.ndarray:
        """Return the (n_images, n_features) float32 unit vectors."""
        check_is_fitted(self)
        bags = check_bags(self, X, reset=False)
        rows = (vector / np.float32(length_of(vector)) for vector in self.directions(bags))
        return stack_rows(rows, len(bags), self._n_features_out, np.float32)

    def directions(self, X: Records) -> Iterator[np.ndarray]:
        """Yield the rows of `transform` as they are before scaling, in int8."""
        check_is_fitted(self)
        bags = check_bags(self, X, reset=False)
        return map_items(self.record_function(), bags, **execution(self, "Pooling"))

    def record_function(self) -> RecordFunction:
        """Return a picklable function from one bag to its int8 vector."""
        return partial(_pool, self.encoder_, self.codebooks_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _fit_codebook(
    bags: list[StringBag],
    encoder: PointEncoder,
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
    step = max(n_points // (POINTS_A_CENTRE * n_centres), 1)
    points = [
        encoder.project(projections, bag, pose, slice(0, None, step))
        for bag, pose in zip(bags, cycle(encoder.poses))
    ]
    return Codebook(projections, fit_centres(np.concatenate(points), n_centres, seed))


def _pool(encoder: PointEncoder, codebooks: list[Codebook], bag: StringBag) -> np.ndarray:
    parts = [pool_points(*book.points(encoder, bag), book.centres) for book in codebooks]
    return to_bytes(np.concatenate([unit_rows(part[None])[0] for part in parts]))
