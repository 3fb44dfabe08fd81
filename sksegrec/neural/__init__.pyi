from .classifier import RecursiveNNClassifier as RecursiveNNClassifier
from .pretrained import DinoV2Features as DinoV2Features
