"""The report's pictures: small copies of the images, and the reasons for mistakes."""

import io
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from sksegrec.boundaries.bag import StringBag
from sksegrec.cli.report.markup import picture, text
from sksegrec.cli.results import Evaluation, Mistake
from sksegrec.core.images import ImageReader, split_item
from sksegrec.plot import BoundaryStringsDisplay, ExplanationDisplay, TreeDisplay
from sksegrec.plot.drawing import show
from sksegrec.recognition.reasons import Explanation
from sksegrec.trees.graph import Graph

_END_OF_CYRILLIC = "\u0500"


@dataclass(frozen=True)
class Figures:
    """Draws an evaluation's images as HTML, on the one scale of ``reader``."""

    result: Evaluation
    reader: ImageReader

    def thumbnail(self, row: int, caption: str) -> str:
        """Return a small copy of an image, above a caption that is HTML already."""
        jpeg = io.BytesIO()
        Image.fromarray(self._pixels(row, 200)).save(jpeg, "JPEG", quality=85)
        image = picture(jpeg.getvalue(), "A small copy of the image")
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"

    def reasons(self, mistake: Mistake) -> tuple[str, str]:
        """Return the picture of a mistake with what reasons there are, and its key."""
        figure, jpeg = Figure(figsize=(10, 3.1), layout="compressed"), io.BytesIO()
        key = self._draw(figure, mistake)
        figure.savefig(jpeg, format="jpeg", dpi=96, bbox_inches="tight", pil_kwargs={"quality": 88})
        return picture(jpeg.getvalue(), "The image and the reasons for its class"), key

    def _pixels(self, row: int, size: int) -> np.ndarray:
        return self.reader.read(split_item(self.result.samples.images[row])[0], size).rgb

    def _draw(self, figure: Figure, mistake: Mistake) -> str:
        ax = figure.add_subplot()
        if isinstance(why := mistake.reasons, Explanation):
            samples = self.result.samples[mistake.training_rows]
            captions = [_drawable(label, "Training image") for label in samples.labels]
            figure.set_size_inches(10, 7.4)
            ExplanationDisplay(_with_drawable_names(why), training_names=captions).plot(ax)
            rows = [piece.training_index for piece in why.evidence]
            names = (f"{samples.labels[row]}/{Path(samples.names[row]).name}" for row in rows)
            return "The training images, from left to right: " + text(", ".join(names))
        if isinstance(mistake.record, StringBag):
            BoundaryStringsDisplay(mistake.record).plot(ax)
            return "The image's most salient boundary strings."
        image = self._pixels(mistake.row, 240)
        if isinstance(mistake.record, Graph):
            TreeDisplay(mistake.record, image, n_levels=2, contributions=why).plot(ax)
            return "The image, two levels of its tree, and the regions behind the predicted class."
        show(ax, image, "")
        ax.set_axis_off()
        return ""


def _with_drawable_names(why: Explanation) -> Explanation:
    own = _drawable(why.against, "its label")
    second = own if why.runner_up == why.against else _drawable(why.runner_up, "another class")
    return replace(why, label=_drawable(why.label, "this class"), against=own, runner_up=second)


def _drawable(label: object, stand_in: str) -> str:
    """Leave other scripts to the page's captions, for which the browser has fonts."""
    name = str(label)
    return name if name.isprintable() and max(name, default="") < _END_OF_CYRILLIC else stand_in
