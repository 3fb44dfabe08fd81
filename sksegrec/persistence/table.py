"""Read and extend the table of objects that a model file holds (see `plain`)."""

from collections.abc import Mapping
from typing import Any, TypedDict

#: An object's attributes, as plain data. Their types are whatever the file says.
type State = dict[str, Any]
Row = TypedDict("Row", {"class": str, "state": State})
type Table = list[Row]


def states_of(table: Table, name: str) -> list[State]:
    """Return the attributes of every object of one of this package's classes."""
    return [row["state"] for row in table if row["class"] == f"sksegrec.{name}"]


def add_object(table: Table, name: str, /, **state: object) -> tuple[str, int]:
    """Append an object of one of this package's classes, and return the value that refers to it."""
    table.append({"class": f"sksegrec.{name}", "state": state})
    return "object", len(table) - 1


def plain_dict(mapping: Mapping[str, object]) -> tuple[str, list[str], list[object]]:
    """Return the value that stands for a dict of plain values."""
    return "dict", list(mapping), list(mapping.values())
