"""Counting the edges between groups.

A node with the label k is in no group. `labels[times[c]]` are the labels in channel c, and a
channel with a time of -1 is skipped. Cells are four arrays: two groups, a channel and a weight.
"""

import numpy as np

from dmlsbm.compiler import kernel, subroutine
from dmlsbm.kernels.layout import Block
from dmlsbm.kernels.rows import wanted_rows

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@subroutine
def _room(size: int) -> Arrays:
    groups, partners = np.empty(size, np.uint32), np.empty(size, np.uint32)
    return groups, partners, np.empty(size, np.uint32), np.empty(size)


@kernel
def add_counts(block: Block, labels: np.ndarray, times: np.ndarray, table: np.ndarray) -> None:
    """table[c, a, b] += half of the weight of the entries from group a to group b."""
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    # Whole numbers add up faster, if there are few enough to pass on after each channel.
    small = not weights.size and 8 * table.size < columns.size
    whole = np.zeros(table.shape[1:] if small else (0, 0), np.uint32)
    for slot, channel in enumerate(block.channels):
        if times[channel] < 0:
            continue
        now, counts = labels[times[channel]], table[channel]
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            own = now[block.row_nodes[row]]
            for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                if small:
                    whole[own, now[columns[entry]]] += np.uint32(1)
                else:
                    counts[own, now[columns[entry]]] += weights[entry] / 2 if weights.size else 0.5
        for a in range(len(whole)):
            for b in range(len(whole)):
                counts[a, b] += whole[a, b] / 2
                whole[a, b] = 0


@kernel
def list_counts(block: Block, labels: np.ndarray, times: np.ndarray, k: int) -> Arrays:
    """Cells that add up to the block's edges: one for each entry to a later group, and one a
    channel and group for half of the entries inside it."""
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    groups, partners, channels, values = _room(columns.size + 1)
    inside, count = np.zeros(k + 1), np.uint64(0)
    for slot, channel in enumerate(block.channels):
        if times[channel] < 0:
            continue
        now, before = labels[times[channel]], count
        first, end = block.channel_ptr[slot], block.channel_ptr[slot + 1]
        for row in range(first, end):
            own, total = now[block.row_nodes[row]], 0.0
            for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                other, weight = now[columns[entry]], weights[entry] if weights.size else 1.0
                groups[count], partners[count], values[count] = own, other, weight
                count += np.uint64(own < other)
                total += weight * (own == other)
            inside[own] += total
        for node in block.row_nodes[first:end]:
            own = now[node]
            groups[count], partners[count], values[count] = own, own, inside[own] / 2
            count += np.uint64(inside[own] != 0)
            inside[own] = 0
        channels[before:count] = channel
    return (
        groups[:count].copy(),
        partners[:count].copy(),
        channels[:count].copy(),
        values[:count].copy(),
    )


@kernel
def count_changes(block: Block, labels: np.ndarray, times: np.ndarray, table: np.ndarray) -> Arrays:
    """The change in the counts from labels[0] to labels[1], by visiting the nodes that moved.

    It is added to `table`, or if that is empty, returned as cells.
    """
    columns, weights, row_ptr, old, new = (
        block.columns,
        block.weights,
        block.row_ptr,
        labels[0],
        labels[1],
    )
    moved = old[block.start : block.stop] != new[block.start : block.stop]
    scratch, size, count = np.empty(moved.size + 1, np.uint32), 0, 0
    for slot in range(0 if table.size else block.channels.size):
        for row in wanted_rows(block, slot, moved, scratch):
            size += 2 * int(row_ptr[row + 1] - row_ptr[row])
    groups, partners, channels, values = _room(size)
    for slot, channel in enumerate(block.channels):
        if times[channel] < 0:
            continue
        for row in wanted_rows(block, slot, moved, scratch):
            node = block.row_nodes[row]
            for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                other = columns[entry]
                weight = np.float64(weights[entry]) if weights.size else 1.0
                weight *= 1.0 if old[other] == new[other] else 0.5  # met from both ends
                if table.size:
                    table[channel, old[node], old[other]] -= weight
                    table[channel, new[node], new[other]] += weight
                    continue
                groups[count], partners[count], values[count] = old[node], old[other], -weight
                groups[count + 1], partners[count + 1] = new[node], new[other]
                values[count + 1], channels[count], channels[count + 1] = weight, channel, channel
                count += 2
    return groups[:count], partners[:count], channels[:count], values[:count]


@kernel
def add_damped_degrees(
    block: Block, labels: np.ndarray, factors: np.ndarray, degrees: np.ndarray, table: np.ndarray
) -> None:
    """table[a, c] += factor * degree in c, for the members of a; rounded, for exact sums."""
    for slot, channel in enumerate(block.channels):
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            node = block.row_nodes[row]
            table[labels[node], channel] += np.rint(factors[node] * degrees[row] * 4096) / 4096


