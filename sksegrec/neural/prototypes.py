"""An output function that looks at every node, and is fitted in closed form.

Each hidden unit is a training node's label and state, and responds to the most similar node of a
graph. With tens of graphs a class, a wide layer of such units and ridge regression generalises far
better than a layer trained by gradient descent.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sklearn import config_context
from sklearn.linear_model import Ridge, RidgeCV

from sksegrec.neural.scaling import half_whitener, standardise, standardiser

Readout = dict[str, np.ndarray]

_SHARPNESS = 2.0
_RELATIVE_PENALTIES = np.array([0.003, 0.01, 0.03, 0.1, 0.3])
_MAX_TUNING_GRAPHS = 2000
_BLOCK = 256


def fit_readout(
    prototypes: np.ndarray,
    map_graphs: Callable[[Any], Iterable[np.ndarray]],
    targets: np.ndarray,
    weights: np.ndarray,
    random: np.random.Generator,
) -> Readout:
    """Fit the readout. ``map_graphs`` applies a function to each training graph's nodes."""
    scaling = standardiser(prototypes)
    readout = {"scaling": scaling, "whitener": half_whitener(standardise(prototypes, scaling))}
    readout["prototypes"] = _embed(readout, prototypes)
    features = np.empty((len(targets), len(prototypes)), np.float32)
    for row, responses in zip(features, map_graphs(partial(_responses, readout)), strict=True):
        row[:] = responses
    readout["mean"] = features.mean(axis=0, dtype=np.float64)
    features -= readout["mean"]

    indicators = np.eye(targets.max() + 1)[targets]
    some = random.permutation(len(targets))[:_MAX_TUNING_GRAPHS]
    penalty, sharpness = _tune(features[some].astype(float), indicators[some], weights[some])
    ridge = Ridge(penalty, copy_X=False).fit(features.astype(float), indicators, weights)
    coef, intercept = ridge.coef_.T, ridge.intercept_
    readout["coef"] = sharpness * (coef - coef.mean(axis=1, keepdims=True))
    readout["intercept"] = sharpness * (intercept - intercept.mean())
    return readout


def _tune(features: np.ndarray, indicators: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the penalty, and the factor from scores to logits, both by leave-one-out."""
    penalties = _RELATIVE_PENALTIES * max(features.var(axis=0).sum(), 1e-6)
    search = RidgeCV(penalties, scoring="neg_mean_squared_error", store_cv_results=True)
    with config_context(enable_metadata_routing=False):  # Or the weights would need a request.
        search.fit(features, indicators, weights)
    held_out = search.cv_results_[:, :, np.abs(penalties - search.alpha_).argmin()]
    # Platt's softened targets keep the factor finite when no graph is misclassified.
    doubt = 1 / (len(features) + 2)
    softened = (indicators * (1 - doubt) + doubt / indicators.shape[1]) * weights[:, None]
    best = minimize_scalar(
        lambda factor: -(softened * log_softmax(factor * held_out, axis=1)).sum(), bounds=(1, 100)
    )
    return search.alpha_, best.x


def logits(readout: Readout, nodes: np.ndarray) -> np.ndarray:
    """Return one graph's logit for each class."""
    return (_responses(readout, nodes) - readout["mean"]) @ readout["coef"] + readout["intercept"]


def gradient(readout: Readout, contrast: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return the gradient of ``logits(readout, nodes) @ contrast`` with respect to ``nodes``."""
    embedded, prototypes = _embed(readout, nodes), readout["prototypes"]
    blocks = np.array_split(prototypes, -(-len(prototypes) // _BLOCK))
    winners, cosines = np.hstack([_best_matches(block @ embedded.T) for block in blocks])
    slopes = _SHARPNESS * _activation(cosines) * (readout["coef"] @ contrast)
    slopes, winners = slopes.astype(np.float32), winners.astype(np.int64)
    shape = len(nodes), len(prototypes)
    pulls = csr_array((slopes, (winners, np.arange(len(prototypes)))), shape=shape) @ prototypes
    pulls -= embedded * (pulls * embedded).sum(axis=1, keepdims=True)
    # The constant coordinate is one over the length that the vector was divided by.
    return (pulls[:, :-1] * embedded[:, -1:]) @ readout["whitener"].T * readout["scaling"][1]


def _best_matches(cosines: np.ndarray) -> np.ndarray:
    winners = cosines.argmax(axis=1)
    return np.array([winners, cosines[np.arange(len(cosines)), winners]])


def _embed(readout: Readout, nodes: np.ndarray) -> np.ndarray:
    """Return unit vectors; a constant coordinate keeps the length from being lost."""
    whitened = standardise(nodes, readout["scaling"]) @ readout["whitener"]
    vectors = np.column_stack([whitened, np.ones(len(nodes))])
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def _responses(readout: Readout, nodes: np.ndarray) -> np.ndarray:
    embedded, prototypes = _embed(readout, nodes), readout["prototypes"]
    cosines = [
        (embedded[start : start + _BLOCK] @ prototypes.T).max(axis=0)
        for start in range(0, len(embedded), _BLOCK)
    ]
    return _activation(np.max(cosines, axis=0))


def _activation(cosines: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (cosines - 1.0), dtype=np.float64)
