"""The training images' features, a block at a time."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sksegrec.classifier.describing import Describer, Features
from sksegrec.core.images import Item
from sksegrec.core.parallel import map_items
from sksegrec.image.picture import Picture


@dataclass(frozen=True, eq=False)
class TrainingFeatures:
    """Describes ``sources``, beyond what is ``known`` by row and outside cues' ``tables``."""

    names: list[str]
    describe: Describer
    sources: list[Item | Picture]
    known: dict[int, Features]
    tables: Features
    n_jobs: int | None
    verbose: int

    def __call__(self, rows: np.ndarray) -> Features:
        """Return a new array of these rows' features under each cue."""
        features = {name: table[rows] for name, table in self.tables.items()}
        for name, cue in self.describe.cues.items():
            features[name] = np.empty((len(rows), cue.n_features_out_), np.float32)
        pairs = [(source, self.known.get(row)) for row, source in enumerate(self.sources)]
        results = map_items(
            partial(_describe_pair, self.describe),
            pairs,
            rows=rows,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            label="Describing",
        )
        for index, described in enumerate(results):
            for name, row in described.items():
                features[name][index] = row
        return {name: features[name] for name in self.names}


def _describe_pair(describe: Describer, pair: tuple[Item | Picture, Features | None]) -> Features:
    return describe(*pair)
