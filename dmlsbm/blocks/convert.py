"""Between a block and other forms of the same entries."""

from typing import TYPE_CHECKING

import numpy as np

from dmlsbm.kernels import packing
from dmlsbm.kernels.layout import NO_WEIGHTS, Block

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def narrowest(weights: np.ndarray) -> np.ndarray:
    """`weights` in the least space that loses nothing."""
    if packing.all_ones(weights):
        return NO_WEIGHTS
    with np.errstate(over="ignore"):
        single = weights.astype(np.float32)
    return single if np.array_equal(single, weights) else weights.astype(np.float64, copy=False)


def from_rows(
    start: int,
    stop: int,
    channel_ptr: np.ndarray,
    row_nodes: np.ndarray,
    row_ptr: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
) -> Block:
    """A block from sorted rows, where `channel_ptr` still lists the channels that have none."""
    channels = np.flatnonzero(np.diff(channel_ptr)).astype(np.uint32)
    channel_ptr = np.append(channel_ptr[channels], channel_ptr[-1]).astype(np.uint32)
    return Block(
        int(start),
        int(stop),
        channels,
        channel_ptr,
        row_nodes,
        row_ptr,
        columns,
        narrowest(weights),
    )


def from_entries(
    start: int,
    stop: int,
    channels: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray | None = None,
) -> Block:
    """A block from entries in any order, whose rows all lie from `start` to `stop`.

    Repeats add up, or count once without `weights`. Loops and sums of 0 are dropped. The caller
    gives both entries of each tie (see `Block`), and vouches for the range of the indices.
    """
    channels, rows, columns = (
        np.ascontiguousarray(array, np.uint32) for array in (channels, rows, columns)
    )
    values = np.empty(0) if weights is None else np.ascontiguousarray(weights, np.float64)
    order, starts = packing.bucket_order(channels, int(channels.max(initial=0)) + 1)
    arrays = packing.sort_entries(order, starts, rows, columns, values, int(start), int(stop))
    return from_rows(start, stop, *arrays)


def weights_of(block: Block) -> np.ndarray:
    """One weight an entry, even if they are all 1."""
    return block.weights if block.weights.size else np.ones(block.columns.size, np.float32)


def row_channels(block: Block) -> np.ndarray:
    return np.repeat(block.channels, np.diff(block.channel_ptr))


def to_entries(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The channel, row, column and weight of each entry."""
    lengths = np.diff(block.row_ptr)
    channels, rows = np.repeat(row_channels(block), lengths), np.repeat(block.row_nodes, lengths)
    return channels, rows, block.columns, weights_of(block)


def keep_entries(block: Block, keep: np.ndarray) -> Block:
    """The entries of `block` where `keep` is true."""
    kept_before = np.concatenate([[0], np.cumsum(keep)])[block.row_ptr]
    has_entries = np.diff(kept_before) > 0
    rows = np.bincount(row_channels(block)[has_entries], minlength=1)
    return from_rows(
        block.start,
        block.stop,
        np.concatenate([[0], np.cumsum(rows)]),
        block.row_nodes[has_entries],
        np.append(0, kept_before[1:][has_entries]).astype(np.uint32),
        block.columns[keep],
        block.weights[keep] if block.weights.size else NO_WEIGHTS,
    )


def channel_entries(block: Block, n_channels: int) -> np.ndarray:
    """How many entries each channel has in `block`."""
    counts = np.zeros(n_channels, np.int64)
    counts[block.channels] = np.diff(block.row_ptr[block.channel_ptr])
    return counts


def layer_edges(entries: np.ndarray, n_layers: int) -> np.ndarray:
    """Each layer's ties, from each channel's entries. Directed or not, a tie is two entries."""
    return entries.reshape(n_layers, -1).sum(axis=1) // 2


def channel_matrix(block: Block, channel: int, n_nodes: int) -> csr_array:
    """The block's rows of one channel, as a (stop - start) x n matrix of its own."""
    from scipy.sparse import csr_array

    first, last = block.channel_ptr[np.searchsorted(block.channels, [channel, channel + 1])]
    ends = block.row_ptr[first : last + 1]
    indptr = np.zeros(block.stop - block.start + 1, np.int32)
    indptr[block.row_nodes[first:last] - block.start + 1] = np.diff(ends)
    np.cumsum(indptr, out=indptr)
    entries = slice(ends[0], ends[-1])
    columns = block.columns[entries].astype(np.int32)
    data = block.weights[entries].copy() if block.weights.size else np.ones(columns.size, "f4")
    return csr_array((data, columns, indptr), shape=(indptr.size - 1, n_nodes))
