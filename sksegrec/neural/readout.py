"""An output function that looks at every node, and is fitted in closed form.

Each hidden unit is a prototype, a training node's label and state, and responds to the most similar
node of a graph. With tens of graphs a class, a wide layer of such units and a discriminant
generalises far better than a layer trained by gradient descent.
"""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from sksegrec.kernel_methods.copies import unless_all_one
from sksegrec.kernel_methods.discriminant import KernelDiscriminant
from sksegrec.kernel_methods.sums import stack_rows
from sksegrec.kernel_methods.whitening import half_whitening, unit_rows
from sksegrec.neural.samples import Samples
from sksegrec.neural.scaling import standardise, standardiser

type Readout = dict[str, np.ndarray]
type NodeFunction = Callable[[np.ndarray], np.ndarray]

_SHARPNESS = 2.0
_SHRINKAGE = 0.1
_BLOCK = 256


def fit_readout(
    prototypes: np.ndarray,
    map_graphs: Callable[[NodeFunction], Iterable[np.ndarray]],
    samples: Samples,
) -> Readout:
    """Fit the readout. ``map_graphs`` applies a function to the nodes of each of the samples."""
    scaling = standardiser(prototypes)
    readout = {"scaling": scaling, "whitener": _whitener(standardise(prototypes, scaling))}
    readout["prototypes"] = _embed(readout, prototypes)
    responses = map_graphs(partial(_responses, readout))
    features = stack_rows(responses, len(samples.rows), len(prototypes))
    groups = unless_all_one(samples.groups)
    model = KernelDiscriminant("linear").fit(features, samples.targets, samples.weights, groups)
    return readout | {"coef": model.coef_, "intercept": model.intercept_}


def _whitener(standardised: np.ndarray) -> np.ndarray:
    """Return a half whitening that keeps the mean variance at 1."""
    covariance = standardised.T @ standardised / len(standardised)
    matrix = half_whitening(covariance + _SHRINKAGE * np.eye(len(covariance)))
    return matrix / np.sqrt(max(np.sum(covariance @ matrix * matrix) / len(matrix), 1e-12))


def logits(readout: Readout, nodes: np.ndarray) -> np.ndarray:
    """Return one graph's logit for each class."""
    return _responses(readout, nodes) @ readout["coef"] + readout["intercept"]


def gradient(readout: Readout, contrast: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Return the gradient of ``logits(readout, nodes) @ contrast`` with respect to ``nodes``."""
    embedded, prototypes = _embed(readout, nodes), readout["prototypes"]
    blocks = np.array_split(prototypes, -(-len(prototypes) // _BLOCK))
    matches = [_best_matches(block @ embedded.T) for block in blocks]
    winners, cosines = map(np.concatenate, zip(*matches, strict=True))
    slopes = _SHARPNESS * _activation(cosines.astype(np.float64)) * (readout["coef"] @ contrast)
    slopes = slopes.astype(np.float32)
    shape = len(nodes), len(prototypes)
    pulls = csr_array((slopes, (winners, np.arange(len(prototypes)))), shape=shape) @ prototypes
    pulls -= embedded * (pulls * embedded).sum(axis=1, keepdims=True)
    # The constant coordinate is one over the length that the vector was divided by.
    return (pulls[:, :-1] * embedded[:, -1:]) @ readout["whitener"].T * readout["scaling"][1]


def _best_matches(cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    winners = cosines.argmax(axis=1)
    return winners, cosines[np.arange(len(cosines)), winners]


def _embed(readout: Readout, nodes: np.ndarray) -> np.ndarray:
    """Return unit vectors; a constant coordinate keeps the length from being lost."""
    whitened = standardise(nodes, readout["scaling"]) @ readout["whitener"]
    return unit_rows(np.column_stack([whitened, np.ones(len(nodes))])).astype(np.float32)


def _responses(readout: Readout, nodes: np.ndarray) -> np.ndarray:
    embedded, prototypes = _embed(readout, nodes), readout["prototypes"]
    cosines = [
        (embedded[start : start + _BLOCK] @ prototypes.T).max(axis=0)
        for start in range(0, len(embedded), _BLOCK)
    ]
    return _activation(np.max(cosines, axis=0))


def _activation(cosines: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (cosines - 1.0), dtype=np.float64)
