"""Louvain's local moves and coarsening, which find many small groups at a cost that does not grow
with their number (Blondel, Guillaume, Lambiotte and Lefebvre 2008)."""

from collections.abc import Iterator

import numpy as np
from scipy.special import xlogy

from dmlsbm.compiler import kernel
from dmlsbm.engine.samples import Adjacency

_SWEEPS, _SETTLED = 10, 0.02
_RUNS = 4096  # nodes are visited in this many runs of consecutive ones, which the cache favours


def multilevel(
    graph: Adjacency, resolution: float, seed: int
) -> Iterator[tuple[np.ndarray, float]]:
    """Coarser and coarser labels, each with its log-likelihood as a planted partition of `graph`.

    The resolution halves from each level to the next, down to 1.
    """
    rng, (ptr, neighbours, weights, _) = np.random.default_rng(seed), graph
    labels = np.arange(ptr.size - 1)
    while True:
        count = ptr.size - 1
        runs = rng.permutation(min(count, _RUNS))
        groups = _move_nodes(ptr, neighbours, weights, resolution, runs)
        groups = (np.cumsum(np.bincount(groups) > 0) - 1).astype(np.uint32)[groups]
        if groups.max() + 1 == count and resolution == 1:
            return
        labels = groups[labels]
        resolution = max(resolution / 2, 1)
        members = np.argsort(groups, kind="stable")
        ptr, neighbours, weights, inside, volumes = _quotient(
            ptr, neighbours, weights, groups, members
        )
        chance = volumes**2 / max(volumes.sum(), 1e-30)
        observed, expected = (
            np.append(x, max(volumes.sum() - x.sum(), 0)) for x in (inside, chance)
        )
        gain = xlogy(observed, observed / np.maximum(expected, 1e-30)).sum() / 2
        yield labels, float(gain)


@kernel
def _move_nodes(
    ptr: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    resolution: float,
    runs: np.ndarray,
) -> np.ndarray:
    """From singletons, move each node in turn to the group that most raises the modularity."""
    n = ptr.size - 1
    labels, degrees = np.arange(n).astype(np.uint32), np.empty(n, np.float32)
    for node in range(n):
        degrees[node] = weights[ptr[node] : ptr[node + 1]].sum()
    volumes = degrees.astype(np.float64)
    totals, met = np.zeros(n, np.float32), np.empty(n + 1, np.uint32)
    unit = resolution / max(volumes.sum(), 1e-30)
    for _ in range(_SWEEPS):
        moved = 0
        for run in runs:
            for node in range(run * n // runs.size, (run + 1) * n // runs.size):
                count, own = 0, labels[node]
                for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + 1])):
                    group = met[count] = labels[neighbours[entry]]
                    if neighbours[entry] != node:
                        count += totals[group] == 0
                        totals[group] += weights[entry]
                volumes[own] -= degrees[node]
                penalty = unit * degrees[node]
                best, top = own, totals[own] - penalty * volumes[own]
                for at in range(count):
                    group = met[at]
                    if totals[group] > top:
                        gain = totals[group] - penalty * volumes[group]
                        best, top = group if gain > top else best, max(gain, top)
                    totals[group] = 0
                volumes[best] += degrees[node]
                labels[node] = best
                moved += best != own
        if moved < _SETTLED * n:
            break
    return labels


@kernel
def _quotient(
    ptr: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    members: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The graph between the groups, the weight inside each, and their volumes."""
    k = np.int64(labels[members[-1]]) + 1
    room = min(neighbours.size, int(k * k)) + 1
    new_ptr, partners = np.zeros(k + 1, np.int64), np.empty(room, np.uint32)
    sums, totals, volumes = np.empty(room, np.float32), np.zeros(k), np.zeros(k)
    count, place, inside = 0, 0, np.zeros(k)
    for group in range(k):
        while place < members.size and labels[members[place]] == group:
            node, place = members[place], place + 1
            for entry in range(np.uint64(ptr[node]), np.uint64(ptr[node + 1])):
                partner = partners[count] = labels[neighbours[entry]]
                count += totals[partner] == 0
                totals[partner] += weights[entry]
        inside[group] = totals[group]
        for at in range(new_ptr[group], count):
            sums[at] = totals[partners[at]]
            volumes[group] += totals[partners[at]]
            totals[partners[at]] = 0
        new_ptr[group + 1] = count
    return new_ptr, partners[:count], sums[:count], inside, volumes
