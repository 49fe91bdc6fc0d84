"""New weights for a block's entries.

They are multiples of 2⁻¹⁶ up to 1, so float64 sums of them are exact in any order.
"""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.hashing import draw
from dmlsbm.kernels.layout import Block
from dmlsbm.kernels.rows import rows_by_node

STEP = 2.0**-16


@kernel
def saturated(block: Block, log_knees: np.ndarray) -> np.ndarray:
    """w / (w + knee), with a knee for each channel."""
    weights = np.empty(block.columns.size, np.float32)
    for slot, channel in enumerate(block.channels):
        knee = min(np.exp(log_knees[channel]), 1e308)
        first, end = block.channel_ptr[slot], block.channel_ptr[slot + 1]
        for entry in range(np.uint64(block.row_ptr[first]), np.uint64(block.row_ptr[end])):
            weight = block.weights[entry] if block.weights.size else 1.0
            weights[entry] = max(np.rint(1 / (1 + knee / weight) / STEP), 1) * STEP
    return weights


@kernel
def discounted(block: Block, scales: np.ndarray, correlation: float, signs: int) -> np.ndarray:
    """w / (1 + correlation * the pair's scaled weight in the other channels of the same sign)."""
    weights = np.ones(block.columns.size, np.float32)
    if block.weights.size:
        weights[:] = block.weights
    ptr, spans = rows_by_node(block, scales, np.ones(block.stop - block.start, np.bool_))
    keys, totals, places = np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64)
    for local in range(ptr.size - 1):
        count = 0
        for row in range(ptr[local], ptr[local + 1]):
            count += int(spans[row, 1] - spans[row, 0])
        size = 4
        while size < 2 * count:
            size *= 2
        if size > keys.size:
            keys, totals, places = (
                np.empty(size, np.int64),
                np.empty(size),
                np.empty(size, np.int64),
            )
        keys[:size], totals[:size], count = -1, 0, 0  # a hash table from neighbour and sign
        for row in range(ptr[local], ptr[local + 1]):
            channel = spans[row, 2]
            for entry in range(spans[row, 0], spans[row, 1]):
                key = np.int64(block.columns[entry]) * 2 + (channel & (signs - 1))
                at = np.int64(draw(0, key)) & (size - 1)
                while keys[at] >= 0 and keys[at] != key:
                    at = (at + 1) & (size - 1)
                keys[at], places[count] = key, at
                # Rounded, so that both ends of an edge get the same total.
                totals[at] += np.rint(scales[channel] * weights[entry] / STEP)
                count += 1
        count = 0
        for row in range(ptr[local], ptr[local + 1]):
            for entry in range(spans[row, 0], spans[row, 1]):
                own = np.rint(scales[spans[row, 2]] * weights[entry] / STEP)
                effect = 1 + correlation * (totals[places[count]] - own) * STEP
                weights[entry] = max(np.rint(weights[entry] / effect / STEP), 1) * STEP
                count += 1
    return weights


@kernel
def row_floors(block: Block, counts: np.ndarray) -> np.ndarray:
    """The least |weight| among each row's `counts[channel]` largest; 0 where that count is 0."""
    floors = np.zeros(block.row_nodes.size)
    for slot, channel in enumerate(block.channels):
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            sizes = np.abs(block.weights[block.row_ptr[row] : block.row_ptr[row + 1]])
            if 0 < counts[channel] < sizes.size:
                place = sizes.size - counts[channel]
                floors[row] = np.partition(sizes, place)[place]
    return floors
