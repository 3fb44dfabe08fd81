"""Tune two steps at once. With ``memory``, each image is segmented only once."""

from tempfile import TemporaryDirectory

from sklearn.model_selection import GridSearchCV

from sksegrec import make_boundary_pipeline
from sksegrec.datasets import PerClassSplit, make_objects

X, y = make_objects(10, n_classes=2, return_X_y=True)

with TemporaryDirectory() as cache:
    search = GridSearchCV(
        make_boundary_pipeline(memory=cache),
        {"boundarystringextractor__max_strings": [4, 8], "kerneldiscriminant__alpha": [0.01, 1]},
        cv=PerClassSplit(7, n_splits=2),
        scoring="balanced_accuracy",
    ).fit(X, y)

print(f"Best parameters: {search.best_params_}")
print(f"Accuracy: {search.best_score_:.2f}")
