"""ImageClassifier on thirteen fields: ``python -m benchmarks.fields PART [SPLITS]``.

PART is accuracy, weights, few, twenty or references. SKSEGREC_BENCHMARK_CACHE may name a folder
that keeps the peers' features between runs.
"""

import os
import sys
from collections import defaultdict
from unittest.mock import patch

import numpy as np
from joblib import Memory, hash
from PIL import Image
from sklearn.metrics import balanced_accuracy_score

from benchmarks import networks
from benchmarks.measuring import Scores
from benchmarks.protocols import (
    CONFIRMING_FIELDS,
    FIELDS,
    SIX_CLASSES,
    TUNING_FIELDS,
    TWENTY_CLASSES,
    caltech101,
    field,
    split,
)
from sksegrec import ImageClassifier, PretrainedCue, default_cues, make_boundary_pipeline
from sksegrec.classifier import estimator
from sksegrec.classifier.weighing import weigh_cues
from sksegrec.neural.pretrained import network_tokens

kept = Memory(os.environ.get("SKSEGREC_BENCHMARK_CACHE"), verbose=0).cache


def score(truth, predicted):
    return 100 * balanced_accuracy_score(truth, predicted)


def peer_features(X):
    return {
        "ResNet-18": kept(networks.network_features)(networks.RESNET, X.tolist()),
        "DINOv2": kept(networks.network_features)(networks.DINOV2, X.tolist()),
        "Colour + LBP": kept(networks.colour_lbp_features)(X.tolist()),
    }


def tokens_computed_once():
    """Spare the network its work on an image that an earlier split has seen."""
    tokens = {}

    def remembered(image, *settings):
        if (key := hash(image)) not in tokens:
            tokens[key] = kept(network_tokens)(image, *settings)
        return tokens[key]

    return patch("sksegrec.cues.pretrained.network_tokens", remembered)


def print_table(table, digits=1):
    """Print {column: {field: values}} as Markdown, with the means over the fields."""
    means = {column: {f: np.mean(v) for f, v in rows.items()} for column, rows in table.items()}
    rows = {name: [name] for name in FIELDS}
    rows |= {"Tuning": TUNING_FIELDS, "Confirming": CONFIRMING_FIELDS, "All": FIELDS}
    print(f"| Field | {' | '.join(table)} |\n|{' --- |' * (len(table) + 1)}")
    for name, fields in rows.items():
        values = [np.mean([column[each] for each in fields]) for column in means.values()]
        print(f"| {name} | {' | '.join(f'{value:.{digits}f}' for value in values)} |", flush=True)


def new_table():
    return defaultdict(lambda: defaultdict(list))


def accuracy(n_splits=4):
    table = new_table()
    models = {
        "ImageClassifier": ImageClassifier(),
        "With DINOv2": ImageClassifier([*default_cues(), ("dinov2", PretrainedCue())]),
    }
    for name in FIELDS:
        X, y = field(name)
        features = peer_features(X)
        with tokens_computed_once():
            for train, test in (split(y, seed, None) for seed in range(n_splits)):
                found = {
                    m: model.fit(X[train], y[train]).predict(X[test]) for m, model in models.items()
                }
                found |= {m: networks.probe(each, y, train, test) for m, each in features.items()}
                for method, predicted in found.items():
                    table[method][name].append(score(y[test], predicted))
        print(
            name, {m: round(float(np.mean(rows[name])), 1) for m, rows in table.items()}, flush=True
        )
    print_table(table)


