"""DINOv2 through the descriptor hook beside a linear probe."""

import numpy as np
import torch
from PIL import Image
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from transformers import Dinov2Model

from benchmarks.accuracy import predict
from benchmarks.measuring import Scores
from benchmarks.peers import on_all_cores
from benchmarks.protocols import caltech101, split
from sksegrec import DinoV2Features, make_boundary_pipeline

NETWORK = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()


def class_token(path):
    image = Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
    pixels = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        return NETWORK(torch.tensor(pixels).float().permute(2, 0, 1)[None]).pooler_output[0].numpy()


def accuracy(paths, labels):
    torch.set_num_threads(1)
    tokens, scores = normalize(on_all_cores(class_token, paths)), Scores()
    describe = make_boundary_pipeline()[:2]
    bags = describe.set_params(boundarystringextractor__descriptors=DinoV2Features()).fit_transform(
        paths
    )
    for seed in range(5):
        train, test = split(labels, seed)
        probe = LinearSVC().fit(tokens[train], labels[train])
        scores.add_accuracy("linear probe", labels[test], probe.predict(tokens[test]))
        scores.add_accuracy("DinoV2Features", labels[test], predict(bags, labels, train, test))
    scores.report()


if __name__ == "__main__":
    accuracy(*caltech101())
