"""Cross-validation that keeps each image's copies, and its group, in its fold."""

from argparse import Namespace
from collections.abc import Hashable
from itertools import takewhile

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from tqdm import tqdm

from sksegrec.boundaries.extractor import BoundaryStringExtractor
from sksegrec.cli.folds import NEVER_TESTED, assign_folds
from sksegrec.cli.models import fit_with_groups, probabilities_and_unknown, set_everywhere, steps_of
from sksegrec.cli.reading import Samples
from sksegrec.cli.results import Evaluation, Mistake
from sksegrec.core.labels import join_groups
from sksegrec.core.ragged import Ragged
from sksegrec.datasets.copies import find_near_copies
from sksegrec.neural.classifier import RecursiveNNClassifier
from sksegrec.recognition.explanation import can_explain, explain
from sksegrec.recognition.reasons import Explanation
from sksegrec.segmentation.ensemble import SegmentationEnsemble
from sksegrec.trees.builder import MRTBuilder

MAX_EXPLAINED = 12
# At most they learn one scale of intensity, without the labels.
_SHARED_BY_FOLDS = (SegmentationEnsemble, BoundaryStringExtractor, MRTBuilder)


def cross_validate(model: BaseEstimator, samples: Samples, options: Namespace) -> Evaluation:
    """Predict each image from the other folds, and explain the most confident mistakes."""
    y, copies = samples.labels, _first_copies(samples, options)
    groups = copies
    if samples.groups is not None:
        groups = join_groups(copies, np.unique(samples.groups, return_inverse=True)[1])
    folds = assign_folds(groups, y, options.folds, options.seed)
    if all(folds == NEVER_TESTED):
        raise ValueError(
            "Nothing can be tested: a class needs two or more images that are not near-copies, "
            "nor in one group."
        )
    probabilities, unknown = np.zeros((len(y), len(set(y)))), np.full(len(y), None)
    cue_weights = []
    explained: dict[int, Mistake] = {}
    X, rest = _shared_work(model, samples.images, options.progress)
    tested_folds = sorted(set(folds) - {NEVER_TESTED})
    for fold in tqdm(tested_folds, desc="Testing", unit="fold", disable=not options.progress):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        # As in the fit command, the model is told the user's groups and finds copies itself.
        fitted = fit_with_groups(clone(rest), X[train], y[train], samples[train].groups)
        probabilities[test], unknown[test] = probabilities_and_unknown(fitted, X[test])
        if hasattr(fitted, "cue_weights_"):
            cue_weights.append(fitted.cue_weights_)
        if options.report:
            predicted = fitted.classes_[probabilities.argmax(axis=1)]
            # A fold's model is not kept, so explain now whatever is among the worst so far.
            wrong = [*explained, *test[predicted[test] != y[test]].tolist()]
            wrong.sort(key=lambda row: (-probabilities[row].max(), row))
            explained = {
                row: explained.get(row) or _mistake(fitted, X, train, row, predicted[row], y[row])
                for row in wrong[:MAX_EXPLAINED]
            }
    mistakes = list(explained.values())
    return Evaluation(samples, copies, folds, probabilities, unknown, cue_weights, mistakes)


def _first_copies(samples: Samples, options: Namespace) -> np.ndarray:
    if not options.find_copies:
        return np.arange(len(samples.images))
    copies = find_near_copies(
        samples.images, stack=options.stack, n_jobs=options.jobs, verbose=int(options.progress)
    )
    return np.unique(copies, return_index=True)[1][copies]


def _shared_work(
    model: BaseEstimator, images: np.ndarray, progress: bool
) -> tuple[np.ndarray | Ragged, BaseEstimator]:
    """Return the input of what each fold must fit, and that part of the model."""
    if not isinstance(model, Pipeline):
        return images, model  # No cache would help: each fold's cues give other features.
    n_shared = len(list(takewhile(lambda step: isinstance(step, _SHARED_BY_FOLDS), model)))
    shared = set_everywhere(model[:n_shared], verbose=int(progress))
    return shared.fit_transform(images), model[n_shared:]


def _mistake(
    model: BaseEstimator,
    X: np.ndarray | Ragged,
    train: np.ndarray,
    row: int,
    predicted: Hashable,
    label: Hashable,
) -> Mistake:
    record, last = X[[row]][0], steps_of(model)[-1]
    reasons: Explanation | np.ndarray | None = None
    if isinstance(last, RecursiveNNClassifier):
        reasons = last.explain([record])[0]
    elif can_explain(model):
        images = None if isinstance(model, Pipeline) else X[train]  # A pipeline keeps pictures.
        reasons = explain(model, record, label=predicted, against=label, training_images=images)
    return Mistake(row, record, reasons, train)
