"""The estimator that turns images into trees."""

from functools import partial
from numbers import Integral
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sksegrec.core.base import (
    EXECUTION_CONSTRAINTS,
    CacheFolder,
    Constraints,
    RaggedTransformer,
    StrOptions,
    all_or_nothing,
    execution,
    integer_from,
)
from sksegrec.core.images import Intensity
from sksegrec.core.inputs import Images, check_images
from sksegrec.core.parallel import map_records
from sksegrec.core.ragged import Ragged
from sksegrec.core.reading_parameters import READING_CONSTRAINTS, fit_reader
from sksegrec.core.tiff import Stack
from sksegrec.segmentation.segmenters import Segmenter, check_segmenter
from sksegrec.trees.channels import channel_label_names
from sksegrec.trees.graph import Graph
from sksegrec.trees.growing import Homogeneity, inverse_variance
from sksegrec.trees.labels import (
    EDGE_LABELS,
    NODE_LABELS,
)
from sksegrec.trees.recipe import CONVERSIONS, GraphRecipe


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
        The tree, or the adjacency graph of one segmentation. "dag" directs every adjacency from
        the earlier to the later region in a breadth-first search from the centre. "forest" holds
        one breadth-first tree a region, so its size is the square of their number.
    labels : {"full", "paper", "position_free"}, default="full"
        The node labels. Each set includes the one before it in this list:

        - "position_free" (12 labels): area, perimeter, compactness, principal axes, mean colour
          and its spread, texture strength and coherence. A flip or a quarter turn changes none.
        - "paper" (23): the barycentre, the bounding box, second moments, the texture's direction.
        - "full" (167): sines and cosines of the barycentre, and 8 gradient orientations in 17
          cells around it, which widen with the region.

        For anything but photographs, each set also has 32 to 128 orthogonal mixtures of every
        channel's mean and spread.
    size : int, default=128
        Images are resized to about ``size ** 2`` pixels, keeping their proportions.
    color_space : {"lab", "luv", "ycrcb", "rgb"}, default="lab"
        The space of all colour distances and labels, in OpenCV's 8-bit scaling.
    n_clusters : int or (int, int), default=(6, 16)
        K, or its values for a flat and for a strongly textured image. It rises with the mean
        lightness step between adjacent pixels.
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
        The columns of each graph's ``edge_labels``: the colour distance, the barycentre distance
        and the area ratio of child and parent. Like the graph's shape, they never change with a
        flip or a quarter turn.
    reader_ : ImageReader
        The number of channels and the intensity scale seen in ``fit``.
    n_features_in_ : int
        The width of the rows seen in ``fit``, if it got a 2-D array.

    See Also
    --------
    Graph : The result for one image.
    RecursiveNNClassifier : The next step.
    make_tree_pipeline : Both steps, also with the paper's settings.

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

    _parameter_constraints: ClassVar[Constraints] = {
        "structure": [StrOptions({"tree", "dag", "forest"})],
        "labels": [StrOptions(set(NODE_LABELS))],
        "size": [integer_from(4, 2048)],
        "color_space": [StrOptions({"rgb", *CONVERSIONS})],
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
    def fit(self, X: Images, y: ArrayLike | None = None) -> Self:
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

    def transform(self, X: Images) -> Ragged[Graph]:
        """Return one `Graph` an image; ``np.asarray`` of the result holds the roots' labels."""
        check_is_fitted(self)
        images = check_images(self, X, reset=False, image_shape=self.image_shape)
        recipe = GraphRecipe(
            reader=self.reader_,
            segmenter=self.segmenter,
            structure=self.structure,
            labels=self.labels,
            size=self.size,
            color_space=self.color_space,
            n_clusters=_cluster_range(self.n_clusters),
            min_region_size=self.min_region_size,
            max_group_size=self.max_group_size,
            homogeneity=self.homogeneity if callable(self.homogeneity) else inverse_variance,
            repeat_unmerged=self.repeat_unmerged,
            max_regions=self.max_regions,
        )
        build = partial(GraphRecipe.build, recipe)
        return map_records(build, images, Graph, **execution(self, "Trees"))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the node labels, the columns of ``np.asarray(graphs)``."""
        check_is_fitted(self)
        return np.array(self.node_label_names_, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags


def _cluster_range(n_clusters: int | tuple[int, int]) -> tuple[int, int]:
    bounds = n_clusters if isinstance(n_clusters, tuple | list) else [n_clusters] * 2
    whole = len(bounds) == 2 and all(isinstance(bound, Integral) for bound in bounds)
    if not whole or not 1 <= bounds[0] <= bounds[1] <= 256:
        raise ValueError(f"n_clusters must be a rising pair from 1 to 256; got {n_clusters!r}.")
    return int(bounds[0]), int(bounds[1])
