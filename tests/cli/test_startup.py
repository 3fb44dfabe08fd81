import subprocess
import sys

from sksegrec import ImageClassifier, save_model
from sksegrec.datasets import make_objects
from tests.cli.conftest import save

RUN_AND_LIST_MODULES = """
import runpy, sys
try:
    runpy.run_module("sksegrec", run_name="__main__")
finally:
    print(*sys.modules)
"""
NOT_FOR_PREDICTING = {
    "matplotlib", "pooch", "skimage", "skops", "skorch", "torch", "transformers",
    "scipy.cluster", "scipy.stats", "sklearn.cluster", "sklearn.linear_model",
    "sklearn.model_selection", "sklearn.pipeline",
    "sksegrec.alignment", "sksegrec.neural", "sksegrec.recognition", "sksegrec.trees",
}  # fmt: skip


def output_and_modules(*arguments):
    command = [sys.executable, "-c", RUN_AND_LIST_MODULES, *arguments]
    *output, modules = subprocess.check_output(command, text=True).splitlines()
    return output, set(modules.split())


def test_help_imports_no_numerical_library():
    output, modules = output_and_modules("--help")
    assert "evaluate" in "".join(output)
    assert "sksegrec.cli" in modules
    assert not modules & {"numpy", "sklearn", *NOT_FOR_PREDICTING}


def test_predict_imports_only_what_it_needs(tmp_path):
    X, y = make_objects(3, n_classes=2, size=48, return_X_y=True)
    model, image = tmp_path / "model.sksegrec", tmp_path / "fish.png"
    save_model(ImageClassifier().fit(X, y), model)
    save(X[0], image)
    output, modules = output_and_modules("predict", model, image)
    assert output[1].split(",")[1] == '"fish"'
    assert "sksegrec.classifier" in modules
    assert not modules & NOT_FOR_PREDICTING
