import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from sksegrec import SegmentationEnsemble, load_image
from sksegrec.core import images
from sksegrec.core.images import ImageReader
from sksegrec.core.intensity import IntensityScale
from sksegrec.core.pixels import Measurement
from sksegrec.datasets import make_objects
from tests.core.test_images import CONVERSIONS

PHOTOGRAPHS = list(make_objects(3, n_classes=2, size=48).images)
DISC = np.hypot(*(np.indices((48, 48)) - 22.0)) < 12


def measured(ground, level, seed=0, dtype=np.float32):
    noise = np.random.default_rng(seed).normal(0, abs(level - ground) / 50, DISC.shape)
    return (np.where(DISC, level, ground) + noise).astype(dtype)


def contrast(pixels):
    return pixels[DISC].mean() - pixels[~DISC].mean()


def read_all(sources, **options):
    reader = ImageReader.fit(sources, **options)
    return [reader.read(source, 48).channels for source in sources]


@pytest.mark.parametrize("name", CONVERSIONS)
def test_photographs_are_recognised_in_every_lossless_form(name):
    photographs = [*PHOTOGRAPHS, PHOTOGRAPHS[0] // 4]
    forms = [CONVERSIONS[name](photograph) for photograph in photographs]
    assert ImageReader.fit(forms) == ImageReader()
    assert_array_equal(read_all(forms), read_all(photographs))


def test_interpolated_floats_are_photographs_too():
    noise = np.random.default_rng(0).normal(0, 0.003, PHOTOGRAPHS[0].shape)
    assert ImageReader.fit([image / 255 + noise for image in PHOTOGRAPHS]).reads_photographs


def test_fit_decodes_a_bounded_sample(monkeypatch):
    calls, decode = [], images.decode
    monkeypatch.setattr(images, "decode", lambda *a, **k: calls.append(1) or decode(*a, **k))
    ImageReader.fit(PHOTOGRAPHS * 50)
    assert len(calls) == 2
    ImageReader.fit([measured(500, 3000)] * 300)
    assert len(calls) == 2 + 48


@pytest.mark.parametrize(
    ("ground", "level"),
    [(280, 330), (1, 1.25), (1, 1.05), (256, 320), (4100, 5200), (-3, 2), (-90, -70), (0, 1e-7)],
)
def test_no_range_is_clipped(ground, level):
    for image in (measured(ground, level), np.where(DISC, level, ground).astype(float)):
        assert contrast(read_all([image] * 4)[0]) > 35
        if level > 1e-3:
            assert contrast(load_image(image)) > 0.12


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6))
def test_any_offset_and_gain_keep_the_object(ground, step):
    image = measured(ground, ground + step, dtype=np.float64)
    assert contrast(read_all([image], intensity="shared")[0]) > 30


@pytest.mark.parametrize("stray", [65535, 0])
def test_a_hot_or_dead_pixel_changes_nothing(stray):
    clean = [measured(20_000, 23_000, seed, np.uint16) for seed in range(4)]
    faulty = [image.copy() for image in clean]
    faulty[1][5, 5] = stray
    assert ImageReader.fit(faulty) == ImageReader.fit(clean)
    assert np.abs(np.array(read_all(faulty), int) - read_all(clean)).max() <= 8
    assert np.abs(load_image(faulty[1]) - load_image(clean[1])).max() < 0.05


def test_many_single_pixel_spots_are_signal():
    image = measured(500, 600, dtype=np.uint16)
    image[::8, ::8] = 9000
    assert read_all([image] * 4)[0][8, 8, 0] > 150


@pytest.mark.parametrize(("level", "dtype"), [(40, np.uint8), (1500, np.uint16), (0.1, float)])
def test_brightness_survives_unless_each_image_is_scaled_alone(level, dtype):
    sources = [measured(0.1 * level * k, level * k, dtype=dtype) for k in (1, 2, 1, 2)]
    dim, bright, *_ = map(contrast, read_all(sources))
    assert bright / dim == pytest.approx(2, rel=0.05)
    dim, bright, *_ = map(contrast, read_all(sources, intensity="per_image"))
    assert bright / dim < 1.6


def test_dim_images_of_an_uneven_set_keep_their_detail():
    sources = [measured(k * 50, k * 500, dtype=np.uint16) for k in (1, 1, 100, 100)]
    assert contrast(read_all(sources)[0]) > 10


