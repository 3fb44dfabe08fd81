"""The estimator that turns images into trees."""

from functools import partial, reduce
from numbers import Integral
from typing import Any, ClassVar, Self

import cv2
import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    RaggedTransformer,
    StrOptions,
    all_or_nothing,
    integer_from,
)
from sksegrec.core.images import ImageReader, Intensity, Item, split_item
from sksegrec.core.inputs import check_images
from sksegrec.core.masks import read_label_map
from sksegrec.core.parallel import map_records
from sksegrec.core.ragged import Ragged
from sksegrec.core.reading_parameters import READING_CONSTRAINTS, fit_reader
from sksegrec.core.tiff import Stack
from sksegrec.segmentation.segmenters import Segmenter, check_segmenter, run_segmenter
from sksegrec.trees.adjacency import as_dag, as_forest
from sksegrec.trees.channels import channel_label_names, label_channels
from sksegrec.trees.graph import Graph
from sksegrec.trees.growing import Homogeneity, grow, inverse_variance, number_nodes, touching_pairs
from sksegrec.trees.labels import (
    EDGE_LABELS,
    NODE_LABELS,
    label_edges,
    label_nodes,
    measure_regions,
)
from sksegrec.trees.leaves import cluster_colors, count_clusters, find_leaves

_CONVERSIONS = {"lab": cv2.COLOR_RGB2Lab, "luv": cv2.COLOR_RGB2Luv, "ycrcb": cv2.COLOR_RGB2YCrCb}
_POSES = [(turns, step) for turns in range(4) for step in (1, -1)]


