import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from sksegrec import load_image
from sksegrec.datasets import caltech, fetch_caltech101


def tar_of(files, mode):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def small_archive():
    Image.new("RGB", (30, 20)).save(jpeg := io.BytesIO(), "JPEG")
    annotation = {"box_coord": np.uint8([[3, 15, 5, 25]]), "obj_contour": [[1, 9, 9], [1, 1, 7]]}
    savemat(outline := io.BytesIO(), annotation)
    names = ["airplanes/image_0001.jpg", "airplanes/._image_0001.jpg", "crab/image_0001.jpg"]
    names += ["BACKGROUND_Google/image_0001.jpg", "BACKGROUND_Google/tmp"]
    images = {f"101_ObjectCategories/{name}": jpeg.getvalue() for name in names}
    outlines = {"Annotations/Airplanes_Side_2/annotation_0001.mat": outline.getvalue()}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("caltech-101/101_ObjectCategories.tar.gz", tar_of(images, "w:gz"))
        archive.writestr("caltech-101/Annotations.tar", tar_of(outlines, "w"))
        archive.writestr("__MACOSX/caltech-101/._Annotations.tar", b"junk")
    return packed.getvalue()


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every test here downloads from this loopback server, or not at all."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.hits += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(server.content)))
            self.end_headers()
            self.wfile.write(server.content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.hits = small_archive(), 0
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(caltech, "_URL", f"http://127.0.0.1:{server.server_port}/a.zip")
        monkeypatch.setattr(caltech, "_CHECKSUM", f"md5:{hashlib.md5(server.content).hexdigest()}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_downloads_once(tmp_path, server, monkeypatch):
    data = fetch_caltech101(data_home=tmp_path, outlines=True)
    assert data.labels.tolist() == ["airplanes", "crab"]
    assert load_image(data.images[0]).shape == (20, 30, 3)
    assert data.outlines[0].tolist() == [[5, 3], [13, 3], [13, 9]]
    assert data.outlines[1] is None
    assert {path.name for path in tmp_path.glob("*/*")} == {"101_ObjectCategories", "Annotations"}

    monkeypatch.setenv("SKSEGREC_DATA", str(tmp_path))
    _, labels = fetch_caltech101(categories=["crab", "BACKGROUND_Google"], return_X_y=True)
    assert labels.tolist() == ["crab", "BACKGROUND_Google"]
    with pytest.raises(ValueError, match=r"\['crabs'\].*'crab'"):
        fetch_caltech101(categories=["crabs"])
    assert server.hits == 1


def test_bad_download_leaves_nothing_and_can_be_retried(tmp_path, server):
    good, server.content = server.content, server.content[:-9]
    with pytest.raises(ValueError, match="MD5"):
        fetch_caltech101(data_home=tmp_path)
    assert not list(tmp_path.glob("*/*"))
    server.content = good
    assert len(fetch_caltech101(data_home=tmp_path).images) == 2


def test_losing_a_race_to_download_is_harmless(tmp_path):
    fetch_caltech101(data_home=tmp_path)
    caltech._download(tmp_path / "caltech101")
    assert len(fetch_caltech101(data_home=tmp_path).images) == 2


def test_download_can_be_forbidden(tmp_path, server):
    with pytest.raises(FileNotFoundError, match="caltech101"):
        fetch_caltech101(data_home=tmp_path, download_if_missing=False)
    assert server.hits == 0
    assert not list(tmp_path.iterdir())


def test_real_outlines_lie_on_their_images(data_home, server):
    data = fetch_caltech101(data_home=data_home, categories=["anchor", "barrel"], outlines=True)
    outlined = [
        pair for pair in zip(data.images, data.outlines, strict=True) if pair[1] is not None
    ]
    assert len(outlined) > len(data.images) / 2
    for path, outline in outlined:
        with Image.open(path) as image:
            assert (outline > -5).all()
            assert (outline < np.add(image.size, 5)).all()
    assert server.hits == 0
