from .estimator import ImageClassifier as ImageClassifier
