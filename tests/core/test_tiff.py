import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sksegrec import MRTBuilder, SegmentationEnsemble, load_image
from sksegrec.core.decoding import decode
from sksegrec.datasets import make_objects

PLANES = np.random.default_rng(0).integers(100, 4000, (5, 4, 20, 30)).astype(np.uint16)
RGB = make_objects(1, n_classes=1, size=64).images[0]


@pytest.fixture
def write(tmp_path):
    def write(values, axes=None, name="a.tif", **options):
        metadata = {"axes": axes} if axes else {}
        tifffile.imwrite(tmp_path / name, values, metadata=metadata, **options)
        return tmp_path / name

    return write


@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize("count", [1, 2, 3, 4, 20])
def test_every_channel_is_read(write, kind, count):
    planes = PLANES.reshape(20, 20, 30)[:count]
    path = write(planes, "CYX", photometric="minisblack", **{kind: True})
    expected = np.moveaxis(planes, 0, 2)
    assert_array_equal(decode(path).pixels, expected)
    assert load_image(path).shape == (20, 30, 3 if count == 1 else count)
    with Image.open(path) as image:
        assert_array_equal(decode(image).pixels, expected)


@pytest.mark.parametrize("count", [2, 4, 5, 20])
def test_a_saved_array_reads_as_the_array(write, count):
    array = np.moveaxis(PLANES.reshape(20, 20, 30)[:count], 0, 2)
    assert_array_equal(load_image(write(array)), load_image(array))
    assert load_image(array).shape == array.shape
    assert load_image(write((array // 32).astype(np.uint8))).shape == array.shape


@pytest.mark.parametrize(("axis", "name"), [("Z", "depth"), ("T", "time")])
def test_a_stack_names_its_axis_and_remedies_that_work(write, axis, name):
    path = write(PLANES, f"{axis}CYX", imagej=True)
    for step in (SegmentationEnsemble(5, size=16), MRTBuilder(size=16)):
        with pytest.raises(ValueError, match=rf"a\.tif.*5 planes along {axis} \({name}\).*stack="):
            step.fit_transform([path])
        assert step.set_params(stack="max").fit(2 * [path]).reader_.n_channels == 4
        assert len(step.transform([path])) == 1
    remedies = {
        "max": PLANES.max(axis=0),
        "mean": PLANES.mean(axis=0),
        2: PLANES[2],
        "channels": PLANES.reshape(20, 20, 30),
        "first_page": PLANES[0, :1],
    }
    for stack, expected in remedies.items():
        assert_allclose(decode(path, stack=stack).pixels, np.moveaxis(expected, 0, 2), rtol=1e-6)
    with pytest.raises(ValueError, match="stack=5 does not choose"):
        load_image(path, stack=5)


def test_unnamed_pages_are_a_stack_but_a_thumbnail_is_not(write, tmp_path):
    pages = [Image.fromarray(plane) for plane in PLANES[0]]
    pages[0].save(tmp_path / "pages.tif", save_all=True, append_images=pages[1:])
    for plane in PLANES[0]:
        write(plane, name="appended.tif", append=True)
    write(PLANES[0], name="array.tif", photometric="minisblack")
    for name in ("pages.tif", "appended.tif", "array.tif"):
        with pytest.raises(ValueError, match=r"4 planes along . \(pages\)"):
            load_image(tmp_path / name)
        assert_array_equal(decode(tmp_path / name, stack=1).pixels[:, :, 0], PLANES[0, 1])
    write(RGB[::4, ::4], subfiletype=1)
    assert_array_equal(decode(write(RGB, append=True)).pixels, RGB)


@pytest.mark.parametrize(
    "values",
    [PLANES[0, 0] * np.uint32(1_000_000), (PLANES[0, 0] // 16 - 128).astype(np.int8), RGB / 255],
    ids=["uint32", "int8", "float colour"],
)
def test_every_number_type_reads_as_its_array(write, values):
    image = load_image(write(values, photometric="rgb" if values.ndim == 3 else "minisblack"))
    assert_array_equal(image, load_image(values))
    assert np.corrcoef(image[:, :, 0].ravel(), np.atleast_3d(values)[:, :, 0].ravel())[0, 1] > 0.99


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_compressed_files_read_as_pillow_reads_them(tmp_path, compression, mode):
    Image.fromarray(RGB).convert(mode).save(path := tmp_path / "a.tif", compression=compression)
    with Image.open(path) as image:
        assert_array_equal(decode(path).pixels, np.atleast_3d(image))


def test_planar_tiled_ycbcr_and_premultiplied_colour(write):
    planes = np.moveaxis(RGB, 2, 0) * np.uint16(257)
    planar = write(planes, photometric="rgb", planarconfig="separate", tile=(32, 32))
    assert_allclose(load_image(planar), RGB / 255, atol=1e-6)
    assert np.abs(load_image(write(RGB, compression="jpeg")) - RGB / 255).mean() < 0.03
    half = np.dstack([RGB // 2, np.full(RGB.shape[:2], 128, np.uint8)])
    path = write(half, photometric="rgb", extrasamples=["assocalpha"])
    assert_allclose(load_image(path), load_image(np.dstack([RGB, half[:, :, 3]])), atol=0.01)


@pytest.mark.parametrize("tags", [[], [(50706, "B", 4, (1, 4, 0, 0))]], ids=["nef", "dng"])
def test_a_raw_file_is_refused_in_place_of_its_preview(tmp_path, tags):
    with tifffile.TiffWriter(path := tmp_path / "raw.dng") as writer:
        writer.write(RGB[:12, :16], subfiletype=1, subifds=1, extratags=tags)
        writer.write(PLANES[0, 0])
    with pytest.raises(ValueError, match=r"raw\.dng.*camera raw.*Export"):
        load_image(path)


def test_limits_are_checked_from_the_header(write):
    with pytest.raises(ValueError, match="65 channels; the limit is 64"):
        load_image(write(np.zeros((65, 8, 8), np.uint8), "CYX", imagej=True))
    huge = write(None, "ZYX", shape=(300, 2048, 2048), dtype=np.uint8)
    with pytest.raises(ValueError, match=r"300 planes.*limit"):
        load_image(huge, stack="max")
