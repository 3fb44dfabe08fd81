"""Smith-Waterman alignment of one image's strings with sixteen reference strings at a time.

A *panel* holds sixteen references of similar length as (position, dimension, lane). A *table*
holds point scores as (reference position, query point, lane). Either score fills the table, and
one recurrence reads it.

Smith and Waterman, "Identification of Common Molecular Subsequences", 1981.
"""

import numpy as np
from llvmlite.binding import get_host_cpu_features

from sksegrec.core.jit import compiled
from sksegrec.core.lanes import LANES, broadcast, if_greater, load, store

#: Query points scored together; their sums then fill the vector registers of an AVX2 core.
TILE = 6
# AVX-512 holds those sums in half as many registers, too few to keep its multipliers busy.
_TILES = 2 if get_host_cpu_features().get("avx512f") else 1
#: Bins in each of the paper's three cues.
BINS = 60
#: Stands for the reciprocal of an empty bin; a product of four still fits in float32.
EMPTY_BIN = np.float32(1e8)
MIN_MATCHES = 16
SHORT_WEIGHT = 0.1
START, MATCH, SKIP_QUERY, SKIP_REFERENCE = range(4)

_IMPOSSIBLE = -1e3
# Exact in float32, and under one half in all, for strings of up to 1,000 points.
_ONE_MATCH = 2.0**-11
# Adding and subtracting this rounds a float32 to a whole number.
_ROUNDER = 2.0**23


@compiled
def aligned_buffer(n_vectors: int) -> np.ndarray:
    """Allocate vectors on cache-line boundaries; a vector across two lines loads at half speed."""
    buffer = np.empty((n_vectors + 1) * LANES, np.float32)
    skip = (-np.int64(buffer.ctypes.data) % 64) // 4
    return buffer[skip : skip + n_vectors * LANES]


@compiled
def align_panels(
    query: np.ndarray,
    query_offsets: np.ndarray,
    query_laps: np.ndarray,
    first_panels: np.ndarray,
    panels: np.ndarray,
    panel_offsets: np.ndarray,
    lengths: np.ndarray,
    laps: np.ndarray,
    paper: bool,
    gap: float,
    trail: np.ndarray,
) -> np.ndarray:
    """Return the (query string, panel, lane) alignment scores.

    ``query`` has TILE spare rows. String s skips the panels before ``first_panels[s]``, which
    must not decrease. A lap count of 2 doubles a closed string. ``trail`` is empty, or receives
    the moves of a single pair.
    """
    n_strings, n_panels, dimensions = len(first_panels), len(lengths), query.shape[1]
    scores = np.zeros((n_strings, n_panels, LANES), np.float32)
    widest = 1
    for panel in range(n_panels):
        for lane in range(LANES):
            widest = max(widest, int(lengths[panel, lane]) * laps[panel, lane])
    table = aligned_buffer(widest * len(query))
    spare = aligned_buffer(widest * len(query) if paper else 0)
    column = aligned_buffer(6 * len(query))
    filled = _filled_bins(query[: len(query) * paper])
    active = 0
    for panel in range(n_panels):
        while active < n_strings and first_panels[active] <= panel:
            active += 1
        n_rows = (query_offsets[active] + TILE - 1) // TILE * TILE
        width = panel_offsets[panel + 1] - panel_offsets[panel]
        values = panels[panel_offsets[panel] * dimensions * LANES :]
        if paper:
            _paper_scores(query, filled, n_rows, values, width, table, spare)
            width = _unroll(table, n_rows, lengths[panel], laps[panel])
        else:
            _products(query, n_rows, values, width, np.int64(0), dimensions, table)
        for string in range(active):
            start, stop = query_offsets[string], query_offsets[string + 1]
            best = _recurrence(
                table[start * LANES :], n_rows, width, stop - start, query_laps[string],
                load(lengths, panel), gap, paper, column, trail,
            )  # fmt: skip
            store(scores, string * n_panels + panel, best)
    return scores


