"""Scoring each node for each group, by the labels of its neighbours. See `engine.sweeps.Scores`.

`wanted` flags the block's nodes, from `start`. A neighbour with the label k is in no group.
"""

from typing import NamedTuple

import numpy as np

from dmlsbm.compiler import kernel, lean_subroutine
from dmlsbm.kernels.hashing import uniform
from dmlsbm.kernels.lanes import WIDTH, accumulate, load, splat, store
from dmlsbm.kernels.layout import Block
from dmlsbm.kernels.rows import rows_by_node, wanted_rows

_NEGLIGIBLE = np.float32(-14)  # the log of a probability of about 10⁻⁶
MOST_ALTERNATIVES = 64  # probabilities kept for a node


class Terms(NamedTuple):
    """The parts of a score other than the votes. The last axis is a whole number of lanes."""

    scales: np.ndarray
    slots: np.ndarray  # each channel's table of votes
    offsets: np.ndarray  # a row for each own label, or one for all
    per_edge: np.ndarray  # a row for each channel, or one for all, or none
    timing: np.ndarray  # a row for each channel, or none


class Choices(NamedTuple):
    """What a sweep writes for a block's nodes."""

    labels: np.ndarray
    uncertainty: np.ndarray  # 1 less the probability of the likeliest group
    ptr: np.ndarray  # node i's alternatives end at ptr[i + 1]; empty if none are wanted
    groups: np.ndarray
    probabilities: np.ndarray


@kernel
def score_densely(
    block: Block,
    wanted: np.ndarray,
    labels: np.ndarray,
    factors: np.ndarray,
    terms: Terms,
    votes: np.ndarray,
) -> np.ndarray:
    """Each wanted node's scores, from votes[slot, neighbour's label, candidate]."""
    columns, weights, row_ptr = block.columns, block.weights, block.row_ptr
    k, lines = votes.shape[1] - 1, votes.shape[2] // WIDTH
    scores = np.empty((wanted.size, votes.shape[2]), np.float32)
    for local in range(wanted.size):
        own = labels[block.start + local] if len(terms.offsets) > 1 else 0
        for line in range(lines):
            store(scores, local * lines + line, load(terms.offsets, own * lines + line))
    scratch, per_edge, timing = np.empty(wanted.size + 1, np.uint32), terms.per_edge, terms.timing
    for slot, channel in enumerate(block.channels):
        scale = terms.scales[channel]
        if scale == 0:
            continue
        rows = wanted_rows(block, slot, wanted, scratch)
        for line in range(lines):
            base = terms.slots[channel] * votes.shape[1] * lines + line
            for row in rows:
                total = splat(0)
                for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                    term = load(votes, base + labels[columns[entry]] * lines)
                    if weights.size:
                        total = total + splat(scale * weights[entry]) * term
                    else:
                        total = total + term
                at = (block.row_nodes[row] - block.start) * lines + line
                accumulate(scores, at, total * splat(1.0 if weights.size else scale))
        for row in rows[: rows.size if per_edge.size else 0]:
            node, degree = block.row_nodes[row], 0.0
            for entry in range(np.uint64(row_ptr[row]), np.uint64(row_ptr[row + 1])):
                degree += (labels[columns[entry]] < k) * (weights[entry] if weights.size else 1.0)
            for line in range(lines):
                term = load(per_edge, channel * lines + line)
                if timing.size:
                    term = term + splat(factors[node]) * load(timing, channel * lines + line)
                accumulate(
                    scores, (node - block.start) * lines + line, splat(scale * degree) * term
                )
    return scores


@kernel
def choose_densely(
    scores: np.ndarray, wanted: np.ndarray, k: int, stream: int, start: int, out: Choices
) -> None:
    groups, row, kept = np.empty(k, np.uint32), np.empty(k, np.float32), np.int64(0)
    for group in range(k):
        groups[group] = group
    for local in range(wanted.size):
        if wanted[local]:
            best, top, second = 0, np.float32(-np.inf), np.float32(-np.inf)
            for group in range(k):
                row[group] = scores[local, group]
                best = group if row[group] > top else best
                top, second = max(top, row[group]), max(second, min(top, row[group]))
            out.labels[local] = best
            if second - top > _NEGLIGIBLE:
                kept = _weigh(row, k, groups, top, stream, start, local, out, kept)
        if out.ptr.size:
            out.ptr[local + 1] = kept


