from .brightness import BrightnessCue as BrightnessCue
from .colour import ColourCue as ColourCue
from .contour import ContourCue as ContourCue
from .defaults import default_cues as default_cues
from .edges import EdgeCue as EdgeCue
from .patches import PatchCue as PatchCue
from .pretrained import PretrainedCue as PretrainedCue
from .spots import SpotCue as SpotCue
