"""Find the object in new images, having seen only class labels."""

import numpy as np
from sklearn.pipeline import make_pipeline

from sksegrec import BoundaryStringExtractor, KernelGMMForeground, SegmentationEnsemble
from sksegrec.datasets import make_objects
from sksegrec.plot import ForegroundDisplay

X, y = make_objects(10, n_classes=2, return_X_y=True)
model = make_pipeline(SegmentationEnsemble(), BoundaryStringExtractor(), KernelGMMForeground())
model.fit(X, y)

new = make_objects(3, n_classes=2, random_state=1)
bags = model[:-1].transform(new.images)
masks = np.array(model[-1].predict_mask(bags))
overlaps = (masks & new.masks).sum(axis=(1, 2)) / (masks | new.masks).sum(axis=(1, 2))
print(f"Intersection over union: {overlaps.mean():.2f}")

ForegroundDisplay.from_estimator(model[-1], bags[0]).figure_.savefig("foreground.png")
