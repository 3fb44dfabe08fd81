import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    CompositionalClassifier,
    KernelDiscriminant,
    KernelGMMForeground,
    SegmentVoteClassifier,
    explain,
)
from sksegrec.datasets import make_objects
from sksegrec.recognition.grouping import compose, cooccurrence
from sksegrec.recognition.subcurves import Parts, localised_histograms, subcurves


@pytest.fixture(scope="module")
def objects():
    X, y = make_objects(20, n_classes=3, n_distractors=1, off_centre=0.3, return_X_y=True)
    return BoundaryStringExtractor().fit_transform(X), y


@pytest.mark.parametrize(
    ("model", "least"),
    [
        (SegmentVoteClassifier(), 0.85),
        (SegmentVoteClassifier(coupling=True), 0.8),
        (CompositionalClassifier(), 0.85),
        (CompositionalClassifier("histograms"), 0.6),
        (CompositionalClassifier(grouping_depth=0, shape_model=False), 0.7),
    ],
    ids=repr,
)
def test_new_scenes_are_recognised(objects, model, least):
    X, y = objects
    assert model.fit(X[:40], y[:40]).score(X[40:], y[40:]) >= least


@pytest.mark.parametrize("model", [SegmentVoteClassifier(), CompositionalClassifier()], ids=repr)
def test_lone_images_and_lone_strings_give_valid_results(bags, model):
    X = [bags[0].select([0]), bags[1], bags[2].select([1])]
    probabilities = model.fit(X, ["a", "b", "c"]).predict_proba(X)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-6)
    assert probabilities.argmax(axis=1).tolist() == [0, 1, 2]


def test_the_votes_add_up_to_the_prediction(objects):
    X, y = objects
    model = SegmentVoteClassifier().fit(X[:20], y[:20])
    assert np.bincount(model.prototypes_.images).tolist() == [2] * 20
    (votes,) = model.segment_votes(X[30:31])
    assert votes.shape == (len(X[30].lengths), 3)
    np.testing.assert_allclose(votes.sum(axis=0), model.predict_proba(X[30:31])[0])


def test_only_the_strings_that_the_foreground_keeps_vote(objects):
    X, y = objects
    model = SegmentVoteClassifier(KernelGMMForeground(keep=0.4)).fit(X[:12], y[:12])
    voters = model.segment_votes(X[30:31])[0].any(axis=1)
    kept = model.foreground_.transform(X[30:31])[0]
    assert X[30].salience[voters].tolist() == kept.salience.tolist() and not voters.all()
    assert not hasattr(model.foreground, "judge_")


def test_subcurves_do_not_cross_strings(bags):
    bag = bags[0]
    parts = subcurves(bag, 4, None)
    runs = [
        bag.positions[bag.span(s)][i : i + 4]
        for s, n in enumerate(bag.lengths)
        for i in range(0, n, 4)
    ]
    np.testing.assert_allclose(parts.positions, [run.mean(axis=0) for run in runs], atol=1e-6)
    assert localised_histograms(bag).shape == (len(bag.points), 40)


def test_grouping_merges_the_pair_that_tells_the_category():
    words = np.eye(4, dtype=np.float32)
    positions = np.float32([[0, 0], [0, 0.1], [0.1, 0]])
    statistics = [
        cooccurrence(Parts(words[used], positions), words) for used in ([0, 1, 2], [0, 1, 3])
    ]
    statistics[0][1, 2] = statistics[0][2, 1] = 0
    compositions, hierarchy = compose(Parts(words[:3], positions), words, np.array(statistics), 1)
    np.testing.assert_allclose(compositions.positions, [[0.05, 0]])
    np.testing.assert_allclose(hierarchy.vectors[3], [0.5**0.5, 0, 0.5**0.5, 0], atol=1e-6)


@pytest.mark.parametrize(
    "last", [KernelDiscriminant("precomputed"), SVC(kernel="precomputed")], ids=repr
)
def test_explanations_cite_training_images_of_the_class(objects, last):
    X, y = objects
    model = make_pipeline(AlignmentKernel(), last).fit(X[:40], y[:40])
    found = explain(model, X[45])
    assert found.label == model.predict(X[45:46])[0]
    assert {y[piece.training_index] for piece in found.evidence} == {found.label}
    assert found.evidence[0].support >= found.evidence[2].support > 0
    with pytest.raises(ValueError, match="not one of the classes"):
        explain(model, X[45], label="dog")
