import errno
import os
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from joblib import Memory
from PIL import Image

from sksegrec import load_image
from sksegrec.core import cache
from sksegrec.core.cache import cached, fingerprint, item_fingerprint
from sksegrec.core.parallel import map_items

calls = []


def brightness(source, scale=255):
    calls.append(source)
    return round(float(load_image(source).mean()) * scale)


def run(items, memory, function=brightness):
    """Return the results, and how many of them were computed."""
    calls.clear()
    return list(map_items(function, items, n_jobs=1, memory=memory)), len(calls)


def paint(path, level):
    Image.new("L", (4, 4), level).save(path)
    return path


def entries(folder):
    return [path for path in (folder / "sksegrec").rglob("*") if path.is_file()]


def test_fingerprint_follows_content_not_layout():
    array = np.arange(6).reshape(2, 3)
    assert fingerprint(array) == fingerprint(np.asfortranarray(array))
    values = [array, array + 1, array.reshape(3, 2), array.view(float), [[1], 2], [[1, 2]], 1, "1"]
    assert len({fingerprint(value) for value in values}) == len(values)


def test_entries_are_per_image_and_by_content(tmp_path):
    one, two = paint(tmp_path / "1.bmp", 1), paint(tmp_path / "2.bmp", 2)
    assert run([one], tmp_path) == ([1], 1)
    assert run([two, str(one)], str(tmp_path)) == ([2, 1], 1)
    assert run([paint(tmp_path / "copy.bmp", 2)], Memory(tmp_path, verbose=0)) == ([2], 0)
    assert run([one], Memory(None)) == ([1], 1)


def test_edited_file_of_the_same_size_and_date(tmp_path):
    path = paint(tmp_path / "a.bmp", 1)
    before, pair_keys = path.stat(), [item_fingerprint(pair) for pair in ((path, 0), [path, 0])]
    run([path], tmp_path)
    os.utime(paint(path, 2), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run([path], tmp_path) == ([2], 1)
    assert item_fingerprint((path, 0)) not in pair_keys
    assert item_fingerprint([path, 0]) not in pair_keys


def test_file_edited_during_the_computation(tmp_path):
    path = paint(tmp_path / "a.bmp", 1)
    key = partial(item_fingerprint, path)
    assert cached(tmp_path, key, lambda: brightness(paint(path, 2))) == 2
    paint(path, 1)
    assert cached(tmp_path, key, lambda: brightness(path)) == 1


def test_pil_images_differ_by_palette_and_orientation():
    plain, recoloured, turned = (Image.new("P", (3, 2), (9, 9, 9)) for _ in range(3))
    assert item_fingerprint(plain) == item_fingerprint(turned)
    recoloured.putpalette([200, 0, 0])
    turned.getexif()[274] = 6
    assert len({item_fingerprint(image) for image in (plain, recoloured, turned)}) == 3


def test_changed_parameter_or_release(tmp_path, monkeypatch):
    images = [np.ones((2, 2))]
    assert run(images, tmp_path, partial(brightness, scale=2)) == ([2], 1)
    assert run(images, tmp_path, partial(brightness, scale=3)) == ([3], 1)
    assert run(images, tmp_path, partial(brightness, scale=2)) == ([2], 0)
    monkeypatch.setattr(cache, "_code_fingerprint", lambda: "another release")
    assert run(images, tmp_path, partial(brightness, scale=2)) == ([2], 1)


def test_edited_helper_of_a_users_function(tmp_path):
    source = tmp_path / "descriptor.py"
    source.write_text("def describe(): return helper()\ndef helper(): return 1\n")
    describe = runpy.run_path(str(source))["describe"]
    before = fingerprint(describe)
    source.write_text(source.read_text().replace("1", "2"))
    assert fingerprint(describe) != before


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-3], lambda b: b[:-2] + b"\7."])
def test_broken_entry_is_replaced(tmp_path, damage):
    images = [np.ones((2, 2))]
    run(images, tmp_path)
    (entry,) = entries(tmp_path)
    entry.write_bytes(damage(entry.read_bytes()))
    assert run(images, tmp_path) == ([255], 1)
    assert run(images, tmp_path) == ([255], 0)


@pytest.mark.parametrize(("name", "error"), [("absent.png", FileNotFoundError), ("", ValueError)])
def test_errors_are_the_same_with_a_cache(tmp_path, name, error):
    for memory in (None, tmp_path):
        with pytest.raises(error, match=f"Image 0: .*{tmp_path.name}"):
            run([tmp_path / name], memory)


def test_entries_are_private(tmp_path):
    (tmp_path / "sksegrec").mkdir(0o755)
    run([np.ones((2, 2))], tmp_path)
    (entry,) = entries(tmp_path)
    assert {path.stat().st_mode & 0o077 for path in (entry, *entry.parents[:2])} == {0}


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_cache_that_cannot_be_written_loses_no_result(tmp_path, monkeypatch, number):
    def refuse(path, content):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.warns(UserWarning, match=f"{tmp_path.name}.*{os.strerror(number)}"):
        assert run([np.ones((2, 2))], tmp_path) == ([255], 1)
    assert not entries(tmp_path)


@pytest.mark.filterwarnings("error")
def test_an_entry_that_a_reader_holds_open_on_windows(tmp_path, monkeypatch):
    def in_use(path, target):
        raise PermissionError(errno.EACCES, "Access is denied")

    monkeypatch.setattr(Path, "replace", in_use)
    assert run([np.ones((2, 2))], tmp_path) == ([255], 1)
    assert not entries(tmp_path)


def test_two_processes_at_once(tmp_path):
    script = (
        "import sys; from sksegrec.core.cache import cached\n"
        "print(flush=True); input()\n"
        "for n in 2 * list(range(40)):\n"
        "    value = bytes([n]) * 2**16\n"
        "    assert cached(sys.argv[1], lambda: n, lambda: value) == value"
    )
    command, pipe = [sys.executable, "-c", script, tmp_path], subprocess.PIPE
    processes = [subprocess.Popen(command, stdin=pipe, stdout=pipe) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    for process in processes:
        process.communicate()
        assert process.returncode == 0
    assert len(entries(tmp_path)) == 40
