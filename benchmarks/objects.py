"""Classify the cells of one large field, beside the same cells as separate files.

``python -m benchmarks.objects [size] [n_cells]``; the defaults are 4000 and 2000.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import tifffile

import sksegrec
from benchmarks.measuring import in_fresh_process
from sksegrec.core import decoding
from sksegrec.datasets import make_cells

MODELS = {
    "ImageClassifier": sksegrec.ImageClassifier,
    "boundary": sksegrec.make_boundary_pipeline,
    "tree": sksegrec.make_tree_pipeline,
}


def save(path, channels):
    tifffile.imwrite(path, np.moveaxis(channels, 2, 0), imagej=True, metadata={"axes": "CYX"})


def write_files(folder, size, n_cells):
    cells = make_cells(1, n_cells=n_cells, size=size, random_state=1)
    save(folder / "field.tif", cells.images[0])
    tifffile.imwrite(folder / "labels.tif", cells.label_images[0])
    objects = sksegrec.extract_objects(cells.images, cells.label_images, properties=["area"])
    for index, (crop, mask) in enumerate(objects.samples):
        save(folder / f"{index}.tif", crop)
        tifffile.imwrite(folder / f"{index}-mask.tif", mask.view(np.uint8))
    return cells.labels


def from_field(model, folder, n_cells):
    objects = sksegrec.extract_objects(folder / "field.tif", folder / "labels.tif")
    predicted = objects.predict(model)["prediction"]
    objects.paint(predicted, classes=model.classes_)
    return predicted.to_numpy()


def from_files(model, folder, n_cells):
    """Like the field's table, this has each prediction's probability."""
    pairs = [(folder / f"{i}.tif", folder / f"{i}-mask.tif") for i in range(n_cells)]
    return model.classes_[model.predict_proba(pairs).argmax(axis=1)]


def measure(classify, folder, n_cells):
    """Return the predictions, their seconds and CPU seconds, and the number of files decoded."""
    model = sksegrec.load_model(folder / "model.sksegrec")
    from_files(model, folder, 2)  # Loads the compiled kernels.
    with patch.object(decoding, "_decode_file", wraps=decoding._decode_file) as decode:
        start = np.array([time.perf_counter(), time.process_time()])
        predicted = classify(model, folder, n_cells)
        return predicted, [time.perf_counter(), time.process_time()] - start, decode.call_count


def main(size=4000, n_cells=2000):
    training = make_cells(4, n_cells=15)
    samples = sksegrec.extract_objects(training.images, training.label_images).samples
    print("| Model | Input | Files decoded | ms an object | CPU ms an object | Peak GB | Right |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with TemporaryDirectory() as name:
        truth = write_files(folder := Path(name), size, n_cells)
        for model, make in MODELS.items():
            sksegrec.save_model(make().fit(samples, training.labels), folder / "model.sksegrec")
            for source, classify in {"one field": from_field, "separate files": from_files}.items():
                result, _, peak = in_fresh_process(measure, classify, folder, n_cells)
                predicted, seconds, decoded = result
                wall, cpu = 1000 * seconds / n_cells
                cells = f"{decoded} | {wall:.1f} | {cpu:.1f} | {peak:.2f}"
                right = np.mean(predicted == truth)
                print(f"| {model} | {source} | {cells} | {right:.1%} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
