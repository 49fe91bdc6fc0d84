"""Loops that reduce a block to what a picture can show.

`panels[c]` is the picture that channel c goes into, or -1 if it is not drawn.
"""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.layout import Block


@kernel
def binned_weights(block: Block, panels: np.ndarray, bins: np.ndarray, side: int) -> np.ndarray:
    """[p, a, b]: the weight from bin a to bin b. `bins` has a row a panel, or one for all."""
    sums = np.zeros((panels.max() + 1, side, side))
    columns, weights = block.columns, block.weights
    for slot, channel in enumerate(block.channels):
        panel = panels[channel]
        if panel < 0:
            continue
        own = bins[panel % len(bins)]
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            line = sums[panel, own[block.row_nodes[row]]]
            for entry in range(np.uint64(block.row_ptr[row]), np.uint64(block.row_ptr[row + 1])):
                weight = weights[entry] if weights.size else 1.0
                line[own[columns[entry]]] += weight
    return sums


@kernel
def entries_among(block: Block, panels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The panel, row and column of each entry whose two nodes are `chosen`."""
    found = []
    for slot, channel in enumerate(block.channels):
        panel = panels[channel]
        if panel < 0:
            continue
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            node = block.row_nodes[row]
            if chosen[node]:
                for column in block.columns[block.row_ptr[row] : block.row_ptr[row + 1]]:
                    if chosen[column]:
                        found.extend([np.int64(panel), np.int64(node), np.int64(column)])
    return np.array(found, np.int64).reshape(-1, 3)
