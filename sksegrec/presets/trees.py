"""Pipelines of multiresolution trees and a recursive network."""

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from sksegrec.core.base import CacheFolder, Seed
from sksegrec.neural.classifier import RecursiveNNClassifier
from sksegrec.presets.pipeline import make_preset
from sksegrec.trees.builder import MRTBuilder


def _default() -> list[BaseEstimator]:
    return [MRTBuilder(), RecursiveNNClassifier()]


def _paper() -> list[BaseEstimator]:
    return [
        MRTBuilder(labels="paper", min_region_size=10, repeat_unmerged=True),
        RecursiveNNClassifier(
            n_states=5,
            aggregation="sum",
            readout="root",
            multi_class="one_vs_rest",
            max_epochs=60,
            learning_rate=0.02,
            patience=20,
            early_stopping=True,
            validation_fraction=1 / 3,
            class_weight="balanced",
        ),
    ]


PRESETS = {"default": _default, "paper": _paper}


def make_tree_pipeline(
    preset: str = "default",
    *,
    n_jobs: int | None = None,
    memory: CacheFolder = None,
    random_state: Seed = 0,
    verbose: int = 0,
) -> Pipeline:
    """Return a pipeline that classifies images by their multiresolution trees.

    Parameters
    ----------
    preset : {"default", "paper"}, default="default"
        "default" is the best we know: `MRTBuilder` and `RecursiveNNClassifier` as they come.
        "paper" follows [1]_. Its builder has ``labels="paper"``, ``min_region_size=10`` and
        ``repeat_unmerged=True``. Its network has ``n_states=5``, ``aggregation="sum"``,
        ``readout="root"``, ``multi_class="one_vs_rest"``, ``max_epochs=60``,
        ``learning_rate=0.02``, ``early_stopping=True``, ``validation_fraction=1/3``,
        ``patience=20`` and ``class_weight="balanced"``.
    n_jobs : int, default=None
        The number of workers. None means all cores.
    memory : path or joblib.Memory, default=None
        A folder in which each image's tree is cached.
    random_state : int, RandomState or None, default=0
        Seeds the network.
    verbose : int, default=0
        Show progress.

    Returns
    -------
    Pipeline
        Its steps are ``mrtbuilder`` and ``recursivennclassifier``. Its ``fit`` also takes
        ``sample_weight`` and ``groups``, and leaves it unfitted if it fails.

    See Also
    --------
    make_boundary_pipeline : Classifies images by their boundary strings.
    ImageClassifier : Learns which of several cues a task depends on.

    References
    ----------
    .. [1] M. Bianchini, M. Maggini and L. Sarti, "Object Recognition Using Multiresolution Trees".

    Examples
    --------
    >>> from sksegrec import make_tree_pipeline
    >>> make_tree_pipeline("paper")[-1].n_states
    5
    """
    return make_preset(
        PRESETS, preset, n_jobs=n_jobs, memory=memory, random_state=random_state, verbose=verbose
    )
