"""The data sets and splits that every benchmark shares."""

import os
from pathlib import Path

import numpy as np

TWENTY_CLASSES = (
    "anchor", "umbrella", "barrel", "trilobite", "wrench", "windsor_chair", "tick", "stapler",
    "electric_guitar", "gramophone", "stop_sign", "cup", "lobster", "crayfish", "water_lilly",
    "crab", "starfish", "wild_cat", "pyramid", "pagoda",
)  # fmt: skip
SIX_CLASSES = ("butterfly", "dolphin", "dragonfly", "elephant", "flamingo", "kangaroo")
OUTLINED_CLASSES = (*SIX_CLASSES, "anchor", "barrel", "crab", "crayfish")
BACKGROUND = "BACKGROUND_Google"
TUNING_FIELDS = (
    "aerial", "blood_cells", "flowers", "office", "plankton", "seedlings", "textures", "tiles",
)  # fmt: skip
CONFIRMING_FIELDS = ("hand_signs", "rubbish", "scenes", "silhouettes", "steel")
FIELDS = TUNING_FIELDS + CONFIRMING_FIELDS


def data_home():
    return Path(os.environ["SKSEGREC_DATA"])


def class_folders(root, classes):
    paths = [path for name in classes for path in sorted((root / name).glob("*.jpg"))]
    return np.array([str(path) for path in paths]), np.array([path.parent.name for path in paths])


def caltech101(classes=TWENTY_CLASSES):
    return class_folders(data_home() / "caltech101" / "101_ObjectCategories", classes)


def caltech4():
    root = data_home() / "caltech4"
    return class_folders(root, sorted(path.name for path in root.iterdir() if path.is_dir()))


def field(name):
    paths = sorted((data_home() / "fields" / name).glob("*/*"))
    return np.array([str(path) for path in paths]), np.array([path.parent.name for path in paths])


def split(labels, seed, n_per_class=25):
    """Return training indices, ``n_per_class`` of each class, and all the others for testing.

    None takes half of each class.
    """
    rng = np.random.default_rng(seed)
    drawn = [rng.permutation(np.flatnonzero(labels == name)) for name in np.unique(labels)]
    train = np.sort(
        np.concatenate([members[: n_per_class or len(members) // 2] for members in drawn])
    )
    return train, np.setdiff1d(np.arange(len(labels)), train)


def mean_and_spread(values):
    return f"{np.mean(values):.1f} ± {np.std(values):.1f}"
