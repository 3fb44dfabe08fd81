"""Folds for data as people have it: with tiny classes, copied files and specimens of any size."""

import numpy as np

NEVER_TESTED = -1


def assign_folds(groups: np.ndarray, labels: np.ndarray, n_folds: int, seed: int) -> np.ndarray:
    """Deal whole groups out to the folds, so that each class is spread as evenly as it can be.

    Every fold trains on every class: the groups of a class that lies in one fold are never tested.
    """
    groups, codes = (np.unique(values, return_inverse=True)[1] for values in (groups, labels))
    # What share of each class lies in each group.
    shares = np.zeros((groups.max() + 1, codes.max() + 1), np.float32)
    np.add.at(shares, (groups, codes), 1 / np.bincount(codes)[codes])
    sizes, folds = np.bincount(groups), np.full(len(shares), NEVER_TESTED)
    # The largest groups go first, class by class, and equal ones at random.
    order = np.random.default_rng(seed).permutation(len(shares))
    order = order[np.lexsort((shares[order].argmax(axis=1), -shares[order].sum(axis=1)))]
    holds_whole_class = shares[:, np.count_nonzero(shares, axis=0) == 1].sum(axis=1) > 0
    held, totals = np.zeros((n_folds, shares.shape[1])), np.zeros(n_folds)
    for group in order[~holds_whole_class[order]]:
        # The fold with least of this group's classes, and of those the smallest.
        folds[group] = fold = np.lexsort([totals, held @ shares[group]])[0]
        held[fold] += shares[group]
        totals[fold] += sizes[group]
    for members in shares.T > 0:
        if np.ptp(folds[members]) == 0:
            folds[members] = NEVER_TESTED
    return folds[groups]