@compiled
def _products(
    query: np.ndarray,
    n_rows: int,
    panel: np.ndarray,
    width: int,
    first: int,
    last: int,
    table: np.ndarray,
) -> None:
    """Fill the table with inner products over dimensions ``first`` to ``last``."""
    dimensions, zero = query.shape[1], broadcast(0)
    for j in range(0, width, _TILES):
        paired = _TILES == 2 and j + 1 < width
        for i in range(0, n_rows, TILE):
            sums = next_sums = (zero, zero, zero, zero, zero, zero)
            for k in range(np.uint64(first), np.uint64(last)):
                sums = _add_products(sums, load(panel, np.uint64(j * dimensions) + k), query, i, k)
                if paired:
                    reference = load(panel, np.uint64((j + 1) * dimensions) + k)
                    next_sums = _add_products(next_sums, reference, query, i, k)
            for row in range(TILE):
                store(table, j * n_rows + i + row, sums[row])
                if paired:
                    store(table, (j + 1) * n_rows + i + row, next_sums[row])


@compiled
def _add_products(sums: tuple, reference: np.ndarray, query: np.ndarray, i: int, k: int) -> tuple:
    return (
        sums[0] + reference * query[i, k],
        sums[1] + reference * query[i + 1, k],
        sums[2] + reference * query[i + 2, k],
        sums[3] + reference * query[i + 3, k],
        sums[4] + reference * query[i + 4, k],
        sums[5] + reference * query[i + 5, k],
    )


