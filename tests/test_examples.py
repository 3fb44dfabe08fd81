import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
# Each example's last figure must beat this, which is above chance.
LEAST = {
    "boundary_pipeline": 0.6,
    "cells_from_a_table": 0.55,
    "clustering": 0.7,
    "first_classifier": 0.85,
    "foreground_masks": 0.4,
    "grid_search": 0.65,
    "many_objects": 0.75,
    "own_masks": 0.7,
    "own_trees": 0.75,
    "segmenter_search": 0.7,
    "tree_pipeline": 0.6,
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    runpy.run_path(str(path), run_name="__main__")
    plt.close("all")
    output = capsys.readouterr().out
    if path.stem == "why_this_class":
        assert output.startswith("Predicted mug")
        assert (tmp_path / "why-this-class.png").is_file()
    else:
        assert float(re.findall(r"\d\.\d\d", output)[-1]) > LEAST[path.stem]
