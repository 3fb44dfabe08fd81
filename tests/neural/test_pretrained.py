import numpy as np
import pytest
import torch

from sksegrec import (
    BoundaryStringExtractor,
    DinoV2Features,
    load_model,
    make_boundary_pipeline,
    save_model,
)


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


def save_network(folder, *, registers=False, dtype=torch.float32):
    transformers = pytest.importorskip("transformers")
    kind = "dinov2_with_registers" if registers else "dinov2"
    shape = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 14}
    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **shape))
    if registers:
        torch.nn.init.normal_(network.embeddings.register_tokens)
    network.to(dtype).save_pretrained(folder)
    return network.float().eval()


@pytest.mark.parametrize("registers", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_features_are_the_checkpoints_own(tmp_path, registers, dtype):
    network = save_network(tmp_path, registers=registers, dtype=dtype)
    image = np.random.default_rng(0).random((28, 28, 3), np.float32)
    pixels = torch.tensor((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    tokens = network(pixel_values=pixels.permute(2, 0, 1)[None]).last_hidden_state.detach()
    found = DinoV2Features(str(tmp_path), n_patches=4)(image)
    np.testing.assert_allclose(found.reshape(4, -1), tokens[0, 1 + 4 * registers :], atol=1e-4)


def test_new_weights_in_the_same_folder_miss_the_cache(scenes, tmp_path):
    features, results = DinoV2Features(str(tmp_path / "net"), n_patches=16), []
    for _ in range(2):
        save_network(tmp_path / "net")
        extractor = BoundaryStringExtractor(features, memory=tmp_path / "cache")
        results.append(extractor.fit_transform(scenes.images[:1])[0].descriptors)
    assert not np.allclose(*results)
    fresh = BoundaryStringExtractor(features).fit_transform(scenes.images[:1])
    np.testing.assert_array_equal(results[1], fresh[0].descriptors)
