import io
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from sksegrec import load_image
from sksegrec.core.images import load_working_image
from sksegrec.core.pixels import MAX_PIXELS
from sksegrec.datasets import make_objects

SIZE = 40
RGB = np.ascontiguousarray(make_objects(1, n_classes=1, size=96).images[0, :70])
GREY = np.ascontiguousarray(RGB[:, :, 1])
ALPHA = np.random.default_rng(0).integers(0, 256, GREY.shape, np.uint8)
WIDENINGS = {
    "16": lambda a: a.astype(np.uint16) * 257,
    "16 shifted": lambda a: a.astype(np.uint16) << 8,
    "12": lambda a: np.rint(a / 255 * 4095).astype(np.uint16),
    "12 shifted": lambda a: a.astype(np.uint16) << 4,
    "8": lambda a: a.astype(np.uint16),
}
CONVERSIONS = {
    **WIDENINGS,
    "int64": lambda a: a.astype(np.int64),
    "big-endian": lambda a: a.astype(">i4"),
    "float32 0-255": lambda a: a.astype(np.float32),
    "float64 0-255": lambda a: a.astype(np.float64),
    "float16 0-1": lambda a: (a / 255).astype(np.float16),
    "float32 0-1": lambda a: a / np.float32(255),
    "float64 0-1": lambda a: a / 255,
    "fortran": np.asfortranarray,
    "channels first": lambda a: np.moveaxis(a, 2, 0),
    "lists": np.ndarray.tolist,
    "pil": Image.fromarray,
}


def assert_reads_as(source, expected):
    working, shape = load_working_image(source, SIZE)
    assert shape == expected.shape[:2]
    assert_array_equal(working, load_working_image(expected, SIZE)[0], strict=True)
    loaded = load_image(source)
    assert loaded.dtype == np.float32
    assert loaded.flags.c_contiguous
    assert_allclose(loaded, np.broadcast_to(np.atleast_3d(expected) / 255, (*shape, 3)), atol=2e-3)


def assert_file_reads_as(path, expected):
    assert_reads_as(path, expected)
    with Image.open(path) as image:
        assert_reads_as(image, expected)
        assert image.filename == str(path)


def save_deep(path, pixels):
    if path.suffix == ".tif":
        tifffile.imwrite(path, pixels, photometric="minisblack" if pixels.ndim == 2 else "rgb")
    else:
        order = [2, 1, 0, 3][: pixels.shape[-1]]
        assert cv2.imwrite(str(path), pixels if pixels.ndim == 2 else pixels[:, :, order])


