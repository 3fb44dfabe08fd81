from unittest.mock import patch

import numpy as np

from sksegrec import ColourCue, ContourCue, ImageClassifier
from sksegrec.datasets import make_objects

X, y = make_objects(5, n_classes=3, size=48, return_X_y=True)


def fitted(tmp_path):
    cues = [("contour", ContourCue(n_centres=8)), ("colour", ColourCue())]
    old = y != y[-1]
    return ImageClassifier(cues, memory=tmp_path, warm_start=True).fit(X[old], y[old])


def test_a_new_class_costs_only_its_own_images(tmp_path):
    model = fitted(tmp_path)
    with patch.object(ContourCue, "measure", autospec=True, side_effect=ContourCue.measure) as spy:
        model.fit(X, y)
    assert spy.call_count == 5
    assert model.score(X, y) > 0.9 and len(model.classes_) == 3


def test_changed_settings_are_learned_again(tmp_path):
    model = fitted(tmp_path)
    colour = model.cues_["colour"]
    model.set_params(contour__n_centres=4).fit(X, y)
    assert len(model.cues_["contour"].centres_) == 4 and model.cues_["colour"] is colour
    model.set_params(size=32).fit(X, y)
    cold = ImageClassifier(model.cues, size=32).fit(X, y)
    np.testing.assert_array_equal(model.left_out_proba_, cold.left_out_proba_)
