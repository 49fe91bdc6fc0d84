"""Loops over the paths of a block's nodes: paths[t, i] is node i's group at time t.

`channels[t]` lists the channels of time t, and `gains` has the same shape. Scratch arrays have
the nodes as their last axis, so that the loops over it vectorise.
"""

import numpy as np

from dmlsbm.compiler import kernel
from dmlsbm.kernels.degrees import row_strengths
from dmlsbm.kernels.lanes import WIDTH, prefetch
from dmlsbm.kernels.layout import Block
from dmlsbm.kernels.sweeps import count_ties, score_nodes

_MISSED_TIES = 8.0  # a silence in which so many ties were due is an absence, not chance
_LINE = 4 * WIDTH  # bytes
_LEAST_LOG = np.float32(-30)


@kernel
def _rows(block: Block, channel: int, start: int, stop: int) -> Block:
    """The rows of nodes `start` to `stop` in one channel, as channel 0 of a block."""
    slot = np.searchsorted(block.channels, channel)
    first = last = np.int64(0)
    if slot < block.channels.size and block.channels[slot] == channel:
        base = np.int64(block.channel_ptr[slot])
        nodes = block.row_nodes[base : block.channel_ptr[slot + 1]]
        first, last = base + np.searchsorted(nodes, start), base + np.searchsorted(nodes, stop)
    return Block(
        start,
        stop,
        np.zeros(1, np.uint32),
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
def count_path_ties(block: Block, channels: np.ndarray, paths: np.ndarray, k: int) -> np.ndarray:
    """[t, kind, a, b]: the weight from group a to group b."""
    counts = np.empty((*channels.shape, k, k))
    for t in range(channels.shape[0]):
        for kind in range(channels.shape[1]):
            rows = _rows(block, channels[t, kind], block.start, block.stop)
            counts[t, kind] = count_ties(rows, _cached(paths[t], rows), 1, k)[0]
    return counts


@kernel
def channel_strengths(
    block: Block, channels: np.ndarray, gains: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """[t, kind, i]: the strength of node start + i."""
    strengths = np.zeros((*channels.shape, stop - start), np.float32)
    for t in range(channels.shape[0]):
        for kind in range(channels.shape[1]):
            rows, out = _rows(block, channels[t, kind], start, stop), strengths[t, kind]
            for row, strength in enumerate(row_strengths(rows, gains[t, kind:])):
                out[np.uint32(rows.row_nodes[row] - start)] = strength
    return strengths


@kernel
def attendance(
    strengths: np.ndarray, own: np.ndarray, degrees: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """When each node is present, and its activity then against `degrees[t, a]`, its groups'."""
    times, size = own.shape
    present, activity = np.zeros((times, size), np.bool_), np.zeros(size, np.float32)
    for t in range(times):
        for kind in range(strengths.shape[1]):
            for i in range(size):
                present[t, i] |= strengths[t, kind, i] > 0
                activity[i] += strengths[t, kind, i]
    usual = np.append(0, np.cumsum(degrees.sum(axis=1)))
    usual /= usual[-1]
    silent_since, due = np.zeros(size, np.int64), np.zeros(size, np.float32)
    for t in range(times + 1):
        for i in range(size):
            if t == times or present[t, i]:
                since, silent_since[i] = silent_since[i], t + 1
                if since < t and activity[i] * (usual[t] - usual[since]) < _MISSED_TIES:
                    present[since:t, i] = activity[i] > 0
    for t in range(times):
        for i in range(size):
            due[i] += degrees[t, own[t, i]] * present[t, i]
    return present, activity / np.maximum(due, np.float32(1e-20))


@kernel
def survey_nodes(
    strengths: np.ndarray,
    own: np.ndarray,
    present: np.ndarray,
    activity: np.ndarray,
    degrees: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three tallies of some nodes, whose groups have the mean strengths `degrees[t, kind, a]`.

    moves[t, a, b] went from a to b by time t. members[:, t, a] are those present, by number and
    by activity. strays[0] is how far strengths in single layers are from what activity explains,
    and strays[1] how far their totals are from the groups': each as squares, seen and expected.
    """
    times, kinds, k = degrees.shape
    moves, members, strays = np.zeros((times, k, k)), np.zeros((2, times, k)), np.zeros((2, 2))
    for t in range(times):
        before, now = own[max(t - 1, 0)], own[t]
        for i in range(activity.size):
            moves[t, before[i], now[i]] += activity[i] > 0
            members[0, t, now[i]] += present[t, i]
            members[1, t, now[i]] += present[t, i] * activity[i]
        for kind in range(kinds):
            squares = expected = np.float32(0)
            for i in range(activity.size):
                due = degrees[t, kind, now[i]] * activity[i]
                weight = np.float32(present[t, i]) / (due + np.float32(1))
                squares += weight * (strengths[t, kind, i] - due) ** 2
                expected += weight * due
            strays[0, 0] += squares
            strays[0, 1] += expected
    totals = strengths.sum(axis=0).sum(axis=0)
    for node in np.flatnonzero(activity):
        strength, due = totals[node], totals[node] / activity[node]
        strays[1, 0] += (strength - due) ** 2 / (due + 1)
        strays[1, 1] += due / (due + 1)
    return moves, members, strays


@kernel
def score_paths(
    block: Block,
    channels: np.ndarray,
    gains: np.ndarray,
    paths: np.ndarray,
    tables: np.ndarray,
    loads: np.ndarray,
    exposure: np.ndarray,
    start: int,
) -> np.ndarray:
    """[t, a, i]: the log-likelihood of node start + i's ties at t if it is in a, less the best.

    Each tie adds tables[t, kind, neighbour's group, a], and exposure[t, i] * loads[t, a] is due.
    """
    (times, k), size = loads.shape, exposure.shape[1]
    scores = np.empty((times, k, size), np.float32)
    everyone, zeros = np.ones(size, np.bool_), np.zeros(tables.shape[2:], np.float32)
    for t in range(times):
        now, top = scores[t], np.full(size, -np.inf, np.float32)
        for a in range(k):
            for i in range(size):
                now[a, i] = -exposure[t, i] * loads[t, a]
        for kind in range(channels.shape[1]):
            rows = _rows(block, channels[t, kind], start, start + size)
            labels = _cached(paths[t], rows)
            sums = score_nodes(rows, everyone, labels, gains[t, kind:], tables[t, kind:], zeros)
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
    likelihoods: np.ndarray, transitions: np.ndarray, present: np.ndarray, best: np.ndarray
) -> np.ndarray:
    """Write each node's most probable group at each time to `best`; return the expected moves.

    transitions[t, a, b] is the chance of going from a to b at time t; every row of the first is
    the groups' shares. Only nodes present at both times count among the moves.
    """
    times, k, size = likelihoods.shape
    forward, scales = np.zeros_like(likelihoods), np.zeros((times, size), np.float32)
    before = np.full((k, size), 1 / k, np.float32)
    for t in range(times):
        now, scale = forward[t], scales[t]
        for b in range(k):
            for a in range(k):
                _add_multiple(now[b], transitions[t, a, b], before[a])
            for i in range(size):
                now[b, i] *= likelihoods[t, b, i]
                scale[i] += now[b, i]
        for b in range(k):
            for i in range(size):
                now[b, i] /= scale[i]
        before = now

    moves, backward = np.zeros((times, k, k)), np.ones((k, size), np.float32)
    ahead, counted = np.empty_like(backward), np.empty(size, np.float32)
    for t in range(times - 1, -1, -1):
        top, winners = np.full(size, -1, np.float32), best[t]
        for b in range(k):
            for i in range(size):
                chance = forward[t, b, i] * backward[b, i]
                winners[i] = b if chance > top[i] else winners[i]
                top[i] = max(top[i], chance)
                ahead[b, i] = likelihoods[t, b, i] * backward[b, i] / scales[t, i]
        backward[:] = 0
        for a in range(k if t else 0):
            for i in range(size):
                counted[i] = forward[t - 1, a, i] * np.float32(present[t - 1, i] & present[t, i])
            for b in range(k):
                _add_multiple(backward[a], transitions[t, a, b], ahead[b])
                total = np.float32(0)
                for i in range(size):
                    total += counted[i] * ahead[b, i]
                moves[t, a, b] = total * transitions[t, a, b]
    return moves[1:]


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


@kernel
def _add_multiple(total: np.ndarray, factor: float, terms: np.ndarray) -> None:
    for i in range(total.size):
        total[i] += factor * terms[i]
