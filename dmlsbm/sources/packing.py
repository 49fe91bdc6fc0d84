"""From CSR matrices to blocks, in one pass that also checks them."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dmlsbm.blocks.contents import cut_nodes
from dmlsbm.blocks.convert import from_rows
from dmlsbm.engine.threads import thread_map
from dmlsbm.kernels import packing
from dmlsbm.kernels.layout import Block

_GRID, _GRID_CELLS = 2048, 2**17  # places where a block may end; and that times channels
_BATCHES = 16
_ENTRIES_A_CALL = 4096


class _Packed(NamedTuple):
    block: Block
    faults: np.ndarray  # by channel
    balance: np.ndarray


def pack_channels(
    channels: Sequence[Any], block_entries: int | None, threads: int | None
) -> tuple[list[Block], np.ndarray]:
    """The blocks, and the channels that are not canonical, loop-free and symmetric."""
    n_nodes = channels[0].shape[0]
    steps = min(n_nodes, _GRID, 64 + _GRID_CELLS // len(channels))
    grid = np.unique(np.linspace(0, n_nodes, steps + 1).astype(np.int64))
    before = np.array([channel.indptr[grid] for channel in channels], np.int64)
    stored = [min(channel.indices.size, channel.data.size) for channel in channels]
    broken = (np.diff(before, prepend=0) < 0).any(axis=1) | (before[:, -1] > stored)
    if broken.any():
        return [], np.arange(len(channels))
    batches = [channels[first::_BATCHES] for first in range(_BATCHES)]
    plain = thread_map(lambda own: all(packing.all_ones(c.data) for c in own), batches, threads)
    # Each block takes a call for each channel, so very many layers get larger blocks.
    bounds = cut_nodes(grid, before.sum(axis=0), block_entries, _ENTRIES_A_CALL * len(channels))
    ends = before[:, np.searchsorted(grid, bounds)].T.tolist()
    pack = partial(_pack_block, channels, not all(plain))
    packed = thread_map(pack, pairwise(zip(bounds.tolist(), ends, strict=True)), threads)
    faults = np.sum([part.faults for part in packed], axis=0)
    balance = np.sum([part.balance for part in packed], axis=0) % 2**32
    return [part.block for part in packed], np.flatnonzero(faults | balance)


def _pack_block(channels: Sequence[Any], weighted: bool, span: Any) -> _Packed:
    (start, firsts), (stop, lasts) = span
    sizes = np.subtract(lasts, firsts)
    most_rows = int(np.minimum(sizes, stop - start).sum())
    row_nodes, row_ptr = np.empty(most_rows + 1, np.uint32), np.empty(most_rows + 1, np.uint32)
    columns, owners = np.empty(sizes.sum(), np.uint32), np.empty(sizes.max(), np.uint32)
    own = weights = np.empty(columns.size if weighted else 0)
    row_ptr[0] = filled = 0
    results = [(0, 0, 0)]
    for channel, first, last in zip(channels, firsts, lasts, strict=True):
        if weighted:
            own = weights[filled : filled + last - first]
            own[:] = channel.data[first:last]
            filled += last - first
        arrays = row_nodes, row_ptr, columns, owners
        rows = results[-1][0]
        results.append(
            packing.copy_rows(channel.indptr, channel.indices, own, start, stop, *arrays, rows)
        )
    channel_ptr, faults, balance = np.array(results).T
    rows = channel_ptr[-1]
    block = from_rows(
        start, stop, channel_ptr, row_nodes[:rows], row_ptr[: rows + 1], columns, weights
    )
    return _Packed(block, faults[1:], balance[1:])
