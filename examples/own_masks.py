"""Classify outlines that you already have: pass (image, mask) pairs, which need no segmenting."""

from sklearn.model_selection import cross_val_score

from sksegrec import make_boundary_pipeline
from sksegrec.datasets import make_objects

scenes = make_objects(9, n_classes=3)
pairs = list(zip(scenes.images, scenes.masks, strict=True))  # File names work too.

model = make_boundary_pipeline()
print(f"Accuracy: {cross_val_score(model, pairs, scenes.labels, cv=3).mean():.2f}")
