"""The same results however the work is shared, cached, bounded, interrupted or saved."""

import pickle
from collections import Counter

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from sksegrec import ColourCue, ImageClassifier, load_model, save_model
from sksegrec.classifier import estimator, preparing, training
from sksegrec.core.images import ImageReader
from tests.classifier.samples import own_cue, small, task

X, y = task("outline", 24)
NEW, _ = task("outline", 6, seed=1)


@pytest.fixture(scope="module")
def expected():
    return small().fit(X, y).predict_proba(NEW)


@pytest.fixture
def paths(tmp_path):
    paths = [str(tmp_path / f"{index}.png") for index in range(len(X))]
    for path, image in zip(paths, X, strict=True):
        Image.fromarray(image).save(path)
    return paths


def test_default_results_depend_on_neither_workers_nor_order_nor_batch():
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    serial = ImageClassifier(n_jobs=1).fit(X[:9], y[:9])
    parallel = ImageClassifier(n_jobs=2).fit(X[8::-1], y[8::-1])
    assert_array_equal(parallel.left_out_proba_[::-1], serial.left_out_proba_)
    one_by_one = np.vstack([serial.predict_proba([image]) for image in NEW])
    assert_allclose(parallel.predict_proba(NEW), one_by_one, rtol=1e-12)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_processes_give_the_same_results(expected):
    with joblib.parallel_config("loky"):
        assert_array_equal(small(n_jobs=2).fit(X, y).predict_proba(NEW), expected)


def test_images_too_many_to_hold_give_the_same_results(paths, expected, monkeypatch):
    monkeypatch.setattr(preparing, "_HELD_BYTES", 0)
    assert_array_equal(small().fit(paths, y).predict_proba(NEW), expected)


def test_a_cached_search_reads_each_image_once_and_scores_the_same(paths, tmp_path, monkeypatch):
    def search(memory):
        grid = {"outline__n_centres": [4, 8]}
        found = GridSearchCV(small(memory=memory), grid, cv=2, scoring="neg_log_loss")
        return found.fit(paths, y).cv_results_["mean_test_score"]

    uncached, reads, read = search(None), [], ImageReader.read
    monkeypatch.setattr(ImageReader, "read", lambda *a, **k: reads.append(a[1]) or read(*a, **k))
    assert_array_equal(search(tmp_path / "cache"), uncached)
    assert Counter(reads) == Counter(paths)
    monkeypatch.setattr(ColourCue, "measure", lambda *_: pytest.fail("It was not cached."))
    assert_array_equal(search(tmp_path / "cache"), uncached)


def test_a_changed_file_or_objectness_misses_the_cache(paths, tmp_path):
    model = small(memory=tmp_path / "cache").fit(paths, y)
    Image.fromarray(NEW[1]).save(paths[0])
    assert_array_equal(model.predict_proba(paths[:1]), model.predict_proba(NEW[1:2]))
    for level in (0.2, 0.9):
        model.set_params(objectness=lambda image, level=level: np.array([[level, 0.5]]))
        fresh = small(objectness=model.objectness).fit(paths, y)
        assert_array_equal(model.fit(paths, y).left_out_proba_, fresh.left_out_proba_)


def test_blocks_bound_the_regressions_and_all_images_count(monkeypatch):
    (images, labels), new = task("outline", 120), task("outline", 60, seed=1)
    images, labels = [*images, *(255 - image for image in X[:3])], [*labels, 3, 3, 3]
    whole, sizes, solve = small().fit(images, labels), [], training.solve
    monkeypatch.setattr(training, "solve", lambda *a: sizes.append(len(a[0])) or solve(*a))
    model = small(max_references=30).fit(images, labels)
    assert max(sizes) <= 30 and sum(sizes) >= 3 * len(images)
    assert model.score(*new) >= whole.score(*new) - 0.05
    assert np.mean(model.left_out_proba_.argmax(axis=1) == labels) >= 0.9
    assert model.predict([255 - image for image in NEW]).tolist() == [3] * 6
    assert model.is_known(new[0]).mean() >= 0.85


def test_blocks_keep_a_group_out_of_its_own_judgement():
    images, labels = task("outline", 60)
    groups = np.arange(60) // 6
    model = small(max_references=20).fit(images, labels, groups=groups)
    assert len(set(zip(groups, model.groups_, strict=True))) == len(set(groups))


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_a_fit_that_fails_late_leaves_no_mixture(error, monkeypatch):
    def fail(*_):
        raise error

    model = small().fit(X, y)
    monkeypatch.setattr(estimator, "weigh_cues", fail)
    with pytest.raises(error):
        model.fit(*task("colour", 12))
    with pytest.raises(NotFittedError):
        model.predict(NEW)


def test_an_interrupt_in_a_users_cue_stays_one():
    def interrupt(image):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small(("mine", own_cue(interrupt))).fit(X[:6], y[:6])


def test_only_a_new_fit_changes_the_predictions(expected):
    model = small().fit(X, y)
    model.set_params(outline__radii=(2,), colour="drop", class_weight={0: 9}, size=16)
    assert_array_equal(model.predict_proba(NEW), expected)


@pytest.mark.parametrize("kind", ["photographs", "channels", "masks"])
def test_a_saved_model_gives_every_answer_as_before(kind, tmp_path):
    convert = {
        "photographs": lambda image: image,
        "channels": lambda image: image[:, :, :2] * np.uint16(9),
        "masks": lambda image: (image, image[:, :, 0] > 90),
    }[kind]
    model = ImageClassifier().fit(list(map(convert, X[:6])), list("abcabc"))
    save_model(model, tmp_path / "model")
    loaded, new = load_model(tmp_path / "model"), list(map(convert, NEW[:2]))
    for method in ("predict", "predict_proba", "score_samples", "transform"):
        assert_array_equal(getattr(loaded, method)(new), getattr(model, method)(new))
    assert loaded.cue_weights_ == model.cue_weights_
    assert_array_equal(loaded.left_out_proba_, model.left_out_proba_)
