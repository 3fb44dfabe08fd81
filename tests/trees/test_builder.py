import cv2
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data, measure

from sksegrec import MRTBuilder
from sksegrec.trees import recipe

PHOTO = data.astronaut()[:384:3, ::3]


def build(image, **options):
    return MRTBuilder(**options).fit_transform([image])[0]


def checkerboard(side):
    return np.uint8(255 * ((np.indices((128, 128)) // side).sum(axis=0) % 2))


def dots():
    return np.uint8(255 * (np.indices((128, 128)) % 8 < 6).all(axis=0))


def noise(seed=0, shape=(128, 128)):
    return np.random.default_rng(seed).integers(256, size=(*shape, 3), dtype=np.uint8)


def assert_valid_tree(tree, max_group_size=7):
    count = len(tree.node_labels)
    assert tree.roots.tolist() == [count - 1]
    assert sorted(tree.edges[:, 1]) == list(range(count - 1))
    assert np.bincount(tree.edges[:, 0], minlength=1).max() <= max_group_size
    assert np.isfinite(tree.node_labels).all()
    parents = np.append(tree.edges[:, 0], count - 1)
    maps = [tree.label_map(level) for level in range(tree.n_levels)]
    for finer, coarser in zip(maps, [*maps[1:], maps[-1]], strict=True):
        nodes, areas = np.unique(finer, return_counts=True)
        assert_allclose(tree.node_labels[nodes, 0], areas / finer.size, rtol=1e-6)
        assert ((coarser == finer) | (coarser == parents[finer])).all()
    assert (maps[-1] == count - 1).all()
    assert len(np.unique(maps)) == count


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    seed=st.integers(0, 99),
    shape=st.tuples(st.integers(1, 30), st.integers(1, 30)),
    max_group_size=st.integers(2, 9),
    repeat_unmerged=st.booleans(),
    color_space=st.sampled_from(["lab", "luv", "ycrcb", "rgb"]),
    min_region_size=st.sampled_from([1, 8, 5000]),
)
def test_levels_partition_the_image_and_outdegree_is_bounded(seed, shape, **options):
    tree = build(noise(seed, shape), size=32, **options)
    assert_valid_tree(tree, options["max_group_size"])


def test_leaves_are_connected_and_no_specks():
    leaves = build(PHOTO).label_map(0)
    assert np.bincount(leaves.ravel()).min() >= 32
    assert measure.label(leaves, background=-1, connectivity=1).max() == leaves.max() + 1 > 50


@pytest.mark.parametrize("structure", ["tree", "dag", "forest"])
@pytest.mark.parametrize(
    "image", [PHOTO, noise(), checkerboard(16)], ids=["photo", "noise", "ties"]
)
def test_turns_and_flips_give_the_same_graph(image, structure):
    poses = [np.rot90(image, turns)[::step] for turns in range(4) for step in (1, -1)]
    first, *others = MRTBuilder(structure, labels="position_free").fit_transform(poses)
    assert len(first.edges) > 0
    for other in others:
        for name in ("node_labels", "edges", "edge_labels"):
            assert_array_equal(getattr(other, name), getattr(first, name))


def test_label_maps_turn_with_the_image():
    tree, turned = MRTBuilder().fit_transform([PHOTO, np.rot90(PHOTO)])
    assert_array_equal(turned.label_map(2), np.rot90(tree.label_map(2)))
    assert turned.label_map(2, original_size=True).shape == PHOTO.shape[1::-1]


def test_labels_equal_measurements_on_the_pixels():
    image = PHOTO[:64, 50:114]
    model = MRTBuilder(size=64)
    tree = model.fit_transform([image])[0]
    assert len(set(model.get_feature_names_out())) == tree.node_labels.shape[1]
    label = dict(zip(model.node_label_names_, tree.node_labels.T, strict=True))
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2Lab) / 255
    for level in range(tree.n_levels):
        for node in np.unique(tree.label_map(level)):
            mask = tree.label_map(level) == node
            y, x = np.nonzero(mask)
            sides = sum(np.diff(np.pad(mask, 1), axis=axis).sum() for axis in (0, 1))
            expected = {
                "perimeter": sides / 64,
                "x": (x.mean() + 0.5) / 64,
                "top": y.min() / 64,
                "right": (x.max() + 1) / 64,
                "moment_yy": (y.var() + 1 / 12) / 64**2,
                "moment_xy": np.cov(x, y, bias=True)[0, 1] / 64**2,
                "color_1": lab[mask][:, 1].mean(),
                "color_spread": np.sqrt(lab[mask].var(axis=0).sum()),
            }
            assert {name: label[name][node] for name in expected} == pytest.approx(
                expected, rel=1e-5, abs=1e-7
            )
    parents, children = tree.edges.T
    step = {name: values[children] - values[parents] for name, values in label.items()}
    expected = [
        np.linalg.norm([step[f"color_{k}"] for k in range(3)], axis=0),
        np.hypot(step["x"], step["y"]),
        label["area"][children] / label["area"][parents],
    ]
    assert_allclose(tree.edge_labels.T, expected, atol=1e-6)


def test_texture_labels_know_the_stripes_direction():
    stripes = np.uint8(255 * (np.indices((128, 128))[1] // 4 % 2))
    model = MRTBuilder()
    roots = np.asarray(model.fit_transform([stripes, stripes.T]))
    label = dict(zip(model.node_label_names_, roots.T, strict=True))
    assert_allclose(label["texture_upright"], [1, -1], atol=0.01)
    cell = np.array([label[f"ring1_cell3_orientation{k}"] for k in range(8)])
    assert cell.argmax(axis=0).tolist() == [0, 4]


@pytest.mark.parametrize("structure", ["tree", "dag", "forest"])
def test_one_colour_gives_one_node(structure):
    graph = build(np.full((40, 60, 3), 0.3), structure=structure)
    assert (len(graph.node_labels), len(graph.edges), graph.n_levels) == (1, 0, 1)
    assert np.isfinite(graph.node_labels).all()


@pytest.mark.parametrize("min_region_size", [1, 32])
@pytest.mark.parametrize("image", [noise(), checkerboard(1), checkerboard(8), dots()])
def test_depth_is_logarithmic_on_hard_images(image, min_region_size):
    tree = build(image, min_region_size=min_region_size, labels="paper")
    assert_valid_tree(tree)
    assert tree.n_levels <= 2 + 1.5 * np.log2(tree.level_nodes.shape[1])


def test_dag_directs_every_adjacency_once_from_the_centre():
    dag = build(PHOTO, structure="dag", max_regions=60)
    regions = dag.label_map()
    touching = {
        frozenset(pair)
        for grid in (regions, regions.T)
        for pair in zip(grid[:-1].ravel(), grid[1:].ravel(), strict=True)
        if pair[0] != pair[1]
    }
    assert 10 < len(dag.node_labels) < 60
    assert set(map(frozenset, dag.edges)) == touching
    assert len(dag.edges) == len(touching)
    assert nx.is_directed_acyclic_graph(nx.DiGraph(dag.edges.tolist()))
    (root,) = dag.roots
    row, column = np.array(regions.shape) // 2
    assert root in regions[row - 1 : row + 1, column - 1 : column + 1]


def test_forest_unfolds_the_adjacency_graph_from_every_region():
    dag, forest = (build(PHOTO, structure=kind, max_regions=30) for kind in ("dag", "forest"))
    adjacency, trees = nx.Graph(dag.edges.tolist()), nx.DiGraph(forest.edges.tolist())
    assert forest.roots.tolist() == list(range(len(dag.node_labels)))
    assert_array_equal(forest.node_labels, dag.node_labels[forest.node_regions])
    for root in forest.roots:
        depths = nx.shortest_path_length(trees, root)
        by_region = {forest.node_regions[node]: depth for node, depth in depths.items()}
        assert by_region == nx.shortest_path_length(adjacency, root)


def test_homogeneity_decides_the_merges():
    same = build(PHOTO, homogeneity=lambda area, mean, variance: -variance)
    other = build(PHOTO, homogeneity=lambda area, mean, variance: variance)
    assert_array_equal(same.edges, build(PHOTO).edges)
    assert not np.array_equal(other.edges, same.edges)
    with pytest.raises(ValueError, match="one number"):
        build(PHOTO, homogeneity=lambda area, mean, variance: 1.0)


@pytest.mark.parametrize("n_clusters", [(9, 3), (4,), (2.5, 8), 0])
def test_bad_cluster_counts(n_clusters):
    with pytest.raises(ValueError, match="n_clusters"):
        build(PHOTO, n_clusters=n_clusters)


def test_memory_builds_each_image_once(tmp_path, monkeypatch):
    calls, find_leaves = [], recipe.find_leaves
    monkeypatch.setattr(
        recipe, "find_leaves", lambda *a, **k: calls.append(1) or find_leaves(*a, **k)
    )
    first = MRTBuilder(memory=tmp_path).fit_transform([PHOTO, dots()])
    again = MRTBuilder(memory=tmp_path, n_jobs=2).fit_transform([dots(), noise(), PHOTO])
    assert len(calls) == 3
    assert_array_equal(again[2].node_labels, first[0].node_labels)
    MRTBuilder(memory=tmp_path, max_group_size=3).fit_transform([PHOTO])
    assert len(calls) == 4