@kernel
def choose_sparsely(
    block: Block,
    wanted: np.ndarray,
    labels: np.ndarray,
    factors: np.ndarray,
    terms: Terms,
    votes: tuple[np.ndarray, np.ndarray, np.ndarray],
    k: int,
    stream: int,
    out: Choices,
) -> None:
    """Choose among a node's own group and those that its edges vote for.

    `votes` is a CSR matrix with a row for each slot and neighbour's label.
    """
    (vote_ptr, candidates, values), per_edge, timing = votes, terms.per_edge, terms.timing
    columns, weights, offsets = block.columns, block.weights, terms.offsets[0]
    ptr, spans = rows_by_node(block, terms.scales, wanted)
    totals, met = np.zeros(k, np.float32), np.zeros(k, np.bool_)
    groups, scores = np.empty(k + 1, np.uint32), np.empty(k, np.float32)
    by_channel, one = len(per_edge) > 1 or timing.size > 0, np.uint64(1)
    degrees, kept = np.empty(terms.scales.size, np.float32), np.int64(0)
    # With a label for every entry at hand, no sum below waits for memory.
    others = np.empty(columns.size, labels.dtype)
    if 2 * len(spans) > block.row_nodes.size:
        for entry in range(columns.size):
            others[entry] = labels[columns[entry]]
    else:
        for row in range(len(spans)):
            for entry in range(np.uint64(spans[row, 0]), np.uint64(spans[row, 1])):
                others[entry] = labels[columns[entry]]
    for local in range(wanted.size):
        own, count = labels[block.start + local], np.uint64(0)
        if wanted[local] and own < k:
            groups[0], met[own], count = own, True, one
        first, n_rows, degree = np.uint64(ptr[local]), np.uint64(ptr[local + 1] - ptr[local]), 0.0
        for row in range(n_rows):
            channel, in_row = spans[first + row, 2], np.float32(0)
            base, scale = np.uint64(terms.slots[channel] * (k + 1)), terms.scales[channel]
            for entry in range(np.uint64(spans[first + row, 0]), np.uint64(spans[first + row, 1])):
                other = others[entry]
                weight = np.float32(scale * weights[entry] if weights.size else scale)
                in_row += weight if other < k else np.float32(0)
                vote, end = np.uint64(vote_ptr[base + other]), vote_ptr[base + other + one]
                while vote < end:
                    group = groups[count] = candidates[vote]
                    count += np.uint64(not met[group])
                    met[group] = True
                    totals[group] += weight * values[vote]
                    vote += one
            degrees[row] = in_row
            degree += float(in_row)
        best, top, second = np.int64(0), np.float32(-np.inf), np.float32(-np.inf)
        for at in range(count):
            group = groups[at]
            score = totals[group] + offsets[group]
            totals[group], met[group] = 0, False
            if not by_channel:
                score += np.float32(degree) * per_edge[0, group]
            for row in range(n_rows * np.uint64(by_channel)):
                term = per_edge[spans[first + row, 2], group]
                if timing.size:
                    term += factors[block.start + local] * timing[spans[first + row, 2], group]
                score += degrees[row] * term
            scores[at], best = score, np.int64(at) if score > top else best
            top, second = max(top, score), max(second, min(top, score))
        if count:
            out.labels[local] = groups[best]
            if second - top > _NEGLIGIBLE:
                size = np.int64(count)
                kept = _weigh(scores, size, groups, top, stream, block.start, local, out, kept)
        if out.ptr.size:
            out.ptr[local + 1] = kept


@lean_subroutine
def _exp(x: np.float32) -> np.float32:
    """To four digits or more, from `_NEGLIGIBLE` to 0. Unlike the C library's, it vectorises."""
    one, t = np.float32(1), x * np.float32(1 / 64)
    value = one + t * (
        one + t * (np.float32(0.5) + t * (np.float32(1 / 6) + t * np.float32(1 / 24)))
    )
    for _ in range(6):
        value *= value
    return value


@lean_subroutine
def _weigh(
    scores: np.ndarray,
    count: int,
    groups: np.ndarray,
    top: float,
    stream: int,
    start: int,
    local: int,
    out: Choices,
    kept: int,
) -> int:
    """Note an uncertain node's posterior, and with a `stream` above 0 draw its label from that."""
    total, likely = np.float32(0), 0
    for at in range(count):
        gap = scores[at] - top
        scores[at] = _exp(max(gap, _NEGLIGIBLE)) * np.float32(gap > _NEGLIGIBLE)
        total += scores[at]
        likely += gap > _NEGLIGIBLE
    out.uncertainty[local] = 1 - 1 / total
    if stream:
        luck, at = total * uniform(stream, start + local) - scores[0], 0
        while luck > 0 and at + 1 < count:
            at += 1
            luck -= scores[at]
        out.labels[local] = groups[at]
    least = 0.0 if likely <= MOST_ALTERNATIVES else min(total / MOST_ALTERNATIVES, 0.999)
    for at in range(count if out.ptr.size else 0):
        if scores[at] > least and kept < (local + 1) * MOST_ALTERNATIVES:
            out.groups[kept], out.probabilities[kept] = groups[at], scores[at] / total
            kept += 1
    return kept


@kernel
def has_labelled_neighbour(
    block: Block, wanted: np.ndarray, labels: np.ndarray, scales: np.ndarray, k: int
) -> np.ndarray:
    waiting, scratch = wanted.copy(), np.empty(wanted.size + 1, np.uint32)
    for slot, channel in enumerate(block.channels):
        if scales[channel]:
            for row in wanted_rows(block, slot, waiting, scratch):
                found = False
                for entry in range(block.row_ptr[row], block.row_ptr[row + 1]):
                    found |= labels[block.columns[entry]] < k
                waiting[block.row_nodes[row] - block.start] = not found
    for local in range(wanted.size):
        waiting[local] = wanted[local] and not waiting[local]
    return waiting
