"""Bring the table of objects (see `plain`) of an older model file up to date, in place."""

from collections.abc import Callable
from typing import Any

Table = list[dict[str, Any]]


def _states(table: Table, name: str) -> list[dict[str, Any]]:
    return [row["state"] for row in table if row["class"] == f"sksegrec.{name}"]


def _weigh_discriminants(table: Table) -> None:
    """KernelDiscriminant gained ``class_weight``, and predicts from fitted state alone."""
    for state in _states(table, "KernelDiscriminant"):
        state["class_weight"] = None
        if "coef_" in state:
            state |= {f"{name}_": state[name] for name in ("kernel", "degree", "coef0", "coupling")}


def _add_readers(table: Table) -> None:
    """Keep reading images as format 1 did: a file's first page, on its own scale, over white."""
    reading = {"last_channel": "alpha", "stack": "first_page"}
    for state in _states(table, "SegmentationEnsemble") + _states(table, "MRTBuilder"):
        state |= {"segmenter": None, "intensity": "per_image", **reading}
        if "seed_" in state or "node_label_names_" in state:
            state["reader_"] = ("object", len(table))
            reader = {"n_channels": 3, "scale": None, "ground": 255, **reading}
            table.append({"class": "sksegrec.ImageReader", "state": reader})


def _cross_fit_foregrounds(table: Table) -> None:
    """KernelGMMForeground gained ``selection``, and SegmentVoteClassifier keeps a fitted one."""
    for state in _states(table, "Judge"):
        del state["identities"]
    for state in _states(table, "KernelGMMForeground"):
        state["selection"] = "scores"
    for state in _states(table, "SegmentVoteClassifier"):
        if "prototypes_" in state:
            state["foreground_"] = None  # Every string votes.


def _fold_readout_means(table: Table) -> None:
    """RecursiveNNClassifier gained ``optimizer``, and its readout is one affine map."""
    for state in _states(table, "RecursiveNNClassifier"):
        state |= {"optimizer": "AdamW", "_skorch_params": ("dict", [], [])}
        if "weights_" not in state:  # An interrupted fit left attributes behind.
            for name in [name for name in state if name.endswith("_")]:
                del state[name]
            continue
        state["aggregation_"] = state["aggregation"]
        if state["readout_"] is not None:
            readout = dict(zip(*state["readout_"][1:], strict=True))
            readout["intercept"] = readout["intercept"] - readout.pop("mean") @ readout["coef"]
            state["readout_"] = "dict", list(readout), list(readout.values())


#: ``MIGRATIONS[n]`` lists the edits, in order, that lead from format n to n + 1.
MIGRATIONS: dict[int, list[Callable[[Table], None]]] = {
    1: [
        _weigh_discriminants,
        _fold_readout_means,
        _cross_fit_foregrounds,
        _add_readers,
    ],
}
