"""Finding the rows of chosen nodes. `wanted` flags a block's nodes, from its `start`."""

import numpy as np

from dmlsbm.compiler import subroutine
from dmlsbm.kernels.layout import Block


@subroutine
def wanted_rows(block: Block, slot: int, wanted: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The wanted rows of the block's `slot`-th channel, in the scratch array `rows`."""
    count, nodes, start = np.uint64(0), block.row_nodes, block.start
    for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
        rows[count] = row
        count += np.uint64(wanted[np.uint32(nodes[row] - start)])
    return rows[:count]


@subroutine
def rows_by_node(
    block: Block, scales: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Node start + i has the rows spans[ptr[i]:ptr[i + 1]]: a first entry, an end and a channel.

    Channels whose scale factor is 0 are left out, as are nodes that are not `wanted`.
    """
    ptr = np.zeros(block.stop - block.start + 2, np.uint32)
    for slot, channel in enumerate(block.channels):
        if scales[channel]:
            for node in block.row_nodes[block.channel_ptr[slot] : block.channel_ptr[slot + 1]]:
                ptr[np.uint32(node - block.start + 2)] += wanted[np.uint32(node - block.start)]
    for local in range(2, ptr.size):
        ptr[local] += ptr[local - 1]
    spans = np.empty((ptr[-1], 3), np.uint32)
    for slot, channel in enumerate(block.channels):
        if scales[channel]:
            for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
                local = block.row_nodes[row] + np.uint32(1) - np.uint32(block.start)
                if not wanted[local - np.uint32(1)]:
                    continue
                at = ptr[local]
                spans[at, 0], spans[at, 1] = block.row_ptr[row], block.row_ptr[row + 1]
                spans[at, 2] = channel
                ptr[local] += 1
    return ptr[:-1], spans
