"""Speed of the tree pipeline: python -m benchmarks.tree_speed [build] [epoch] [fit]."""

import resource
import sys
import time
from itertools import pairwise

import cv2
import numpy as np
import torch
from skimage import color, graph, measure
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from torch.nn.functional import cross_entropy

from benchmarks.protocols import caltech4, split
from sksegrec import MRTBuilder, make_tree_pipeline
from sksegrec.core.images import load_working_image
from sksegrec.neural.batching import GraphTable
from sksegrec.neural.network import initial_weights, single_threaded, to_device
from sksegrec.neural.scaling import standardiser
from sksegrec.trees.leaves import count_clusters
from tests.neural import naive


def seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def merge_colors(rag, source, target):
    merged = rag.nodes[target]
    merged["total color"] += rag.nodes[source]["total color"]
    merged["pixel count"] += rag.nodes[source]["pixel count"]
    merged["mean color"] = merged["total color"] / merged["pixel count"]


def color_distance(rag, source, target, other):
    step = rag.nodes[target]["mean color"] - rag.nodes[other]["mean color"]
    return {"weight": np.linalg.norm(step)}


def library_hierarchy(rgb, k, regions=None):
    """Merge the components of a k-means clustering, or else the given regions, up to one."""
    lab = color.rgb2lab(rgb)
    clusters = KMeans(k, n_init=1, random_state=0).fit_predict(lab.reshape(-1, 3))
    if regions is None:
        regions = measure.label(clusters.reshape(rgb.shape[:2]), background=-1, connectivity=1)
    rag = graph.rag_mean_color(lab, regions, connectivity=1)
    graph.merge_hierarchical(regions, rag, np.inf, False, True, merge_colors, color_distance)


def build():
    """Both sides get the same resized images and the same K, on one thread."""
    builder = MRTBuilder(n_jobs=1)
    images = [load_working_image(path, builder.size)[0] for path in caltech4()[0][::80]]
    labs = [cv2.cvtColor(image, cv2.COLOR_RGB2Lab) for image in images]
    ks = [count_clusters(lab, *builder.n_clusters) for lab in labs]
    leaves = [tree.label_map(0) for tree in builder.fit_transform(images)]
    ours = seconds(lambda: builder.transform(images), 9)
    print(f"MRTBuilder: {1000 * ours / len(images):.1f} ms an image")
    with threadpool_limits(1):
        library_hierarchy(images[0], ks[0], leaves[0])
        for name, columns in {"": [images, ks], ", given our leaves": [images, ks, leaves]}.items():
            peer = seconds(
                lambda columns=columns: list(map(library_hierarchy, *columns, strict=True))
            )
            print(
                f"KMeans + rag_mean_color + merge_hierarchical{name}: "
                f"{1000 * peer / len(images):.0f} ms ({peer / ours:.0f}x)"
            )


def by_level(w, batch, aggregation):
    """The paper's layers, one level at a time, left to autograd."""
    states = torch.zeros(0, len(w["f_children"]))
    for first, last in pairwise(batch.level_starts.tolist()):
        edges = slice(batch.edge_starts[first], batch.edge_starts[last])
        inputs = states[batch.children[edges]] @ w["phi_state"] + w["phi_edge_bias"]
        hidden = torch.sigmoid(inputs + batch.edge_labels[edges] @ w["phi_edge"])
        total = torch.zeros(last - first, states.shape[1]).index_add(
            0, batch.parents[edges] - first, hidden @ w["phi_out"] + w["phi_out_bias"]
        )
        if aggregation == "mean":
            total = total / batch.edge_starts[first : last + 1].diff().clamp(min=1)[:, None]
        inputs = total @ w["f_children"] + batch.node_labels[first:last] @ w["f_label"]
        hidden = torch.tanh(inputs + w["f_label_bias"])
        states = torch.cat([states, hidden @ w["f_out"] + w["f_out_bias"]])
    hidden = torch.sigmoid(states[batch.roots] @ w["g_hidden"] + w["g_hidden_bias"])
    return hidden @ w["g_out"] + w["g_out_bias"]


def time_epochs(preset, paths, targets):
    builder, model = make_tree_pipeline(preset)
    trees = builder.fit_transform(paths)
    model.set_params(early_stopping=False, readout="root", multi_class="softmax", max_epochs=30)
    ours = np.median([row["dur"] for row in model.fit(trees, targets).history_[0]])

    table = GraphTable(trees)
    table = table.standardised(standardiser(table.node_labels), standardiser(table.edge_labels))
    rng = np.random.default_rng(0)
    start = initial_weights(table.widths, model.n_states, 4, rng)
    w = {name: torch.tensor(value, requires_grad=True) for name, value in start.items()}
    optimizer = torch.optim.AdamW(w.values(), fused=True)  # As in RecursiveNNClassifier.

    def epoch(forward):
        for rows in rng.permutation(len(trees)).reshape(-1, model.batch_size):
            optimizer.zero_grad()
            cross_entropy(forward(rows), torch.tensor(targets[rows])).backward()
            optimizer.step()

    def levels(rows):
        return by_level(w, to_device(table.batch(rows), "cpu"), model.aggregation)

    def nodes(rows):
        return torch.stack([naive.run(w, trees[row], model.aggregation)[1] for row in rows])

    print(f"{preset} epoch, {len(table.heights)} nodes: {1000 * ours:.1f} ms")
    with single_threaded():
        for name, forward, repeats in [("level by level", levels, 15), ("node by node", nodes, 1)]:
            peer = seconds(lambda forward=forward: epoch(forward), repeats)
            print(f"  PyTorch {name}: {1000 * peer:.0f} ms ({peer / ours:.1f}x)")


def ninety_six():
    paths, labels = caltech4()
    train, _ = split(labels, 0, 24)
    return paths[train], np.unique(labels[train], return_inverse=True)[1]


def epoch():
    for preset in ("paper", "default"):
        time_epochs(preset, *ninety_six())


def fit():
    paths, targets = ninety_six()
    model = make_tree_pipeline().fit(paths[::12], targets[::12])
    print(f"Default fit, 96 images: {seconds(lambda: model.fit(paths, targets), 3):.1f} s")
    print(f"One prediction: {1000 * seconds(lambda: model.predict(paths[:1]), 21):.0f} ms")
    print(f"Peak memory of this process: {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["fit", "build", "epoch"]:
        {"build": build, "epoch": epoch, "fit": fit}[part]()
