"""Which cues count, and how users add, drop, search and reuse them."""

import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

from sksegrec import (
    ColourCue,
    EdgeCue,
    ImageClassifier,
    ImageLoader,
    KernelDiscriminant,
    Objectness,
    PretrainedCue,
    default_cues,
    load_model,
    save_model,
)
from tests.classifier.samples import draw, outline_cue, own_cue, small, small_cues, task

X, y = task("outline", 36)
NEW, NEW_LABELS = task("outline", 30, seed=1)


@pytest.fixture(scope="module")
def plain():
    return small().fit(X, y)


@pytest.mark.parametrize("trait", ["outline", "texture", "colour"])
def test_the_cue_that_tells_the_classes_weighs_most(trait):
    model = small().fit(*task(trait, 45))
    assert max(model.cue_weights_, key=model.cue_weights_.get) == trait
    assert sum(model.cue_weights_.values()) == pytest.approx(1)
    assert model.score(*task(trait, 30, seed=1)) >= 0.9


def noise(seed, width):
    return own_cue(lambda image: np.random.default_rng([seed, zlib.crc32(image)]).random(width))


@pytest.mark.parametrize("level", [0, 1e9])
def test_a_constant_cue_gets_no_weight_and_changes_nothing(plain, level):
    model = small(("constant", own_cue(lambda image: [level] * 3))).fit(X, y)
    assert model.cue_weights_["constant"] == 0
    assert_allclose(model.left_out_proba_, plain.left_out_proba_, atol=1e-5)
    assert_array_equal(model.is_known(NEW), plain.is_known(NEW))


@pytest.mark.parametrize("seed", range(3))
def test_cues_of_pure_noise_get_no_weight(seed):
    cues = [(f"noise {width}", noise(seed, width)) for width in (1, 10, 1000)]
    model = small(*cues).fit(*task("colour", 36))
    assert [model.cue_weights_[name] for name, _ in cues] == [0, 0, 0]
    assert model.score(*task("colour", 15, seed=1)) == 1


def test_colour_gets_no_weight_on_grey_images():
    grey = [image.max(axis=2) for image in X[:18]]
    weights = ImageClassifier().fit(grey, y[:18]).cue_weights_
    assert weights["colour"] == weights["colour_outline"] == 0


def test_identical_images_give_the_priors():
    model = small().fit([X[0]] * 4, [0, 0, 0, 1])
    assert_allclose(model.predict_proba(X[:2]), 0.5, atol=1e-6)


def fails_on_black(image):
    return 1 / int(np.asarray(Image.open(image)).max())


class FailsOnBlack(ColourCue):
    def measure(self, view):
        return super().measure(view) * (1 / int(view.picture.image.max()))


@pytest.mark.parametrize(
    ("cue", "message"),
    [
        (own_cue(fails_on_black), r"Image 4.*black\.png.*'mine'"),
        (own_cue(lambda path: np.nan if path.stem == "black" else 1), r"black\.png.*'mine'.*NaN"),
        (FailsOnBlack(), "Image 4.*'mine'"),
    ],
    ids=["raises", "nan", "subclass"],
)
@pytest.mark.parametrize("stage", ["fit", "predict"])
def test_a_failing_cue_is_named_with_the_image(cue, message, stage, tmp_path):
    paths = [tmp_path / f"{name}.png" for name in ("a", "b", "c", "d", "black", "e")]
    for path, image in zip(paths, [*X[:4], 0 * X[0], X[5]], strict=True):
        Image.fromarray(image).save(path)
    model = small(("mine", cue)).fit(paths[:4], y[:4])
    with pytest.raises(ValueError, match=message):
        model.fit(paths, y[:6]) if stage == "fit" else model.predict_proba(paths)


@pytest.mark.parametrize("cue", [FailsOnBlack(), EdgeCue(channel=7)], ids=["subclass", "channel"])
def test_a_cue_that_fails_while_it_learns_is_named(cue):
    with pytest.raises(ValueError, match="'mine'"):
        small(("mine", cue)).fit([0 * X[0], 0 * X[0][1:]], [0, 1])


