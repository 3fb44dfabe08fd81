"""From one image to its graph."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sksegrec.core.images import ImageReader, Item, split_item
from sksegrec.core.masks import read_label_map
from sksegrec.segmentation.segmenters import Segmenter, run_segmenter
from sksegrec.trees.adjacency import as_dag, as_forest
from sksegrec.trees.channels import label_channels
from sksegrec.trees.graph import Graph
from sksegrec.trees.growing import Homogeneity, grow, number_nodes, touching_pairs
from sksegrec.trees.labels import (
    label_edges,
    label_nodes,
    measure_regions,
)
from sksegrec.trees.leaves import cluster_colors, count_clusters, find_leaves

CONVERSIONS = {"lab": cv2.COLOR_RGB2Lab, "luv": cv2.COLOR_RGB2Luv, "ycrcb": cv2.COLOR_RGB2YCrCb}
_POSES = [(turns, step) for turns in range(4) for step in (1, -1)]


class _Structure(NamedTuple):
    """Regions, and the graph over them.

    ``leaves`` numbers the pixels, ``parents`` joins the regions up to the whole image, ``levels``
    has each leaf's region at each level, and ``regions`` has each node's region.
    """

    leaves: np.ndarray
    parents: np.ndarray
    levels: np.ndarray
    regions: np.ndarray
    edges: np.ndarray


@dataclass(frozen=True)
class GraphRecipe:
    """All that an image's graph depends on; `MRTBuilder` explains the fields."""

    reader: ImageReader
    segmenter: Segmenter | None
    structure: str
    labels: str
    size: int
    color_space: str
    n_clusters: tuple[int, int]
    min_region_size: int
    max_group_size: int
    homogeneity: Homogeneity
    repeat_unmerged: bool
    max_regions: int | None

    def build(self, item: Item) -> Graph:
        """Return the graph of an image, or of an (image, mask) pair."""
        source, mask = split_item(item)
        image = self.reader.read(source, self.size)
        # All eight flips and turns of an image are segmented in one pose, so even ties fall alike.
        turns, step = min(_POSES, key=lambda pose: _pose_key(image.rgb, *pose))
        posed = np.ascontiguousarray(_posed(image.rgb, turns, step))
        colors = self._colors(posed)
        k = count_clusters(colors, *self.n_clusters)
        labels = inside = None
        if mask is not None:
            labels = _posed(
                read_label_map(mask, image.original_shape, image.rgb.shape), turns, step
            )
            if labels.max() <= 1:  # A single object keeps its inner structure.
                labels, inside = None, labels
        elif self.segmenter is not None:
            labels = _posed(run_segmenter(self.segmenter, image), turns, step)
        labels = cluster_colors(colors, k) if labels is None else labels
        leaves = find_leaves(colors, labels, self.min_region_size, inside)

        if self.structure == "tree":
            leaves, parents, levels, regions, edges = self._tree(colors, leaves)
        else:
            leaves, parents, levels, regions, edges = self._adjacency_graph(colors, leaves, k)

        leaf_map = np.ascontiguousarray(np.rot90(leaves[::step], -turns))
        rgb, leaves = (posed, leaves) if self.labels == "position_free" else (image.rgb, leaf_map)
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        measures = measure_regions(self._colors(rgb), grey, leaves, parents)
        node_labels = label_nodes(measures, grey, self.labels)
        if not self.reader.reads_photographs:
            mixtures = label_channels(image.channels, leaf_map, parents)
            node_labels = np.hstack([node_labels, mixtures])
        return Graph(
            node_labels=node_labels[regions],
            edges=edges.astype(np.int32),
            edge_labels=label_edges(measures, regions[edges], leaves.shape),
            is_forest=np.array(self.structure == "forest"),
            leaf_map=leaf_map.astype(np.min_scalar_type(levels.shape[1])),
            level_nodes=levels.astype(np.int32),
            node_regions=regions.astype(np.int32),
            image_shape=np.array(image.original_shape),
        )

    def _colors(self, rgb: np.ndarray) -> np.ndarray:
        if self.color_space == "rgb":
            return rgb
        return cv2.cvtColor(rgb, CONVERSIONS[self.color_space])

    def _tree(self, colors: np.ndarray, leaves: np.ndarray) -> _Structure:
        rounds = grow(colors, leaves, self.max_group_size, self.homogeneity, self.max_group_size)
        parents, levels = number_nodes(rounds, int(leaves.max()) + 1, self.repeat_unmerged)
        regions = np.arange(len(parents) + 1)
        edges = np.column_stack([parents, regions[:-1]])
        return _Structure(leaves, parents, levels, regions, edges)

    def _adjacency_graph(self, colors: np.ndarray, leaves: np.ndarray, k: int) -> _Structure:
        stop = self.max_regions or max(k, 2)
        rounds = grow(colors, leaves, self.max_group_size, self.homogeneity, stop)
        for groups in rounds:
            leaves = groups[leaves]
        count = int(leaves.max()) + 1
        pairs, _ = touching_pairs(leaves)
        if self.structure == "dag":
            centre = leaves[len(leaves) // 2, leaves.shape[1] // 2]
            regions, edges = np.arange(count), as_dag(pairs, count, centre)
        else:
            regions, edges = np.arange(count**2) % count, as_forest(pairs, count)
        return _Structure(leaves, np.full(count, count), np.arange(count)[None], regions, edges)


def _posed(array: np.ndarray, turns: int, step: int) -> np.ndarray:
    return np.rot90(array, turns)[::step]


def _pose_key(image: np.ndarray, turns: int, step: int) -> tuple[int, bytes]:
    posed = _posed(image.view("V3")[:, :, 0], turns, step)
    return len(posed), posed.tobytes()
