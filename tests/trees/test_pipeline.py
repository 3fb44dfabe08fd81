import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from benchmarks.protocols import caltech4, split
from sksegrec import make_tree_pipeline
from sksegrec.core import parallel
from sksegrec.datasets import make_objects
from sksegrec.metrics import equal_error_scorer


def stripes(count, seed):
    """Noisy stripes of random colour and width, upright or lying."""
    rng = np.random.default_rng(seed)
    names, images = np.resize(["upright", "lying"], count), []
    for name in names:
        bands = np.indices((40, 50))[int(name == "upright")] // rng.integers(3, 7) % 2
        colors = rng.random((2, 3)) * 0.3 + [[0], [0.6]]
        images.append(colors[bands] + 0.1 * rng.random((40, 50, 3)))
    return images, names


@pytest.mark.parametrize("structure", ["tree", "dag", "forest"])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_presets_learn_and_explain(preset, structure):
    model = make_tree_pipeline(preset).set_params(mrtbuilder__structure=structure)
    model.set_params(mrtbuilder__size=40).fit(*stripes(30, 0))
    images, names = stripes(10, 1)
    assert model.score(images, names) >= 0.9
    graphs = model[:-1].transform(images[:1])
    (shares,) = model[-1].explain(graphs)
    pixels = graphs[0].paint(shares, original_size=True)
    assert pixels.shape == (40, 50)
    assert pixels.sum() == pytest.approx(shares.sum())


def test_grid_search_on_the_equal_error_rate(tmp_path):
    model = make_tree_pipeline(memory=tmp_path).set_params(recursivennclassifier__max_epochs=2)
    grid = {"mrtbuilder__labels": ["position_free", "full"], "mrtbuilder__size": [32]}
    search = GridSearchCV(model, grid, scoring=equal_error_scorer, cv=2).fit(*stripes(16, 0))
    assert search.best_params_["mrtbuilder__labels"] == "full"
    assert search.best_score_ == 1


def test_unknown_preset():
    with pytest.raises(ValueError, match="default"):
        make_tree_pipeline("best")


def test_photographs(data_home):
    paths, labels = caltech4()
    train, test = split(labels, 0, 10)
    model = make_tree_pipeline().fit(paths[train], labels[train])
    assert model.score(paths[test[::8]], labels[test[::8]]) > 0.93


def test_a_batch_too_large_to_hold_streams_to_the_same_result(monkeypatch):
    X, y = make_objects(5, n_classes=2, size=48, return_X_y=True)
    model = make_tree_pipeline(n_jobs=1).fit(X, y)
    expected, shares = model.predict_proba(X), model[1].explain(model[0].transform(X), y)
    monkeypatch.setattr(parallel, "MAX_HELD_IMAGES", 4)
    model = make_tree_pipeline(n_jobs=2).fit(X, y)
    trees = model[0].transform(X)
    np.testing.assert_allclose(model[1].predict_proba(trees), expected, atol=1e-6)
    np.testing.assert_allclose(np.hstack(model[1].explain(trees, y)), np.hstack(shares), atol=1e-6)
    assert [len(states) for states in model[1].node_states(trees)] == list(map(len, shares))
    assert isinstance(trees, parallel.Deferred) and "values" not in vars(trees)
    with pytest.raises(ValueError, match=r"Image 10: .*NaN"):
        model.predict([*X, np.full((4, 4), np.nan)])