def exif_with(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def shown_with(pixels, orientation):
    image = Image.fromarray(pixels)
    image.info["exif"] = exif_with(orientation).tobytes()
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("name", CONVERSIONS)
def test_every_array_form_gives_the_same_pixels(name):
    assert_reads_as(CONVERSIONS[name](RGB), RGB)


@pytest.mark.parametrize("name", ["int64", "float32 0-1", "float64 0-255", "16"])
@pytest.mark.parametrize("divisor", [2, 3, 7])
def test_a_dark_picture_does_too(name, divisor):
    assert_reads_as(CONVERSIONS[name](RGB // divisor), RGB // divisor)


@pytest.mark.parametrize("peak", [0.004, 2.5])
def test_faint_floats_keep_their_detail(peak):
    working, _ = load_working_image(RGB * (peak / RGB.max()), SIZE)
    assert np.corrcoef(working.ravel(), load_working_image(RGB, SIZE)[0].ravel())[0, 1] > 0.999


def test_standardised_values_are_stretched():
    expected = (RGB - RGB.min()) / np.ptp(RGB)
    assert_allclose(load_image((RGB - RGB.mean()) / RGB.std()), expected, atol=1e-6)
    assert_allclose(load_image(RGB.astype(np.int16) - 128), expected, atol=1e-6)


def test_overshoot_is_clipped_without_changing_the_scale():
    assert_allclose(load_image(np.array([[-0.05, 0.5, 1.1]]))[0, :, 0], [0, 0.5, 1])
    assert_allclose(load_image(np.array([[-9.0, 51, 270]]))[0, :, 0], [0, 0.2, 1])


@pytest.mark.parametrize("name", ["int64", "float32 0-1", "float64 0-255", "16", "12", "pil"])
def test_opaque_alpha_changes_nothing(name):
    convert = CONVERSIONS[name]
    with_alpha = convert(np.dstack([RGB, np.full_like(GREY, 255)]))
    assert_array_equal(load_image(with_alpha), load_image(convert(RGB)))
    assert_reads_as(with_alpha, RGB)


@pytest.mark.parametrize("colour", [RGB, GREY[:, :, None]])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_alpha_is_laid_over_white(tmp_path, colour, suffix):
    cover = ALPHA[:, :, None] / 255
    expected = np.rint(colour * cover + 255 * (1 - cover)).astype(np.uint8)
    Image.fromarray(np.dstack([colour, ALPHA])).save(path := tmp_path / f"a{suffix}")
    assert_file_reads_as(path, expected)
    assert_reads_as(np.dstack([colour, ALPHA]) / 255, expected)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".bmp", ".ppm"])
@pytest.mark.parametrize("pixels", [RGB, GREY, GREY > 128], ids=["rgb", "grey", "1-bit"])
def test_lossless_formats(tmp_path, suffix, pixels):
    Image.fromarray(pixels).save(path := tmp_path / f"a{suffix}", lossless=True)
    assert_file_reads_as(path, pixels * np.uint8(255) if pixels.dtype == bool else pixels)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_jpeg_and_cmyk(tmp_path, mode, suffix):
    options = {"quality": 100, "subsampling": 0} if suffix == ".jpg" else {}
    Image.fromarray(RGB).convert(mode).save(path := tmp_path / f"a{suffix}", **options)
    assert_allclose(load_image(path), RGB / 255, atol=4 / 255)
    assert_reads_as(path, np.rint(load_image(path) * 255).astype(np.uint8))


@pytest.mark.parametrize("suffix", [".png", ".gif"])
def test_palette_with_a_transparent_entry(tmp_path, suffix):
    image = Image.fromarray(RGB).quantize(16)
    expected = np.array(image.convert("RGB"))
    assert_reads_as(image, expected)
    image.save(path := tmp_path / f"a{suffix}", transparency=3)
    expected[np.asarray(image) == 3] = 255
    assert_file_reads_as(path, expected)


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_pil_mode_is_read(mode):
    assert load_image(Image.new(mode, (5, 4))).shape == (4, 5, 3)


@pytest.mark.parametrize("bits", WIDENINGS)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bit_files(tmp_path, bits, suffix):
    path, widen = tmp_path / f"é{suffix}", WIDENINGS[bits]
    opaque = np.full(GREY.shape, 65535, np.uint16)
    for pixels, expected in [
        (widen(GREY), GREY),
        (widen(RGB), RGB),
        (np.dstack([widen(RGB), opaque]), RGB),
    ]:
        save_deep(path, pixels)
        assert_file_reads_as(path, expected)


def test_sixteen_bit_white_is_zero_tiff(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", ~WIDENINGS["16"](GREY), photometric="miniswhite")
    assert_file_reads_as(path, GREY)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_exif_orientation(tmp_path, orientation, suffix):
    for pixels in (RGB, GREY):
        image = Image.fromarray(pixels)
        image.save(plain := tmp_path / f"plain{suffix}")
        image.save(path := tmp_path / f"a{suffix}", exif=exif_with(orientation))
        with Image.open(plain) as stored:
            assert_file_reads_as(path, shown_with(np.asarray(stored), orientation))


@pytest.mark.parametrize("orientation", range(9))
def test_orientation_of_sixteen_bit_colour(tmp_path, orientation):
    deep, expected = WIDENINGS["12"](RGB), shown_with(RGB, orientation)
    tiff, png = tmp_path / "a.tif", tmp_path / "a.png"
    tifffile.imwrite(tiff, deep, photometric="rgb", extratags=[(274, "H", 1, orientation)])
    assert_file_reads_as(tiff, expected)
    save_deep(png, deep)
    data = png.read_bytes()
    exif = png_chunk(b"eXIf", exif_with(orientation).tobytes()[6:])
    png.write_bytes(data[:33] + exif + data[33:])
    assert_file_reads_as(png, expected)


def test_exif_after_the_pixels_of_sixteen_bit_colour(tmp_path):
    save_deep(path := tmp_path / "a.png", WIDENINGS["12"](RGB))
    data = path.read_bytes()
    path.write_bytes(data[:-12] + png_chunk(b"eXIf", exif_with(6).tobytes()[6:]) + data[-12:])
    assert_file_reads_as(path, shown_with(RGB, 6))


@pytest.mark.parametrize("suffix", [".ppm", ".jp2"])
def test_twelve_bits_in_other_sixteen_bit_colour_formats(tmp_path, suffix):
    deep, path = WIDENINGS["12"](RGB), tmp_path / f"a{suffix}"
    if suffix == ".ppm":
        save_deep(path, deep)
    else:
        path.write_bytes(imagecodecs.jpeg2k_encode(deep, level=0))
    assert_file_reads_as(path, RGB)


@pytest.mark.parametrize("pixels", [GREY, RGB], ids=["grey", "rgb"])
def test_transparent_value_of_a_sixteen_bit_png(tmp_path, pixels):
    deep, expected = WIDENINGS["16"](pixels // 2 + 10), pixels // 2 + 10
    deep[:9], expected[:9] = 0, 255
    save_deep(path := tmp_path / "a.png", deep)
    data, clear = path.read_bytes(), bytes(2 * deep[0, 0].size)
    path.write_bytes(data[:33] + png_chunk(b"tRNS", clear) + data[33:])
    assert_file_reads_as(path, expected)


@pytest.mark.parametrize("colours", [(255, 255), (250, 0), (0, 0), (255, 190), (128, 60)])
def test_a_cut_outs_whole_outline_shows(colours):
    pixels = np.full((40, 40, 4), 255, np.uint8)
    pixels[:, :20, :3], pixels[:, 20:, :3], pixels[:, :, 3] = *colours, 0
    pixels[10:30, 10:30, 3] = 255
    for image in (255 * load_image(pixels), load_working_image(Image.fromarray(pixels), 40)[0]):
        assert np.abs(image[10:30, 10:30] - image[0, 0].astype(float)).min() > 30


def test_a_pil_image_that_needs_an_outside_program_is_not_loaded(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.eps")
    with Image.open(path) as image, pytest.raises(ValueError, match="EPS is not read"):
        load_image(image)


def test_a_numpy_file_reads_as_its_array(tmp_path):
    np.save(path := tmp_path / "a.npy", RGB)
    assert_reads_as(path, RGB)


def test_damaged_exif_does_not_spoil_the_pixels(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.png", exif=b"Exif\0\0nonsense here")
    assert_file_reads_as(path, RGB)


@pytest.mark.parametrize("scale", [1, 1 / 300])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_working_image_commutes_with_flips_and_turns(orientation, scale):
    turned, _ = load_working_image(shown_with(RGB, orientation) * scale, SIZE)
    assert_array_equal(turned, shown_with(load_working_image(RGB * scale, SIZE)[0], orientation))


def test_large_jpeg_is_drafted_close_to_its_full_decoding(tmp_path):
    image = Image.fromarray(RGB).resize((2001, 1203))
    image.save(path := tmp_path / "a.jpg", exif=exif_with(6))
    working, shape = load_working_image(path, 128)
    with Image.open(path) as opened:
        full, full_shape = load_working_image(opened, 128)
    assert shape == full_shape == (2001, 1203)
    assert np.abs(working.astype(int) - full).mean() < 1.5


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (500, 1), (2, 2, 3)])
def test_tiny_images(shape):
    working, original = load_working_image(np.full(shape, 200, np.uint8), SIZE)
    assert original == shape[:2]
    assert min(working.shape[:2]) >= 2
    assert (working == 200).all()


@pytest.mark.parametrize(
    "suffix", [".jpg", ".png", ".tif", ".webp", ".bmp", ".gif", ".16.png", ".16.tif"]
)
@pytest.mark.parametrize("kept", [0, 0.002, 0.5, 0.9])
def test_truncated_file_is_refused_by_name(tmp_path, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    if "16" in suffix:
        save_deep(path, WIDENINGS["16"](RGB))
    else:
        Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match=path.name):
        load_working_image(path, SIZE)


def test_unreadable_sources_name_the_cause(tmp_path):
    (tmp_path / "phone.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99))
    (tmp_path / "drawing.jpg").write_bytes(b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    tifffile.imwrite(tmp_path / "nan.tif", np.full((4, 5), np.nan, np.float32))
    for name, cause in [
        ("phone.jpg", "HEIC"),
        ("drawing.jpg", "none of JPEG, PNG"),
        ("nan.tif", "NaN"),
    ]:
        with pytest.raises(ValueError, match=f"{name}.*{cause}"):
            load_image(tmp_path / name)
    with pytest.raises(FileNotFoundError, match="absent"):
        load_image(tmp_path / "absent.png")
    Image.fromarray(RGB).save(tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as closed:
        pass
    with pytest.raises(ValueError, match="closed"):
        load_image(closed)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        (np.full((3, 3), np.nan), ValueError, "NaN"),
        (np.full((3, 3), np.inf), ValueError, "infinity"),
        (np.dstack([RGB, np.full(GREY.shape, np.nan)]), ValueError, "NaN"),
        (np.zeros((70, 80, 65)), ValueError, r"64 channels; got \(70, 80, 65\)"),
        (np.zeros(9), ValueError, r"\(9,\)"),
        (np.zeros((0, 5, 3)), ValueError, "empty"),
        (Image.new("RGB", (0, 5)), ValueError, "empty"),
        (np.broadcast_to(0.0, (20_000, 20_000)), ValueError, "limit"),
        (np.zeros((3, 3), complex), TypeError, "complex"),
        (None, TypeError, "None"),
        (float("nan"), TypeError, "nan"),
    ],
)
def test_bad_arrays(source, error, message):
    with pytest.raises(error, match=message):
        load_image(source)


def test_file_above_the_limit_is_refused_from_its_header(tmp_path):
    header = struct.pack(">IIBBBBB", 20_000, 20_000, 8, 2, 0, 0, 0)
    path = tmp_path / "huge.png"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + png_chunk(b"IDAT", b""))
    with pytest.raises(ValueError, match=f"huge.png.*{MAX_PIXELS:,}"):
        load_image(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("pillow_limit", [GREY.size // 3, GREY.size - 1])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_only_our_pixel_limit_applies(tmp_path, monkeypatch, suffix, pillow_limit):
    pixels = np.tile(RGB, (6, 6, 1))
    Image.fromarray(pixels).save(path := tmp_path / f"a{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillow_limit * 36)
    with ThreadPoolExecutor(3) as pool:
        assert {image.shape for image in pool.map(load_image, [path] * 3)} == {pixels.shape}
    assert pillow_limit * 36 == Image.MAX_IMAGE_PIXELS


def test_one_unloaded_pil_image_in_several_threads():
    Image.fromarray(pixels := np.tile(RGB, (4, 4, 1))).save(file := io.BytesIO(), "PNG")
    with ThreadPoolExecutor(4) as pool:
        for loaded in pool.map(load_image, [Image.open(file)] * 4):
            assert_array_equal(loaded, load_image(pixels))


def test_the_callers_array_is_left_alone():
    for pixels in (RGB.copy(), RGB / np.float32(200)):
        before = pixels.copy()
        load_working_image(pixels, SIZE)
        load_image(pixels)[:] = 0
        assert pixels.flags.writeable
        assert_array_equal(pixels, before)
