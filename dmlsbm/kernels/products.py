"""A block's share of a matrix product with a panel: n rows of float32 lanes.

Channel c stands for the matrix `gains[c]` times its weights; a gain of 0 skips it.
"""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.lanes import WIDTH, load, prefetch, splat, store
from dmlsbm.kernels.layout import Block

_AHEAD = np.uint64(32)  # entries between asking for a panel row and using it


@kernel
def add_squares(
    block: Block,
    x: np.ndarray,
    y: np.ndarray,
    gains: np.ndarray,
    damping: np.ndarray,
    debias: bool,
) -> None:
    """y += Σ (RᵀR − D) x, for the block's rows R of each channel. D is the diagonal of RᵀR.

    A row is one step i - k - j between each two of node k's neighbours. So add up the
    neighbours' panel rows, and give each neighbour that sum less its own part: the diagonal is
    never formed. With `damping`, row k counts 1 / (its strength + damping[channel]).
    """
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    weighted, last = weights.size > 0, np.uint64(columns.size - 1)
    for slot, channel in enumerate(block.channels):
        gain = gains[channel]
        if gain == 0:
            continue
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            first, end = np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])
            total, strength = splat(0), 0.0
            for entry in range(first, end):
                upcoming = columns[min(entry + _AHEAD, last)]
                prefetch(x, upcoming)
                prefetch(y, upcoming)
                if weighted:
                    strength += gain * weights[entry]
                    total = total + splat(gain * weights[entry]) * load(x, columns[entry])
                else:
                    total = total + load(x, columns[entry])
            if not weighted:
                strength = gain * np.int64(end - first)
            factor = 1 / (strength + damping[channel]) if damping.size else 1.0
            if not weighted:
                factor *= gain * gain
            total, own = total * splat(factor), splat(factor * debias)
            for entry in range(first, end):
                node = columns[entry]
                if weighted:
                    weight = splat(gain * weights[entry])
                    store(y, node, load(y, node) + weight * (total - own * weight * load(x, node)))
                else:
                    store(y, node, load(y, node) + (total - own * load(x, node)))


@kernel
def add_layers(
    block: Block,
    x: np.ndarray,
    y: np.ndarray,
    gains: np.ndarray,
    mixers: np.ndarray,
    cores: np.ndarray,
) -> None:
    """For each channel's rows R: y += R x mixers[c], and cores[c] += xᵀ R x.

    `mixers` and `cores` are channels x k x panel width. Empty `mixers` stand for the identity;
    an empty `y` or `cores` is not computed.
    """
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    weighted, last = weights.size > 0, np.uint64(columns.size - 1)
    lines = x.shape[1] // WIDTH
    gathered = np.empty(x.shape[1], np.float32)
    for slot, channel in enumerate(block.channels):
        gain = gains[channel]
        if gain == 0:
            continue
        for row in range(block.channel_ptr[slot], block.channel_ptr[slot + 1]):
            node = block.row_nodes[row]
            for line in range(lines):
                total = splat(0)
                for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                    prefetch(x, columns[min(entry + _AHEAD, last)] * lines + line)
                    weight = splat(gain * weights[entry] if weighted else gain)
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
                store(y, node * lines + line, load(y, node * lines + line) + total)


@kernel
def place_rows(part: np.ndarray, nodes: np.ndarray, scale: np.ndarray, panel: np.ndarray) -> None:
    """panel[nodes] = part, each row times its node's `scale` if there is one."""
    for row, node in enumerate(nodes):
        factor = scale[node] if scale.size else np.float32(1)
        for column in range(part.shape[1]):
            panel[node, column] = factor * part[row, column]


@kernel
def collect_rows(panel: np.ndarray, nodes: np.ndarray, scale: np.ndarray, part: np.ndarray) -> None:
    """part += panel[nodes], each row times its node's `scale` if there is one."""
    for row, node in enumerate(nodes):
        factor = scale[node] if scale.size else np.float32(1)
        for column in range(part.shape[1]):
            part[row, column] += factor * panel[node, column]
