"""Keep users' names as text, in a terminal and in a spreadsheet."""

import csv
import io
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress

from tqdm import tqdm

_FORMULA_STARTS = ("=", "+", "-", "@")
_PATH_COLUMNS = ("path", "copy_of")

type Row = Mapping[str, object]


def printable(text: object) -> str:
    """Spell out control characters, and the bytes of a file name that is not valid Unicode."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def note(message: str) -> None:
    """Tell the user something, apart from the results and clear of any progress bar."""
    if sys.stderr is not None:
        with suppress(OSError):
            tqdm.write(printable(message), file=sys.stderr)


def as_csv(columns: Iterable[str], rows: Iterable[Row]) -> bytes:
    """Return a table in which no text is a formula. A row may leave columns out."""
    table, columns = io.StringIO(), list(columns)
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(name, ""), name) for name in columns] for row in rows)
    return table.getvalue().encode(errors="backslashreplace")


def _cell(value: object, column: str) -> object:
    if isinstance(value, str) and (value[:1].isspace() or value.startswith(_FORMULA_STARTS)):
        return ("./" if column in _PATH_COLUMNS else "'") + value
    return value


def to_standard_output(content: str | bytes) -> None:
    """Write results, if anyone still reads them. Bytes ignore the terminal's encoding."""
    if sys.stdout is None:
        return
    if isinstance(content, str):
        content = content.encode(sys.stdout.encoding, "backslashreplace")
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # Python would try again as it exits, and fail then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
