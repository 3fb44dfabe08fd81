"""The image-level similarity: one image against a set of reference images."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sksegrec.alignment.encoding import Encoder
from sksegrec.alignment.panels import Panels, Strings
from sksegrec.alignment.pooling import fit_centres, inner_products, pool_points
from sksegrec.boundaries.bag import StringBag
from sksegrec.core.parallel import map_items
from sksegrec.core.ragged import offsets_of

_TINY = 1e-12
_SAMPLED_IMAGES = 250


class _Encoded(NamedTuple):
    posed_strings: list[Strings]
    pooled: np.ndarray
    self_score: float
    pooled_square: float


@dataclass(frozen=True, eq=False)
class References:
    """Encoded reference images.

    Two images' alignment similarity is the sum, over the strings of both, of each string's best
    score in the other image, normalised so that an image has similarity 1 with itself. It is
    mixed with the cosine of the pooled vectors, each of which pools all poses.
    """

    encoder: Encoder
    centres: np.ndarray | None
    pooling_weight: float
    panels: Panels
    string_offsets: np.ndarray
    self_scores: np.ndarray
    pooled: np.ndarray
    pooled_squares: np.ndarray

    @classmethod
    def build(
        cls,
        bags: list[StringBag],
        encoder: Encoder,
        *,
        pooling_weight: float,
        n_centres: int,
        seed: int,
        n_jobs: int | None,
    ) -> "References":
        """Learn the pooling centres, and encode the bags."""
        centres = None
        if pooling_weight > 0 and not encoder.paper:
            poses, sampled = encoder.poses, bags[:: -(-len(bags) // _SAMPLED_IMAGES)]
            points = [encoder.embed(bag, poses[i % len(poses)]) for i, bag in enumerate(sampled)]
            centres = fit_centres(np.concatenate(points), n_centres, seed)
        encoded = list(map_items(partial(_encode, encoder, centres), bags, n_jobs=n_jobs))
        return cls(
            encoder=encoder,
            centres=centres,
            pooling_weight=0.0 if centres is None else float(pooling_weight),
            panels=encoder.pack(Strings.concatenate([e.posed_strings[0] for e in encoded])),
            string_offsets=offsets_of([len(bag.lengths) for bag in bags]),
            self_scores=np.array([e.self_score for e in encoded]),
            pooled=np.array([e.pooled for e in encoded]),
            pooled_squares=np.array([e.pooled_square for e in encoded]),
        )

    def similarities(self, bag: StringBag) -> np.ndarray:
        """Return one image's similarity to each reference."""
        query = _encode(self.encoder, self.centres, bag)
        totals = np.zeros(len(self.self_scores))
        if self.pooling_weight < 1:
            scores = np.max([self.panels.align(s) for s in query.posed_strings], axis=0)
            starts = self.string_offsets[:-1]
            totals += np.maximum.reduceat(scores, starts, axis=1).sum(axis=0, dtype=np.float64)
            totals += np.add.reduceat(scores.max(axis=0), starts, dtype=np.float64)
        products = inner_products(self.pooled, query.pooled)
        return self._mix(totals, query.self_score, products, query.pooled_square)

    def own_similarities(self, bags: list[StringBag], **execution: Any) -> np.ndarray:
        """Return the references' similarities to each other."""
        if len(self.encoder.poses) > 1 or self.pooling_weight == 1:
            matrix = np.array(
                list(map_items(partial(References.similarities, self), bags, **execution))
            )
            return (matrix + matrix.T) / 2
        n_images, starts = len(self.self_scores), self.string_offsets[:-1]
        best = np.zeros((n_images, self.string_offsets[-1]), np.float32)  # [image, string]
        products = np.zeros((n_images, n_images))
        halves = map_items(partial(References._own_half, self), range(n_images), **execution)
        for image, (of_own_strings, of_all_strings, row) in enumerate(halves):
            own = best[:, self.string_offsets[image] : self.string_offsets[image + 1]]
            np.maximum(own, of_own_strings.T, out=own)
            np.maximum(best[image], of_all_strings, out=best[image])
            products[image, : image + 1] = products[: image + 1, image] = row
        totals = np.add.reduceat(best, starts, axis=1, dtype=np.float64)
        return self._mix(
            totals + totals.T, self.self_scores[:, None], products, self.pooled_squares[:, None]
        )

    def _own_half(self, image: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores = self.panels.align_own(np.arange(*self.string_offsets[image : image + 2]))
        return (
            np.maximum.reduceat(scores, self.string_offsets[:-1], axis=1),
            scores.max(axis=0),
            inner_products(self.pooled[: image + 1], self.pooled[image]),
        )

    def _mix(self, totals: np.ndarray, own: Any, products: np.ndarray, square: Any) -> np.ndarray:
        aligned = totals / np.maximum(2 * np.sqrt(own * self.self_scores), _TINY)
        pooled = products / np.maximum(np.sqrt(square * self.pooled_squares), _TINY)
        return (1 - self.pooling_weight) * aligned + self.pooling_weight * pooled


def _encode(encoder: Encoder, centres: np.ndarray | None, bag: StringBag) -> _Encoded:
    points = [encoder.embed(bag, pose) for pose in encoder.poses]
    strings = [encoder.strings(bag, *pair) for pair in zip(encoder.poses, points, strict=True)]
    self_score = encoder.pack(strings[0]).align(strings[0]).max(axis=1).sum(dtype=np.float64)
    pooled = np.zeros(0, np.int8)
    if centres is not None:
        weights = np.tile(encoder.point_weights(bag), len(points))
        pooled = pool_points(np.vstack(points), weights, centres)
    return _Encoded(strings, pooled, self_score, inner_products(pooled[None], pooled)[0])
