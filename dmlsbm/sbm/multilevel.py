"""Louvain's local moves and coarsening, which find many small groups at a cost that does not grow
with their number (Blondel, Guillaume, Lambiotte and Lefebvre 2008)."""

import threading
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from dmlsbm.compiler import kernel
from dmlsbm.engine.samples import Adjacency
from dmlsbm.engine.threads import concatenated, thread_count, thread_map, thread_ranges
from dmlsbm.labels import members_of

_SWEEPS, _SETTLED = 10, 0.02
_RUNS = 4096  # nodes are visited in this many runs of consecutive ones, which the cache favours
# Among many nodes a batch of the runs moves at once, so that any number of threads can share it.
_BATCHES, _MANY = 12, 2**16
_SURE = 3  # a node with so many times the weight in its group as in any other is not asked again


class _Graph(NamedTuple):
    """It has no loops, but its degrees count them."""

    ptr: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    degrees: np.ndarray


def multilevel(
    edges: Adjacency, resolution: float, seed: int
) -> Iterator[tuple[np.ndarray, float]]:
    """Coarser and coarser labels, each with its log-likelihood as a planted partition of `edges`.

    The resolution halves from each level to the next, down to 1.
    """
    rng, labels = np.random.default_rng(seed), None
    degrees = np.empty(edges.ptr.size - 1)
    thread_ranges(partial(_add_weights, edges.ptr, edges.weights, degrees), np.diff(edges.ptr))
    graph, loops = _Graph(*edges[:3], degrees), np.zeros(degrees.size)
    while True:
        groups = _local_moves(graph, resolution, rng)
        numbers = np.cumsum(np.bincount(groups) > 0, dtype=np.uint32) - 1
        groups, k = numbers[groups], int(numbers[-1]) + 1
        if k == groups.size and resolution == 1:
            return
        labels = groups if labels is None else groups[labels]
        resolution = max(resolution / 2, 1)
        graph, inside = _coarsened(graph, groups, k)
        loops, total = np.bincount(groups, loops) + inside, max(graph.degrees.sum(), 1e-30)
        observed, expected = (
            np.append(x, max(total - x.sum(), 0)) for x in (loops, graph.degrees**2 / total)
        )
        yield labels, float(xlogy(observed, observed / np.maximum(expected, 1e-30)).sum() / 2)


def _local_moves(graph: _Graph, resolution: float, rng: np.random.Generator) -> np.ndarray:
    """From singletons, move each node to the group that most raises the modularity."""
    n, at_once = graph.degrees.size, graph.degrees.size > _MANY
    bounds = np.linspace(0, n, min(n, _RUNS) + 1).astype(np.int64)
    runs = np.column_stack([bounds[:-1], bounds[1:]])[rng.permutation(bounds.size - 1)]
    labels, volumes = np.arange(n, dtype=np.uint32), graph.degrees.copy()
    chosen, sure = labels.copy(), np.zeros(n, bool)
    state = resolution / max(volumes.sum(), 1e-30), labels, volumes, chosen, sure
    batches = np.array_split(runs, _BATCHES if at_once else 1)
    totals = _Scratch(n)

    def choose(part: np.ndarray) -> int:
        return _choose(graph, part, *state, totals.array, not at_once)

    for _ in range(_SWEEPS):
        moved = 0
        for batch in batches:
            parts = np.array_split(batch, min(thread_count(), len(batch)) if at_once else 1)
            moved += sum(thread_map(choose, parts))
            _apply(batch, graph.degrees, labels, volumes, chosen)
        if moved < _SETTLED * n:
            break
    return labels


class _Scratch(threading.local):
    """An array of zeros for each thread."""

    def __init__(self, size: int) -> None:
        self.array = np.zeros(size, np.float32)


