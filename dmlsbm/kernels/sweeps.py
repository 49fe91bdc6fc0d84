"""Loops that look up a label for each entry. Labels fit in cache where panels do not.

`wanted` flags the block's nodes, from `start`, whose rows are to be visited.
"""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.hashing import uniform
from dmlsbm.kernels.lanes import WIDTH, load, splat, store
from dmlsbm.kernels.layout import Block

_NEGLIGIBLE = np.float32(-17)  # log of a probability too small to compute


@kernel
def wanted_rows(block: Block, slot: int, wanted: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The wanted rows of the block's `slot`-th channel, in the scratch array `rows`."""
    count, nodes, start = np.uint64(0), block.row_nodes, block.start
    for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
        rows[count] = row
        count += np.uint64(wanted[np.uint32(nodes[row] - start)])
    return rows[:count]


@kernel
def count_ties(block: Block, labels: np.ndarray, n_channels: int, k: int) -> np.ndarray:
    """counts[c, a, b]: the weight in channel c from group a to group b."""
    counts = np.zeros((n_channels, k, k))
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    whole = np.zeros((k, k), np.uint32)
    for slot, channel in enumerate(block.channels):
        whole[:] = 0
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            own = labels[block.row_nodes[row]]
            for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                if weights.size:
                    counts[channel, own, labels[columns[entry]]] += weights[entry]
                else:
                    whole[own, labels[columns[entry]]] += np.uint32(1)
        counts[channel] += whole
    return counts


@kernel
def count_changes(
    block: Block, old: np.ndarray, new: np.ndarray, n_channels: int, k: int
) -> np.ndarray:
    """Half of the change in `count_ties` from `old` to `new`; its mirror image is the rest."""
    changes = np.zeros((n_channels, k, k))
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    moved = old[block.start : block.stop] != new[block.start : block.stop]
    scratch = np.empty(moved.size + 1, np.uint32)
    for slot, channel in enumerate(block.channels):
        for row in wanted_rows(block, slot, moved, scratch):
            node = block.row_nodes[row]
            for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                other = columns[entry]
                weight = np.float64(weights[entry]) if weights.size else 1.0
                weight *= 1.0 if old[other] == new[other] else 0.5  # met from both ends
                changes[channel, old[node], old[other]] -= weight
                changes[channel, new[node], new[other]] += weight
    return changes


@kernel
def score_nodes(
    block: Block,
    wanted: np.ndarray,
    labels: np.ndarray,
    gains: np.ndarray,
    tables: np.ndarray,
    offsets: np.ndarray,
) -> np.ndarray:
    """Each wanted node's score for each candidate group.

    It is offsets[own label], plus gain * weight * tables[channel, neighbour's label] for each
    of the node's entries. The last axis of both is a whole number of lanes.
    """
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    lines = tables.shape[2] // WIDTH
    scores = np.empty((wanted.size, tables.shape[2]), np.float32)
    for local in range(wanted.size):
        for line in range(lines):
            own = labels[block.start + local]
            store(scores, local * lines + line, load(offsets, own * lines + line))
    scratch = np.empty(wanted.size + 1, np.uint32)
    for slot, channel in enumerate(block.channels):
        gain = gains[channel]
        if gain == 0:
            continue
        rows = wanted_rows(block, slot, wanted, scratch)
        for line in range(lines):
            base = channel * tables.shape[1] * lines + line
            for row in rows:
                total = splat(0)
                for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                    term = load(tables, base + labels[columns[entry]] * lines)
                    if weights.size:
                        total = total + splat(gain * weights[entry]) * term
                    else:
                        total = total + term
                at = (block.row_nodes[row] - block.start) * lines + line
                store(scores, at, load(scores, at) + total * splat(1.0 if weights.size else gain))
    return scores


@kernel
def choose(
    scores: np.ndarray, wanted: np.ndarray, k: int, sure: float, best: np.ndarray
) -> np.ndarray:
    """Turn the `k` log-scores of each wanted row into probabilities, and note its `best` group.

    Returns the rows whose other groups have a probability above `sure`.
    """
    unsure, count = np.empty(wanted.size + 1, np.int64), 0
    for row in range(wanted.size):
        if not wanted[row]:
            continue
        winner, top = 0, scores[row, 0]
        for group in range(1, k):
            winner = group if scores[row, group] > top else winner
            top = max(top, scores[row, group])
        total = 0.0
        for group in range(k):
            gap = scores[row, group] - top
            scores[row, group] = np.exp(gap) if gap > _NEGLIGIBLE else 0
            total += scores[row, group]
        for group in range(k):
            scores[row, group] /= total
        best[row], unsure[count] = winner, row
        count += total > 1 + sure
    return unsure[:count]


@kernel
def draw_groups(scores: np.ndarray, k: int, stream: int, start: int, drawn: np.ndarray) -> None:
    """Draw a group for each row, from node `start` on, by its `k` log-scores."""
    for row in range(drawn.size):
        top = scores[row, 0]
        for group in range(1, k):
            top = max(top, scores[row, group])
        total = np.float32(0)
        for group in range(k):
            gap = scores[row, group] - top
            total += np.exp(gap) if gap > _NEGLIGIBLE else np.float32(0)
            scores[row, group] = total
        luck, passed = total * uniform(stream, start + row), 0
        for group in range(k - 1):
            passed += scores[row, group] < luck
        drawn[row] = passed


@kernel
def profile_nodes(
    block: Block, wanted: np.ndarray, labels: np.ndarray, gains: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The wanted nodes' weight to each group in each channel, as (node, c * k + group, weight)."""
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    scratch, room = np.empty(wanted.size + 1, np.uint32), 0
    for slot in range(block.channels.size):
        for row in wanted_rows(block, slot, wanted, scratch):
            room += min(k, int(np.int64(row_ptr[row + 1] - row_ptr[row])))
    nodes, cells = np.empty(room + 1, np.uint32), np.empty(room + 1, np.uint32)
    values, sums, count = np.empty(room + 1, np.float32), np.zeros(k), 0
    for slot, channel in enumerate(block.channels):
        for row in wanted_rows(block, slot, wanted, scratch):
            for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                sums[labels[columns[entry]]] += weights[entry] if weights.size else 1.0
            for group in range(k):
                nodes[count], cells[count] = block.row_nodes[row], channel * k + group
                values[count], sums[group] = sums[group] * gains[channel], 0
                count += values[count] != 0
    return nodes[:count], cells[:count], values[:count]
