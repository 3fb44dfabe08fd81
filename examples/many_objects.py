"""Classify every cell in a field: learn from labelled fields, then paint a new one."""

from sksegrec import ImageClassifier, extract_objects
from sksegrec.datasets import make_cells

cells = make_cells(3, n_cells=15)  # Two channels of 16 bits. File names work too.
known = extract_objects(cells.images[:2], cells.label_images[:2])
model = ImageClassifier().fit(known.samples, cells.labels[:30])

# The new field has no label image, so a segmenter finds its cells.
found = extract_objects(cells.images[2], segmenter="otsu")
table = found.predict(model)
painted = found.paint(table["prediction"], classes=model.classes_)
print(table[["label", "area", "intensity_max-1", "prediction", "probability"]].head())

truth = extract_objects(cells.images[2], cells.label_images[2]).paint(cells.labels[30:])
print(f"Cell pixels painted with their class: {(painted == truth)[truth > 0].mean():.2f}")