@pytest.mark.parametrize(
    ("cues", "message"),
    [
        ([], "At least one"),
        ([("a", "drop")], "At least one"),
        ([ColourCue()], r"list of \(name, transformer\)"),
        ([("a", ColourCue()), ("a", ColourCue())], "different names"),
        ([("size", ColourCue())], "'size'"),
        ([("a", np.mean)], "FunctionTransformer"),
        ([("a", FunctionTransformer(lambda images: np.ones((2, 2))))], "'a' must give one row"),
    ],
)
def test_a_bad_list_of_cues_is_refused(cues, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ImageClassifier(cues).fit(X[:6], y[:6])


def test_a_users_cue_tells_what_no_other_sees():
    images, labels = [image.copy() for image in task("outline", 40)[0]], np.arange(40) % 2
    for image, label in zip(images, labels, strict=True):
        image[0, 0, 0] = 50 + label
    model = small(("corner", own_cue(lambda image: image[0, 0, 0]))).fit(images[:24], labels[:24])
    assert model.cue_weights_["corner"] > 0.9
    assert model.score(images[24:], labels[24:]) == 1


def test_dropping_a_cue_is_leaving_it_out():
    dropped = small().set_params(texture="drop").fit(X, y)
    without = ImageClassifier(small_cues()[::2]).fit(X, y)
    assert list(dropped.cue_weights_) == ["outline", "colour"]
    assert_array_equal(dropped.predict_proba(NEW), without.predict_proba(NEW))


def test_default_cues_are_reached_by_name_and_never_shared():
    model = clone(ImageClassifier().set_params(outline__n_centres=5, colour="drop"))
    assert [name for name, _ in model.cues] == [name for name, _ in default_cues()]
    assert (model.get_params()["outline__n_centres"], model.get_params()["colour"]) == (5, "drop")
    assert ImageClassifier().get_params()["outline__n_centres"] != 5


def test_a_search_reaches_cues_and_their_parameters():
    model = ImageClassifier([("outline", outline_cue()), ("colour", ColourCue())])
    grid = [{"outline": ["drop"]}, {"outline__n_centres": [2, 8]}]
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss").fit(X, y)
    scores = search.cv_results_["mean_test_score"]
    assert scores[0] < min(scores[1:]) and scores[1] != scores[2]
    best = search.best_estimator_.cues_["outline"]
    assert len(best.centres_) == search.best_params_["outline__n_centres"]
    assert not hasattr(model.cues[0][1], "centres_")


def test_a_fitted_cue_works_alone(plain):
    features = plain.cues_["outline"].transform([*X, *NEW])
    assert KernelDiscriminant().fit(features[:36], y).score(features[36:], NEW_LABELS) >= 0.9


@pytest.mark.parametrize("first", [[], [ImageLoader(), Objectness()]], ids=["alone", "shared"])
def test_cues_join_in_a_feature_union(first):
    rng, traits = np.random.default_rng(0), [(0, 0), (0, 1), (2, 0), (2, 1)] * 14
    images = [draw(rng, outline=outline, colour=colour) for outline, colour in traits]
    labels = np.arange(len(traits)) % 4
    union = make_union(outline_cue(), ColourCue())
    model = clone(make_pipeline(*first, union, KernelDiscriminant())).fit(images[:32], labels[:32])
    assert model.score(images[32:], labels[32:]) >= 0.9
    table = model[:-1].set_output(transform="pandas").transform(pd.Series(images[:2], [7, 3]))
    assert table.index.tolist() == [7, 3]
    assert {name.split("__")[0] for name in table} == {"edgecue", "colourcue"}


def test_the_classifiers_features_are_named_and_add_up_to_its_ranking(plain):
    features, names = plain.transform(NEW), pd.Series(plain.get_feature_names_out())
    assert set(names.str[:-3]) == {name for name, weight in plain.cue_weights_.items() if weight}
    totals = np.column_stack([features[:, names.str.endswith(f"__{c}")].sum(1) for c in range(3)])
    assert_array_equal((totals + plain.offsets_).argmax(axis=1), plain.predict(NEW))


def test_a_pretrained_network_is_one_more_cue(tmp_path):
    from tests.neural.test_pretrained import save_network

    images, labels = task("colour", 24)
    cue, results = PretrainedCue(str(tmp_path / "net"), n_patches=9), []
    for _ in range(2):  # New weights in the same folder must miss the cache.
        save_network(tmp_path / "net")
        cues = [("noise", noise(0, 10)), ("network", cue)]
        model = ImageClassifier(cues, memory=tmp_path / "cache").fit(images[:15], labels[:15])
        assert model.cue_weights_["network"] == 1
        assert model.score(images[15:], labels[15:]) == 1
        results.append(model.predict_proba(images[15:]))
    assert not np.allclose(*results)
    model.set_params(noise="drop", memory=None).fit(images[:15], labels[:15])
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(images), model.predict_proba(images))
