import numpy as np
import pytest

import sksegrec
from tests.persistence.write_fixtures import FIXTURES, public_estimators, tiny_models

FILES = sorted([*FIXTURES.glob("*/*.skops"), *FIXTURES.glob("*/*.sksegrec")])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_opens_whole_and_predicts_as_recorded(path, monkeypatch):
    if path.stem == "PretrainedCue":
        pytest.importorskip("transformers")
        monkeypatch.chdir(path.parent)
    model = sksegrec.load_model(path)
    assert model.get_params()  # It fails on a parameter that no migration has added.
    with np.load(path.with_suffix(".npz")) as recorded:
        assert model.classes_.tolist() == recorded["classes"].tolist()
        spread = np.ptp(recorded["proba"], axis=0).max()
        assert spread > 0
        # Another processor rounds differently, which can move a segment's edge by a pixel.
        probabilities = model.predict_proba(np.load(path.with_name("images.npy")))
        np.testing.assert_allclose(probabilities, recorded["proba"], atol=0.02 * spread)
    assert path.stat().st_size < 500_000


def test_this_release_has_a_file_for_every_preset_and_estimator():
    models = tiny_models()
    assert {path.stem for path in FILES if path.parent.name == sksegrec.__version__} == set(models)
    assert {type(step) for model in models.values() for step in model} >= set(public_estimators())
