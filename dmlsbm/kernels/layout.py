"""The arrays of one block, as every kernel takes them."""

from typing import NamedTuple

import numpy as np

NO_WEIGHTS = np.empty(0, np.float32)


class Block(NamedTuple):
    """The non-empty rows of nodes `start` to `stop`, in every channel.

    A channel is one adjacency matrix. Undirected layer l is channel l, with each edge stored in
    both of its rows. Directed layer l is channels 2l (edges sent) and 2l + 1 (its transpose), so
    whoever holds a node's block holds all of its edges.

    Rows are sorted by channel, then node; a row's columns ascend strictly and skip its own node.
    Index arrays are uint32, which spares the kernels Numba's test for negative indices.
    """

    start: int
    stop: int
    channels: np.ndarray  # those with a row here, ascending
    channel_ptr: np.ndarray  # channels[c] owns rows channel_ptr[c] to channel_ptr[c + 1]
    row_nodes: np.ndarray
    row_ptr: np.ndarray  # row r owns entries row_ptr[r] to row_ptr[r + 1]
    columns: np.ndarray
    weights: np.ndarray  # finite and not 0; empty if all are 1; float32 if that is exact

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self[2:])

    def __sizeof__(self) -> int:
        return self.nbytes
