"""A block's share of a product with a block of vectors: n rows of float32 lanes.

Channel c stands for the matrix `scales[c]` times its weights; a scale of 0 skips it.
"""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.hashing import uniform
from dmlsbm.kernels.lanes import WIDTH, accumulate, load, prefetch, splat, store
from dmlsbm.kernels.layout import Block

_AHEAD = np.uint64(32)  # entries between asking for a row of x and using it
_RUN = 64


@kernel
def add_squares(
    block: Block,
    x: np.ndarray,
    y: np.ndarray,
    scales: np.ndarray,
    damping: np.ndarray,
    debias: bool,
    multiple: float,
    share: float,
) -> None:
    """y += multiple * Σ (RᵀR − D) x, for the block's rows R of each channel; D = diag(RᵀR).

    A row is one step i - k - j between each two of node k's neighbours. So add up the
    neighbours' rows of x, and give each neighbour that sum less its own part: the diagonal is
    never formed. With `damping`, row k counts 1 / (its degree + damping[channel]). Only a
    `share` of the rows take part, drawn in runs so that prefetching still pays.
    """
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    weighted, last = weights.size > 0, np.uint64(columns.size - 1)
    for slot, channel in enumerate(block.channels):
        scale = scales[channel]
        if scale == 0:
            continue
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            if share < 1 and uniform(block.start + 1, row // _RUN) >= share:
                continue
            first, end = np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])
            total, degree = splat(0), 0.0
            for entry in range(first, end):
                upcoming = columns[min(entry + _AHEAD, last)]
                prefetch(x, upcoming)
                prefetch(y, upcoming)
                if weighted:
                    degree += scale * weights[entry]
                    total = total + splat(scale * weights[entry]) * load(x, columns[entry])
                else:
                    total = total + load(x, columns[entry])
            if not weighted:
                degree = scale * np.int64(end - first)
            factor = multiple / (degree + damping[channel]) if damping.size else multiple
            if not weighted:
                factor *= scale * scale
            total, own = total * splat(factor), splat(factor * debias)
            for entry in range(first, end):
                node = columns[entry]
                if weighted:
                    weight = splat(scale * weights[entry])
                    accumulate(y, node, weight * (total - own * weight * load(x, node)))
                else:
                    accumulate(y, node, total - own * load(x, node))


@kernel
def add_layers(
    block: Block,
    x: np.ndarray,
    y: np.ndarray,
    scales: np.ndarray,
    mixers: np.ndarray,
    cores: np.ndarray,
) -> None:
    """For each channel's rows R: y += R x mixers[c], and cores[c] += xᵀ R x.

    `mixers` and `cores` are channels x k x the width of x. Empty `mixers` stand for the identity;
    an empty `y` or `cores` is not computed.
    """
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    weighted, last = weights.size > 0, np.uint64(columns.size - 1)
    lines = x.shape[1] // WIDTH
    gathered = np.empty(x.shape[1], np.float32)
    for slot, channel in enumerate(block.channels):
        scale = scales[channel]
        if scale == 0:
            continue
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            node = block.row_nodes[row]
            for line in range(lines):
                total = splat(0)
                for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                    prefetch(x, columns[min(entry + _AHEAD, last)] * lines + line)
                    weight = splat(scale * weights[entry] if weighted else scale)
                    total = total + weight * load(x, columns[entry] * lines + line)
                store(gathered, line, total)
                for a in range(cores.shape[1]):
                    at = (channel * cores.shape[1] + a) * lines + line
                    store(cores, at, load(cores, at) + splat(x[node, a]) * total)
            for line in range(lines if y.size else 0):
                total = splat(0) if mixers.size else load(gathered, line)
                for b in range(mixers.shape[1]):
                    at = (channel * mixers.shape[1] + b) * lines + line
                    total = total + splat(gathered[b]) * load(mixers, at)
                accumulate(y, node * lines + line, total)


@kernel
def place_rows(part: np.ndarray, nodes: np.ndarray, factors: np.ndarray, x: np.ndarray) -> None:
    """x[nodes] = part, each row times its node's factor if there are `factors`."""
    for row, node in enumerate(nodes):
        factor = factors[node] if factors.size else np.float32(1)
        for column in range(part.shape[1]):
            x[node, column] = factor * part[row, column]


@kernel
def collect_rows(y: np.ndarray, nodes: np.ndarray, part: np.ndarray) -> None:
    """part += y[nodes]."""
    for row, node in enumerate(nodes):
        for column in range(part.shape[1]):
            part[row, column] += y[node, column]
