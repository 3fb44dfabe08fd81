"""Classify images by their boundary strings, then save the model and load it again."""

from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    KernelDiscriminant,
    SegmentationEnsemble,
    load_model,
    save_model,
)
from sksegrec.datasets import make_objects

# For your own photographs: X, y = load_image_folder("photos", return_X_y=True)
X, y = make_objects(12, n_classes=3, return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = make_pipeline(
    SegmentationEnsemble(),
    BoundaryStringExtractor(),
    AlignmentKernel(),
    KernelDiscriminant(kernel="precomputed"),
).fit(X_train, y_train)

save_model(model, "boundaries.sksegrec")
print(f"Accuracy: {load_model('boundaries.sksegrec').score(X_test, y_test):.2f}")
