"""Write this release's model files: ``python -m tests.persistence.write_fixtures``.

There is one for each preset, and one for each public estimator that no preset holds. The folders
of earlier releases are never rewritten.
"""

import shutil
import tomllib
from contextlib import chdir
from inspect import isclass
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sksegrec
from sksegrec.cues.base import Cue
from sksegrec.datasets import make_objects
from sksegrec.presets import boundaries, trees

FIXTURES = Path(__file__).parent / "fixtures"
#: A model file names its pretrained network, so each release's folder holds a tiny one.
NETWORK = "./network"
TINY = {
    "size": 40,
    "n_segmentations": 10,
    "max_strings": 4,
    "min_length": 10,
    "n_components": 8,
    "n_centres": 8,
    "n_words": 16,
    "n_states": 4,
    "n_prototypes": 32,
    "max_epochs": 3,
    "n_jobs": 1,
}


def shrink(model):
    """Lower every size parameter of a model to its value in TINY."""
    names = {name: name.rpartition("__")[2] for name in model.get_params()}
    return model.set_params(**{name: TINY[last] for name, last in names.items() if last in TINY})


def write_network():
    """Save a DINOv2 of random weights in the working folder."""
    import torch
    from transformers import Dinov2Config, Dinov2Model

    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        Dinov2Model(Dinov2Config(patch_size=14, image_size=42, **shape)).save_pretrained(NETWORK)


def public_estimators():
    values = (getattr(sksegrec, name) for name in sksegrec.__all__)
    return [value for value in values if isclass(value) and issubclass(value, BaseEstimator)]


def _kernel_parts():
    def ending_in(step, kernel):
        bags = list(sksegrec.make_boundary_pipeline())[:2]
        return make_pipeline(*bags, step, sksegrec.KernelDiscriminant(kernel))

    def total():
        parts = {"pooled": sksegrec.PooledPoints(), "strings": sksegrec.StringAlignment()}
        return sksegrec.KernelSum([*parts.items(), ("means", StandardScaler())])

    return {
        "PooledPoints": ending_in(sksegrec.PooledPoints(), "linear"),
        "StringAlignment": ending_in(sksegrec.StringAlignment(), "precomputed"),
        "KernelSum": ending_in(total(), "precomputed"),
        "Landmarks": ending_in(sksegrec.Landmarks(total(), n_landmarks=6), "linear"),
    }


def _classifier_and_parts():
    def alone(*steps):
        return make_pipeline(*steps, PCA(svd_solver="full"), sksegrec.KernelDiscriminant())

    cues = [cls() for cls in public_estimators() if issubclass(cls, Cue)]
    return {type(cue).__name__: alone(cue) for cue in cues} | {
        "PretrainedCue": alone(sksegrec.PretrainedCue(NETWORK, n_patches=9)),
        "ImageClassifier": make_pipeline(sksegrec.ImageClassifier()),
        "Objectness": alone(sksegrec.ImageLoader(), sksegrec.Objectness(), sksegrec.PatchCue()),
    }


def tiny_models():
    models = {f"boundary-{p}": sksegrec.make_boundary_pipeline(p) for p in boundaries.PRESETS}
    models |= {f"tree-{p}": sksegrec.make_tree_pipeline(p) for p in trees.PRESETS}
    models |= _kernel_parts() | _classifier_and_parts()
    covered = {type(step) for model in models.values() for step in model}
    for cls in public_estimators():
        if cls not in covered:  # It is taken to work on bags, as a classifier or a filter.
            default = list(sksegrec.make_boundary_pipeline())
            rest = [] if is_classifier(cls()) else default[2:]
            models[cls.__name__] = make_pipeline(*default[:2], cls(), *rest)
    return {name: shrink(model) for name, model in models.items()}


def write_models():
    X, y = make_objects(5, n_classes=3, size=40, n_distractors=0, return_X_y=True)
    np.save("images.npy", X[9:])
    for name, model in tiny_models().items():
        model.fit(X[:9], y[:9])
        path = Path(f"{name}.sksegrec")
        sksegrec.save_model(model, path)
        np.savez(path.with_suffix(".npz"), classes=model.classes_, proba=model.predict_proba(X[9:]))
        print(f"{path.name}: {path.stat().st_size // 1000} kB")


def main():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    if project["project"]["version"] != sksegrec.__version__:
        raise SystemExit(f"Install the package again, or {sksegrec.__version__}'s files are lost.")
    folder = FIXTURES / sksegrec.__version__
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with chdir(folder):
        write_network()
        write_models()


if __name__ == "__main__":
    main()
