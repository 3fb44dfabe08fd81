"""Pipelines of multiresolution trees and a recursive network."""

from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline

from sksegrec.core.base import CacheFolder, Seed
from sksegrec.neural.classifier import RecursiveNNClassifier
from sksegrec.presets.pipeline import ImagePipeline
from sksegrec.trees.builder import MRTBuilder

PRESETS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "default": ({}, {}),
    "paper": (
        {"labels": "paper", "min_region_size": 10, "repeat_unmerged": True},
        {
            "n_states": 5,
            "aggregation": "sum",
            "readout": "root",
            "multi_class": "one_vs_rest",
            "max_epochs": 60,
            "learning_rate": 0.02,
            "patience": 20,
            "early_stopping": True,
            "validation_fraction": 1 / 3,
            "class_weight": "balanced",
        },
    ),
}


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
        The best settings we know, or those of Bianchini, Maggini and Sarti.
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

    Examples
    --------
    >>> from sksegrec import make_tree_pipeline
    >>> make_tree_pipeline("paper")[-1].n_states
    5
    """
    if preset not in PRESETS:
        raise ValueError(f"preset must be one of {list(PRESETS)}; got {preset!r}.")
    trees, network = PRESETS[preset]
    plain = make_pipeline(
        MRTBuilder(**trees, n_jobs=n_jobs, memory=memory, verbose=verbose),
        RecursiveNNClassifier(**network, n_jobs=n_jobs, random_state=random_state, verbose=verbose),
    )
    return ImagePipeline(plain.steps)