@compiled
def _filled_bins(query: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List each point's filled shape-context bins and their reciprocals, in groups of four."""
    counts = np.zeros(len(query), np.int64)
    bins = np.zeros((len(query), BINS // 4, 4), np.int64)
    inverses = np.full(bins.shape, EMPTY_BIN, np.float32)
    for i in range(len(query)):
        n = 0
        for k in range(BINS):
            if 0 < query[i, k] < EMPTY_BIN:
                bins[i, n // 4, n % 4], inverses[i, n // 4, n % 4] = k, query[i, k]
                n += 1
        counts[i] = (n + 3) // 4
    return counts, bins, inverses


@compiled
def _paper_scores(
    query: np.ndarray,
    filled: tuple[np.ndarray, np.ndarray, np.ndarray],
    n_rows: int,
    panel: np.ndarray,
    width: int,
    table: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Fill the table with the paper's equation 1.

    A point is the shape context's reciprocals, two standardised patches and the shape context's
    sum. Chi-squared is (sum a + sum b) / 2 - 2 sum 1 / (1/a + 1/b), so empty query bins drop out
    and four terms share one division.
    """
    dimensions = query.shape[1]
    counts, bins, inverses = filled
    cue = np.int64(BINS)  # A constant argument would compile one more copy.
    _products(query, n_rows, panel, width, cue, 2 * cue, table)
    _products(query, n_rows, panel, width, 2 * cue, 3 * cue, spare)
    for j in range(width):
        point = panel[j * dimensions * LANES :]
        for i in range(n_rows):
            at = j * n_rows + i
            shared = broadcast(0)
            for k in range(np.uint64(counts[i])):
                w = load(point, bins[i, k, 0]) + inverses[i, k, 0]
                x = load(point, bins[i, k, 1]) + inverses[i, k, 1]
                y = load(point, bins[i, k, 2]) + inverses[i, k, 2]
                z = load(point, bins[i, k, 3]) + inverses[i, k, 3]
                wx, yz = w * x, y * z
                shared = shared + ((w + x) * yz + (y + z) * wx) / (wx * yz)
            distance = (load(point, 3 * BINS) + query[i, 3 * BINS]) * 0.5 - shared * 2
            for correlation in (load(table, at), load(spare, at)):
                distance = distance + if_greater(correlation, 0, 1 - correlation, 1 + correlation)
            store(table, at, 0.5 - distance * (1 / 3))


@compiled
def _unroll(table: np.ndarray, n_rows: int, lengths: np.ndarray, laps: np.ndarray) -> int:
    """Repeat each closed reference's scores for its second lap, and bar what lies past its end."""
    width = 0
    for lane in range(LANES):
        width = max(width, int(lengths[lane]) * laps[lane])
    chosen = np.zeros(LANES, np.float32)
    lane = 0
    while lane < LANES:
        length, n_laps = int(lengths[lane]), laps[lane]
        chosen[:] = 0
        while lane < LANES and lengths[lane] == length and laps[lane] == n_laps:
            chosen[lane] = 1
            lane += 1
        mask = load(chosen, 0)
        for at in range(length * n_rows, width * n_rows):
            repeats = at < n_laps * length * n_rows
            score = load(table, at - length * n_rows) if repeats else broadcast(_IMPOSSIBLE)
            store(table, at, if_greater(mask, 0, score, load(table, at)))
    return width


@compiled
def _recurrence(
    table: np.ndarray,
    stride: int,
    width: int,
    length: int,
    n_laps: int,
    reference_lengths: np.ndarray,
    gap: float,
    normalised: bool,
    column: np.ndarray,
    trail: np.ndarray,
) -> np.ndarray:
    """Run the paper's equation 2 for one query string, and return each lane's best score.

    Normalising needs no traceback: each cell carries the rows and columns that its path spans,
    which also stop it after one lap of a doubled string. Matches ride in the rows' fraction.
    """
    height = length * n_laps
    tracked = normalised or len(trail) > 0
    zero, query_lengths = broadcast(0), broadcast(length)
    best = best_rows = best_columns = zero
    for at in range(3 * height if tracked else height):
        store(column, at, zero)
    for j in range(width):
        above = above_rows = above_columns = diagonal = diagonal_rows = diagonal_columns = zero
        for i in range(height):
            left = load(column, i)
            match = diagonal + load(table, j * stride + (i if i < length else i - length))
            skip = if_greater(above, left, above, left) - gap
            value = if_greater(match, 0, match, 0)
            value = if_greater(skip, value, skip, value)
            if tracked:
                at = height + 2 * i
                left_rows, left_columns = load(column, at), load(column, at + 1)
                rows = if_greater(above, left, above_rows + 1, left_rows)
                rows = if_greater(skip, match, rows, diagonal_rows + (1 + _ONE_MATCH))
                columns = if_greater(above, left, above_columns, left_columns + 1)
                columns = if_greater(skip, match, columns, diagonal_columns + 1)
                best_rows = if_greater(value, best, rows, best_rows)
                best_columns = if_greater(value, best, columns, best_columns)
                best = if_greater(value, best, value, best)
                if len(trail):
                    move = if_greater(above, left, SKIP_QUERY, SKIP_REFERENCE)
                    move = if_greater(skip, match, move, if_greater(diagonal, 0, MATCH, START))
                    store(trail, 2 * (j * height + i), value)
                    store(trail, 2 * (j * height + i) + 1, move)
                value = if_greater(reference_lengths, columns, value, 0)
                value = if_greater(query_lengths, rows, value, 0)
                above_rows = if_greater(value, 0, rows, 0)
                above_columns = if_greater(value, 0, columns, 0)
                store(column, at, above_rows)
                store(column, at + 1, above_columns)
                diagonal_rows, diagonal_columns = left_rows, left_columns
            else:
                best = if_greater(value, best, value, best)
            store(column, i, value)
            above, diagonal = value, left
    if not normalised:
        return best
    rows = (best_rows + _ROUNDER) - _ROUNDER
    matches = (best_rows - rows) / _ONE_MATCH
    steps = rows + best_columns - matches
    best = best / if_greater(steps, 1, steps, 1)
    return if_greater(MIN_MATCHES, matches, best * SHORT_WEIGHT, best)
