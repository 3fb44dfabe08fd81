"""Show a new image beside the training outlines that decided its class."""

from PIL import Image

from sksegrec import make_boundary_pipeline
from sksegrec.datasets import make_objects
from sksegrec.plot import ExplanationDisplay

X, y = make_objects(12, n_classes=3, size=180, return_X_y=True)
model = make_boundary_pipeline().fit(X, y)

new_image = make_objects(1, n_classes=3, size=180, random_state=1).images[2]
names = [f"Training image: {label}" for label in y]
display = ExplanationDisplay.from_estimator(model, new_image, training_names=names)

path = "why-this-class.png"
display.figure_.savefig(path, dpi=100)
Image.open(path).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(path)
print(f"Predicted {display.explanation.label}; wrote {path}")
