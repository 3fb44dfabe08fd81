"""The same results on a two-worker cluster on loopback, also when a worker dies."""

import os
from functools import partial

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV

from sksegrec import ImageClassifier, make_boundary_pipeline
from sksegrec.core.parallel import map_items
from sksegrec.datasets import make_objects
from tests.classifier.samples import small_cues

X, y = make_objects(8, n_classes=2, return_X_y=True)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def fit(model):
    return model.fit(X[:12], y[:12]).predict_proba(X[12:])


def search(model):
    is_classifier = isinstance(model, ImageClassifier)
    grid = {"outline__focus" if is_classifier else "kerneldiscriminant__alpha": [0.01, 1.0]}
    found = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(X, y)
    return found.cv_results_["mean_test_score"]


def pipeline(intensity):
    return make_boundary_pipeline().set_params(
        segmentationensemble__n_segmentations=10,
        segmentationensemble__size=80,
        boundarystringextractor__descriptors=["gradient", intensity],
        alignmentkernel__n_centres=16,
    )


def classifier(intensity):
    return ImageClassifier(small_cues(), objectness=lambda image: intensity(image) / 255)


@pytest.mark.parametrize("make", [pipeline, classifier])
@pytest.mark.parametrize("job", [fit, search])
@pytest.mark.parametrize("dies", [False, True])
def test_results_equal_local_ones(client, tmp_path, make, job, dies):
    driver = os.getpid()

    def intensity(image):
        if os.getpid() != driver:
            (tmp_path / "ran remotely").touch()
            if dies and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os._exit(1)
        return image.mean(axis=2)

    model = make(intensity)
    expected = job(model)
    client.wait_for_workers(2)
    with joblib.parallel_config("dask", n_jobs=-1, scatter=[X, y]):
        np.testing.assert_allclose(job(model), expected, atol=1e-9)
    assert (tmp_path / "ran remotely").exists() and (tmp_path / "died").exists() == dies


def test_the_default_cues_run_on_a_cluster(client):
    expected = fit(ImageClassifier())
    client.wait_for_workers(2)
    with joblib.parallel_config("dask", n_jobs=-1):
        np.testing.assert_allclose(fit(ImageClassifier()), expected, atol=1e-9)


def test_references_are_not_sent_with_every_task(client):
    sent = []

    def serialised(self):
        sent.append(1)
        return int, (5,)

    references = type("References", (), {"__reduce__": serialised})()
    with joblib.parallel_config("dask", n_jobs=-1):
        results = list(map_items(partial(max, references), range(400), n_jobs=None))
    assert results == [max(5, i) for i in range(400)]
    assert 1 <= len(sent) <= 3
