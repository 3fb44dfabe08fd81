"""A pretrained network as a dense descriptor. It needs the ``pretrained`` extra."""

import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
_LOADING = threading.Lock()


@dataclass(frozen=True)
class DinoV2Features:
    """DINOv2 patch features, for ``BoundaryStringExtractor(descriptors=DinoV2Features())``.

    The weights are downloaded from huggingface.co at the first call, and are not stored in saved
    models.

    Parameters
    ----------
    model : str, default="facebook/dinov2-small"
        A model name or a local folder, for ``transformers.Dinov2Model.from_pretrained``.
    n_patches : int, default=256
        The image is resized to about this many of the network's patches, keeping its proportions.

    Examples
    --------
    >>> from sksegrec import DinoV2Features, make_boundary_pipeline
    >>> model = make_boundary_pipeline()
    >>> model = model.set_params(boundarystringextractor__descriptors=DinoV2Features())
    """

    model: str = "facebook/dinov2-small"
    n_patches: int = 256

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Return the (rows, columns, channels) features of an RGB image in [0, 1]."""
        import torch

        with _LOADING:
            network = _load(self.model)
        aspect = image.shape[0] / image.shape[1]
        rows, columns = (max(round((self.n_patches * a) ** 0.5), 1) for a in (aspect, 1 / aspect))
        size = (network.config.patch_size * columns, network.config.patch_size * rows)
        pixels = (cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) - _MEAN) / _SPREAD
        with torch.inference_mode():
            batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].float()
            tokens = network(pixel_values=batch).last_hidden_state[0].numpy()
        return tokens[1:].reshape(rows, columns, -1)  # The first is the class token.


@cache
def _load(name: str) -> Any:
    try:
        from transformers import Dinov2Model
    except ImportError as error:
        raise ImportError("DinoV2Features needs the extra: pip install '.[pretrained]'") from error
    return Dinov2Model.from_pretrained(name, use_safetensors=True).eval()