@kernel
def canonical(cells: Arrays, numbers: np.ndarray, k: int, transposes: np.ndarray) -> Arrays:
    """Cells renumbered and written with the earlier group first. Those of no group are dropped.

    Inside a group, the two directions of a layer are the same edges, and get its first channel.
    """
    groups, partners, channels, values = _room(cells[0].size)
    count = 0
    for cell in range(values.size):
        a, b, channel = numbers[cells[0][cell]], numbers[cells[1][cell]], cells[2][cell]
        other = transposes[channel]
        groups[count], partners[count], values[count] = min(a, b), max(a, b), cells[3][cell]
        channels[count] = other if a > b or (a == b and other < channel) else channel
        count += max(a, b) < k
    return groups[:count], partners[:count], channels[:count], values[:count]


@kernel
def count_up(numbers: np.ndarray) -> np.ndarray:
    """Flags the first 0, the first 1 after that, and so on."""
    flags, expected = np.empty(numbers.size, np.bool_), 0
    for at in range(numbers.size):
        flags[at] = numbers[at] == expected
        expected += flags[at]
    return flags


@subroutine
def _sorted_by(cells: Arrays, keys: np.ndarray, n_keys: int) -> Arrays:
    starts = np.zeros(n_keys + 1, np.uint64)
    for key in keys:
        starts[key + 1] += 1
    for key in range(n_keys):
        starts[key + 1] += starts[key]
    groups, partners, channels, values = _room(keys.size)
    for cell in range(keys.size):
        at = starts[keys[cell]]
        starts[keys[cell]] += 1
        groups[at], partners[at] = cells[0][cell], cells[1][cell]
        channels[at], values[at] = cells[2][cell], cells[3][cell]
    return groups, partners, channels, values


@kernel
def summed(cells: Arrays, k: int, n_channels: int) -> Arrays:
    """Cells in order of group, partner and channel, with repeats added up and zeros dropped."""
    if float(k) * k * n_channels > 2 * cells[0].size:
        if n_channels > 1:
            cells = _sorted_by(cells, cells[2], n_channels)
        cells = _sorted_by(cells, cells[1], k)
        return added(_sorted_by(cells, cells[0], k), _room(0))
    table = np.zeros((k, k, n_channels))
    for cell in range(cells[0].size):
        table[cells[0][cell], cells[1][cell], cells[2][cell]] += cells[3][cell]
    size = count = 0
    for value in table.ravel():
        size += value != 0
    groups, partners, channels, values = _room(size + 1)
    for a in range(k):
        for b in range(k):
            for channel in range(n_channels):
                groups[count], partners[count], channels[count] = a, b, channel
                values[count] = table[a, b, channel]
                count += values[count] != 0
    return groups[:count], partners[:count], channels[:count], values[:count]


@kernel
def added(left: Arrays, right: Arrays) -> Arrays:
    """The sum of two lists of cells that are each in order."""
    groups, partners, channels, values = _room(left[0].size + right[0].size)
    i = j = count = 0
    while i < left[0].size or j < right[0].size:
        if j == right[0].size or (
            i < left[0].size
            and (left[0][i], left[1][i], left[2][i]) <= (right[0][j], right[1][j], right[2][j])
        ):
            a, b, channel, value = left[0][i], left[1][i], left[2][i], left[3][i]
            i += 1
        else:
            a, b, channel, value = right[0][j], right[1][j], right[2][j], right[3][j]
            j += 1
        last = count - 1
        if count and groups[last] == a and partners[last] == b and channels[last] == channel:
            values[last] += value
            count -= values[last] == 0
        else:
            groups[count], partners[count], channels[count], values[count] = a, b, channel, value
            count += 1
    return groups[:count], partners[:count], channels[:count], values[:count]


@kernel
def pooled(cells: Arrays, slices: int) -> Arrays:
    """Cells that are in order, with channel c added to c % `slices`."""
    groups, partners, channels, values = _room(cells[0].size + slices)
    sums, count, last = np.zeros(slices), 0, cells[0].size - 1
    for cell in range(last + 1):
        a, b, after = cells[0][cell], cells[1][cell], min(cell + 1, last)
        sums[cells[2][cell] & (slices - 1)] += cells[3][cell]
        ends = (cells[0][after] != a) | (cells[1][after] != b) | (cell == last)
        for channel in range(slices):
            groups[count], partners[count], channels[count] = a, b, channel
            values[count] = sums[channel]
            count += ends & (sums[channel] != 0)
            sums[channel] *= not ends
    return groups[:count], partners[:count], channels[:count], values[:count]


@kernel
def group_degrees(cells: Arrays, k: int, transposes: np.ndarray) -> np.ndarray:
    groups, partners, channels, values = cells
    degrees = np.zeros((k, transposes.size))
    for cell in range(values.size):
        degrees[groups[cell], channels[cell]] += values[cell]
        degrees[partners[cell], transposes[channels[cell]]] += values[cell]
    return degrees