class MRTBuilder(RaggedTransformer):
    """Represent each image by a multiresolution tree of its regions.

    The leaves are the connected regions of a k-means clustering of the colours. Each further level
    merges homogeneous groups of adjacent regions, up to a root that covers the image [1]_.
    Nothing is random, and only the intensity scale is learned.

    The segments of an ``(image, labels)`` pair are its leaves. A mask of one object only cuts the
    clusters along its outline.

    Parameters
    ----------
    structure : {"tree", "dag", "forest"}, default="tree"
        The tree, or the adjacency graph of one segmentation: directed away from the central
        region, or unfolded into one breadth-first tree a region.
    labels : {"full", "paper", "position_free"}, default="full"
        The node labels. ``"position_free"`` has size, shape, colour and texture, which a flip or a
        quarter turn leaves unchanged. ``"paper"`` adds the barycentre, the bounding box, moments
        and the texture's direction. ``"full"`` adds waves of the barycentre's coordinates and
        gradient histograms around it. For anything but photographs, each set also has mixtures of
        every channel's mean and spread.
    size : int, default=128
        Images are resized to about ``size ** 2`` pixels, keeping their proportions.
    color_space : {"lab", "luv", "ycrcb", "rgb"}, default="lab"
        The space of all colour distances and labels, in OpenCV's 8-bit scaling.
    n_clusters : int or (int, int), default=(6, 16)
        K, or its values for a flat and for a strongly textured image.
    min_region_size : int, default=32
        Regions with fewer pixels, after resizing, join their most similar neighbour.
    max_group_size : int, default=7
        The most regions merged into one, and so a tree's largest outdegree.
    homogeneity : "inverse_variance" or callable, default="inverse_variance"
        The paper's H; groups that score higher merge first. ``homogeneity(area, mean, variance)``
        gets the groups' pixel counts, their (n_groups, 3) mean colours in [0, 1] and their colour
        variances, and returns one score a group.
    repeat_unmerged : bool, default=False
        Give a region that merges with nothing a new node at the next level, as the paper does.
    max_regions : int, default=None
        For a DAG or a forest, growing stops below this many regions. None means K.
    segmenter : {"slic", "felzenszwalb", "watershed"} or callable, default=None
        Find the leaves with this in place of k-means. A callable takes the (H, W, C) float working
        image, with grey repeated as RGB, and returns (H, W) labels.
    intensity : {"auto", "shared", "per_image"} or (float, float), default="auto"
        "shared" learns one scale for the whole set, so that differences in brightness count.
        "per_image" scales each image alone. "auto" does that for ordinary photographs only. A pair
        gives the values of black and white, for all channels or as a list for each.
    last_channel : {"auto", "alpha", "data"}, default="auto"
        What the last of two or four channels is. "auto" asks the file, or else the values.
    stack : {"refuse", "max", "mean", "channels", "first_page"} or int, default="refuse"
        What becomes of a TIFF's z or time axis; an integer chooses one plane.
    image_shape : tuple of int, default=None
        The shape of each row of a 2-D array of flattened images.
    n_jobs : int, default=None
        The number of workers. None means all cores, unless ``parallel_config`` says otherwise.
    memory : path or joblib.Memory, default=None
        A folder in which each image's graph is cached.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    node_label_names_ : list of str
        The columns of each graph's ``node_labels``.
    edge_label_names_ : list of str
        The columns of each graph's ``edge_labels``.
    reader_ : ImageReader
        The number of channels and the intensity scale seen in ``fit``.
    n_features_in_ : int
        The width of the rows seen in ``fit``, if it got a 2-D array.

    References
    ----------
    .. [1] M. Bianchini, M. Maggini and L. Sarti, "Object Recognition Using Multiresolution Trees".

    Examples
    --------
    >>> import numpy as np
    >>> from sksegrec import MRTBuilder
    >>> flag = np.zeros((128, 128, 3))
    >>> flag[:, 64:, 0] = 1
    >>> tree = MRTBuilder().fit_transform([flag])[0]
    >>> tree.edges.tolist(), tree.label_map(0).shape
    ([[2, 0], [2, 1]], (128, 128))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "structure": [StrOptions({"tree", "dag", "forest"})],
        "labels": [StrOptions(set(NODE_LABELS))],
        "size": [integer_from(4, 2048)],
        "color_space": [StrOptions({"rgb", *_CONVERSIONS})],
        "n_clusters": [integer_from(1, 256), tuple, list],
        "min_region_size": [integer_from(1)],
        "max_group_size": [integer_from(2)],
        "homogeneity": [StrOptions({"inverse_variance"}), callable],
        "repeat_unmerged": ["boolean"],
        "max_regions": [integer_from(2, 256), None],
        "segmenter": [str, callable, None],
        **READING_CONSTRAINTS,
        "image_shape": [tuple, list, None],
        **EXECUTION_CONSTRAINTS,
    }

    def __init__(
        self,
        structure: str = "tree",
        *,
        labels: str = "full",
        size: int = 128,
        color_space: str = "lab",
        n_clusters: int | tuple[int, int] = (6, 16),
        min_region_size: int = 32,
        max_group_size: int = 7,
        homogeneity: str | Homogeneity = "inverse_variance",
        repeat_unmerged: bool = False,
        max_regions: int | None = None,
        segmenter: Segmenter | None = None,
        intensity: Intensity = "auto",
        last_channel: str = "auto",
        stack: Stack = "refuse",
        image_shape: tuple[int, ...] | None = None,
        n_jobs: int | None = None,
        memory: CacheFolder = None,
        verbose: int = 0,
    ) -> None:
        self.structure = structure
        self.labels = labels
        self.size = size
        self.color_space = color_space
        self.n_clusters = n_clusters
        self.min_region_size = min_region_size
        self.max_group_size = max_group_size
        self.homogeneity = homogeneity
        self.repeat_unmerged = repeat_unmerged
        self.max_regions = max_regions
        self.segmenter = segmenter
        self.intensity = intensity
        self.last_channel = last_channel
        self.stack = stack
        self.image_shape = image_shape
        self.n_jobs = n_jobs
        self.memory = memory
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the channels and the intensity scale of the images ``X``."""
        self._validate_params()
        _cluster_range(self.n_clusters)
        if self.segmenter is not None:
            check_segmenter(self.segmenter)
        items = check_images(self, X, reset=True, image_shape=self.image_shape)
        self.reader_ = fit_reader(self, items)
        self.node_label_names_ = list(NODE_LABELS[self.labels])
        if not self.reader_.reads_photographs:
            self.node_label_names_ += channel_label_names(self.reader_.n_channels)
        self.edge_label_names_ = list(EDGE_LABELS)
        return self

    def transform(self, X: Any) -> Ragged[Graph]:
        """Return one `Graph` an image; ``np.asarray`` of the result holds the roots' labels."""
        check_is_fitted(self)
        images = check_images(self, X, reset=False, image_shape=self.image_shape)
        settings = self.get_params(deep=False) | {"reader": self.reader_}
        for name in ("image_shape", *READING_CONSTRAINTS):
            del settings[name]
        execution = {name: settings.pop(name) for name in EXECUTION_CONSTRAINTS}
        return map_records(partial(_build, **settings), images, Graph, label="Trees", **execution)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the node labels, the columns of ``np.asarray(graphs)``."""
        check_is_fitted(self)
        return np.array(self.node_label_names_, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _cluster_range(n_clusters: Any) -> tuple[int, int]:
    bounds = n_clusters if isinstance(n_clusters, tuple | list) else [n_clusters] * 2
    whole = len(bounds) == 2 and all(isinstance(bound, Integral) for bound in bounds)
    if not whole or not 1 <= bounds[0] <= bounds[1] <= 256:
        raise ValueError(f"n_clusters must be a rising pair from 1 to 256; got {n_clusters!r}.")
    return int(bounds[0]), int(bounds[1])


def _build(
    item: Item,
    *,
    reader: ImageReader,
    segmenter: Segmenter | None,
    structure: str,
    labels: str,
    size: int,
    color_space: str,
    n_clusters: int | tuple[int, int],
    min_region_size: int,
    max_group_size: int,
    homogeneity: str | Homogeneity,
    repeat_unmerged: bool,
    max_regions: int | None,
) -> Graph:
    source, mask = split_item(item)
    channels, upright, shape = image = reader.read(source, size)
    own = None
    if mask is not None:
        own = read_label_map(mask, shape, upright.shape)
    elif segmenter is not None:
        own = run_segmenter(segmenter, image)
    # All eight flips and turns of an image are segmented in one pose, so even ties fall alike.
    turns, step = min(_POSES, key=lambda pose: _pose_key(upright, *pose))
    posed = np.ascontiguousarray(np.rot90(upright, turns)[::step])
    colors = _convert(posed, color_space)
    k = count_clusters(colors, *_cluster_range(n_clusters))
    own = None if own is None else np.rot90(own, turns)[::step]
    if own is None or (mask is not None and own.max() <= 1):
        leaves = find_leaves(colors, cluster_colors(colors, k), min_region_size, inside=own)
    else:
        leaves = find_leaves(colors, own, min_region_size)
    score = homogeneity if callable(homogeneity) else inverse_variance
    stop = max_group_size if structure == "tree" else max_regions or max(k, 2)
    rounds = grow(colors, leaves, max_group_size, score, stop)

    if structure == "tree":
        parents, levels = number_nodes(rounds, int(leaves.max()) + 1, repeat_unmerged)
        regions = np.arange(len(parents) + 1)
        edges = np.column_stack([parents, regions[:-1]])
    else:
        leaves = reduce(lambda regions, groups: groups[regions], rounds, leaves)
        count = int(leaves.max()) + 1
        parents, levels = np.full(count, count), np.arange(count)[None]
        pairs, _ = touching_pairs(leaves)
        if structure == "dag":
            centre = leaves[len(leaves) // 2, leaves.shape[1] // 2]
            regions, edges = np.arange(count), as_dag(pairs, count, centre)
        else:
            regions, edges = np.arange(count**2) % count, as_forest(pairs, count)

    leaf_map = np.ascontiguousarray(np.rot90(leaves[::step], -turns))
    rgb, leaves = (posed, leaves) if labels == "position_free" else (upright, leaf_map)
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    measures = measure_regions(_convert(rgb, color_space), grey, leaves, parents)
    node_labels = label_nodes(measures, grey, labels)
    if not reader.reads_photographs:
        node_labels = np.hstack([node_labels, label_channels(channels, leaf_map, parents)])
    return Graph(
        node_labels=node_labels[regions],
        edges=edges.astype(np.int32),
        edge_labels=label_edges(measures, regions[edges], leaves.shape),
        is_forest=np.array(structure == "forest"),
        leaf_map=leaf_map.astype(np.min_scalar_type(levels.shape[1])),
        level_nodes=levels.astype(np.int32),
        node_regions=regions.astype(np.int32),
        image_shape=np.array(shape),
    )


def _pose_key(image: np.ndarray, turns: int, step: int) -> tuple[int, bytes]:
    posed = np.rot90(image.view("V3")[:, :, 0], turns)[::step]
    return len(posed), posed.tobytes()


def _convert(rgb: np.ndarray, color_space: str) -> np.ndarray:
    return rgb if color_space == "rgb" else cv2.cvtColor(rgb, _CONVERSIONS[color_space])
