from zipfile import ZipFile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import KernelPCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sksegrec import (
    AlignmentKernel,
    BoundaryStringExtractor,
    KernelSum,
    Landmarks,
    PooledPoints,
    StringAlignment,
    load_model,
    save_model,
)
from sksegrec.core import parallel


@pytest.fixture(scope="module")
def kernel(bags):
    return AlignmentKernel().fit(bags[:20])


@pytest.mark.parametrize("options", [{}, {"mirror": True}, {"similarity": "paper"}])
def test_the_kernel_is_valid_and_new_rows_agree(bags, paper_bags, options):
    X = paper_bags if "similarity" in options else bags[:12]
    model = AlignmentKernel(**options)
    matrix = model.fit_transform(X)
    assert_allclose(matrix, matrix.T, atol=1e-9)
    assert np.linalg.eigvalsh(matrix).min() > -1e-9
    assert_allclose(model.transform(X), matrix, atol=1e-4)


def test_image_similarity_is_built_from_string_scores(bags):
    model = AlignmentKernel(pooling_weight=0).fit(bags[:3])

    def total(first, second):
        scores = model.string_scores([first], [second])
        return scores.max(axis=0).sum() + scores.max(axis=1).sum()

    new = bags[5]
    expected = [total(new, b) / np.sqrt(total(new, new) * total(b, b)) for b in bags[:3]]
    assert_allclose(model.similarities([new])[0], expected, rtol=1e-5)


def test_the_string_kernel_is_repaired_and_projects_consistently(paper_bags):
    model = AlignmentKernel("paper").fit(paper_bags)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(60, 3))
    plain = AlignmentKernel(stride=1, threshold=0, position_weight=0).fit(rows)
    assert np.linalg.eigvalsh(plain.string_scores(rows)).min() < -0.01
    for fitted, X in ((plain, rows), (model, paper_bags)):
        matrix, part = fitted.string_kernel(X), fitted.string_kernel(X[:2], X)
        assert np.linalg.eigvalsh(matrix).min() > -1e-8
        assert_allclose(part, matrix[: len(part)], atol=1e-5)


def test_unrelated_points_score_below_zero_with_the_papers_equation(paper_bags):
    encoder = StringAlignment("paper").fit(paper_bags).references_.encoder
    first, second = encoder.embed(paper_bags[0]), encoder.embed(paper_bags[5])
    shapes = 1 / first[:, None, :60], 1 / second[:, :60]
    distance = ((shapes[0] - shapes[1]) ** 2 / sum(shapes)).sum(axis=2) / 2
    distance += sum(
        1 - abs(first[:, cue] @ second[:, cue].T) for cue in (slice(60, 120), slice(120, 180))
    )
    assert (1 / 2 - distance / 3).mean() < 0


def test_a_row_ignores_its_batch_and_the_workers(kernel, bags):
    alone = AlignmentKernel(n_jobs=1).fit(bags[:20]).transform(bags[25:26])
    assert_array_equal(kernel.transform(bags[20:])[5:6], alone)


def test_nystrom_features_reproduce_the_kernel_on_small_sets(kernel, bags):
    model = AlignmentKernel(n_landmarks=20)
    features = model.fit_transform(bags[:20])
    assert_allclose(model.transform(bags[20:]) @ features.T, kernel.transform(bags[20:]), atol=1e-8)


def test_landmarks_bound_the_references(bags, scenes):
    model = AlignmentKernel(n_landmarks=8)
    features = model.fit_transform(bags, scenes.labels)
    assert features.shape == (36, 8)
    assert (
        np.unique(scenes.labels[model.reference_indices_], return_counts=True)[1].tolist()
        == [2] * 4
    )
    assert_allclose(model.transform(bags), features, atol=1e-8)


def test_it_feeds_svc_and_kernel_pca(bags, scenes):
    svc = make_pipeline(AlignmentKernel(), SVC(kernel="precomputed", C=10))
    assert svc.fit(bags[::2], scenes.labels[::2]).score(bags[1::2], scenes.labels[1::2]) > 0.5
    pca = make_pipeline(AlignmentKernel(), KernelPCA(2, kernel="precomputed"))
    assert_allclose(pca.fit_transform(bags[:9]), pca.transform(bags[:9]), atol=1e-8)


