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


#: ``MIGRATIONS[n]`` lists the edits, in order, that lead from format n to n + 1.
MIGRATIONS: dict[int, list[Callable[[Table], None]]] = {
    1: [
        _weigh_discriminants,
    ],
}
