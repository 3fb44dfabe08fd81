import numpy as np
import pytest
import tifffile
from PIL import Image

from sksegrec import ImageClassifier, extract_objects, make_boundary_pipeline, save_model
from sksegrec.cli.arguments import _SEGMENTERS
from sksegrec.datasets import make_cells
from sksegrec.objects.finding import OBJECT_SEGMENTERS
from tests.cli.conftest import rows_of, run, save
from tests.persistence.write_fixtures import shrink

CELLS = make_cells(2, n_cells=6)
OBJECTS = extract_objects(CELLS.images, CELLS.label_images)


@pytest.fixture(scope="module", params=[ImageClassifier, make_boundary_pipeline])
def model(request):
    return shrink(request.param()).fit(OBJECTS.samples, CELLS.labels)


@pytest.fixture(autouse=True)
def _files(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(model, "model")
    (tmp_path / "fields").mkdir()
    for index, image in enumerate(CELLS.images):
        planes = np.moveaxis(image, 2, 0)
        tifffile.imwrite(f"fields/{index}.tif", planes, imagej=True, metadata={"axes": "CYX"})


def write_labels(folder, pattern):
    for index, labels in enumerate(CELLS.label_images):
        save(labels.astype(np.uint16), folder / pattern.format(index))


@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("labels/{}.png", "fields --label-images labels"),
        ("fields/labels/{}.tif", "fields --label-images fields/labels"),
        ("fields/{}_cp_masks.png", "fields --label-images fields"),
        ("m{}.png", "table.csv --objects"),
    ],
)
def test_rows_and_pictures_are_those_of_python(pattern, options, model, tmp_path, capsys):
    write_labels(tmp_path, pattern)
    (tmp_path / "table.csv").write_text("path,mask\nfields/0.tif,m0.png\nfields/1.tif,m1.png\n")
    assert run("predict", "model", *options.split(), "-o", "out.csv", "--paint", "painted") == 0
    rows, expected = rows_of(tmp_path / "out.csv"), OBJECTS.predict(model)
    assert [row["path"] for row in rows] == ["fields/0.tif"] * 6 + ["fields/1.tif"] * 6
    assert [int(row["object"]) for row in rows] == expected["label"].tolist()
    assert [row["label"] for row in rows] == expected["prediction"].tolist()
    for name in ("probability", "area", "intensity_mean-1"):
        np.testing.assert_allclose([float(row[name]) for row in rows], expected[name], atol=1e-4)
    painted = OBJECTS.paint(expected["prediction"], classes=model.classes_, field=1)
    np.testing.assert_array_equal(Image.open("painted/1.tif.classes.png"), painted)
    assert f"1 is {model.classes_[0]}, 2 is" in capsys.readouterr().err


def test_objects_left_without_a_label_are_painted_apart(model, tmp_path, capsys):
    write_labels(tmp_path, "labels/{}.png")
    chances = OBJECTS.predict(model)["probability"].round(4)
    options = "--threshold", chances[:6].max(), "--probabilities", "--paint", "painted"
    assert run("predict", "model", "fields", "--label-images", "labels", *options, "-o", "o") == 0
    rows, painted = rows_of(tmp_path / "o")[:6], np.array(Image.open("painted/0.tif.classes.png"))
    first = ["path", "object", "label", "probability", *OBJECTS.table.columns[2:], "error"]
    last = ["unknown", "guess", *(f"probability_{name}" for name in model.classes_)]
    assert list(rows[0]) == first + last
    key = [*model.classes_, ""]
    assert f"{len(key)} is left without a label" in capsys.readouterr().err
    assert 0 < sum(not row["label"] for row in rows) < 6
    for row in rows:
        values = painted[CELLS.label_images[0] == int(row["object"])]
        assert set(values) == {1 + key.index(row["label"])}


def test_a_segmenter_an_empty_field_and_a_bad_one(tmp_path, capsys):
    assert set(_SEGMENTERS) == set(OBJECT_SEGMENTERS)
    tifffile.imwrite("fields/empty.tif", np.zeros((2, 9, 9), np.uint16), imagej=True)
    (tmp_path / "fields/bad.tif").touch()
    options = "--segmenter", "otsu", "-o", "out.csv", "--paint", "fields"
    for _ in range(2):
        assert run("predict", "model", "fields", *options) == 0
        rows = rows_of(tmp_path / "out.csv")
        assert [row["path"] for row in rows if row["error"]] == ["fields/bad.tif"]
        assert len(rows) == 13
    assert "no objects in 'fields/empty.tif'" in capsys.readouterr().err
    assert not np.any(Image.open("fields/empty.tif.classes.png"))


def test_one_field_with_its_own_stack_and_margin(model, tmp_path):
    write_labels(tmp_path, "labels{}.png")
    planes = np.moveaxis(CELLS.images[0], 2, 0)
    tifffile.imwrite(
        "z.tif", np.array([0 * planes, planes]), imagej=True, metadata={"axes": "ZCYX"}
    )
    options = "--label-images", "labels0.png", "--stack", 1, "--margin", 0, "-o", "out.csv"
    assert run("predict", "model", "z.tif", *options) == 0
    expected = extract_objects(CELLS.images[0], CELLS.label_images[0], margin=0).predict(model)
    chances = [float(row["probability"]) for row in rows_of(tmp_path / "out.csv")]
    np.testing.assert_allclose(chances, expected["probability"], atol=1e-4)


def test_no_field_gets_another_ones_labels(tmp_path, capsys):
    write_labels(tmp_path, "labels/{}.png")
    write_labels(tmp_path, "nested/other/{}.png")
    write_labels(tmp_path, "more/{}.tif")
    for options, message in [
        ("fields --label-images nested", "one label image for 'fields/0.tif'"),
        ("fields more --label-images labels", "could belong to"),
        ("fields --label-images labels/0.png", "must be a folder"),
        ("fields --objects", "a table with a mask column"),
        ("fields --paint out", "--paint needs"),
        ("fields --segmenter otsu --masks out", "use --paint"),
        ("fields --label-images labels -o labels/0.png", "one of the inputs"),
    ]:
        assert run("predict", "model", *options.split()) == 1
        assert message in capsys.readouterr().err
