"""Classify images by their multiresolution trees, and show the regions behind a prediction."""

from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sksegrec import MRTBuilder, RecursiveNNClassifier
from sksegrec.datasets import make_objects
from sksegrec.plot import TreeDisplay

# Trees describe regions and where they lie, so they suit centred objects with little clutter.
X, y = make_objects(50, n_classes=2, n_distractors=0, off_centre=0, return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = make_pipeline(MRTBuilder(), RecursiveNNClassifier()).fit(X_train, y_train)
print(f"Accuracy: {model.score(X_test, y_test):.2f}")

TreeDisplay.from_estimator(model, X_test[0]).figure_.savefig("tree.png")
