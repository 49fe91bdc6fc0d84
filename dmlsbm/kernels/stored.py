"""Loops over blocks that come from a store or go into one."""

import numpy as np

from dmlsbm.compiler import kernel, subroutine
from dmlsbm.kernels.hashing import draw


@subroutine
def _ascends(values: np.ndarray) -> bool:
    descents, later = np.uint32(0), values[1:]
    for index in range(later.size):
        descents = np.uint32(descents + (later[index] <= values[index]))
    return bool(descents == 0)


@kernel
def is_sound(
    start: int,
    stop: int,
    channels: np.ndarray,
    channel_ptr: np.ndarray,
    row_nodes: np.ndarray,
    row_ptr: np.ndarray,
    columns: np.ndarray,
    n_channels: int,
    n_nodes: int,
) -> bool:
    """Whether kernels, which check no index, can follow these arrays and stay inside memory."""
    for pointers, size in ((channel_ptr, row_nodes.size), (row_ptr, columns.size)):
        if pointers[0] != 0 or pointers[-1] != size or not _ascends(pointers):
            return False
    if not _ascends(channels):
        return False
    for index in range(channels.size):
        nodes = row_nodes[channel_ptr[index] : channel_ptr[index + 1]]
        inside = channels[index] < n_channels and start <= nodes[0] and nodes[-1] < stop
        if not (inside and _ascends(nodes)):
            return False
    largest = np.uint32(0)
    for index in range(columns.size):
        largest = max(largest, columns[index])
    return bool(largest < n_nodes)


@kernel
def channel_digests(
    channel_ptr: np.ndarray,
    row_nodes: np.ndarray,
    row_ptr: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """For each channel, a sum of its entries' hashes, which no order or blocking changes."""
    digests = np.zeros(channel_ptr.size - 1, np.uint64)
    for channel in range(digests.size):
        digest = np.uint64(0)
        for row in range(channel_ptr[channel], channel_ptr[channel + 1]):
            upper = np.uint64(row_nodes[row]) << np.uint64(32)
            for entry in range(row_ptr[row], row_ptr[row + 1]):
                bits = np.float64(weights[entry] if weights.size else 1).view(np.uint64)
                digest += draw(draw(bits, 0), upper | np.uint64(columns[entry]))
        digests[channel] = digest
    return digests


@subroutine
def _copy(source: np.ndarray, first: int, last: int, target: np.ndarray, at: int) -> None:
    source, target = source[first:last], target[at:]
    for index in range(source.size):  # Numba's slice assignment is several times slower
        target[index] = source[index]


@subroutine
def _merge_rows(
    firsts: np.ndarray,
    lasts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    out_columns: np.ndarray,
    out_weights: np.ndarray,
    filled: int,
) -> int:
    """Write the union of the sorted rows `firsts[i]` to `lasts[i]` after `filled` entries."""
    while True:
        column = 2**32
        for index in range(firsts.size):
            if firsts[index] < lasts[index]:
                column = min(column, columns[firsts[index]])
        if column == 2**32:
            return filled
        weight = 0.0
        for index in range(firsts.size):
            if firsts[index] < lasts[index] and columns[firsts[index]] == column:
                weight += weights[firsts[index]] if weights.size else 1.0
                firsts[index] += 1
        out_columns[filled] = column
        if out_weights.size:
            out_weights[filled] = weight
        filled += weight != 0


@kernel
def merge_runs(
    runs: np.ndarray,
    row_nodes: np.ndarray,
    row_ptr: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows of nodes `start` to `stop` in all `runs`, as one block's arrays.

    `runs` has three rows: a channel (ascending), and the first row and the end of a run of rows in
    it. Where runs of a channel share an entry, its weights add up, or it counts once if `weights`
    is empty. Returns what `packing.sort_entries` does.
    """
    channels, heads, ends = runs[0], runs[1].copy(), runs[2].copy()
    n_rows = n_entries = 0
    for run in range(heads.size):
        nodes = row_nodes[heads[run] : ends[run]]
        ends[run] = heads[run] + np.searchsorted(nodes, stop)
        heads[run] += np.searchsorted(nodes, start)
        n_rows += ends[run] - heads[run]
        n_entries += int(np.int64(row_ptr[ends[run]]) - np.int64(row_ptr[heads[run]]))
    channel_ptr = np.zeros(channels[-1] + 2 if channels.size else 1, np.uint32)
    out_nodes, out_ptr = np.empty(n_rows, np.uint32), np.zeros(n_rows + 1, np.uint32)
    out_columns = np.empty(n_entries, np.uint32)
    out_weights = np.empty(n_entries if weights.size else 0, weights.dtype)
    firsts, lasts = np.empty(heads.size, np.int64), np.empty(heads.size, np.int64)

    n_rows = n_entries = oldest = newest = 0
    for channel in range(channel_ptr.size - 1):
        oldest = newest
        while newest < channels.size and channels[newest] == channel:
            newest += 1
        while True:
            # The run with the lowest node is copied whole, up to the next run's first node.
            leader, lowest, second = -1, stop, stop
            for run in range(oldest, newest):
                if heads[run] < ends[run]:
                    node = int(np.int64(row_nodes[heads[run]]))
                    second = min(second, max(node, lowest))
                    if node < lowest:
                        leader, lowest = run, node
            if leader < 0:
                break
            if lowest < second:
                row, first = heads[leader], np.int64(row_ptr[heads[leader]])
                while row < ends[leader] and row_nodes[row] < second:
                    out_nodes[n_rows] = row_nodes[row]
                    row, n_rows = row + 1, n_rows + 1
                    out_ptr[n_rows] = row_ptr[row] - first + n_entries
                heads[leader] = row
                _copy(columns, first, row_ptr[row], out_columns, n_entries)
                if weights.size:
                    _copy(weights, first, row_ptr[row], out_weights, n_entries)
                n_entries += row_ptr[row] - first
                continue
            for run in range(oldest, newest):
                firsts[run] = lasts[run] = 0
                if heads[run] < ends[run] and row_nodes[heads[run]] == lowest:
                    firsts[run], lasts[run] = row_ptr[heads[run]], row_ptr[heads[run] + 1]
                    heads[run] += 1
            rows = firsts[oldest:newest], lasts[oldest:newest]
            n_entries = _merge_rows(*rows, columns, weights, out_columns, out_weights, n_entries)
            if n_entries > out_ptr[n_rows]:
                out_nodes[n_rows] = lowest
                n_rows += 1
                out_ptr[n_rows] = n_entries
        channel_ptr[channel + 1] = n_rows
    return (
        channel_ptr,
        out_nodes[:n_rows],
        out_ptr[: n_rows + 1],
        out_columns[:n_entries],
        out_weights[:n_entries],
    )
