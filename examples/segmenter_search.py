"""Let a search choose between the mixture ensemble and scikit-image's segmenters."""

from functools import partial

from skimage.segmentation import felzenszwalb
from sklearn.model_selection import GridSearchCV

from sksegrec import make_boundary_pipeline
from sksegrec.datasets import make_objects

X, y = make_objects(8, n_classes=2, n_distractors=1, return_X_y=True)

# None is the ensemble. Any function from an image to its labels will do.
segmenters = {"ensemble": None, "slic": "slic", "graph": partial(felzenszwalb, scale=400)}
grid = {"segmentationensemble__segmenter": list(segmenters.values())}
search = GridSearchCV(make_boundary_pipeline(), grid, cv=2, refit=False).fit(X, y)

print(dict(zip(segmenters, search.cv_results_["mean_test_score"].round(2).tolist(), strict=True)))
print(f"Best accuracy: {search.best_score_:.2f}")
