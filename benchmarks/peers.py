"""The classical pipelines that sksegrec is measured against."""

import cv2
import numpy as np
from joblib import Parallel, delayed
from PIL import Image
from scipy.linalg import cho_factor, cho_solve
from skimage.feature import hog
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import ParameterGrid
from threadpoolctl import threadpool_limits


def on_all_cores(function, items):
    """One item a core. BLAS and OpenCV get one thread each, so that no core is shared."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            return Parallel(-1, prefer="threads")(delayed(function)(item) for item in items)
    finally:
        cv2.setNumThreads(opencv_threads)


def grey(source):
    image = Image.fromarray(source) if isinstance(source, np.ndarray) else Image.open(source)
    return image.convert("L")


def hog_of(source):
    """HOG at 128x128, with 16-pixel cells and 2x2 blocks."""
    pixels = np.asarray(grey(source).resize((128, 128), Image.Resampling.BILINEAR))
    return hog(pixels, pixels_per_cell=(16, 16), cells_per_block=(2, 2))


def hog_features(images):
    return np.array(on_all_cores(hog_of, images))


def _ridge_settings(squared_distances):
    gammas = np.array([0.5, 1, 2, 4]) / squared_distances.mean()
    return ParameterGrid({"gamma": gammas.tolist(), "alpha": [0.001, 0.03, 0.3]})


def hog_predict(train_features, labels, test_features):
    """RBF kernel ridge on class indicators; leave-one-out picks the bandwidth and the penalty."""
    classes, codes = np.unique(labels, return_inverse=True)
    targets = np.eye(len(classes))[codes] - 1 / len(classes)

    def error(setting):
        kernel = rbf_kernel(train_features, gamma=setting["gamma"])
        inverse = np.linalg.inv(kernel + setting["alpha"] * np.eye(len(kernel)))
        return np.mean((inverse @ targets / np.diag(inverse)[:, None]) ** 2)

    grid = _ridge_settings(euclidean_distances(train_features, squared=True))
    ridge = KernelRidge(kernel="rbf", **min(grid, key=error)).fit(train_features, targets)
    return classes[ridge.predict(test_features).argmax(axis=1)]


def hog_predict_from_copies(copies, labels, test_features):
    """The same for features of shape (image, copy, value).

    A copy that is left out would be recognised by the others, so every fifth image is held out
    with all its copies to pick the settings.
    """
    features, n_copies = np.concatenate(copies), copies.shape[1]
    classes, codes = np.unique(labels.repeat(n_copies), return_inverse=True)
    targets = np.eye(len(classes))[codes] - 1 / len(classes)
    held = np.arange(len(features)) // n_copies % 5 == 0
    within = euclidean_distances(features[~held], squared=True)
    across = euclidean_distances(features[held], features[~held], squared=True)

    def error(setting):
        kernel = np.exp(-setting["gamma"] * within)
        kernel[np.diag_indices_from(kernel)] += setting["alpha"]
        weights = cho_solve(cho_factor(kernel.T, overwrite_a=True), targets[~held])
        return np.mean((np.exp(-setting["gamma"] * across) @ weights - targets[held]) ** 2)

    ridge = KernelRidge(kernel="rbf", **min(_ridge_settings(within), key=error))
    return classes[ridge.fit(features, targets).predict(test_features).argmax(axis=1)]


def dense_sift(source):
    """SIFT every 6 pixels at three sizes, longest side 300; returns descriptors and positions."""
    image = grey(source)
    width, height = (round(side * 300 / max(image.size)) for side in image.size)
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
    grid = [(x, y) for y in range(6, height - 5, 6) for x in range(6, width - 5, 6)]
    keypoints = [cv2.KeyPoint(x, y, size, 0) for size in (3, 5, 8) for x, y in grid]
    keypoints, descriptors = cv2.SIFT_create().compute(pixels, keypoints)
    positions = cv2.KeyPoint_convert(keypoints) / np.float32([width, height]) - 0.5
    return descriptors.astype(np.uint8), positions


def root_sift(descriptors):
    descriptors = descriptors.astype(np.float32)
    return np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))


class FisherEncoder:
    """Improved Fisher vectors: RootSIFT, PCA 78 + xy, 128 Gaussians, 1 + 2x2 cells."""

    def fit(self, sifts, n_samples=60_000):
        rng = np.random.default_rng(0)
        rows = [rng.choice(len(d), min(n_samples // len(sifts), len(d)), False) for d, _ in sifts]
        sample = root_sift(np.vstack([d[r] for (d, _), r in zip(sifts, rows, strict=True)]))
        positions = np.vstack([p[r] for (_, p), r in zip(sifts, rows, strict=True)])
        self.pca = PCA(78, random_state=0).fit(sample)
        self.mixture = GaussianMixture(
            128, covariance_type="diag", max_iter=30, tol=0.02, reg_covar=1e-4, random_state=0
        ).fit(np.hstack([self.pca.transform(sample), positions]))
        return self

    def transform(self, sifts):
        return np.array(on_all_cores(self._encode, sifts))

    def _encode(self, sift):
        descriptors, positions = sift
        points = np.hstack([self.pca.transform(root_sift(descriptors)), positions])
        mean, variance, weight = (
            np.float32(getattr(self.mixture, name))
            for name in ("means_", "covariances_", "weights_")
        )
        powers = np.hstack([points, points**2])
        logits = powers @ np.hstack([mean / variance, -0.5 / variance]).T
        logits += np.log(weight) - 0.5 * (mean**2 / variance + np.log(variance)).sum(axis=1)
        # The floor keeps denormals, which are very slow, out of the products below.
        posterior = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -30))
        posterior /= posterior.sum(axis=1, keepdims=True)
        quadrant = (positions > 0) @ [1, 2]
        cells = [(posterior[quadrant == q], powers[quadrant == q]) for q in range(4)]
        sums = [np.hstack([p.sum(axis=0)[:, None], p.T @ x]) for p, x in cells]
        blocks = []
        for cell in [sum(sums), *sums]:
            mass, first, second = np.split(cell, [1, 1 + points.shape[1]], axis=1)
            by_mean = (first - mass * mean) / np.sqrt(variance)
            by_variance = ((second - 2 * first * mean + mass * mean**2) / variance - mass) / 2**0.5
            block = (np.hstack([by_mean, by_variance]) / np.sqrt(weight)[:, None]).ravel()
            block = np.sign(block) * np.sqrt(np.abs(block))
            blocks.append(block / (np.linalg.norm(block) + 1e-9))
        return np.concatenate(blocks) / np.float32(5**0.5)


def ridge_predict(train_features, labels, test_features):
    """One-vs-all ridge, its penalty chosen by leave-one-out."""
    ridge = RidgeClassifierCV(alphas=(0.003, 0.03, 0.3)).fit(train_features, labels)
    return ridge.predict(test_features)
