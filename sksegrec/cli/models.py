"""The models that the commands train, and what they do to one on its way to and from a file."""

from argparse import Namespace

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import has_fit_parameter

import sksegrec
from sksegrec.core.inputs import Images, Records

TREE_PRESETS = {"tree": "default", "tree_paper": "paper"}
_READING = ("intensity", "last_channel", "stack")


def make_model(options: Namespace) -> BaseEstimator:
    """Return the unfitted preset: a pipeline, or any classifier that takes images."""
    if options.preset == "default":
        return sksegrec.ImageClassifier()
    if options.preset in TREE_PRESETS:
        return sksegrec.make_tree_pipeline(TREE_PRESETS[options.preset])
    name = "default" if options.preset == "boundary" else options.preset
    return sksegrec.make_boundary_pipeline(name)


def configured(model: BaseEstimator, options: Namespace) -> BaseEstimator:
    """Hand the command's options to every part of a model."""
    settings = reading_settings(options)
    return set_everywhere(model, n_jobs=options.jobs, random_state=options.seed, **settings)


def reading_settings(options: Namespace) -> dict[str, str]:
    """Return the options that say how files are read, under their parameters' names."""
    return {name: getattr(options, name) for name in _READING}


def with_mask_maker(model: BaseEstimator, background: str | None) -> BaseEstimator:
    """Return a model that can also make masks."""
    if not any(hasattr(step, "predict_mask") for step in steps_of(model)):
        if not is_boundary_pipeline(model):
            raise ValueError("--masks needs the default or a boundary preset, not a tree preset.")
        model.steps.insert(2, ("kernelgmmforeground", sksegrec.KernelGMMForeground()))
    return set_everywhere(model, background_label=background)


def is_boundary_pipeline(model: BaseEstimator) -> bool:
    """Tell whether a model works on boundary strings."""
    return any(isinstance(step, sksegrec.BoundaryStringExtractor) for step in steps_of(model))


def steps_of(model: BaseEstimator) -> list[BaseEstimator]:
    """Return a pipeline's steps, or else the model as the only one."""
    # Importing Pipeline, to ask isinstance, would slow every prediction.
    steps = list(model) if hasattr(model, "steps") else [model]
    return [step for step in steps if step not in (None, "passthrough")]


def fit_with_groups(
    model: BaseEstimator, X: Images | Records, y: np.ndarray, groups: np.ndarray | None
) -> BaseEstimator:
    """Fit, and tell the steps that calibrate themselves which images belong together."""
    if groups is not None and any(has_fit_parameter(step, "groups") for step in steps_of(model)):
        return model.fit(X, y, groups=groups)
    return model.fit(X, y)


def probabilities_and_unknown(
    model: BaseEstimator, X: Images | Records
) -> tuple[np.ndarray, list[bool | None]]:
    """Return the probabilities, and whether each sample is of no class, if the model can tell."""
    if hasattr(model, "predict_proba_and_known"):
        table, known = model.predict_proba_and_known(X)
        return table, (~known).tolist()
    table = model.predict_proba(X)
    return table, [None] * len(table)


def set_everywhere(model: BaseEstimator, **values: object) -> BaseEstimator:
    """Set parameters in each step, and each estimator inside one, that has them."""
    for step in steps_of(model):
        names = {name: name.split("__")[-1] for name in step.get_params()}
        step.set_params(**{name: values[own] for name, own in names.items() if own in values})
    return model
