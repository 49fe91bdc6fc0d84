"""Sums along a block's rows. With 0/1 ties they read the row pointers and no entry."""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.lanes import load, splat, store
from dmlsbm.kernels.layout import Block


@kernel
def weight_moments(block: Block, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's entries, negative entries, Σ|w| and Σw²; and which nodes have a used tie."""
    moments = np.zeros((used.size, 4))
    tied = np.zeros(block.stop - block.start, np.bool_)
    for slot, channel in enumerate(block.channels):
        if not used[channel]:
            continue
        first, end = block.channel_ptr[slot], block.channel_ptr[slot + 1]
        for node in block.row_nodes[first:end]:
            tied[np.uint32(node - block.start)] = True
        count = float(block.row_ptr[end] - block.row_ptr[first])
        negative, total, squares = (0.0, 0.0, 0.0) if block.weights.size else (0.0, count, count)
        weights = block.weights[block.row_ptr[first] : block.row_ptr[end]]
        for index in range(weights.size):
            weight = np.float64(weights[index])
            negative += weight < 0
            total += abs(weight)
            squares += weight * weight
        moments[channel] = count, negative, total, squares
    return moments, tied


@kernel
def row_strengths(block: Block, gains: np.ndarray) -> np.ndarray:
    """Each row's summed |weight|, times its channel's gain."""
    strengths = np.empty(block.row_nodes.size, np.float32)
    weights = block.weights
    for slot, channel in enumerate(block.channels):
        first, end = block.channel_ptr[slot], block.channel_ptr[slot + 1]
        ends, out, gain = block.row_ptr[first : end + 1], strengths[first:end], gains[channel]
        if not weights.size:
            for row in range(out.size):
                out[row] = np.int32(ends[row + 1] - ends[row]) * gain
            continue
        for row in range(out.size):
            total = 0.0
            for entry in range(np.uint64(ends[row]), np.uint64(ends[row + 1])):
                total += abs(weights[entry])
            out[row] = total * gain
    return strengths


@kernel
def node_strengths(
    block: Block, gains: np.ndarray, slots: np.ndarray, bins: np.ndarray, profiles: np.ndarray
) -> np.ndarray:
    """Each node's strength. Node start + i also gets profiles[slots[i], bins[c]] += that in c."""
    strengths, rows = np.zeros(block.stop - block.start), row_strengths(block, gains)
    for slot, channel in enumerate(block.channels):
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            local = np.uint32(block.row_nodes[row] - block.start)
            strengths[local] += rows[row]
            if slots[local] >= 0:
                profiles[slots[local], bins[channel]] += rows[row]
    return strengths.astype(np.float32)


@kernel
def add_degree_mixtures(
    block: Block, _: np.ndarray, y: np.ndarray, gains: np.ndarray, loadings: np.ndarray
) -> None:
    """y += (nodes x channels strengths) @ loadings, without forming the first."""
    rows, nodes = row_strengths(block, gains), block.row_nodes
    for slot, channel in enumerate(block.channels):
        loading = load(loadings, channel)
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            store(y, nodes[row], load(y, nodes[row]) + splat(rows[row]) * loading)
