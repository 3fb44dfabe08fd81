import numpy as np
import pytest

from sksegrec import DinoV2Features, load_model, make_boundary_pipeline, save_model


@pytest.mark.parametrize("patch_size", [14, 16])
def test_a_model_loaded_by_name_feeds_the_pipeline_and_saves(scenes, tmp_path, patch_size):
    transformers = pytest.importorskip("transformers")
    shape = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Dinov2Config(patch_size=patch_size, **shape)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "net")
    features = DinoV2Features(str(tmp_path / "net"), n_patches=32)
    assert features(np.zeros((50, 100, 3), np.float32)).shape == (4, 8, 48)
    model = make_boundary_pipeline().set_params(boundarystringextractor__descriptors=features)
    images = scenes.images[:4]
    assert model.fit(images, [0, 1, 1, 0]).predict(images).tolist() == [0, 1, 1, 0]
    save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model").predict_proba(images), model.predict_proba(images)
    )
