"""Cluster images: by a cue's features, which need no labels, or by what a few labels teach."""

from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from sksegrec import EdgeCue, ImageClassifier
from sksegrec.datasets import make_objects

X, y = make_objects(21, n_classes=3, n_distractors=1, return_X_y=True)
labelled, rest = slice(15), slice(15, None)
k_means = KMeans(3, n_init=10, random_state=0)

silhouettes = EdgeCue("silhouette").fit_transform(X[rest])
agreement = adjusted_rand_score(y[rest], k_means.fit_predict(silhouettes))
print(f"Agreement of clusters and classes, from silhouettes alone: {agreement:.2f}")

# These features say how much each cue speaks for each of the labelled classes.
evidence = ImageClassifier().fit(X[labelled], y[labelled]).transform(X[rest])
agreement = adjusted_rand_score(y[rest], k_means.fit_predict(evidence))
print(f"With five labelled images a class: {agreement:.2f}")
