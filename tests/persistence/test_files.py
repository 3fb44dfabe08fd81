import errno
import json
import os
import pickle
import subprocess
import sys
import zipfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from PIL import Image
from scipy import sparse
from scipy.special import expit
from scipy.stats import loguniform
from skimage.segmentation import slic
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils import all_estimators
from skorch.callbacks import GradientNormClipping

from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    KernelDiscriminant,
    RecursiveNNClassifier,
    SegmentationEnsemble,
    load_model,
    make_boundary_pipeline,
    make_tree_pipeline,
    save_model,
)
from sksegrec.datasets import PerClassSplit, make_objects
from sksegrec.metrics import equal_error_scorer
from sksegrec.persistence import files
from sksegrec.persistence.archive import read_content, write_content
from tests.persistence.write_fixtures import FIXTURES, shrink, tiny_models, write_network

X, y = make_objects(4, n_classes=2, size=40, return_X_y=True)
NEW = make_objects(2, n_classes=2, size=40, random_state=1).images
TABLE = np.random.default_rng(0).normal(size=(24, 3)), np.arange(24) % 2


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skops"


def strings(*steps):
    return shrink(make_pipeline(SegmentationEnsemble(), BoundaryStringExtractor(), *steps))


def both():
    return [("strings", shrink(make_boundary_pipeline())), ("trees", shrink(make_tree_pipeline()))]


def outputs(model, inputs):
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    return getattr(model, method)(inputs)


def content_of(path):
    with zipfile.ZipFile(path) as archive:
        return read_content(archive)


def rewrite(path, content=None, **header):
    """Replace a saved file's content or header fields. Format 1 is written as 0.1.0 wrote it."""
    content = content_of(path) if content is None else content
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("sksegrec.json")) | header
    if header["format"] == 1:
        skops.io.dump(content, path)
    else:
        with zipfile.ZipFile(path, "w") as archive:
            write_content(archive, content)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("sksegrec.json", json.dumps(header))


