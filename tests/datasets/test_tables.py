import numpy as np
import pytest

from sksegrec.datasets import load_image_table

CLEAN = "path,label,group\nin/é 1.png,None,007\nin/2.png,café,8\n"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("é 1.png", "2.png"):
        (tmp_path / "in" / name).touch()

    def load(text, encoding="utf-8", **columns):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return load_image_table(tmp_path / "table.csv", **columns)

    return load


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", " ,,\n") + ",,,,\n\n",
        "\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("path,label", '"Path","LABEL "'),
        "Cells; 2024\n" + CLEAN,
        "sep=;\r" + CLEAN.replace(",", ";").replace("\n", "\r"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("é", "e\u0301"),
        ",group,label,path\n0,007,None,in/é 1.png\n1,8,café,in/2.png",
    ],
)
def test_a_table_as_spreadsheets_save_it(text, load, tmp_path):
    data = load(text)
    assert data.images.tolist() == [str(tmp_path / "in" / name) for name in ("é 1.png", "2.png")]
    assert data.labels.tolist() == ["None", "café"]
    assert data.groups.tolist() == ["007", "8"]


def test_other_columns_and_masks(load, tmp_path):
    text = f"file,kind,mask\nin/2.png,1,{tmp_path / 'in' / 'é 1.png'}\n"
    data = load(text, path_column="file", label_column="kind")
    assert data.images.tolist() == [(str(tmp_path / "in/2.png"), str(tmp_path / "in/é 1.png"))]
    assert data.groups is None
    assert data.frame.loc[2, "file"] == "in/2.png"
    np.testing.assert_array_equal(data.labels, ["1"])


def test_a_list_of_paths_alone(load):
    assert len(load("path\nin/é 1.png\nin/2.png\n", label_column=None).images) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\nin/3.png,a,1", r"no such file for row 5 \('in/3.png'\)"),
        (CLEAN.replace("café", " "), "'label' has no value in row 3"),
        (CLEAN.replace("café", "NA"), r"'label' has no value in row 3 \('NA'\)"),
        (CLEAN.replace("007", "#REF!"), "'group' has no value in row 2"),
        (CLEAN.replace(",8", ""), "'group' has no value in row 3"),
        (CLEAN.replace("label", "class"), "one column called 'label'.*'class'"),
        (CLEAN.replace("group", "Label"), "one column called 'label'"),
        (CLEAN.replace("café", "a,b"), "line 3.*quotes"),
        ("My cells\n\n" + CLEAN.replace("café", ""), "no value in row 5"),
        (CLEAN.replace("path", "file"), "column called 'path'.*file,label"),
        ("path,label\n", "a row for each image"),
        ("", "column called"),
    ],
)
def test_a_fault_is_named(text, message, load):
    with pytest.raises((FileNotFoundError, ValueError), match=f"table.csv': .*{message}"):
        load(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_never_misread(encoding, load):
    with pytest.raises(ValueError, match="CSV UTF-8"):
        load(CLEAN, encoding)


@pytest.mark.parametrize(("old", "new"), [("café", "none"), ("café", "None."), (",8", ",7.0")])
def test_one_name_typed_in_two_ways_is_pointed_out(old, new, load):
    with pytest.warns(UserWarning, match="row 2 .*, row 3"):
        load(CLEAN.replace(old, new))
