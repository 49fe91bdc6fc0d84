"""Correlations between rows of scores: centred, of unit length, and NaN where missing."""

import numpy as np

from dmlsbm.compiler import kernel, subroutine

_FLAT = 1e-12  # a variance below this, of a total of 1, is rounding


@subroutine
def _pairwise_complete(left: np.ndarray, right: np.ndarray, least_shared: int) -> float:
    """The correlation over the samples that both genes have; 0 if those cannot tell."""
    shared = sum_x = sum_y = xx = yy = xy = 0.0
    for sample in range(left.size):
        both = (left[sample] == left[sample]) & (right[sample] == right[sample])
        x, y = left[sample] if both else 0.0, right[sample] if both else 0.0
        shared += 1.0 if both else 0.0
        sum_x, sum_y = sum_x + x, sum_y + y
        xx, yy, xy = xx + x * x, yy + y * y, xy + x * y
    xx, yy = xx - sum_x * sum_x / shared, yy - sum_y * sum_y / shared
    if shared < least_shared or min(xx, yy) < _FLAT:
        return 0.0
    return (xy - sum_x * sum_y / shared) / np.sqrt(xx * yy)


@kernel
def correlate(
    scores: np.ndarray, rows: np.ndarray, columns: np.ndarray, least_shared: int
) -> np.ndarray:
    """The correlation of each pair of genes, in double precision."""
    found = np.empty(rows.size)
    for pair in range(rows.size):
        row, column, product = rows[pair], columns[pair], 0.0
        for sample in range(scores.shape[1]):
            product += scores[row, sample] * scores[column, sample]
        if np.isnan(product):
            product = _pairwise_complete(scores[row], scores[column], least_shared)
        found[pair] = product
    return found


@kernel
def not_below(
    tile: np.ndarray, first_row: int, first_column: int, floor: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs above the diagonal whose entry in `tile` is NaN or at least `floor` in size."""
    rows, columns = np.empty(tile.size + 1, np.uint32), np.empty(tile.size + 1, np.uint32)
    count = np.uint64(0)
    for row in range(tile.shape[0]):
        before, skipped = count, max(0, first_row + row + 1 - first_column)
        values = tile[row, skipped:]
        for index in range(values.size):  # no branch: hits are too many to predict
            columns[count] = first_column + skipped + index
            count += np.uint64(not abs(values[index]) < floor)
        rows[before:count] = first_row + row
    return rows[:count], columns[:count]
