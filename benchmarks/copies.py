"""How many planted copies are found, and how many of a field's own images are joined.

Run ``python -m benchmarks.copies [FIELD ...]`` with SKSEGREC_DATA set.
"""

import io
import sys

import numpy as np
from PIL import Image

from benchmarks.protocols import data_home
from sksegrec.datasets import find_near_copies, list_image_files

FIELDS = ("blood_cells", "hand_signs", "plankton", "silhouettes", "steel", "tiles")
N_COPIES = 20


def jpeg(image, quality=85):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def cropped(image, most, random):
    margins = random.uniform(0, most, 4) * [1, 1, -1, -1] + [0, 0, 1, 1]
    return image.crop((margins * (2 * image.size)).round().astype(int).tolist())


EDITS = {
    "JPEG 50": lambda image, _: jpeg(image, 50),
    "Halved": lambda image, _: jpeg(image.resize((image.width // 2, image.height // 2))),
    "Cropped to 5%": lambda image, random: jpeg(cropped(image, 0.05, random)),
    "Cropped to 10%": lambda image, random: jpeg(cropped(image, 0.1, random)),
    "Turned or mirrored": lambda image, random: jpeg(image.transpose(int(random.integers(7)))),
}


def main():
    print("| Field | Images | Joined |", " | ".join(EDITS), "|")
    print("| --- " * (3 + len(EDITS)) + "|")
    for field in sys.argv[1:] or FIELDS:
        paths = list_image_files(data_home() / "fields" / field)
        random, n = np.random.default_rng(0), len(paths)
        originals = [random.permutation(n)[:N_COPIES] for _ in EDITS]
        copies = [
            edit(Image.open(paths[row]).convert("RGB"), random)
            for edit, rows in zip(EDITS.values(), originals, strict=True)
            for row in rows
        ]
        groups = find_near_copies([*paths, *copies])
        found = (groups[n:].reshape(-1, N_COPIES) == groups[np.array(originals)]).sum(axis=1)
        print("|", " | ".join(map(str, [field, n, n - len(set(groups[:n])), *found])), "|")


if __name__ == "__main__":
    main()
