"""Train a classifier, see what it relies on, and save it."""

import numpy as np
from sklearn.model_selection import train_test_split

from sksegrec import ImageClassifier, load_model, save_model
from sksegrec.datasets import make_objects

# For your own images: X, y = load_image_folder("photos", return_X_y=True)
X, y = make_objects(20, n_classes=3, return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
model = ImageClassifier().fit(X_train, y_train)

for cue in sorted(model.cue_weights_, key=model.cue_weights_.get, reverse=True)[:3]:
    print(f"The cue {cue} has {model.cue_weights_[cue]:.0%} of the weight.")

belief = model.left_out_proba_[y_train[:, None] == model.classes_]
print(f"The least believed label is that of training image {belief.argmin()}.")

noise = np.random.default_rng(0).random((128, 128, 3))
print(f"Known, of a test image and of noise: {model.is_known([X_test[0], noise])}")

save_model(model, "model.sksegrec")
print(f"Accuracy: {load_model('model.sksegrec').score(X_test, y_test):.2f}")
