"""What a cached grid search over four values of the last step costs, against one value."""

from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.model_selection import GridSearchCV

from benchmarks.measuring import timed
from benchmarks.protocols import TWENTY_CLASSES, caltech101, split
from sksegrec import make_boundary_pipeline


def search(paths, labels, alphas, memory):
    grid = {"kerneldiscriminant__alpha": alphas}
    return timed(
        GridSearchCV(make_boundary_pipeline(memory=memory), grid, cv=3).fit, paths, labels
    )[1]


if __name__ == "__main__":
    paths, labels = caltech101(TWENTY_CLASSES[:10])
    train = split(labels, 0)[0]
    paths, labels, times = paths[train], labels[train], []
    make_boundary_pipeline().fit(paths[::25], labels[::25]).predict(paths[:1])
    for alphas in ([0.01], [0.01, 0.1, 1, 10]):
        with TemporaryDirectory() as memory:
            times.append(search(paths, labels, alphas, memory))
            size = sum(path.stat().st_size for path in Path(memory).rglob("*") if path.is_file())
    print(f"one value {times[0]:.1f} s, four {times[1]:.1f} s: {times[1] / times[0]:.2f}x")
    print(f"the cache holds {size / 1e6:.0f} MB")
    print(f"one value with no cache {search(paths, labels, [0.01], None):.1f} s")