@pytest.mark.parametrize("gain", [2, 4, 16])
def test_a_brighter_image_is_not_flat_white(gain):
    reader = ImageReader.fit([measured(900, 3500, seed) for seed in range(4)])
    assert contrast(reader.read(measured(900 * gain, 3500 * gain), 48).channels) > 8


def test_the_scale_never_falls_as_values_rise():
    values = np.linspace(-5000, 50_000, 4000).reshape(1, -1, 1)
    levels = IntensityScale((100.0,), (1124.0,)).apply(values).ravel().astype(int)
    assert (np.diff(levels) >= 0).all()
    assert IntensityScale((10.0,), (20.0,)).apply(np.array([[[10.0], [20]]])).tolist() == [
        [[8], [200]]
    ]


def test_folds_agree_on_the_scale():
    levels = np.random.default_rng(0).uniform(2800, 4000, 20)
    sources = [measured(600, level, seed, np.uint16) for seed, level in enumerate(levels)]
    assert len({ImageReader.fit(sources[:i] + sources[i + 4 :]) for i in range(0, 20, 4)}) == 1


def test_a_given_range_is_used_and_checked():
    assert ImageReader.fit(PHOTOGRAPHS, intensity=(0, 500)).scale.white == (500,) * 3
    scale = SegmentationEnsemble(intensity=([0, 1, 2], [7, 8, 9])).fit(PHOTOGRAPHS).reader_.scale
    assert scale == IntensityScale((0, 1, 2), (7, 8, 9))
    for ends in [(5, 1), (1, 2, 3), ("a", "b"), ([0, 0], [1, 1]), (0, [1, 1, 1])]:
        with pytest.raises(ValueError, match="intensity must"):
            SegmentationEnsemble(intensity=ends).fit(PHOTOGRAPHS)


@pytest.mark.parametrize(("level", "dtype"), [(3000, np.uint16), (200, np.uint8), (0.8, float)])
@pytest.mark.parametrize("count", [2, 4, 5, 64])
def test_a_last_channel_that_holds_a_stain_is_data(count, level, dtype):
    empty = [measured(level / 10, level / 10 + level / 1000, seed, dtype) for seed in range(count)]
    image = np.dstack([*empty[1:], measured(level / 10, level, dtype=dtype)])
    reader = ImageReader.fit([image])
    channels, rgb, shape = reader.read(image, 48)
    assert (channels.shape, shape) == ((48, 48, count), (48, 48))
    assert contrast(channels[:, :, -1]) > 90
    assert contrast(rgb.max(axis=2)) > 70
    assert_array_equal(reader.read(np.moveaxis(image, 2, 0), 48).channels, channels)


def test_a_parameter_settles_the_last_channel():
    cut_out = np.dstack([PHOTOGRAPHS[0], DISC * np.uint8(255)])
    stained = np.dstack([PHOTOGRAPHS[0], measured(20, 200, dtype=np.uint8)])
    assert ImageReader.fit([cut_out]).n_channels == 3
    assert ImageReader.fit([cut_out.view(Measurement)]).n_channels == 4
    assert ImageReader.fit([Image.fromarray(cut_out)], last_channel="data").n_channels == 4
    assert ImageReader.fit([stained], last_channel="alpha").n_channels == 3


def test_channels_of_very_different_brightness_all_show():
    image = np.dstack([measured(10, 200), measured(3000, 50_000), measured(0, 0.5)])
    assert min(map(contrast, np.moveaxis(read_all([image])[0], 2, 0))) > 80


def test_a_wrong_number_of_channels_is_named():
    reader = ImageReader.fit([np.dstack([measured(5, 900)] * 5)])
    with pytest.raises(ValueError, match=r"3 channel.*in fit had 5"):
        reader.read(PHOTOGRAPHS[0], 48)


def test_an_eight_bit_export_is_read_by_a_sixteen_bit_model():
    reader = ImageReader.fit([measured(4000, 60_000, dtype=np.uint16)])
    assert contrast(reader.read(measured(16, 234, dtype=np.uint8), 48).channels) > 140


def test_a_small_image_need_not_be_enlarged():
    image = ImageReader().read(PHOTOGRAPHS[0][:30], 180, enlarge=False)
    assert image.channels is image.rgb
    assert_array_equal(image.rgb, PHOTOGRAPHS[0][:30])
    assert ImageReader().read(PHOTOGRAPHS[0], 24, enlarge=False).rgb.shape == (24, 24, 3)
