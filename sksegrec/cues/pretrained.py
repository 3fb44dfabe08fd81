"""A pretrained network as a cue. It needs the ``pretrained`` extra."""

from typing import ClassVar

import numpy as np

from sksegrec.core.base import Constraints, integer_from
from sksegrec.cues.base import Cue, attention, pixel_centres
from sksegrec.image.evidence import Places
from sksegrec.image.picture import View, shared
from sksegrec.neural.pretrained import folder_stamp, network_tokens

_SPREAD_WEIGHT = 4  # Deviations differ less between images than means do.


class PretrainedCue(Cue[np.ndarray]):
    """DINOv2's [1]_ class token, and the mean and spread of its patch tokens.

    Both are taken over the frame and over the object. The weights are downloaded from
    huggingface.co at the first call, and are not stored in saved models.

    Parameters
    ----------
    model : str, default="facebook/dinov2-small"
        A model name or a local folder, of DINOv2 with or without registers.
    n_patches : int, default=256
        The image is resized to about this many of the network's patches, keeping its proportions.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        The mean measurement of a sample. Features are the direction away from it.

    See Also
    --------
    default_cues : The cues that need no download.
    DinoV2Features : The same network, read along boundary strings.

    References
    ----------
    .. [1] M. Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision", 2023.

    Examples
    --------
    >>> from sksegrec import ImageClassifier, PretrainedCue, default_cues
    >>> model = ImageClassifier([*default_cues(), ("dinov2", PretrainedCue())])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        "model": [str],
        "n_patches": [integer_from(1, 4096)],
    }

    def __init__(self, model: str = "facebook/dinov2-small", *, n_patches: int = 256) -> None:
        self.model = model
        self.n_patches = n_patches

    def cache_key(self) -> object:
        """Add the state of a local folder, so that cached features change with its weights."""
        return super().cache_key(), folder_stamp(self.model)

    def _learn(self, measurements: list[np.ndarray]) -> None:
        self.mean_ = np.mean(measurements, axis=0)

    def _parts(self, view: View) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the class token, the patch tokens, and their shares in frame and object."""
        overall, patches = _tokens(view, self.model, self.n_patches)
        weights = np.array([attention(view, focus, patches.shape[:2]).ravel() for focus in (0, 2)])
        return overall, patches, weights / weights.sum(axis=1, keepdims=True)

    def measure(self, view: View) -> np.ndarray:
        """Return one image's class token, two means and two standard deviations, end to end."""
        overall, patches, shares = self._parts(view)
        tokens = patches.reshape(shares.shape[1], -1)
        means = shares @ tokens
        variances = [own @ (tokens - mean) ** 2 for own, mean in zip(shares, means, strict=True)]
        return np.concatenate([overall, *means, *(_SPREAD_WEIGHT * np.sqrt(variances))])

    def _encode(self, measurement: np.ndarray) -> np.ndarray:
        centred = measurement - self.mean_
        return centred / (np.linalg.norm(centred) + np.float32(1e-12))

    def locate(self, view: View, direction: np.ndarray, offset: float) -> list[Places]:
        """Divide ``describe(view) @ direction + offset``; the class token's part has no place."""
        overall, patches, shares = self._parts(view)
        tokens = patches.reshape(shares.shape[1], -1)
        measured, usual = self.measure(view).reshape(5, -1), self.mean_.reshape(5, -1)
        pulls = direction.reshape(5, -1) / (np.linalg.norm(measured - usual) + 1e-12)
        amounts = shares[0] * ((overall - usual[0]) @ pulls[0] + offset)
        for own, mean, spread in zip(shares, (1, 2), (3, 4), strict=True):
            # A token makes up a deviation as it makes up the variance.
            squares = (_SPREAD_WEIGHT * (tokens - measured[mean])) ** 2
            deviations = squares / (measured[spread] + 1e-12) - usual[spread]
            amounts += own * ((tokens - usual[mean]) @ pulls[mean] + deviations @ pulls[spread])
        return [Places(pixel_centres(patches.shape), amounts, 0.5 / len(tokens) ** 0.5)]


@shared
def _tokens(view: View, model: str, n_patches: int) -> tuple[np.ndarray, np.ndarray]:
    return network_tokens(view.picture.image / np.float32(255), model, n_patches)
