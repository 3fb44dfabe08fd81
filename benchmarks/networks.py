"""The peers that users would pick instead: linear probes on networks, and colour with LBP."""

import io
from functools import cache

import numpy as np
from PIL import Image
from skimage.color import rgb2hsv
from skimage.feature import local_binary_pattern
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize

from benchmarks.peers import on_all_cores

RESNET, DINOV2 = "microsoft/resnet-18", "facebook/dinov2-small"
_MEAN, _SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
_BATCH = 16
_PENALTIES = np.logspace(-3, 1, 9)


def _opened(source):
    image = Image.fromarray(source) if isinstance(source, np.ndarray) else Image.open(source)
    return image.convert("RGB")


def network_input(source):
    pixels = np.asarray(_opened(source).resize((224, 224), Image.Resampling.BICUBIC))
    return (pixels / np.float32(255) - _MEAN) / _SPREAD


@cache
def _network(name):
    import torch
    from transformers import AutoModel

    return AutoModel.from_pretrained(name).eval().to(memory_format=torch.channels_last)


def torch_forward(name, batch):
    import torch

    network = _network(name)
    with torch.inference_mode():
        output = network(pixel_values=torch.from_numpy(batch).permute(0, 3, 1, 2))
    if name == RESNET:
        return output.pooler_output.flatten(1).numpy()
    tokens = output.last_hidden_state.numpy()
    return np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])


@cache
def _session(name):
    import onnxruntime
    import torch

    file, example = io.BytesIO(), (torch.zeros(1, 3, 224, 224),)
    names = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(_network(name), example, file, dynamo=False, **names)
    return onnxruntime.InferenceSession(file.getvalue())


def onnx_forward(name, batch):
    pixels = np.ascontiguousarray(batch.transpose(0, 3, 1, 2))
    return _session(name).run(None, {"x": pixels})[1].reshape(len(batch), -1)


def network_features(name, images, forward=torch_forward):
    pixels = np.array(on_all_cores(network_input, images))
    return np.vstack([forward(name, pixels[i : i + _BATCH]) for i in range(0, len(pixels), _BATCH)])


def probe(features, labels, train, test):
    """Ridge on centred features of unit length, its penalty chosen by leave-one-out."""
    unit = normalize(features - features[train].mean(axis=0))
    ridge = RidgeClassifierCV(alphas=_PENALTIES, class_weight="balanced")
    return ridge.fit(unit[train], labels[train]).predict(unit[test])


def _colour_and_lbp(source):
    image = _opened(source)
    hsv = rgb2hsv(np.asarray(image)).reshape(-1, 3)
    colours = np.histogramdd(hsv, (12, 4, 4), [(0, 1)] * 3)[0].ravel() / len(hsv)
    grey, patterns = np.asarray(image.convert("L")), []
    for radius in (1, 2, 3):
        codes = local_binary_pattern(grey, 8 * radius, radius, "uniform").astype(int)
        patterns.append(np.bincount(codes.ravel(), minlength=8 * radius + 2) / codes.size)
    return np.sqrt(colours), np.sqrt(np.concatenate(patterns))


def colour_lbp_features(images):
    """Features whose inner products are the sum of two RBF kernels, on the histograms' roots."""
    kernel = 0
    for part in zip(*on_all_cores(_colour_and_lbp, images), strict=True):
        distances = euclidean_distances(np.array(part), squared=True)
        kernel = kernel + np.exp(-distances / (distances.mean() + 1e-12))
    values, vectors = np.linalg.eigh(kernel)
    return vectors * np.sqrt(values.clip(0))
