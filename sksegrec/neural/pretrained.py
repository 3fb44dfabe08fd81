"""A pretrained network as a dense descriptor. It needs the ``pretrained`` extra."""

import threading
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from sksegrec.core.cache import fingerprint

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
_LOADING = threading.Lock()


@dataclass(frozen=True)
class DinoV2Features:
    """DINOv2 patch features [1]_, for ``BoundaryStringExtractor(descriptors=DinoV2Features())``.

    The weights are downloaded from huggingface.co at the first call, and are not stored in saved
    models.

    Parameters
    ----------
    model : str, default="facebook/dinov2-small"
        A model name or a local folder, of DINOv2 with or without registers.
    n_patches : int, default=256
        The image is resized to about this many of the network's patches, keeping its proportions.

    See Also
    --------
    BoundaryStringExtractor : Reads the features along each boundary.
    PretrainedCue : The same network as a cue of `ImageClassifier`.

    References
    ----------
    .. [1] M. Oquab et al., "DINOv2: Learning Robust Visual Features without Supervision", 2023.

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
        return network_tokens(image, self.model, self.n_patches)[1]

    def __getstate__(self) -> dict[str, object]:
        """Add the state of a local folder, so that cache keys change with the weights in it."""
        return vars(self) | {"folder_stamp": folder_stamp(self.model)}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(model=state["model"], n_patches=state["n_patches"])


def network_tokens(image: np.ndarray, model: str, n_patches: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the class token and the (rows, columns, channels) patch tokens of RGB in [0, 1]."""
    import torch

    network = load_network(model)
    aspect = image.shape[0] / image.shape[1]
    rows, columns = (max(round((n_patches * a) ** 0.5), 1) for a in (aspect, 1 / aspect))
    size = (network.config.patch_size * columns, network.config.patch_size * rows)
    pixels = (cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) - _MEAN) / _SPREAD
    with torch.inference_mode():
        batch = torch.from_numpy(pixels).permute(2, 0, 1)[None].float()
        tokens = network(pixel_values=batch).last_hidden_state[0].numpy()
    # The class token and any registers come first.
    return tokens[0], tokens[-rows * columns :].reshape(rows, columns, -1)


def folder_stamp(name: str) -> str:
    """Return a digest that changes whenever a file in the folder ``name``, if any, is written."""
    stats = [(file.name, file.stat()) for file in sorted(Path(name).glob("*"))]
    return fingerprint([f"{file} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns}" for file, s in stats])


def load_network(name: str) -> PreTrainedModel:
    """Return the DINOv2 network with this name or folder, in single precision."""
    with _LOADING:
        return _load(name, folder_stamp(name))


@lru_cache(maxsize=4)
def _load(name: str, stamp: str) -> PreTrainedModel:
    try:
        from transformers import AutoConfig, AutoModel
    except ImportError as error:
        raise ImportError("DinoV2Features needs the extra: pip install '.[pretrained]'") from error
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if config.model_type not in ("dinov2", "dinov2_with_registers"):
        raise ValueError(f"{name!r} is a {config.model_type} network, not DINOv2.")
    options = {"config": config, "use_safetensors": True, "trust_remote_code": False}
    return AutoModel.from_pretrained(name, **options).float().eval()