def _coarsened(graph: _Graph, groups: np.ndarray, k: int) -> tuple[_Graph, np.ndarray]:
    """The graph between the groups, and the weight inside each."""
    costs = np.bincount(groups, np.diff(graph.ptr))
    parts = thread_ranges(partial(_quotient, graph, groups, *members_of(groups, k)), 4 * costs)
    counts, neighbours, weights, inside = concatenated(parts)
    ptr = np.append(0, np.cumsum(counts))
    return _Graph(ptr, neighbours, weights, np.bincount(groups, graph.degrees)), inside


@kernel
def _add_weights(
    ptr: np.ndarray, weights: np.ndarray, degrees: np.ndarray, first: int, end: int
) -> None:
    for node in range(first, end):
        total = 0.0
        for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + 1])):
            total += weights[entry]
        degrees[node] = total


@kernel
def _choose(
    graph: _Graph,
    runs: np.ndarray,
    unit: float,
    labels: np.ndarray,
    volumes: np.ndarray,
    chosen: np.ndarray,
    sure: np.ndarray,
    totals: np.ndarray,
    in_turn: bool,
) -> int:
    """Note each node's best group, and if they move `in_turn`, move it. Returns how many would."""
    ptr, neighbours, weights, degrees = graph
    met, moved, one = (
        np.empty(neighbours.size // max(labels.size, 1) + 1, np.uint32),
        0,
        np.uint64(1),
    )
    for run in range(len(runs)):
        for node in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
            if sure[node]:
                continue
            first, size = np.uint64(ptr[node]), np.uint64(ptr[node + one] - ptr[node])
            if size > met.size:
                met = np.empty(2 * np.int64(size), np.uint32)
            # Apart from the sums, so that the processor waits for many labels at a time.
            for at in range(size):
                met[at] = labels[neighbours[first + at]]
            count = np.uint64(0)
            for at in range(size):
                group = met[count] = met[at]
                count += np.uint64(totals[group] == 0)
                totals[group] += weights[first + at]
            own, penalty = labels[node], unit * degrees[node]
            inside, rival = totals[own], np.float32(0)
            best, top, totals[own] = own, inside - penalty * (volumes[own] - degrees[node]), 0
            for at in range(count):
                group = met[at]
                total, totals[group] = totals[group], 0
                rival = max(rival, total)
                if total > top:
                    gain = total - penalty * volumes[group]
                    best, top = group if gain > top else best, max(gain, top)
            chosen[node], sure[node] = best, top > _SURE * rival and inside > 0
            moved += best != own
            if in_turn:
                volumes[own] -= degrees[node]
                volumes[best] += degrees[node]
                labels[node] = best
    return moved


@kernel
def _apply(
    runs: np.ndarray,
    degrees: np.ndarray,
    labels: np.ndarray,
    volumes: np.ndarray,
    chosen: np.ndarray,
) -> None:
    for run in range(len(runs)):
        for node in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
            if labels[node] != chosen[node]:
                volumes[labels[node]] -= degrees[node]
                volumes[chosen[node]] += degrees[node]
                labels[node] = chosen[node]


@kernel
def _quotient(
    graph: _Graph,
    labels: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    first: int,
    end: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For some groups: how many partners each has, those, their weights, and the weight inside."""
    (ptr, neighbours, weights, _), room = graph, 0
    for node in members[starts[first] : starts[end]]:
        room += ptr[node + 1] - ptr[node]
    room = min(room, (end - first) * starts.size) + 1
    partners, sums = np.empty(room, np.uint32), np.empty(room, np.float32)
    counts, inside, totals = (
        np.empty(end - first, np.int64),
        np.empty(end - first),
        np.zeros(starts.size),
    )
    count = np.uint64(0)
    for group in range(first, end):
        before, totals[group] = count, 1  # so that it is not listed as its own partner
        for node in members[starts[group] : starts[group + 1]]:
            for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + 1])):
                partner = partners[count] = labels[neighbours[entry]]
                count += np.uint64(totals[partner] == 0)
                totals[partner] += weights[entry]
        counts[group - first], inside[group - first] = count - before, totals[group] - 1
        totals[group] = 0
        for at in range(before, count):
            sums[at], totals[partners[at]] = totals[partners[at]], 0
    return counts, partners[:count], sums[:count], inside
