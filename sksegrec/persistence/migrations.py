"""Bring the table of objects (see `plain`) of an older model file up to date, in place."""

from collections.abc import Callable

from sksegrec.masking.priors import MaskPrior
from sksegrec.persistence.kernel_migrations import split_alignment_kernels, unpack_panels
from sksegrec.persistence.table import Table, add_object, plain_dict, states_of


def _weigh_discriminants(table: Table) -> None:
    """KernelDiscriminant gained ``class_weight``, and predicts from fitted state alone."""
    for state in states_of(table, "KernelDiscriminant"):
        state["class_weight"] = None
        if "coef_" in state:
            state |= {f"{name}_": state[name] for name in ("kernel", "degree", "coef0", "coupling")}


def _add_readers(table: Table) -> None:
    """Keep reading images as format 1 did: a file's first page, on its own scale, over white."""
    reading = {"last_channel": "alpha", "stack": "first_page"}
    for state in states_of(table, "SegmentationEnsemble") + states_of(table, "MRTBuilder"):
        state |= {"segmenter": None, "intensity": "per_image", **reading}
        if "seed_" in state or "node_label_names_" in state:
            reader = {"n_channels": 3, "scale": None, "ground": 255, **reading}
            state["reader_"] = add_object(table, "ImageReader", **reader)


def _cross_fit_foregrounds(table: Table) -> None:
    """KernelGMMForeground gained ``selection``, and SegmentVoteClassifier keeps a fitted one."""
    for state in states_of(table, "Judge"):
        del state["identities"]
    for state in states_of(table, "KernelGMMForeground"):
        state["selection"] = "scores"
    for state in states_of(table, "SegmentVoteClassifier"):
        if "prototypes_" in state:
            state["foreground_"] = None  # Every string votes.


def _add_mask_priors(table: Table) -> None:
    """KernelGMMForeground learns its classes' places and colours; an older one knows none."""
    for state in states_of(table, "KernelGMMForeground"):
        if "judge_" in state:
            n_classes = len(table[state["judge_"][1]]["state"]["is_object"])
            prior = MaskPrior.unlearned(n_classes)
            state["mask_prior_"] = add_object(table, "MaskPrior", **vars(prior))


def _fold_readout_means(table: Table) -> None:
    """RecursiveNNClassifier gained ``optimizer``, and its readout is one affine map."""
    for state in states_of(table, "RecursiveNNClassifier"):
        state |= {"optimizer": "AdamW", "_skorch_params": ("dict", [], [])}
        if "weights_" not in state:  # An interrupted fit left attributes behind.
            for name in [name for name in state if name.endswith("_")]:
                del state[name]
            continue
        state["aggregation_"] = state["aggregation"]
        if state["readout_"] is not None:
            readout = dict(zip(*state["readout_"][1:], strict=True))
            readout["intercept"] = readout["intercept"] - readout.pop("mean") @ readout["coef"]
            state["readout_"] = plain_dict(readout)


#: ``MIGRATIONS[n]`` lists the edits, in order, that lead from format n to n + 1.
MIGRATIONS: dict[int, list[Callable[[Table], None]]] = {
    1: [
        _weigh_discriminants,
        _fold_readout_means,
        _cross_fit_foregrounds,
        _add_mask_priors,
        _add_readers,
        unpack_panels,
        split_alignment_kernels,
    ],
}
