"""Caltech-101 (Fei-Fei, Andreetto, Ranzato and Perona; doi:10.22002/D1.20086)."""

import os
import tarfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.utils import Bunch

_URL = "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip?download=1"
_CHECKSUM = "md5:3138e1922a9193bfa496528edbbc45d0"
_IMAGES, _OUTLINES, _BACKGROUND = "101_ObjectCategories", "Annotations", "BACKGROUND_Google"
_OUTLINE_FOLDERS = {
    "airplanes": "Airplanes_Side_2",
    "Faces": "Faces_2",
    "Faces_easy": "Faces_3",
    "Motorbikes": "Motorbikes_16",
}


def fetch_caltech101(
    *,
    categories: Iterable[str] | None = None,
    outlines: bool = False,
    data_home: str | os.PathLike[str] | None = None,
    download_if_missing: bool = True,
    return_X_y: bool = False,
) -> Any:
    """List the Caltech-101 photographs [1]_, downloading them on first use.

    Parameters
    ----------
    categories : list of str, default=None
        The categories to list, in this order. None lists every object category; the clutter
        category, ``"BACKGROUND_Google"``, is listed only if it is named.
    outlines : bool, default=False
        Also read each object's outline.
    data_home : path, default=None
        The data lives in ``<data_home>/caltech101``; if it is there, nothing is downloaded or
        written. None means the ``SKSEGREC_DATA`` variable, or else the user's cache folder.
    download_if_missing : bool, default=True
        If False, missing data raises ``FileNotFoundError``.
    return_X_y : bool, default=False
        Return ``(images, labels)`` instead of a ``Bunch``.

    Returns
    -------
    data : Bunch
        ``images``, an object array of path strings, and ``labels``, the category names. With
        ``outlines=True`` also ``outlines``, an object array that holds for each image a polygon of
        shape (n_points, 2), as (x, y) pixel indices, or None if the image has none.
    (images, labels) : tuple
        In its place, if ``return_X_y`` is True.

    See Also
    --------
    PerClassSplit : The usual protocol for this data set.
    load_image_folder : List any other folder of class folders.

    References
    ----------
    .. [1] L. Fei-Fei, M. Andreetto, M. Ranzato and P. Perona, "Caltech 101",
       doi:10.22002/D1.20086.

    Examples
    --------
    >>> from sksegrec.datasets import fetch_caltech101
    >>> try:
    ...     fetch_caltech101(categories=["anchor"], data_home="empty", download_if_missing=False)
    ... except FileNotFoundError:
    ...     print("not downloaded yet")
    not downloaded yet
    """
    import pooch

    home = data_home or os.environ.get("SKSEGREC_DATA") or pooch.os_cache("sksegrec")
    root = Path(home).expanduser().absolute() / "caltech101"
    if not (root / _IMAGES).is_dir():
        if not download_if_missing:
            raise FileNotFoundError(f"Caltech-101 is not in {str(root)!r}.")
        _download(root)

    known = sorted(path.name for path in (root / _IMAGES).glob("[!.]*") if path.is_dir())
    if categories is None:
        categories = [name for name in known if name != _BACKGROUND]
    names = [categories] if isinstance(categories, str) else list(dict.fromkeys(categories))
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{str(root)!r} has no categories {unknown}. It has {known}.")
    paths = [path for name in names for path in sorted((root / _IMAGES / name).glob("image_*.jpg"))]
    images = np.array([str(path) for path in paths], dtype=object)
    labels = np.array([path.parent.name for path in paths])
    if return_X_y:
        return images, labels
    data = Bunch(images=images, labels=labels)
    if outlines:
        data.outlines = np.fromiter((_outline(root, path) for path in paths), object, len(paths))
    return data


def _download(root: Path) -> None:
    """Unpack aside and then rename, so that a killed run leaves no half of a data set."""
    import pooch

    root.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".download-", dir=root) as staging:
        download = pooch.retrieve(_URL, _CHECKSUM, "caltech-101.zip", staging, progressbar=True)
        with zipfile.ZipFile(download) as archive:
            for name in archive.namelist():
                if Path(name).name in (f"{_IMAGES}.tar.gz", f"{_OUTLINES}.tar"):
                    with archive.open(name) as file, tarfile.open(fileobj=file, mode="r|*") as tar:
                        tar.extractall(staging, filter="data")
        for folder in (_OUTLINES, _IMAGES):  # The images go last: they mark the data as complete.
            try:
                Path(staging, folder).rename(root / folder)
            except OSError:
                if not (root / folder).is_dir():  # Otherwise another process was quicker.
                    raise


def _outline(root: Path, image: Path) -> np.ndarray | None:
    from scipy.io import loadmat

    folder = _OUTLINE_FOLDERS.get(image.parent.name, image.parent.name)
    path = root / _OUTLINES / folder / f"{image.stem.replace('image', 'annotation')}.mat"
    if not path.is_file():
        return None
    annotation = loadmat(path)
    top, _, left, _ = annotation["box_coord"].ravel().astype(float)
    contour = annotation["obj_contour"]
    return contour.T + np.array([left - 1, top - 1]) if contour.size else None
