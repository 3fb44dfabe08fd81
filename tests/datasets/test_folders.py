from pathlib import Path

import pytest
from PIL import Image

from sksegrec import load_image
from sksegrec.datasets import list_image_files, load_image_folder

HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"


def write(root, *names, content=None):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (4, 4)).save(root / name, "PNG")
        else:
            (root / name).write_bytes(content)


def relative(paths, root):
    return [Path(path).relative_to(root).as_posix() for path in paths]


@pytest.mark.filterwarnings("error")
def test_messy_folder(tmp_path):
    photos = ["cat/2024/may/x.jpeg", "cat/A.JPG", "cat/download", "猫 [1]/é.png"]
    write(tmp_path, *photos)
    write(tmp_path, "__MACOSX/cat/A.JPG", "cat/.ipynb_checkpoints/A.JPG", "cat/@eaDir/A.JPG")
    strays = [".DS_Store", "README", "cat/._A.JPG", "cat/Thumbs.db", "cat/notes/a.txt", "cat/a.pdf"]
    write(tmp_path, *strays, content=b"BMW, not a picture")
    data = load_image_folder(tmp_path)
    assert relative(data.images, tmp_path) == photos
    assert data.labels.tolist() == ["cat", "cat", "cat", "猫 [1]"]
    assert data.images.dtype == object
    assert {type(path) for path in data.images} == {str}


def test_photographs_that_cannot_be_read_are_listed_and_fail_by_name(tmp_path):
    write(tmp_path, "cat/a.HEIC", "cat/b", content=HEIC)
    write(tmp_path, "cat/c.jpg", "cat/d.CR3", content=b"")
    paths = list_image_files(tmp_path)
    assert len(paths) == 4
    for path, cause in zip(paths, ["HEIC image", "HEIC image", "empty", "empty"], strict=True):
        with pytest.raises(ValueError, match=f"{Path(path).name}': .*{cause}"):
            load_image(path)


def test_labels_are_the_same_from_macos(tmp_path):
    write(tmp_path, "cafe\u0301/a.png")
    images, labels = load_image_folder(tmp_path, return_X_y=True)
    assert labels.tolist() == ["caf\u00e9"]
    assert Path(images[0]).is_file()


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, "elsewhere/a.png", "data/dog/b.png")
    (tmp_path / "data/cat").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/dog/up").symlink_to(tmp_path / "data")
    (tmp_path / "data/dog/further").symlink_to("../..")
    with pytest.warns(UserWarning, match="(up|further)', a link to a folder above") as caught:
        assert load_image_folder(tmp_path / "data").labels.tolist() == ["cat", "dog"]
    assert len(caught) == 2


def test_a_class_folder_without_images_is_reported(tmp_path):
    write(tmp_path, "cat/a.png")
    write(tmp_path, "dog/a.txt", content=b"")
    (tmp_path / "eel").mkdir()
    with pytest.warns(UserWarning, match=r"hold no images.*\['dog', 'eel'\]"):
        load_image_folder(tmp_path)


def test_folders_that_cannot_be_read_do_not_end_the_search(tmp_path, monkeypatch):
    def iterdir(folder, allowed=Path.iterdir):
        if folder.name in ("lost+found", "locked"):
            raise PermissionError(13, "Permission denied")
        return allowed(folder)

    write(tmp_path, "cat/a.png", "cat/locked/b.png", "lost+found/c.png")
    monkeypatch.setattr(Path, "iterdir", iterdir)
    with pytest.warns(UserWarning, match="locked': Permission denied") as caught:
        assert relative(load_image_folder(tmp_path).images, tmp_path) == ["cat/a.png"]
    assert len(caught) == 1


@pytest.mark.parametrize(
    "mask",
    ["cat/maps/9-map.png", "cat/1_mask.png", "cat/GT/1.png", "masks/cat/1.png", "cat/1.png"],
)
def test_masks_are_not_trained_on(mask, tmp_path):
    write(tmp_path, mask, "cat/2.png")
    Image.effect_noise((64, 64), 50).save(tmp_path / "cat/1.jpg")
    with pytest.warns(UserWarning, match=f"masks of other images.*{mask}"):
        images = load_image_folder(tmp_path).images
    assert relative(images, tmp_path) == ["cat/1.jpg", "cat/2.png"]


@pytest.mark.filterwarnings("error")
def test_images_that_only_sound_like_masks_are_kept(tmp_path):
    names = ["mask/1.jpg", "maps/road-map.png", "no_mask/1.jpg", "no_mask/1.png", "x/maps/2.png"]
    write(tmp_path, *names)
    assert relative(load_image_folder(tmp_path).images, tmp_path) == sorted(names)


def test_our_own_masks_are_listed_only_on_their_own(tmp_path):
    write(tmp_path, "cat/1.jpg", "out/cat/1.jpg.mask.png")
    assert relative(list_image_files(tmp_path), tmp_path) == ["cat/1.jpg"]
    assert len(list_image_files(tmp_path / "out")) == 1


def test_paths_survive_a_change_of_directory(tmp_path, monkeypatch):
    write(tmp_path, "cat/a.png")
    monkeypatch.chdir(tmp_path)
    assert Path(load_image_folder(".").images[0]).is_absolute()


def test_images_without_a_class_are_reported(tmp_path):
    write(tmp_path, "loose.png")
    with pytest.raises(ValueError, match="no class folders"):
        load_image_folder(tmp_path)
    write(tmp_path, "cat/a.png")
    with pytest.warns(UserWarning, match="loose.png"):
        assert len(load_image_folder(tmp_path).images) == 1


def test_wrong_folders(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load_image_folder(tmp_path / "absent")
    with pytest.raises(ValueError, match="no images"):
        load_image_folder(tmp_path)
    write(tmp_path, "train/cat/a.png", "test/cat/a.png")
    with pytest.raises(ValueError, match="splits, not classes"):
        load_image_folder(tmp_path)
    with pytest.raises(NotADirectoryError, match=r"a\.png"):
        list_image_files(tmp_path / "train/cat/a.png")
