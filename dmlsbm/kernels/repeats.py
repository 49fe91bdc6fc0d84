"""How often a node's ties go to the same partner in several channels."""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.hashing import draw
from dmlsbm.kernels.layout import Block


@kernel
def repeated_ties(block: Block, gains: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """For each of `nodes`, two sums over its pairs of ties in different channels, of the product
    of their weights: over those with one partner, and over all."""
    sums, rows = np.zeros((nodes.size, 2)), np.empty((block.channels.size, 2), np.int64)
    for index, node in enumerate(nodes):
        count = 0
        for slot in range(len(rows)):
            first, end = np.int64(block.channel_ptr[slot]), np.int64(block.channel_ptr[slot + 1])
            row = first + np.searchsorted(block.row_nodes[first:end], node)
            rows[slot, 0] = rows[slot, 1] = 0
            if row < end and block.row_nodes[row] == node:
                rows[slot, 0], rows[slot, 1] = block.row_ptr[row], block.row_ptr[row + 1]
                count += rows[slot, 1] - rows[slot, 0]

        # A hash table from partner, plus 1, to the weight of the ties met so far.
        mask = (4 << int(np.log2(count + 1))) - 1
        partners, met, strength = np.zeros(mask + 1, np.int64), np.zeros(mask + 1), 0.0
        for slot, channel in enumerate(block.channels):
            earlier = strength
            for entry in range(rows[slot, 0], rows[slot, 1]):
                partner = np.int64(block.columns[entry]) + 1
                weight = gains[channel] * (block.weights[entry] if block.weights.size else 1.0)
                at = np.int64(draw(0, partner)) & mask
                while partners[at] and partners[at] != partner:
                    at = (at + 1) & mask
                sums[index, 0] += 2 * weight * met[at]
                sums[index, 1] += 2 * weight * earlier
                partners[at] = partner
                met[at] += weight
                strength += weight
    return sums
