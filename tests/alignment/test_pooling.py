from dataclasses import replace

import numpy as np
from scipy.ndimage import rotate
from sklearn.pipeline import make_union

from sksegrec import AlignmentKernel, BoundaryStringExtractor, PooledPoints
from sksegrec.boundaries.bag import bag_from_row, quantise


def test_each_family_of_cues_has_a_codebook_and_an_equal_share(bags):
    model = PooledPoints(n_centres=20)
    features = model.fit_transform(bags[:4])
    columns = [book.projections[0].columns for book in model.codebooks_]
    assert columns == [slice(0, 490), slice(490, 898)]
    for half in np.split(features, 2, axis=1):
        np.testing.assert_allclose((half**2).sum(axis=1), 0.5, rtol=0.01)


def test_pooled_points_feed_a_union_and_equal_their_kernel(bags):
    union = make_union(PooledPoints(n_centres=8), "passthrough").fit(bags[:6])
    assert union.transform(bags[6:8]).shape == (2, 2 * 8 * 80 + 898)
    pooled = union.transformer_list[0][1]
    kernel = AlignmentKernel(n_centres=8, pooling_weight=1).fit(bags[:6])
    expected = pooled.transform(bags[6:8]) @ pooled.transform(bags[:6]).T
    np.testing.assert_allclose(kernel.similarities(bags[6:8]), expected, atol=1e-6)


def test_tilts_bring_a_leaning_copy_closer(scenes):
    objects = np.flatnonzero(scenes.labels != "background")[:8]
    pairs = [(scenes.images[i], scenes.masks[i]) for i in objects]
    leaning = [[rotate(part, 25, reshape=False, order=0) for part in pair] for pair in pairs]
    extractor = BoundaryStringExtractor(spacing=3).fit(pairs)
    old, new = extractor.transform(pairs), extractor.transform(leaning)
    plain, tilted = (
        AlignmentKernel(pooling_weight=1, tilt=tilt).fit(old).similarities(new) for tilt in (0, 16)
    )
    assert tilted.trace() - tilted.mean(axis=1).sum() > 1.3 * (plain.trace() - plain.mean(1).sum())


def test_images_are_alike_when_their_class_has_centres_of_its_own():
    rng, labels = np.random.default_rng(0), np.arange(48) % 4
    blank = bag_from_row(np.zeros(100))
    means = rng.normal(rng.normal(size=(4, blank.codes.shape[1]))[labels], 0.1)
    coded = [quantise(rng.normal(mean, 0.3, blank.codes.shape)) for mean in means]
    bags = [replace(blank, codes=codes, scales=scales) for codes, scales in coded]
    rows = AlignmentKernel(pooling_weight=1, n_centres=16).fit(bags[:24]).similarities(bags[24:])
    assert rows[labels[24:, None] == labels[:24]].min() > 0
