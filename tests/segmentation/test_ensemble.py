import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from sksegrec import SegmentationEnsemble


def disc(size=90):
    return np.hypot(*(np.indices((size, size)) - size / 2)) < size / 4


def test_a_coloured_disc_is_found_and_outlined():
    image = np.where(disc()[:, :, None], [0.8, 0.2, 0.2], [0.2, 0.5, 0.7])
    image = np.clip(image + np.random.default_rng(0).normal(0, 0.03, image.shape), 0, 1)
    result = SegmentationEnsemble().fit_transform([image])[0]
    two = result.labels[result.n_modes.tolist().index(2)]
    assert adjusted_rand_score(two.ravel(), disc(180).ravel()) > 0.9
    assert (np.diff(result.stability) <= 0).all()
    radius = np.hypot(*(np.indices((180, 180)) - 90.5))
    assert result.boundary_map[abs(radius - 45) < 1].mean() > 0.4
    assert result.boundary_map[radius < 25].mean() < 0.05


def test_texture_alone_separates_regions_and_is_marked_relevant():
    image = 0.5 + disc(180) * np.random.default_rng(0).uniform(-0.3, 0.3, (180, 180))
    result = SegmentationEnsemble(20, n_modes=(2,)).fit_transform([image])[0]
    assert adjusted_rand_score(result.labels[0].ravel(), disc(180).ravel()) > 0.7
    assert result.relevance[0, 3:].sum() > 0.9


def test_the_seed_decides_and_the_batch_does_not(scenes):
    images = list(scenes.images[:4])
    together = SegmentationEnsemble(n_jobs=2).fit_transform(images)[3]
    alone = SegmentationEnsemble(n_jobs=1).fit_transform(images[3:])[0]
    other = SegmentationEnsemble(random_state=1).fit_transform(images[3:])[0]
    np.testing.assert_array_equal(together.labels, alone.labels)
    assert (other.boundary_levels != alone.boundary_levels).any()


@pytest.mark.parametrize("n_modes", [(), (1, 2), (2, 13), (2.5,)])
def test_bad_mode_counts_are_refused(n_modes):
    with pytest.raises(ValueError, match="n_modes"):
        SegmentationEnsemble(n_modes=n_modes).fit([disc()])