def test_every_preset_predicts_identically_in_a_new_process_without_its_files(
    tmp_path, monkeypatch
):
    models = tiny_models()
    monkeypatch.chdir(tmp_path)
    if find_spec("transformers"):
        write_network()
    else:
        del models["PretrainedCue"]
    photos = [tmp_path / f"{index}.png" for index in range(len(X))]
    for photo, image in zip(photos, X, strict=True):
        Image.fromarray(image).save(photo)
    expected = {}
    for name, model in models.items():
        expected[name] = model.fit(photos, y).predict_proba(NEW)
        save_model(model, tmp_path / f"{name}.skops")
        joblib.dump(model, tmp_path / f"{name}.joblib")
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(model))
    for photo in photos:
        photo.unlink()
    np.save(tmp_path / "new.npy", NEW)
    script = """if True:
        import pathlib, pickle, joblib, numpy as np, sksegrec
        loaders = {"skops": sksegrec.load_model, "joblib": joblib.load,
                   "pickle": lambda path: pickle.loads(path.read_bytes())}
        np.savez("out.npz", **{path.name: load(path).predict_proba(np.load("new.npy"))
            for kind, load in loaders.items() for path in pathlib.Path().glob(f"*.{kind}")})
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    with np.load(tmp_path / "out.npz") as results:
        assert len(results) == 3 * len(expected)
        for name, result in results.items():
            np.testing.assert_array_equal(result, expected[Path(name).stem], err_msg=name)


WRAPPED = {
    "svc": lambda: strings(AlignmentKernel(), SVC(kernel="precomputed")),
    "kernel_pca": lambda: strings(
        AlignmentKernel(), KernelPCA(kernel="precomputed"), KernelDiscriminant()
    ).set_output(transform="pandas"),
    "search": lambda: GridSearchCV(
        both()[0][1],
        {"kerneldiscriminant": [KernelDiscriminant("linear"), SVC()]},
        scoring={"eer": equal_error_scorer, "f1": "f1_macro"},
        refit="eer",
        cv=PerClassSplit(2, n_splits=1),
    ),
    "voting": lambda: VotingClassifier(both(), voting="soft"),
    "stacking": lambda: StackingClassifier(both(), cv=2),
    "calibrated": lambda: CalibratedClassifierCV(both()[0][1], cv=2),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_scikit_learn_wrappers_and_steps(name, path):
    model = WRAPPED[name]().fit(X, y)
    save_model(model, path)
    loaded = load_model(path)
    np.testing.assert_array_equal(outputs(loaded, NEW), outputs(model, NEW))
    assert repr(clone(loaded)) == repr(model)
    with zipfile.ZipFile(path) as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy"}
        assert b"sksegrec.alignment" not in archive.read("model.json")


@pytest.mark.parametrize(
    "model",
    [
        RandomizedSearchCV(KernelDiscriminant(), {"alpha": loguniform(0.1, 1)}, n_iter=2, cv=2),
        HalvingGridSearchCV(KernelDiscriminant(), {"degree": range(1, 3)}, cv=2),
        CalibratedClassifierCV(KernelDiscriminant(laplacian_kernel), method="isotonic", cv=2),
        SVC(class_weight={0: 2, 1: 1}, random_state=np.random.RandomState(0)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_parameters_of_many_kinds(model, path):
    save_model(model.fit(*TABLE), path)
    loaded = load_model(path)
    np.testing.assert_array_equal(outputs(loaded, TABLE[0]), outputs(model, TABLE[0]))
    assert loaded.fit(*TABLE).predict(TABLE[0]).shape == (24,)


@pytest.mark.filterwarnings("ignore")
def test_every_classifier_of_scikit_learn(path):
    table, labels = np.abs(TABLE[0]), np.arange(24) % 3
    saved = []
    for _, cls in all_estimators("classifier"):
        try:
            model = cls().fit(table, labels)
        except TypeError, ValueError:  # It needs another estimator.
            continue
        save_model(model, path)
        np.testing.assert_array_equal(load_model(path).predict(table), model.predict(table))
        saved.append(cls)
    assert {KNeighborsClassifier, MLPClassifier, HistGradientBoostingClassifier} < set(saved)


def test_values_of_many_kinds(path):
    values = [
        *(b"\0a", slice(1, None), float("inf"), np.float32(2), np.str_("a"), Path("a/b")),
        *(np.dtype("u2"), np.float32, float, np.log1p, expit, np.mean, partial(slic, sigma=1)),
        *(sparse.csc_matrix(np.eye(2)), sparse.csr_array(np.eye(2)), "\udce9"),
    ]
    generators = [np.random.default_rng(1), np.random.RandomState(1)]
    save_model([values, generators], path)
    loaded, loaded_generators = load_model(path)
    assert repr(loaded) == repr(values)
    assert [one.random() for one in loaded_generators] == [one.random() for one in generators]


def test_a_format_1_file_with_more_than_plain_values(path):
    save_model(SVC(), path)
    content = content_of(path)
    content["objects"][0]["state"]["random_state"] = np.random.RandomState(3)
    rewrite(path, content, format=1)
    assert load_model(path).random_state.rand() == np.random.RandomState(3).rand()


def test_a_function_is_named_at_saving_and_supplied_at_loading(path):
    custom = {"dot": lambda A, B: A @ B.T}
    model = KernelDiscriminant(custom["dot"]).fit(*TABLE)
    with pytest.raises(TypeError, match=r"KernelDiscriminant\.kernel.*custom_objects"):
        save_model(model, path)
    save_model(model, path, custom_objects=custom)
    with pytest.raises(ValueError, match=r"needs \['dot'\]"):
        load_model(path)
    assert load_model(path, custom_objects=custom).kernel is custom["dot"]


def test_a_named_object_is_recognised_in_clones(path):
    custom = {"clip": GradientNormClipping(1.0)}
    model = clone(RecursiveNNClassifier(max_epochs=1, callbacks=[custom["clip"]])).fit(*TABLE)
    with pytest.raises(TypeError, match=r"RecursiveNNClassifier\.callbacks"):
        save_model(model, path)
    save_model(model, path, custom_objects=custom)
    assert load_model(path, custom_objects=custom).callbacks == [custom["clip"]]


class Centre(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return X - self.mean_


def test_instances_of_named_classes_keep_their_state(path):
    model = make_pipeline(Centre(), RandomForestClassifier(2)).fit(*TABLE)
    custom = {"Centre": Centre}
    save_model(model, path, custom_objects=custom)
    loaded = load_model(path, custom_objects=custom)
    np.testing.assert_array_equal(outputs(loaded, TABLE[0]), outputs(model, TABLE[0]))


def test_a_search_does_not_bring_a_cache_folder(path):
    grid = {"memory": ["a"], "alignmentkernel__memory": ["b"], "alignmentkernel__gap": [0]}
    for given in (grid, [grid]):
        save_model(GridSearchCV(make_boundary_pipeline(), given), path)
        assert np.ravel(load_model(path).param_grid).tolist() == [{"alignmentkernel__gap": [0]}]


def test_the_cache_folder_is_neither_saved_nor_loaded(tmp_path, path):
    model = make_boundary_pipeline(memory=joblib.Memory(tmp_path / "cache"))
    save_model(model, path)
    assert model[0].memory is not None
    content = content_of(path)
    assert "cache" not in repr(content)
    for row in content["objects"]:
        row["state"] |= {"memory": "elsewhere"} if "memory" in row["state"] else {}
    rewrite(path, content)
    parameters = load_model(path).get_params()
    assert {value for name, value in parameters.items() if name.endswith("memory")} == {None}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (("name", "os.getcwd"), "does not know"),
        (("name", "sksegrec.write_atomically"), "does not know"),
        (("distribution", "describe", [], []), "unknown kind"),
        (("name", "sklearn.fetch_openml"), "does not know"),
        (("name", "numpy.load"), "does not know"),
        (("compiled", "sklearn.accuracy_score", None, []), "compiled class"),
        (os.getcwd, "Untrusted"),
        (make_pipeline(SVC(), memory="elsewhere"), "outside the table"),
    ],
)
def test_a_file_cannot_name_other_code(value, message, path):
    save_model(KernelDiscriminant(), path)
    rewrite(path, {"model": value, "objects": []}, format=2 if isinstance(value, tuple) else 1)
    with pytest.raises(ValueError, match=message):
        load_model(path)


def test_bad_files_get_their_cause(path):
    save_model(KernelDiscriminant().fit(*TABLE), path)
    whole = path.read_bytes()
    rewrite(path, format=files.FORMAT_VERSION + 1, release="9.0")
    cases = [
        (path.read_bytes(), "newer sksegrec, '9.0'"),
        (whole[: len(whole) // 2], "truncated"),
        (whole[:220] + bytes(20) + whole[240:], "damaged"),
        (b"", "empty"),
        (b"a,b\n", "not written by save_model"),
        (skops.io.dumps(SVC()), "not written by save_model"),
        (pickle.dumps(SVC()), "a pickle"),
    ]
    for content, message in cases:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=rf"model\.skops.*{message}"):
            load_model(path)


def test_an_older_format_is_migrated(path, monkeypatch):
    save_model(KernelDiscriminant(), path)
    monkeypatch.setitem(
        files.MIGRATIONS, files.FORMAT_VERSION, [lambda rows: rows[0]["state"].update(degree=7)]
    )
    monkeypatch.setattr(files, "FORMAT_VERSION", files.FORMAT_VERSION + 1)
    assert load_model(path).degree == 7


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left")

    save_model(KernelDiscriminant(degree=5), path)
    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save_model(KernelDiscriminant(), path)
    assert load_model(path).degree == 5
    assert list(path.parent.iterdir()) == [path]


def test_a_new_process_imports_only_what_the_model_needs(tmp_path):
    unusual = make_pipeline(FunctionTransformer(expit), KNeighborsClassifier(), memory=None)
    save_model([unusual.fit(*TABLE), RandomForestClassifier(2).fit(*TABLE)], tmp_path / "unusual")
    script = """if True:
        import sys
        from sksegrec import load_model, save_model
        save_model(load_model(sys.argv[1]), "again")
        load_model("again")
        assert not {"skops", "sklearn.ensemble", "sksegrec.neural"} & set(sys.modules)
        save_model(load_model("unusual"), "again")
        assert not {"skops", "torch"} & set(sys.modules)
    """
    released = FIXTURES / "0.1.0" / "boundary-default.skops"
    subprocess.run([sys.executable, "-c", script, released], cwd=tmp_path, check=True)
