"""From format 1 to 2: AlignmentKernel came to be made of parts, and panels left the file."""

import numpy as np

from sksegrec.core.ragged import run_indices
from sksegrec.persistence.table import State, Table, add_object, plain_dict, states_of

_LANES = 16
_POINT = ("n_components", "position_weight", "focus", "rotate", "mirror")
_EXECUTION = ("n_jobs", "memory", "verbose")
_ALIGNMENT = ("similarity", "threshold", "gap", "stride", *_POINT, *_EXECUTION)
_POOLED = ("n_centres", "tilt", "random_state", *_POINT, *_EXECUTION)


def unpack_panels(table: Table) -> None:
    """Store strings one after another, not interleaved for SIMD."""
    for state in states_of(table, "Panels"):
        slots, offsets = state.pop("slots"), state.pop("offsets")
        lengths = state.pop("lengths").flat[slots].astype(np.int64)
        positions = run_indices(offsets[slots // _LANES], lengths)
        vectors = state.pop("values")[positions, :, np.repeat(slots % _LANES, lengths)]
        laps = state.pop("laps").flat[slots]
        state["strings"] = add_object(table, "Strings", vectors=vectors, lengths=lengths, laps=laps)
        del state["norms"]


def split_alignment_kernels(table: Table) -> None:
    """Turn each ``references_`` into a fitted KernelSum of StringAlignment and PooledPoints."""
    sums: dict[int, object] = {}  # Shallow copies of a kernel share their references.
    for state in states_of(table, "AlignmentKernel"):
        if "references_" in state:
            row = state["references_"][1]
            if row not in sums:
                sums[row] = _kernel_sum(table, state)
            state["references_"] = sums[row]


def _kernel_sum(table: Table, kernel: State) -> object:
    references = table[kernel["references_"][1]]["state"]
    codebooks, weight = references.pop("codebooks"), references.pop("pooling_weight")
    vectors, squares = references.pop("pooled"), references.pop("pooled_squares")

    def part(name: str, parameters: tuple[str, ...], **fitted: object) -> object:
        return add_object(table, name, **{key: kernel[key] for key in parameters}, **fitted)

    strings = part(
        "StringAlignment",
        _ALIGNMENT,
        references_=kernel["references_"],
        reference_bags_=kernel["reference_bags_"],
        _n_features_out=len(vectors),
    )
    parts, weights = {"alignment": part("StringAlignment", _ALIGNMENT)}, {"alignment": 1 - weight}
    terms = (
        {"alignment": add_object(table, "KernelTerm", transformer=strings)} if weight < 1 else {}
    )
    if codebooks:
        pooled = part(
            "PooledPoints",
            _POOLED,
            encoder_=references["encoder"],
            codebooks_=codebooks,
            _n_features_out=vectors.shape[1],
        )
        lengths = np.maximum(squares**0.5, 1)
        directions = add_object(table, "Directions", vectors=vectors, lengths=lengths)
        parts["pooled"], weights["pooled"] = part("PooledPoints", _POOLED), weight
        terms["pooled"] = add_object(
            table, "DirectionTerm", transformer=pooled, references=directions
        )
    return part(
        "KernelSum",
        _EXECUTION,
        transformers=[("tuple", list(pair)) for pair in parts.items()],
        weights=plain_dict(weights),
        scale=False,
        terms_=plain_dict(terms),
        idle_=plain_dict({} if weight < 1 else {"alignment": strings}),
        factors_=plain_dict({name: weights[name] for name in terms}),
        record_type_=("name", "sksegrec.StringBag"),
        _n_features_out=len(vectors),
    )
