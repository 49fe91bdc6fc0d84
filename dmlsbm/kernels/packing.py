"""Loops that put CSR rows or loose entries into a block's arrays."""

import numpy as np

from dmlsbm.compiler import kernel, subroutine

_BATCH = 8
_SHORT_ROW = 48  # up to here insertion sort beats radix sort


@kernel
def all_ones(values: np.ndarray) -> bool:
    others = 0
    for index in range(values.size):
        others += values[index] != 1
    return others == 0


@subroutine
def _mirror_hash(row: int, column: int, salt: int) -> int:
    """A hash of an entry that its mirror image cancels, modulo 2³²."""
    low, high = np.uint32(min(row, column)), np.uint32(max(row, column))
    mixed = np.uint32(low * np.uint32(0x9E3779B1) + salt)
    mixed = np.uint32((mixed ^ (mixed >> np.uint32(15)) ^ high) * np.uint32(0x85EBCA6B))
    mixed = np.uint32((mixed ^ (mixed >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    mixed = np.uint32(mixed ^ (mixed >> np.uint32(16)))
    return np.uint32(mixed if row < column else np.uint32(0) - mixed)  # type: ignore[return-value]


@kernel
def copy_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    row_nodes: np.ndarray,
    row_ptr: np.ndarray,
    columns: np.ndarray,
    owners: np.ndarray,
    row: int,
) -> tuple[int, int, int]:
    """Append rows `start` to `stop` of a CSR matrix after `row` rows, checking them on the way.

    Returns the new row count, the number of faults (entries out of range, out of order or on
    the diagonal) and a hash that sums to 0 over a symmetric matrix. `weights` are these rows'
    own, or empty. `owners` is scratch space. No loop branches on a row's length.
    """
    n_nodes = indptr.size - 1
    first, count, offset = indptr[start], indptr[stop] - indptr[start], row_ptr[row]
    ends = indptr[start : stop + 1]
    backwards = 0
    for index in range(stop - start):
        backwards += ends[index + 1] < ends[index]
    if backwards:
        return row, backwards, 0

    at = np.uint64(row)
    for batch in range(0, stop - start, _BATCH):
        batch_end = min(batch + _BATCH, stop - start)
        if ends[batch] == ends[batch_end]:  # in a thin layer, most batches are empty
            continue
        for index in range(np.uint64(batch), np.uint64(batch_end)):
            row_nodes[at] = start + np.int64(index)
            row_ptr[at] = ends[index] - first + offset
            at += np.uint64(ends[index + np.uint64(1)] > ends[index])
    row_ptr[at] = offset + count

    owners[:count] = 0
    for index in range(row, np.int64(at)):
        owners[np.uint32(row_ptr[index] - offset)] = row_nodes[index]
    owner = np.uint32(0)
    for index in range(count):
        owner = max(owner, owners[index])
        owners[index] = owner

    source, target = indices[first : first + count], columns[offset : offset + count]
    faults, balance = np.uint32(0), np.uint32(0)
    for index in range(count):
        column = np.uint32(source[index])
        target[index] = column
        outside = (source[index] < 0) | (source[index] >= n_nodes) | (column == owners[index])
        faults = np.uint32(faults + outside)
        balance = np.uint32(balance + _mirror_hash(owners[index], column, np.uint32(0)))
    for index in range(count - 1):
        unsorted = (owners[index] == owners[index + 1]) & (target[index] >= target[index + 1])
        faults = np.uint32(faults + unsorted)
    bits = weights.view(np.uint64)
    for index in range(weights.size):
        salt = np.uint32((bits[index] * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))
        balance = np.uint32(balance + _mirror_hash(owners[index], target[index], salt))
        faults = np.uint32(faults + ((weights[index] == 0) | ~np.isfinite(weights[index])))
    return np.int64(at), np.int64(faults), np.int64(balance)  # type: ignore[return-value]


@kernel
def bucket_order(keys: np.ndarray, n_buckets: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: the order of `keys`, and where each bucket starts in it."""
    starts = np.zeros(n_buckets + 2, np.int64)
    for key in keys:
        starts[key + 2] += 1
    starts = np.cumsum(starts)
    order = np.empty(keys.size, np.uint32)
    for index in range(keys.size):
        order[starts[keys[index] + 1]] = index
        starts[keys[index] + 1] += 1
    return order, starts[:-1]


@subroutine
def _sort_upper_halves(keys: np.ndarray, spare: np.ndarray, largest: int) -> None:
    """Sort uint64 `keys` stably by their upper 32 bits, none of which is above `largest`."""
    if keys.size <= _SHORT_ROW:
        for index in range(1, keys.size):
            key, hole = keys[index], index
            while hole and keys[hole - 1] > key:
                keys[hole] = keys[hole - 1]
                hole -= 1
            keys[hole] = key
        return
    starts = np.empty(257, np.uint32)
    for shift in range(32, 64, 8):
        if largest >> (shift - 32) == 0:
            break
        starts[:] = 0
        for key in keys:
            starts[((key >> np.uint64(shift)) & np.uint64(255)) + np.uint64(1)] += 1
        for digit in range(256):
            starts[digit + 1] += starts[digit]
        for key in keys:
            bucket = (key >> np.uint64(shift)) & np.uint64(255)
            spare[starts[bucket]] = key
            starts[bucket] += 1
        for index in range(keys.size):
            keys[index] = spare[index]


@kernel
def sort_entries(
    order: np.ndarray,
    channel_starts: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sort entries, bucketed by channel in `order`, into rows; add up repeats.

    Returns channel_ptr (over all channels), row_nodes, row_ptr, columns and summed weights
    (none if `weights` is empty). Diagonal entries and sums of 0 are left out.
    """
    total, span = order.size, stop - start
    channel_ptr = np.zeros(channel_starts.size, np.uint32)
    row_nodes, row_ptr = np.empty(total, np.uint32), np.zeros(total + 1, np.uint32)
    out_columns, out_weights = np.empty(total, np.uint32), np.empty(weights.size, np.float64)
    widest = largest = np.int64(0)
    for channel in range(channel_starts.size - 1):
        widest = max(widest, channel_starts[channel + 1] - channel_starts[channel])
    for column in columns:
        largest = max(largest, np.int64(column))
    keys, spare = np.empty(widest, np.uint64), np.empty(widest, np.uint64)
    cursor, present = np.zeros(span, np.uint32), np.empty(span, np.uint64)
    spare_nodes = np.empty(span, np.uint64)
    half, lower = np.uint64(32), np.uint64(0xFFFFFFFF)
    n_rows = n_entries = 0
    for channel in range(channel_starts.size - 1):
        members = order[channel_starts[channel] : channel_starts[channel + 1]]
        # Only rows that occur are visited, so a thin layer costs its entries and not the span.
        n_present = 0
        for member in members:
            local = np.uint32(rows[member] - start)
            if cursor[local] == 0:
                present[n_present] = np.uint64(local) << half
                n_present += 1
            cursor[local] += 1
        _sort_upper_halves(present[:n_present], spare_nodes, span)
        filled = 0
        for key in present[:n_present]:
            cursor[key >> half], filled = filled, filled + cursor[key >> half]
        for member in members:
            local = np.uint32(rows[member] - start)
            keys[cursor[local]] = np.uint64(columns[member]) << half | np.uint64(member)
            cursor[local] += 1

        index = 0
        for key in present[:n_present]:
            node, end = start + np.int64(key >> half), np.int64(cursor[key >> half])
            cursor[key >> half] = 0
            _sort_upper_halves(keys[index:end], spare, largest)
            while index < end:
                column, weight = keys[index] >> half, 0.0
                while index < end and keys[index] >> half == column:
                    weight += weights[keys[index] & lower] if weights.size else 1.0
                    index += 1
                if weight != 0 and np.int64(column) != node:
                    out_columns[n_entries] = column
                    if weights.size:
                        out_weights[n_entries] = weight
                    n_entries += 1
            if n_entries > row_ptr[n_rows]:
                row_nodes[n_rows] = node
                n_rows += 1
                row_ptr[n_rows] = n_entries
        channel_ptr[channel + 1] = n_rows
    return (
        channel_ptr,
        row_nodes[:n_rows].copy(),
        row_ptr[: n_rows + 1].copy(),
        out_columns[:n_entries],
        out_weights[:n_entries],
    )
