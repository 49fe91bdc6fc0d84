"""Loops over the paths of a block's nodes: paths[t, i] is node i's group at time t.

`channels[t]` lists the channels of time t. Scratch arrays have the nodes as their last axis, so
that the loops over it vectorise.
"""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.lanes import WIDTH, prefetch
from dmlsbm.kernels.layout import Block
from dmlsbm.kernels.sweeps import Terms, score_densely

_MISSED_EDGES = 8.0  # a silence in which so many edges were expected is an absence, not chance
_LINE = 4 * WIDTH  # bytes
_LEAST_LOG = np.float32(-30)


@kernel
def _rows(block: Block, channel: int, start: int, stop: int) -> Block:
    """The rows of nodes `start` to `stop` in one channel, as a block."""
    slot = np.searchsorted(block.channels, channel)
    first = last = np.int64(0)
    if slot < block.channels.size and block.channels[slot] == channel:
        base = np.int64(block.channel_ptr[slot])
        nodes = block.row_nodes[base : block.channel_ptr[slot + 1]]
        first, last = base + np.searchsorted(nodes, start), base + np.searchsorted(nodes, stop)
    return Block(
        start,
        stop,
        np.full(1, channel, np.uint32),
        np.array([0, last - first], np.uint32),
        block.row_nodes[first:last],
        block.row_ptr[first : last + 1],
        block.columns,
        block.weights,
    )


@kernel
def _cached(labels: np.ndarray, rows: Block) -> np.ndarray:
    """`labels`, asked for in order, which is faster than missing the cache at random."""
    if _LINE * np.int64(rows.row_ptr[-1] - rows.row_ptr[0]) > labels.nbytes:
        for line in range(labels.nbytes // _LINE):
            prefetch(labels, line)
    return labels


@kernel
def presence(
    block: Block, channels: np.ndarray, start: int, degrees: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """[t, i]: whether node start + i is present. Time t has `shares[t]` of all the edges."""
    times, size = len(channels), degrees.size
    present = np.zeros((times, size), np.bool_)
    for t in range(times):
        for channel in channels[t]:
            for node in _rows(block, channel, start, start + size).row_nodes:
                present[t, node - start] = degrees[node - start] > 0
    before, silent_since = np.append(0, np.cumsum(shares)), np.zeros(size, np.int64)
    for t in range(times + 1):
        for i in range(size):
            if t == times or present[t, i]:
                since, silent_since[i] = silent_since[i], t + 1
                if since < t and degrees[i] * (before[t] - before[since]) < _MISSED_EDGES:
                    present[since:t, i] = degrees[i] > 0
    return present


@kernel
def score_paths(
    block: Block,
    channels: np.ndarray,
    paths: np.ndarray,
    terms: Terms,
    votes: np.ndarray,
    loads: np.ndarray,
    exposure: np.ndarray,
    start: int,
) -> np.ndarray:
    """[t, a, i]: the log-likelihood of node start + i's edges at t if it is in a, less the best.

    It is the score of a sweep, less exposure[t, i] * loads[t, a].
    """
    (times, k), size = loads.shape, exposure.shape[1]
    scores = np.empty((times, k, size), np.float32)
    everyone, no_factors = np.ones(size, np.bool_), np.empty(0, np.float32)
    for t in range(times):
        now, top = scores[t], np.full(size, -np.inf, np.float32)
        for a in range(k):
            for i in range(size):
                now[a, i] = -exposure[t, i] * loads[t, a]
        for channel in channels[t]:
            rows = _rows(block, channel, start, start + size)
            sums = score_densely(rows, everyone, _cached(paths[t], rows), no_factors, terms, votes)
            for i in range(size):
                for a in range(k):
                    now[a, i] += sums[i, a]
        for a in range(k):
            for i in range(size):
                top[i] = max(top[i], now[a, i])
        for a in range(k):
            for i in range(size):
                now[a, i] = max(now[a, i] - top[i], _LEAST_LOG)
    return scores


@kernel
def forward_backward(
    likelihoods: np.ndarray, redraws: np.ndarray, present: np.ndarray, best: np.ndarray
) -> np.ndarray:
    """Write each node's most probable group at each time to `best`.

    At time t a node draws group b anew with the chance redraws[t, b], and otherwise stays; the
    first row adds up to 1. Returns the expected redraws[t, b] of the nodes present at t − 1 and t,
    and in a last column the number of those nodes.
    """
    times, k, size = likelihoods.shape
    forward, scales = np.empty_like(likelihoods), np.zeros((times, size), np.float32)
    before = np.zeros((k, size), np.float32)
    for t in range(times):
        now, scale, stay = (
            forward[t],
            scales[t],
            max(np.float32(1) - redraws[t].sum(), np.float32(0)),
        )
        for b in range(k):
            for i in range(size):
                now[b, i] = (stay * before[b, i] + redraws[t, b]) * likelihoods[t, b, i]
                scale[i] += now[b, i]
        for b in range(k):
            for i in range(size):
                now[b, i] /= scale[i]
        before = now

    counts, backward = np.zeros((times, k + 1)), np.ones((k, size), np.float32)
    for t in range(times - 1, -1, -1):
        top, winners = np.full(size, -1, np.float32), best[t]
        counted = (present[max(t - 1, 0)] & present[t]).astype(np.float32)
        redrawn, stay = (
            np.zeros(size, np.float32),
            max(np.float32(1) - redraws[t].sum(), np.float32(0)),
        )
        counts[t, k] = counted.sum()
        for b in range(k):
            total = np.float32(0)
            for i in range(size):
                chance = forward[t, b, i] * backward[b, i]
                winners[i] = b if chance > top[i] else winners[i]
                top[i] = max(top[i], chance)
                backward[b, i] *= likelihoods[t, b, i] / scales[t, i]
                redrawn[i] += redraws[t, b] * backward[b, i]
                total += counted[i] * backward[b, i]
            counts[t, b] = total * redraws[t, b]
        for b in range(k):
            for i in range(size):
                backward[b, i] = stay * backward[b, i] + redrawn[i]
    return counts[1:]


@kernel
def hold_absent(own: np.ndarray, present: np.ndarray) -> None:
    """An absent node stays in the group it was last in, or before that, is in its first."""
    held = np.zeros_like(own[0])
    for t in range(len(own) - 1, -1, -1):
        for i in range(held.size):
            held[i] = own[t, i] if present[t, i] else held[i]
    for t in range(len(own)):
        for i in range(held.size):
            own[t, i] = held[i] = own[t, i] if present[t, i] else held[i]
