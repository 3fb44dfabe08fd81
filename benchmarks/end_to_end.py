"""Fit plus predict on the twenty classes, from the JPEG files, each method in a fresh process."""

import sys

from sklearn.metrics import balanced_accuracy_score

from benchmarks import peers
from benchmarks.measuring import in_fresh_process
from benchmarks.protocols import caltech101, split
from sksegrec import make_boundary_pipeline
from sksegrec.datasets import make_objects


def fisher(train, labels, test):
    sifts = peers.on_all_cores(peers.dense_sift, train)
    encoder = peers.FisherEncoder().fit(sifts)
    new = encoder.transform(peers.on_all_cores(peers.dense_sift, test))
    return peers.ridge_predict(encoder.transform(sifts), labels, new)


def hog(train, labels, test):
    return peers.hog_predict(peers.hog_features(train), labels, peers.hog_features(test))


def preset(train, labels, test, name, n_jobs=None):
    return make_boundary_pipeline(name, n_jobs=n_jobs).fit(train, labels).predict(test)


METHODS = {
    "fisher": (fisher,),
    "hog": (hog,),
    "default": (preset, "default"),
    "one_thread": (preset, "default", 1),
    "paper_direct": (preset, "paper_direct"),
}


def main(names):
    X, y = make_objects(2, return_X_y=True)
    preset(X, y, X, "default")  # Compiles the kernels, which happens once an installation.
    paths, labels = caltech101()
    train, test = split(labels, 0)
    times = {}
    for name in ("fisher", *names):
        function, *options = METHODS[name]
        predicted, times[name], peak = in_fresh_process(
            function, paths[train], labels[train], paths[test], *options
        )
        accuracy = 100 * balanced_accuracy_score(labels[test], predicted)
        print(
            f"{name:13s} {accuracy:.1f}%  {times[name]:6.1f} s  "
            f"{times[name] / times['fisher']:.2f}x Fisher  {peak:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(METHODS)[1:])
