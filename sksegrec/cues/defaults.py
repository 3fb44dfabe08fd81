"""The cues that `ImageClassifier` weighs unless it is given others."""

from functools import partial

from sksegrec.cues.base import Cue
from sksegrec.cues.brightness import BrightnessCue
from sksegrec.cues.colour import ColourCue
from sksegrec.cues.contour import ContourCue
from sksegrec.cues.edges import EdgeCue
from sksegrec.cues.patches import PatchCue
from sksegrec.cues.spots import SpotCue


def default_cues() -> list[tuple[str, Cue]]:
    """Return the named cues that `ImageClassifier` uses by default.

    Returns
    -------
    list of (str, transformer)
        New, unfitted cues, to which you can add your own.

    Examples
    --------
    >>> from sksegrec import ImageClassifier, default_cues
    >>> model = ImageClassifier([cue for cue in default_cues() if cue[0] != "colour"])
    """
    small = partial(EdgeCue, n_centres=128, n_components=44)
    upright = EdgeCue(
        "strokes", frame="upright", radii=(7, 18), background_weight=0.15, n_centres=384
    )
    return [
        ("upright_outline", upright),
        ("layout", small(frame="upright", radii=(8, 20, 44), focus=0, n_points=500)),
        ("outline", EdgeCue()),
        ("colour_outline", small("chroma", n_points=400)),
        ("silhouette", small("silhouette", radii=(7, 16, 34), n_points=250)),
        ("contour", ContourCue()),
        ("pattern", EdgeCue("strokes", radii=(7, 18), focus=0, n_points=900, n_components=64)),
        ("texture", PatchCue()),
        ("surface", PatchCue(focus=4, colour_weight=2)),
        ("colour", ColourCue()),
        ("brightness", BrightnessCue()),
        ("spots", SpotCue()),
        ("flaws", SpotCue("pattern")),
    ]


def channel_cue(channel: int) -> Cue:
    """Return the cue that looks at one channel of a measurement alone."""
    return EdgeCue(focus=0, n_points=400, n_centres=64, n_components=32, channel=channel)
