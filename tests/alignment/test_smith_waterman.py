import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sksegrec.alignment.encoding import _paper_vectors
from sksegrec.alignment.panels import Panels, Strings

quick = settings(derandomize=True, deadline=None, max_examples=12)
seeds = st.integers(0, 10_000)


def equation_one(first, second):
    total = first[:60] + second[:60]
    distance = np.sum((first[:60] - second[:60])[total > 0] ** 2 / total[total > 0]) / 2
    for a, b in zip(first[60:].reshape(2, 60), second[60:].reshape(2, 60), strict=True):
        a, b = a - a.mean(), b - b.mean()
        distance += 1 - (abs(a @ b) / np.sqrt((a @ a) * (b @ b)) if np.ptp(a) and np.ptp(b) else 0)
    return 1 / 2 - distance / 3


def smith_waterman(table, gap, laps=None):
    """Return the best value and its path of (row, column, is a match) steps."""
    cells, best = {}, (0.0, [])
    for j in range(table.shape[1] * (laps[1] if laps else 1)):
        for i in range(table.shape[0] * (laps[0] if laps else 1)):
            score = table[i % table.shape[0], j % table.shape[1]]
            moves = [
                ((i - 1, j - 1), score, True),
                ((i, j - 1), -gap, False),
                ((i - 1, j), -gap, False),
            ]
            options = [(0.0, [])]
            for before, gain, is_match in moves:
                value, path = cells.get(before, (0.0, []))
                options.append((value + gain, [*path, (i, j, is_match)]))
            value, path = max(options, key=lambda option: option[0])
            if value > best[0]:
                best = (value, path)
            if path and (np.subtract(path[-1][:2], path[0][:2]) + 1 < table.shape).all():
                cells[i, j] = (value, path)
    return best


def paper_score(first, second, laps):
    table = np.array([[equation_one(a, b) for b in second] for a in first])
    value, path = smith_waterman(table, 0.1, laps)
    return value / max(len(path), 1) * (1 if sum(step[2] for step in path) > 15 else 0.1)


def cosine_strings(rng, count, dimensions):
    lengths = rng.integers(1, 12, count)
    vectors = np.c_[rng.normal(size=(lengths.sum(), dimensions)), np.full(lengths.sum(), 0.6)]
    strings = Strings(vectors.astype(np.float32), lengths, np.ones(count, np.int64))
    return strings, np.split(vectors[:, :-1], np.cumsum(lengths)[:-1])


def paper_points(rng, length):
    shape = rng.random((length, 60)) ** 4 * (rng.random((length, 60)) < 0.5)
    return np.c_[shape / shape.sum(axis=1, keepdims=True), rng.random((length, 120))]


def paper_strings(points, laps):
    vectors = _paper_vectors(np.vstack(points).astype(np.float32))
    return Strings(vectors, np.array([len(each) for each in points]), np.array(laps))


@quick
@given(seeds, st.integers(1, 20), st.integers(1, 9), st.floats(0, 0.5))
def test_cosine_scores_match_the_plain_recurrence(seed, count, dimensions, gap):
    rng = np.random.default_rng(seed)
    (query, firsts), (references, seconds) = (
        cosine_strings(rng, n, dimensions) for n in (3, count)
    )
    expected = [[smith_waterman(a @ b.T - 0.36, gap)[0] for b in seconds] for a in firsts]
    found = Panels.pack(references, paper=False, gap=gap).align(query)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@settings(quick, max_examples=3)
@given(seeds)
def test_paper_scores_match_the_equations(seed):
    rng = np.random.default_rng(seed)
    base = paper_points(rng, 22)
    base[3, 60:120], base[5, :60] = 0.5, 0
    variants = [base, np.roll(base, 9, axis=0), np.delete(base, [7, 8], axis=0), base[4:14]]
    points = [v * rng.uniform(0.7, 1.3, v.shape) ** (np.arange(180) // 60 != 1) for v in variants]
    laps = [2, 2, 1, 1]
    strings = paper_strings(points, laps)
    pairs = list(zip(points, laps, strict=True))
    expected = [[paper_score(a, b, (m, n)) for b, n in pairs] for a, m in pairs]
    found = Panels.pack(strings, paper=True, gap=0.1).align(strings)
    np.testing.assert_allclose(found, expected, atol=2e-4)
    assert found[0, 2] > 0.25 > 0.05 > found[0, 3] > 0


def test_a_closed_string_matches_one_lap_from_any_start():
    points = paper_points(np.random.default_rng(0), 16)
    reference = Panels.pack(paper_strings([points], [2]), paper=True, gap=0.1)
    score, matches = reference.trace(paper_strings([np.roll(points, 5, axis=0)], [2]))
    assert score == pytest.approx(0.5, abs=1e-4)
    assert sorted(matches.tolist()) == [[i, (i - 5) % 16] for i in range(16)]
    short = paper_strings(
        [points[:15]], [2]
    )  # A second lap would lift it over the 15-position rule.
    assert Panels.pack(short, paper=True, gap=0.1).align(short) == pytest.approx(0.05, abs=1e-4)


@quick
@given(seeds)
def test_traceback_gives_the_best_path(seed):
    strings, (first, second) = cosine_strings(np.random.default_rng(seed), 2, 3)
    value, path = smith_waterman(first @ second.T - 0.36, 0.05)
    reference = Panels.pack(strings.take(np.array([1])), paper=False, gap=0.05)
    score, matches = reference.trace(strings.take(np.array([0])))
    assert score == pytest.approx(value, abs=1e-4)
    assert matches.tolist() == [[i, j] for i, j, is_match in path if is_match]


def test_skipping_half_the_pairs_loses_nothing():
    strings, _ = cosine_strings(np.random.default_rng(0), 70, 8)
    panels = Panels.pack(strings, paper=False, gap=0.02)
    full = panels.align(strings) / np.outer(panels.norms, panels.norms)
    np.testing.assert_array_equal(panels.normalised_scores(), full)
