"""Pipelines of boundary strings."""

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from sksegrec.alignment.kernel import AlignmentKernel
from sksegrec.alignment.strings import StringAlignment
from sksegrec.boundaries.extractor import BoundaryStringExtractor
from sksegrec.core.base import CacheFolder, Seed
from sksegrec.kernel_methods.discriminant import KernelDiscriminant
from sksegrec.presets.pipeline import make_preset
from sksegrec.recognition.compositional import CompositionalClassifier
from sksegrec.recognition.foreground import KernelGMMForeground
from sksegrec.recognition.vote import SegmentVoteClassifier
from sksegrec.segmentation.ensemble import SegmentationEnsemble

_LANDMARKS = 1000


def _default() -> list[BaseEstimator]:
    return [
        SegmentationEnsemble(),
        BoundaryStringExtractor(),
        AlignmentKernel(n_landmarks=_LANDMARKS),
        KernelDiscriminant("linear"),
    ]


def _rotation_invariant() -> list[BaseEstimator]:
    return [
        SegmentationEnsemble(),
        BoundaryStringExtractor(frame="radial"),
        AlignmentKernel(
            mirror=True,
            n_components=92,
            position_weight=0.05,
            n_centres=1024,
            stride=5,
            n_landmarks=_LANDMARKS,
        ),
        KernelDiscriminant("linear"),
    ]


def _paper_strings() -> BoundaryStringExtractor:
    # Short strings can never pass the paper's 15-position rule.
    return BoundaryStringExtractor(
        "paper", max_strings=8, spacing=10, min_length=100, max_overlap=0.75
    )


def _paper_direct() -> list[BaseEstimator]:
    foreground = KernelGMMForeground(
        keep=1, alignment=StringAlignment("paper"), selection="coupled"
    )
    return [
        SegmentationEnsemble(),
        _paper_strings(),
        SegmentVoteClassifier(foreground, coupling=True),
    ]


def _paper_combined() -> list[BaseEstimator]:
    return [
        SegmentationEnsemble(),
        _paper_strings(),
        KernelGMMForeground(
            keep=0.85, n_prototypes=1, alignment=StringAlignment("paper"), selection="coupled"
        ),
        CompositionalClassifier("histograms"),
    ]


PRESETS = {
    "default": _default,
    "rotation_invariant": _rotation_invariant,
    "paper_direct": _paper_direct,
    "paper_combined": _paper_combined,
}


def make_boundary_pipeline(
    preset: str = "default",
    *,
    n_jobs: int | None = None,
    memory: CacheFolder = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Pipeline:
    """Return a pipeline that classifies images by their boundary strings.

    Parameters
    ----------
    preset : {"default", "rotation_invariant", "paper_direct", "paper_combined"}, default="default"
        - "default" is the best we know for upright images. It ends in `AlignmentKernel` and
          `KernelDiscriminant`, and compares each image with at most 1,000 training images.
        - "rotation_invariant" is for objects at any angle or mirrored. It turns each descriptor to
          face away from the object's centre, which covers every angle in one pass, and adds
          ``mirror=True``.
        - "paper_direct" is the `SegmentVoteClassifier` of [1]_, with pairwise coupling.
        - "paper_combined" is its `CompositionalClassifier`, on the strings that
          `KernelGMMForeground` keeps.

        The last two use the paper's descriptors and score, on the 8 most salient strings of at
        least 100 working pixels, with a point every 10.
    n_jobs : int, default=None
        Number of workers. None follows `joblib.parallel_config`, or else uses every core.
    memory : path or joblib.Memory, default=None
        Where each step caches its work, so that a search segments each image once.
    random_state : int, RandomState or None, default=0
        Seeds every step.
    verbose : int, default=0
        Whether to show progress bars.

    Returns
    -------
    Pipeline
        Its steps are named after their classes, in lower case. Its ``fit`` also takes
        ``sample_weight`` and ``groups``, and leaves it unfitted if it fails.

    See Also
    --------
    make_tree_pipeline : Classifies images by their trees of regions.
    ImageClassifier : Learns which of several cues a task depends on.

    References
    ----------
    .. [1] V. Roth and B. Ommer, "Exploiting Low-level Image Segmentation for Object Recognition",
       2006.

    Examples
    --------
    >>> from sksegrec import make_boundary_pipeline
    >>> from sksegrec.datasets import make_objects
    >>> X, y = make_objects(3, n_classes=2, return_X_y=True)
    >>> make_boundary_pipeline().fit(X, y).predict_proba(X[:1]).shape
    (1, 2)
    """
    return make_preset(
        PRESETS, preset, n_jobs=n_jobs, memory=memory, random_state=random_state, verbose=verbose
    )
