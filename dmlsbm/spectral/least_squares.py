"""Lei, Chen and Lynch's estimator: minimise Σ_l Σ_ij (B_l[g_i, g_j] − A_l[i, j])²."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmlsbm.engine.counts import Counts, count_edges, recount_edges
from dmlsbm.engine.samples import sample_rows
from dmlsbm.engine.sweeps import best_moves
from dmlsbm.engine.view import View
from dmlsbm.memberships import pair_counts

_MAX_STEPS = 100
_EXACT_CELLS = 2**15


class State(NamedTuple):
    objective: float  # less the constant Σ A²
    labels: np.ndarray
    table: Counts
    counts: np.ndarray  # [c, a, b], scaled
    sizes: np.ndarray


def least_squares(view: View, starts: Iterator[np.ndarray], k: int) -> np.ndarray:
    """The best labels reached from any of `starts`."""
    states = (state for start in starts for state in descend(view, start, k))
    return min(states, key=lambda state: state.objective).labels


def descend(view: View, labels: np.ndarray, k: int) -> Iterator[State]:
    """Set B to the block means, move nodes to the groups that fit them best, and repeat.

    A step is taken only if it lowers the objective and empties no group.
    """
    state = _state(view, labels, count_edges(view, labels, k))
    for _ in range(_MAX_STEPS):
        yield state
        for labels in _proposals(view, state):
            trial = _state(view, labels, recount_edges(view, state.table, state.labels, labels))
            if trial.objective < state.objective and trial.sizes[state.sizes > 0].all():
                state = trial
                break
        else:
            return


def _proposals(view: View, state: State) -> Iterator[np.ndarray]:
    """Nodes that move together can undo each other, so next try the better half of the moves."""
    means = state.counts / np.maximum(pair_counts(state.sizes), 1)
    squares = (means**2).sum(axis=0)
    offsets = squares.T - squares @ state.sizes  # a node is no neighbour of its own
    best, gains = best_moves(view, state.labels, 2 * means.mT, offsets)
    movers = view.active[view.of_active(gains) > 0]
    movers = movers[np.argsort(-gains[movers], kind="stable")]
    while movers.size:
        labels = state.labels.copy()
        labels[movers] = best[movers]
        yield labels
        movers = movers[: movers.size // 2]
    if view.n_nodes * state.sizes.size * state.counts.size <= _EXACT_CELLS:
        yield _best_single_move(view, state)


def _best_single_move(view: View, state: State) -> np.ndarray:
    """In a tiny network each node pulls B towards itself, so try each move with B refitted."""
    k = state.sizes.size
    edges, profiles = sample_rows(view, view.active), np.zeros((view.n_nodes, len(state.counts), k))
    np.add.at(
        profiles, (edges.nodes, edges.channels, state.labels[edges.neighbours]), edges.weights
    )
    shifts = np.eye(k) - np.eye(k)[view.of_active(state.labels), None]  # node, destination, group
    rows = np.einsum("nda,ncb->ndcab", shifts, view.of_active(profiles))
    sizes = state.sizes + shifts
    objectives = _objective(state.counts + rows + rows[:, :, view.transposes].mT, sizes)
    objectives[(sizes == 0).any(axis=2)] = np.inf
    node, group = np.unravel_index(objectives.argmin(), objectives.shape)
    labels = state.labels.copy()
    labels[view.active[node]] = group
    return labels


def _state(view: View, labels: np.ndarray, table: Counts) -> State:
    counts = table.edges.scaled(view.scales).dense()
    sizes = np.bincount(view.of_active(labels), minlength=table.edges.k)
    return State(float(_objective(counts, sizes)), labels, table, counts, sizes)


def _objective(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return -((counts**2).sum(axis=-3) / np.maximum(pair_counts(sizes), 1)).sum(axis=(-2, -1)) / 2
