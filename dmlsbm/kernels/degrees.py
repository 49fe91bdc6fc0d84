"""Sums along a block's rows. With 0/1 edges they read the row pointers and no entry."""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.lanes import accumulate, load, splat
from dmlsbm.kernels.layout import Block

_BIN_SHIFT = 16  # of a float32's bits, which leaves 128 bins an octave


@kernel
def weight_moments(block: Block, scales: np.ndarray, logs: bool) -> tuple[np.ndarray, np.ndarray]:
    """The columns of `WeightStatistics` for each channel, and which nodes have an edge."""
    moments = np.zeros((scales.size, 6))
    connected = np.zeros(block.stop - block.start, np.bool_)
    for slot, channel in enumerate(block.channels):
        scale = scales[channel]
        if scale == 0:
            continue
        first, end = block.channel_ptr[slot], block.channel_ptr[slot + 1]
        for node in block.row_nodes[first:end]:
            connected[np.uint32(node - block.start)] = True
        count = float(block.row_ptr[end] - block.row_ptr[first])
        if not block.weights.size:
            moments[channel] = count, 0.0, count * scale, count * scale * scale, 0.0, 1.0
            continue
        negative = total = squares = log_total = largest = 0.0
        for weight in block.weights[block.row_ptr[first] : block.row_ptr[end]]:
            size = abs(np.float64(weight))
            negative += weight < 0
            largest = max(largest, size)
            if logs:
                log_total += np.log(size)
            size *= scale
            total += size
            squares += size * size
        moments[channel] = count, negative, total, squares, log_total, largest
    return moments, connected


@kernel
def row_degrees(block: Block, scales: np.ndarray) -> np.ndarray:
    """Each row's summed |weight|, times its channel's scale factor."""
    degrees = np.empty(block.row_nodes.size, np.float32)
    weights = block.weights
    for slot, channel in enumerate(block.channels):
        first, end = block.channel_ptr[slot], block.channel_ptr[slot + 1]
        ends, out, scale = block.row_ptr[first : end + 1], degrees[first:end], scales[channel]
        if not weights.size:
            for row in range(out.size):
                out[row] = np.int32(ends[row + 1] - ends[row]) * scale
            continue
        for row in range(out.size):
            total = 0.0
            for entry in range(np.uint64(ends[row]), np.uint64(ends[row + 1])):
                total += abs(weights[entry])
            out[row] = total * scale
    return degrees


@kernel
def node_degrees(
    block: Block, rows: np.ndarray, slots: np.ndarray, bins: np.ndarray, profiles: np.ndarray
) -> np.ndarray:
    """Each node's sum of `rows`. Node start + i also adds to profiles[slots[i], bins[c]]."""
    degrees = np.zeros(block.stop - block.start)
    for slot, channel in enumerate(block.channels):
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            local = np.uint32(block.row_nodes[row] - block.start)
            degrees[local] += rows[row]
            if slots[local] >= 0:
                profiles[slots[local], bins[channel]] += rows[row]
    return degrees.astype(np.float32)


@kernel
def histograms(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each run of the positive float32 `values`, rows of: the run, a bin's mean, its count."""
    bins = values.view(np.uint32)
    n_bins = 2 ** (31 - _BIN_SHIFT)
    counts, sums = np.zeros(n_bins, np.uint32), np.zeros(n_bins)
    used, found = np.empty(n_bins + 1, np.uint32), 0
    table = np.empty((min(values.size, n_bins * bounds.size), 3))
    for run in range(bounds.size - 1):
        n_used = 0
        for index in range(np.uint64(bounds[run]), np.uint64(bounds[run + 1])):
            at = used[n_used] = bins[index] >> np.uint32(_BIN_SHIFT)
            n_used += counts[at] == 0
            counts[at] += 1
            sums[at] += values[index]
        for at in used[:n_used]:
            table[found] = float(run), sums[at] / counts[at], float(counts[at])
            found += sums[at] > 0
            counts[at] = sums[at] = 0
    return table[:found].copy()


@kernel
def add_degree_mixtures(
    block: Block, _: np.ndarray, y: np.ndarray, scales: np.ndarray, loadings: np.ndarray
) -> None:
    """y += (nodes x channels degrees) @ loadings, without forming the first."""
    rows, nodes = row_degrees(block, scales), block.row_nodes
    for slot, channel in enumerate(block.channels):
        loading = load(loadings, channel)
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            accumulate(y, nodes[row], splat(rows[row]) * loading)


@kernel
def has_many_neighbours(block: Block, scales: np.ndarray, count: int) -> np.ndarray:
    """Nodes that surely have `count` distinct neighbours: so many differ in a 6-bit hash."""
    bits = np.zeros(block.stop - block.start, np.uint64)
    missing, unsure = np.full(bits.size, count, np.int8), bits.size
    for slot, channel in enumerate(block.channels):
        if not (scales[channel] and unsure):
            continue
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            local = np.uint32(block.row_nodes[row] - block.start)
            seen, left, first = bits[local], missing[local], np.uint64(block.row_ptr[row])
            if left > 0:
                for entry in range(
                    first, min(np.uint64(block.row_ptr[row + 1]), first + np.uint64(64))
                ):
                    mixed = np.uint64(block.columns[entry]) * np.uint64(0x9E3779B97F4A7C15)
                    bit = np.uint64(1) << (mixed >> np.uint64(58))
                    left -= (seen & bit) == 0
                    seen |= bit
                bits[local], missing[local] = seen, left
                unsure -= left <= 0
    return missing <= 0