def weights(n_splits=4):
    """Each field's cue weights, and the accuracy without each cue, and with it alone."""
    names = [name for name, _ in default_cues()]
    learned, without, alone = new_table(), new_table(), new_table()
    for name in FIELDS:
        X, y = field(name)
        for train, test in (split(y, seed, None) for seed in range(n_splits)):
            with (
                patch.object(estimator, "weigh_cues", wraps=weigh_cues) as weigh,
                patch.object(estimator.Expert, "without_scores", lambda expert: expert),
            ):
                model = ImageClassifier().fit(X[train], y[train])
            for cue, weight in model.cue_weights_.items():
                learned[cue][name].append(100 * weight)
            model.slopes_ = model.cue_weights_ = dict.fromkeys(names, 1.0)
            scores = model.transform(X[test]).reshape(len(test), len(names), -1)
            left_out, *lesson = weigh.call_args.args
            for cue in [*names, "none"]:
                used = np.not_equal(names, cue)
                slopes, offsets, _ = weigh_cues(left_out[used], *lesson)
                best = (slopes @ scores[:, used] + offsets).argmax(axis=1)
                without[cue][name].append(score(y[test], model.classes_[best]))
            for cue, own in zip(names, scores.swapaxes(0, 1), strict=True):
                alone[cue][name].append(score(y[test], model.classes_[own.argmax(axis=1)]))
    for title, table in {"Weights, %": learned, "Without": without, "Alone": alone}.items():
        print(title)
        print_table(table, digits=0 if table is learned else 1)


def few(n_splits=2):
    """With 1, 3 and 5 training images a class. Up to ten others of each class are tested."""
    table, boundary = new_table(), make_boundary_pipeline()
    for name in FIELDS:
        X, y = field(name)
        chosen = split(y, 0, 15)[0]
        X, y = X[chosen], y[chosen]
        bags, resnet = boundary[:2].fit_transform(X), peer_features(field(name)[0])["ResNet-18"]
        for count, seed in ((count, seed) for count in (1, 3, 5) for seed in range(n_splits)):
            train, test = split(y, seed, count)[0], split(y, seed, 5)[1]
            found = {
                "ImageClassifier": ImageClassifier().fit(X[train], y[train]).predict(X[test]),
                "Boundary": boundary[2:].fit(bags[train], y[train]).predict(bags[test]),
                "ResNet-18": networks.probe(resnet[chosen], y, train, test),
            }
            for method, predicted in found.items():
                table[f"{method} {count}"][name].append(score(y[test], predicted))
    print_table(table)


def twenty(n_splits=5):
    """The twenty classes as they are, and with random quarter turns and mirrors."""
    (X, y), scores, rng = caltech101(), Scores(), np.random.default_rng(0)
    turned = np.empty(len(X), object)
    for row, path in enumerate(X):
        pixels = np.asarray(Image.open(path).convert("RGB"))
        turned[row] = np.rot90(pixels[:, :: rng.choice([1, -1])], rng.integers(4)).copy()
    for name, images in {"upright": X, "turned": turned}.items():
        resnet = kept(networks.network_features)(networks.RESNET, images.tolist())
        for train, test in (split(y, seed) for seed in range(n_splits)):
            predicted = ImageClassifier().fit(images[train], y[train]).predict(images[test])
            scores.add_accuracy(f"ImageClassifier, {name}", y[test], predicted)
            scores.add_accuracy(
                f"ResNet-18, {name}", y[test], networks.probe(resnet, y, train, test)
            )
    scores.report()


def references():
    """All fields and Caltech classes as one task, with 3,000 training images."""
    sets = {name: field(name) for name in FIELDS} | {
        "caltech": caltech101(TWENTY_CLASSES + SIX_CLASSES)
    }
    X = np.concatenate([paths for paths, _ in sets.values()])
    y = np.concatenate([np.char.add(f"{name}/", labels) for name, (_, labels) in sets.items()])
    half, others = split(y, 0, None)
    others = np.random.default_rng(0).permutation(others)
    train, test = np.append(half, others[: 3000 - len(half)]), others[3000 - len(half) :]
    print(f"{len(set(y))} classes, {len(train)} training and {len(test)} test images")
    for limit in (ImageClassifier().max_references, len(train)):
        predicted = ImageClassifier(max_references=limit).fit(X[train], y[train]).predict(X[test])
        print(f"max_references={limit}: {score(y[test], predicted):.1f}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, weights, few, twenty, references)}
    parts[sys.argv[1]](*map(int, sys.argv[2:]))
