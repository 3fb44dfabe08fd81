"""Read images' paths, labels, groups and masks from a spreadsheet's CSV file."""

import io
import re
import unicodedata
import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from sksegrec.datasets.folders import composed

# What R, pandas, databases and spreadsheets write in place of a value.
_NO_VALUE = r"|NA|N/A|n/a|NaN|nan|<NA>|NULL|#N/A|#[A-Z/0]+[!?]"
_ROWS_NAMED = 5


def load_image_table(
    table: str | PathLike[str],
    *,
    path_column: str = "path",
    label_column: str | None = "label",
    group_column: str | None = None,
    mask_column: str | None = None,
    return_X_y: bool = False,
) -> Any:
    """List the images that a CSV file names, with their labels, groups and masks.

    Parameters
    ----------
    table : path
        A UTF-8 file with a row that names the columns, in any case and order. Commas, semicolons
        or tabs may separate them.
    path_column : str, default="path"
        The column of image files. Relative paths start from the table's folder.
    label_column : str or None, default="label"
        The column of classes, which are read as text. None reads neither labels nor groups.
    group_column : str, default=None
        The column that says which images belong together, such as views of one specimen. None
        takes the column ``group``, if there is one.
    mask_column : str, default=None
        The column of mask files. None takes the column ``mask``, if there is one.
    return_X_y : bool, default=False
        Return ``(images, labels)`` instead of a ``Bunch``.

    Returns
    -------
    data : Bunch
        ``images``, an object array of absolute path strings or, with masks, of ``(image, mask)``
        pairs; ``labels`` and ``groups``, each None without its column; and ``frame``, the whole
        table as text, indexed by the row numbers that a spreadsheet shows.
    (images, labels) : tuple
        In its place, if ``return_X_y`` is True.

    See Also
    --------
    load_image_folder : Take the labels from folder names.
    find_near_copies : Also group the images that are copies.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> from sksegrec.datasets import load_image_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Image.new("L", (8, 8)).save(pathlib.Path(folder, "1.png"))
    ...     table = pathlib.Path(folder, "cells.csv")
    ...     _ = table.write_text("path,label,mouse\\n1.png,monocyte,007\\n")
    ...     cells = load_image_table(table, group_column="mouse")
    >>> cells.labels.tolist(), cells.groups.tolist()
    (['monocyte'], ['007'])
    """
    file = Path(table).expanduser().absolute()
    try:
        frame = _read(file, path_column)
        paths = _files(column_of(frame, path_column), file.parent)
        labels = None if label_column is None else _names(column_of(frame, label_column))
        groups = None if labels is None else _optional_column(frame, group_column, "group")
        masks = _optional_column(frame, mask_column, "mask")
        items = paths if masks is None else zip(paths, _files(masks, file.parent), strict=True)
        images = np.fromiter(items, object, len(frame))
        groups = None if groups is None else _names(groups)
    except (FileNotFoundError, ValueError) as error:
        kind = FileNotFoundError if isinstance(error, FileNotFoundError) else ValueError
        raise kind(f"Cannot read the table {str(table)!r}: {error}") from error
    if return_X_y:
        return images, labels
    return Bunch(images=images, labels=labels, groups=groups, frame=frame)


def _read(file: Path, path_column: str) -> pd.DataFrame:
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeError:
        raise ValueError('it is not UTF-8 text. Save it as "CSV UTF-8".') from None
    # The row that names the path column is the header, and what stands beside it is the separator.
    cell = rf'(?:^|([,;\t|])) *"? *{re.escape(path_column)} *"? *([,;\t|]|$)'
    if not (header := re.search(cell, text, re.IGNORECASE | re.MULTILINE)):
        raise ValueError(
            f"it needs a column called {path_column!r}, but starts with {text[:80]!r}. Name the "
            "columns, or say which one to use."
        )
    n_above = text.count("\n", 0, header.start())
    try:
        cells = pd.read_csv(
            io.StringIO(text),
            sep=header[1] or header[2] or "\t",
            header=None,
            skiprows=n_above,
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        advice = "Name every column, and put quotes round a value that holds the separator."
        raise ValueError(f"{str(error).rpartition(': ')[2].strip()}. {advice}") from error
    cells = cells.fillna("").map(str.strip).set_axis(cells.index + n_above + 1)
    cells = cells[cells.ne("").any(axis=1)]
    if len(cells) < 2:
        raise ValueError("it needs a row for each image, under the row of column names.")
    return cells.iloc[1:].set_axis(cells.iloc[0].tolist(), axis=1)


def column_of(frame: pd.DataFrame, name: str) -> pd.Series:
    """Return the one column with this name, in any case, which must have a value in every row."""
    found = frame.loc[:, _called(frame, name)]
    if found.shape[1] != 1:
        raise ValueError(
            f"it needs one column called {name!r}, but has {frame.columns.tolist()}. Rename one, "
            "or say which one to use."
        )
    column = found.iloc[:, 0]
    if (empty := column.str.fullmatch(_NO_VALUE)).any():
        raise ValueError(f"the column {column.name!r} has no value in {_rows(column[empty])}.")
    return column


def _called(frame: pd.DataFrame, name: str) -> list[bool]:
    return [composed(own).casefold() == composed(name).casefold() for own in frame.columns]


def _optional_column(frame: pd.DataFrame, name: str | None, usual: str) -> pd.Series | None:
    return column_of(frame, name or usual) if name or any(_called(frame, usual)) else None


def _files(column: pd.Series, folder: Path) -> list[str]:
    """Find each file, also if the table was written on another operating system."""

    def find(text: str) -> str | None:
        portable = text.replace("\\", "/")
        spellings = [text, composed(portable), unicodedata.normalize("NFD", portable)]
        return next((str(folder / name) for name in spellings if (folder / name).is_file()), None)

    files = column.map(find)
    if files.isna().any():
        raise FileNotFoundError(
            f"there is no such file for {_rows(column[files.isna()])}. Paths start from the "
            "table's folder."
        )
    return files.tolist()


def _names(column: pd.Series) -> np.ndarray:
    """Return labels or groups, and point out those that may be one name typed in two ways."""
    names = column.map(lambda text: " ".join(composed(text).split()))
    distinct = names.drop_duplicates()
    keys = distinct.str.normalize("NFKC").str.casefold().str.rstrip(".")
    keys = keys.str.replace(r"^0*(\d+)([.,]0+)?$", r"\1", regex=True)
    if (alike := keys.duplicated(keep=False)).any():
        message = f"In the column {column.name!r}, these count as different: "
        warnings.warn(f"{message}{_rows(distinct[alike])}.", stacklevel=3)
    return np.array(names.tolist())


def _rows(cells: pd.Series) -> str:
    named = [f"row {row} ({text!r})" for row, text in cells.iloc[:_ROWS_NAMED].items()]
    more = f" and {len(cells) - _ROWS_NAMED} more" if len(cells) > _ROWS_NAMED else ""
    return ", ".join(named) + more
