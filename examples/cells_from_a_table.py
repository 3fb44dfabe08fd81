"""Classify cells that a spreadsheet lists, and keep each animal's cells in one fold.

Every animal has its own stain and cell shape, and its treatment changes the nuclei a little. Folds
that ignore the animals reward a model for recognising them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from skimage.draw import disk, ellipse
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score

from sksegrec import ImageClassifier
from sksegrec.datasets import load_image_table


def write_cells(folder):
    """Stand in for a microscope and a spreadsheet."""
    random, rows = np.random.default_rng(0), []
    for mouse in range(12):
        treated = mouse % 2
        stain, length = random.uniform(150, 215, 3), random.uniform(20, 28)
        nucleus = random.normal(8 + 4 * treated, 1.5)
        for cell in range(5):
            image = np.full((64, 64, 3), 240.0)
            image[ellipse(32, 32, length, 20, rotation=random.uniform(0, np.pi))] = stain
            image[disk(random.normal(32, 1.5, 2), nucleus)] = 0.4 * stain
            image += random.normal(0, 4, image.shape)
            name = f"mouse{mouse}-cell{cell}.png"
            Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(folder / name)
            rows.append({"path": name, "label": ["control", "treated"][treated], "mouse": mouse})
    pd.DataFrame(rows).to_csv(folder / "cells.csv", index=False)


with TemporaryDirectory() as name:
    write_cells(folder := Path(name))
    # In a shell: sksegrec evaluate cells.csv --group-column mouse
    cells = load_image_table(folder / "cells.csv", group_column="mouse")
    model, X, y = ImageClassifier(), cells.images, cells.labels
    mixed = cross_val_score(model, X, y, cv=StratifiedKFold(3, shuffle=True, random_state=0))
    # The folds keep the mice apart, and so does the model when it weighs its cues.
    mice = {"groups": cells.groups}
    apart = cross_val_score(model, X, y, cv=StratifiedGroupKFold(3), params=mice, **mice)

print(f"Accuracy on new cells of the same mice: {mixed.mean():.2f}")
print(f"Accuracy on new mice: {apart.mean():.2f}")
