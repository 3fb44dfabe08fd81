import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from sksegrec.core.writing import check_writable, write_atomically


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    return tmp_path / "a"


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing(path):
    with pytest.raises(TypeError):
        write_atomically(path, "not bytes")
    check_writable(path)
    check_writable(path.with_name("b"))
    assert path.read_bytes() == b"old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_permissions_are_kept(path, mode):
    path.chmod(mode)
    write_atomically(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", mode)


def test_a_new_file_gets_the_usual_permissions(path):
    write_atomically(path.with_name("b"), b"new")
    assert path.with_name("b").stat().st_mode == path.stat().st_mode


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_links_are_written_through(path, link):
    link(path, other := path.with_name("link"))
    write_atomically(other, b"new")
    assert path.read_bytes() == b"new"
    assert other.samefile(path)
    assert set(path.parent.iterdir()) == {path, other}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_writable(pipe)
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_bytes)
        write_atomically(pipe, b"new")
    assert read.result() == b"new"
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["absent/b", "a/b", "."])
def test_an_error_names_the_users_file(path, name):
    for attempt in (check_writable, lambda target: write_atomically(target, b"new")):
        with pytest.raises(OSError) as caught:
            attempt(path.parent / name)
        assert caught.value.filename == str(path.parent / name)
