"""Samples of a block's entries, and of the entries of its square."""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.hashing import draw, uniform
from dmlsbm.kernels.layout import Block
from dmlsbm.kernels.rows import rows_by_node


@kernel
def select_entries(
    block: Block,
    wanted: np.ndarray,
    scales: np.ndarray,
    labels: np.ndarray,
    chance: float,
    stream: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The wanted nodes' entries, node by node: their numbers, channels, neighbours and weights.

    Each pair of nodes is kept with this `chance`; with `labels`, only if both have the same.
    """
    ptr, spans = rows_by_node(block, scales, wanted)
    room, counts, count = np.int64(1), np.empty(wanted.size, np.uint32), np.uint64(0)
    for row in range(len(spans)):
        room += np.int64(spans[row, 1] - spans[row, 0])
    channels, neighbours = np.empty(room, np.uint32), np.empty(room, np.uint32)
    weights, columns, given = np.empty(room, np.float32), block.columns, block.weights
    for local in range(wanted.size):
        node, before = block.start + local, count
        own = labels[node] if labels.size else 0
        for row in range(ptr[local], ptr[local + 1]):
            channel = spans[row, 2]
            scale = np.float32(scales[channel])
            for entry in range(np.uint64(spans[row, 0]), np.uint64(spans[row, 1])):
                other = columns[entry]
                channels[count], neighbours[count] = channel, other
                weights[count] = scales[channel] * given[entry] if given.size else scale
                kept = labels[other] == own if labels.size else True
                if chance < 1 and kept:  # the same for a pair of nodes in either order
                    low, high = min(node, np.int64(other)), max(node, np.int64(other))
                    kept = uniform(draw(stream, low), high) < chance
                count += np.uint64(kept)
        counts[local] = count - before
    if 2 * count < room:
        return counts, channels[:count].copy(), neighbours[:count].copy(), weights[:count].copy()
    return counts, channels[:count], neighbours[:count], weights[:count]


@kernel
def select_columns(block: Block, flags: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
    """A block's arrays from `channel_ptr` on, with the flagged columns under their new `numbers`.

    Rows with fewer than two entries are left out: they add only to the diagonal of the square.
    """
    columns, size = block.columns, block.columns.size
    # Flags are counted along all entries at once, since a loop over each short row mispredicts.
    places, before, count = (
        np.empty(size + 1, np.uint32),
        np.empty(size + 1, np.uint32),
        np.uint64(0),
    )
    for entry in range(size):
        places[count], before[entry] = entry, count
        count += np.uint64(flags[columns[entry]])
    before[size] = count
    channel_ptr, rows = np.zeros_like(block.channel_ptr), np.uint64(0)
    row_nodes, row_ptr = np.empty_like(block.row_ptr), np.empty_like(block.row_ptr)
    alone, filled = np.zeros(np.int64(count) + 1, np.uint8), np.uint32(0)
    for slot in range(block.channels.size):
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            first = before[block.row_ptr[row]]
            length = np.uint32(before[block.row_ptr[row + np.uint32(1)]] - first)
            row_nodes[rows], row_ptr[rows], alone[first] = block.row_nodes[row], filled, length == 1
            rows, filled = rows + np.uint64(length > 1), np.uint32(filled + length * (length > 1))
        channel_ptr[slot + 1] = rows
    row_ptr[rows], at = filled, np.uint64(0)
    kept = np.empty(filled + 1, np.uint32)
    weights = np.empty(filled + 1 if block.weights.size else 0, block.weights.dtype)
    for index in range(count):
        kept[at] = numbers[columns[places[index]]]
        if weights.size:
            weights[at] = block.weights[places[index]]
        at += np.uint64(not alone[index])
    ends = row_ptr[: np.int64(rows) + 1].copy()
    return channel_ptr, row_nodes[:rows].copy(), ends, kept[:filled], weights[:filled]


@kernel
def sample_square(
    block: Block, scales: np.ndarray, chance: float, stream: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In each row, pair each neighbour with another drawn at random; keep a pair with `chance`."""
    columns, weights, room, count = block.columns, block.weights, block.columns.size, 0
    firsts, seconds = np.empty(room, np.uint32), np.empty(room, np.uint32)
    values = np.empty(room, np.float32)
    for slot, channel in enumerate(block.channels):
        scale = scales[channel]
        if scale == 0:
            continue
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            first, end = np.int64(block.row_ptr[row]), np.int64(block.row_ptr[row + 1])
            if end - first < 2:
                continue
            own_stream = draw(draw(stream, channel), block.row_nodes[row])
            factor = scale * (end - first) / weights[first:end].sum() if weights.size else scale
            for entry in range(first, end):
                bits = draw(own_stream, entry - first)
                high, low = np.int64(bits >> np.uint64(32)), np.int64(bits & np.uint64(2**32 - 1))
                other = entry + 1 + (high * (end - first - 1) >> 32)
                other -= (end - first) * (other >= end)
                firsts[count], seconds[count] = columns[entry], columns[other]
                values[count] = factor * weights[entry] * weights[other] if weights.size else factor
                count += int(low < chance * 2.0**32)
    return firsts[:count].copy(), seconds[:count].copy(), values[:count].copy()


@kernel
def place_pairs(
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray],
    ends: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Write pairs into a CSR matrix whose row i is filled up to ends[i]."""
    firsts, seconds, values = pairs
    for index in range(firsts.size):
        at = ends[firsts[index]]
        columns[at], weights[at] = seconds[index], values[index]
        ends[firsts[index]] = at + 1


@kernel
def add_occurrences(nodes: np.ndarray, counts: np.ndarray) -> None:
    for node in nodes:
        counts[node] += 1