def test_align_traces_the_best_pair(kernel, bags):
    found = kernel.align(bags[25], bags[3])
    assert found.score == pytest.approx(kernel.string_scores(bags[25:26], bags[3:4]).max())
    assert_array_equal(kernel.align(bags[25], 3).matches, found.matches)
    for bag, string, points in zip(
        (bags[25], bags[3]), found.strings, found.matches.T, strict=True
    ):
        assert (np.diff(points) > 0).all()
        assert bag.span(string).start <= points[0] <= points[-1] < bag.span(string).stop


@pytest.mark.parametrize(
    ("descriptors", "option", "change"),
    [
        ("default", "rotate", np.rot90),
        ("default", "mirror", np.fliplr),
        ("paper", "rotate", lambda image: np.rot90(image, 2)),
    ],
)
def test_poses_find_a_turned_or_mirrored_copy(scenes, descriptors, option, change):
    pairs = [
        (scenes.images[i], scenes.masks[i]) for i in np.flatnonzero(scenes.labels != "background")
    ]
    pairs = [*pairs[:8], tuple(map(change, pairs[0]))]
    X = BoundaryStringExtractor(descriptors, spacing=3).fit_transform(pairs)
    similarity = "paper" if descriptors == "paper" else "cosine"
    plain, posed = (
        AlignmentKernel(similarity, **{option: on}).fit(X[:8]).similarities(X[8:])[0]
        for on in (False, True)
    )
    assert posed.argmax() == 0 and posed[0] > 1.3 * plain[0]


def test_mismatched_descriptors_are_named(kernel, bags, paper_bags):
    with pytest.raises(ValueError, match="descriptors='paper'"):
        AlignmentKernel("paper").fit(bags)
    with pytest.raises(ValueError, match=r"Image 0: .*seen in fit"):
        kernel.transform(paper_bags)


def test_too_many_points_are_refused_before_any_work():
    busy = np.random.default_rng(0).random((2, 45, 45, 3)).repeat(4, axis=1).repeat(4, axis=2)
    bags = BoundaryStringExtractor(spacing=1.5, max_strings=200).fit_transform(busy)
    with pytest.raises(ValueError, match=r"past the limit of 4000.*spacing"):
        AlignmentKernel(stride=1, rotate=True).fit(bags)


@pytest.mark.parametrize("n_landmarks", [5, 20])
def test_the_kernel_is_the_composition_of_its_parts(bags, scenes, n_landmarks):
    parts = [("pooled", PooledPoints(n_centres=16)), ("alignment", StringAlignment())]
    total = KernelSum(parts, weights={"pooled": 0.7, "alignment": 0.3}, scale=False)
    models = (
        Landmarks(total, n_landmarks=n_landmarks),
        AlignmentKernel(n_centres=16, n_landmarks=n_landmarks),
    )
    found = []
    for model in models:
        features = model.fit_transform(bags[:12], scenes.labels[:12])
        found.append(model.transform(bags[12:15]) @ features.T)
    assert_allclose(*found, atol=1e-8)


def test_each_image_of_a_deferred_batch_is_described_once(scenes, monkeypatch):
    monkeypatch.setattr(parallel, "MAX_HELD_IMAGES", 3)
    calls, check = [], parallel._if_unchanged
    monkeypatch.setattr(parallel, "_if_unchanged", lambda *args: calls.append(1) or check(*args))
    batch = BoundaryStringExtractor().fit_transform(scenes.images[:6, ::2, ::2])
    for n_landmarks in (None, 4):
        calls.clear()
        model = AlignmentKernel(n_centres=8, n_landmarks=n_landmarks).fit(batch)
        assert len(calls) == 6
        model.transform(batch)
        assert len(calls) == 12


def test_a_saved_kernel_holds_strings_and_lays_them_out_again(bags, tmp_path):
    model = AlignmentKernel(n_centres=8).fit(bags[:3])
    save_model(model, tmp_path / "model")
    with ZipFile(tmp_path / "model") as archive:
        assert b"slots" not in archive.read("model.json")
    assert_array_equal(
        load_model(tmp_path / "model").transform(bags[3:5]), model.transform(bags[3:5])
    )
