import io
import zipfile

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV

from sksegrec import SegmentationEnsemble, explain, load_model, make_boundary_pipeline, save_model
from sksegrec.datasets import make_objects
from sksegrec.plot import ExplanationDisplay
from tests.persistence.write_fixtures import FIXTURES, TINY, shrink, tiny_models, write_network

X, y = make_objects(4, n_classes=2, size=TINY["size"], return_X_y=True)
MODELS = {
    **tiny_models(),
    "search": GridSearchCV(shrink(make_boundary_pipeline()), {}, cv=2),
    "voting": VotingClassifier([("only", shrink(make_boundary_pipeline()))], voting="soft"),
    "calibrated": CalibratedClassifierCV(shrink(make_boundary_pipeline()), cv=2),
}


def n_pictures_in(path):
    """Count the images of which some array holds a row, whatever its type, scale or layout."""
    pictures = [record.image for record in shrink(SegmentationEnsemble()).fit_transform(X)]
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = [np.load(io.BytesIO(archive.read(name))).ravel() for name in names]
    numbers = [array.astype(float) for array in arrays if array.dtype.kind in "uif"]

    def ups_and_downs(values):
        return (values[1:] > values[:-1]).tobytes()

    stored = b"".join(map(ups_and_downs, numbers))
    layouts = [(p[18:22], p[18:22, :, 1], p[18:22] @ [0.299, 0.587, 0.114]) for p in pictures]
    return sum(any(ups_and_downs(rows.ravel()) in stored for rows in each) for each in layouts)


@pytest.mark.parametrize("name", MODELS)
def test_no_array_of_a_saved_model_holds_pixels(name, tmp_path, monkeypatch):
    if name == "PretrainedCue":
        pytest.importorskip("transformers")
        monkeypatch.chdir(tmp_path)
        write_network()
    model, path = MODELS[name].fit(X, y), tmp_path / "model"
    save_model(model, path)
    assert n_pictures_in(path) == 0
    np.testing.assert_array_equal(load_model(path).predict_proba(X), model.predict_proba(X))
    if name in ("boundary-default", "search", "voting", "calibrated"):
        save_model(model, path, include_images=True)
        assert n_pictures_in(path) == len(X)


def test_explanations_come_from_outlines_or_from_the_users_images(tmp_path):
    model = shrink(make_boundary_pipeline()).fit(X, y)
    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    whys = explain(model, X[0]), explain(loaded, X[0]), explain(loaded, X[0], training_images=X)
    for original, bare, supplied in zip(*(why.evidence for why in whys), strict=True):
        assert original.support == bare.support == supplied.support
        np.testing.assert_array_equal(bare.reference.points, original.reference.points)
        assert bare.reference.image.size == 0 < original.reference.image.size
        np.testing.assert_array_equal(supplied.reference.image, original.reference.image)

    plt.switch_backend("agg")
    panel = ExplanationDisplay(whys[1]).plot().axes_[1]
    assert len(panel.collections[0].get_segments()) == len(whys[1].evidence[0].reference.lengths)
    panel = ExplanationDisplay.from_estimator(loaded, X[0], training_images=X).axes_[1]
    assert panel.images[0].get_array().std() > 0
    plt.close("all")

    with pytest.raises(ValueError, match="same order"):
        explain(loaded, X[0], training_images=X[::-1])
    with pytest.raises(ValueError, match="has 1 items"):
        explain(loaded, X[0], training_images=X[:1])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_format_1_file_opens_with_its_pictures():
    model = load_model(FIXTURES / "0.1.0" / "boundary-default.skops")
    assert all(piece.reference.image.std() > 0 for piece in explain(model, X[0]).evidence)
