"""The cues that `ImageClassifier` weighs unless it is given others."""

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

    See Also
    --------
    ImageClassifier : Learns which of them count.
    PretrainedCue : A network's features, as one more cue.

    Examples
    --------
    >>> from sksegrec import ImageClassifier, default_cues
    >>> model = ImageClassifier([cue for cue in default_cues() if cue[0] != "colour"])
    """
    upright = EdgeCue(
        "strokes", frame="upright", radii=(7, 18), background_weight=0.15, n_centres=256
    )
    return [
        ("upright_outline", upright),
        ("layout", EdgeCue(frame="upright", radii=(8, 20, 44), focus=0, n_points=225)),
        ("outline", EdgeCue(n_points=500, n_centres=192, n_components=60)),
        ("colour_outline", EdgeCue("chroma", n_points=250)),
        ("silhouette", EdgeCue("silhouette", radii=(7, 16, 34), n_points=200)),
        ("contour", ContourCue()),
        ("pattern", EdgeCue("strokes", radii=(7,), focus=0, n_points=800, n_components=48)),
        ("texture", PatchCue(n_centres=64, n_components=24, size=256)),
        ("surface", PatchCue(focus=4, colour_weight=2)),
        ("colour", ColourCue()),
        ("brightness", BrightnessCue()),
        ("spots", SpotCue(size=192)),
        ("flaws", SpotCue("pattern")),
    ]


def channel_cue(channel: int) -> Cue:
    """Return the cue that looks at one channel of a measurement alone."""
    return EdgeCue(focus=0, n_centres=64, n_components=32, channel=channel)
