"""Classify trees that come from no image: here, deep ones against bushy ones."""

import numpy as np
from sklearn.model_selection import train_test_split

from sksegrec import Graph, RecursiveNNClassifier

rng = np.random.default_rng(0)


def random_tree(kind):
    """Attach each node to one of the two latest nodes, or to one of the two first."""
    nodes = np.arange(1, rng.integers(8, 16))
    offsets = rng.integers(np.minimum(nodes, 2))
    parents = nodes - 1 - offsets if kind == "deep" else offsets
    return Graph.from_parents([-1, *parents], node_labels=rng.normal(size=(len(nodes) + 1, 2)))


y = ["deep", "bushy"] * 30
X = [random_tree(kind) for kind in y]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

model = RecursiveNNClassifier().fit(X_train, y_train)
print(f"Accuracy: {model.score(X_test, y_test):.2f}")
