"""What a 50-megapixel image costs to bring to working size, beside its plain decoding."""

import time
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from sksegrec.core.images import ImageReader
from sksegrec.datasets import make_objects

WIDTH, HEIGHT, WORKING_SIZE = 8660, 5774, 180


def photograph():
    """Return an enlarged scene with sensor noise, so that it compresses like a photograph."""
    pixels = cv2.resize(make_objects(1, n_classes=1, size=1024).images[0], (WIDTH, HEIGHT))
    return cv2.add(pixels, np.random.default_rng(0).integers(0, 8, pixels.shape, np.uint8))


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def report(name, source, decode=None):
    seconds = cpu_seconds(partial(ImageReader().read, source, WORKING_SIZE))
    tracemalloc.start()
    ImageReader().read(source, WORKING_SIZE)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    decoding = f"{cpu_seconds(decode):.2f}" if decode else ""
    print(f"| {name} | {seconds:.2f} | {decoding} | {megabytes:.0f} |", flush=True)


def main():
    pixels = photograph()
    ImageReader().read(pixels[:9, :9], WORKING_SIZE)
    print("| Source | CPU s | Pillow's decoding, CPU s | Array memory added, MB |")
    print("| --- | --- | --- | --- |")
    with TemporaryDirectory() as folder:
        for suffix in ("jpg", "png", "tif"):
            path = Path(folder, f"large.{suffix}")
            cv2.imwrite(str(path), pixels)
            report(suffix, path, lambda path=path: Image.open(path).load())
    report("uint8 array", pixels)
    report("uint8 array, channels first", np.ascontiguousarray(np.moveaxis(pixels, 2, 0)))
    report("uint8 array, opaque alpha", cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA))
    report("uint8 array, translucent", np.dstack([pixels, pixels[:, :, 0]]))
    report("uint16 array", pixels * np.uint16(257))
    for dtype in ("float32", "float64", "int64"):
        report(f"{dtype} array", pixels.astype(dtype))


if __name__ == "__main__":
    main()
