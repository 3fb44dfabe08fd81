"""Show why a new image has its class: the places, the cues and the nearest training images."""

from PIL import Image

from sksegrec import ImageClassifier
from sksegrec.datasets import make_objects
from sksegrec.plot import ExplanationDisplay

X, y = make_objects(12, n_classes=3, size=180, return_X_y=True)
model = ImageClassifier().fit(X, y)

new_image = make_objects(1, n_classes=3, size=180, random_state=1).images[2]
display = ExplanationDisplay.from_estimator(model, new_image, training_images=X)

path = "why-this-class.png"
display.figure_.savefig(path, dpi=90)
Image.open(path).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(path)
print(f"Predicted {display.explanation.label}; wrote {path}")
