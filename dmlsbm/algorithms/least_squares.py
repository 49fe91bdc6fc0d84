"""Lei, Chen and Lynch's estimator: minimise Σ_l Σ_ij (B_l[g_i, g_j] − A_l[i, j])²."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dmlsbm.algorithms import sweeps
from dmlsbm.algorithms.ties import Ties
from dmlsbm.memberships import pair_counts

_MAX_STEPS = 100
_EXACT_CELLS = 2**15


class State(NamedTuple):
    objective: float  # less the constant Σ A²
    labels: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray


def least_squares(ties: Ties, starts: Iterator[np.ndarray], k: int) -> np.ndarray:
    """The best labels reached from any of `starts`."""
    states = (state for start in starts for state in descend(ties, start, k))
    return min(states, key=lambda state: state.objective).labels


def descend(ties: Ties, labels: np.ndarray, k: int) -> Iterator[State]:
    """Set B to the block means, move nodes to the groups that fit them best, and repeat.

    A step is taken only if it lowers the objective and empties no group.
    """
    ties.job.come_home_if_small()
    state = _state(ties, labels, sweeps.tally(ties, labels, k))
    for _ in range(_MAX_STEPS):
        yield state
        for labels in _proposals(ties, state):
            trial = _state(ties, labels, sweeps.retally(ties, state.counts, state.labels, labels))
            if trial.objective < state.objective and trial.sizes[state.sizes > 0].all():
                state = trial
                break
        else:
            return


def _proposals(ties: Ties, state: State) -> Iterator[np.ndarray]:
    """Nodes that move together can undo each other, so next try the better half of the moves."""
    means = state.counts / np.maximum(pair_counts(state.sizes), 1)
    squares = (means**2).sum(axis=0)
    offsets = squares.T - squares @ state.sizes  # a node is no neighbour of its own
    best, gains = sweeps.best_moves(ties, state.labels, 2 * means.mT, offsets)
    movers = ties.active[ties.of_active(gains) > 0]
    movers = movers[np.argsort(-gains[movers], kind="stable")]
    while movers.size:
        labels = state.labels.copy()
        labels[movers] = best[movers]
        yield labels
        movers = movers[: movers.size // 2]
    if ties.n_nodes * state.sizes.size * state.counts.size <= _EXACT_CELLS:
        yield _best_single_move(ties, state)


def _best_single_move(ties: Ties, state: State) -> np.ndarray:
    """In a tiny network each node pulls B towards itself, so try each move with B refitted."""
    k = state.sizes.size
    nodes, cells, weights = sweeps.profiles(ties, state.labels, k, ties.active)
    profiles = np.zeros((ties.n_nodes, len(state.counts) * k))
    profiles[nodes, cells] = weights
    shifts = np.eye(k) - np.eye(k)[ties.of_active(state.labels), None]  # node, destination, group
    rows = np.einsum("nda,ncb->ndcab", shifts, ties.of_active(profiles).reshape(len(shifts), -1, k))
    sizes = state.sizes + shifts
    objectives = _objective(state.counts + rows + rows[:, :, ties.mirror].mT, sizes)
    objectives[(sizes == 0).any(axis=2)] = np.inf
    node, group = np.unravel_index(objectives.argmin(), objectives.shape)
    labels = state.labels.copy()
    labels[ties.active[node]] = group
    return labels


def _state(ties: Ties, labels: np.ndarray, counts: np.ndarray) -> State:
    sizes = np.bincount(ties.of_active(labels), minlength=counts.shape[1])
    return State(float(_objective(counts, sizes)), labels, counts, sizes)


def _objective(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return -((counts**2).sum(axis=-3) / np.maximum(pair_counts(sizes), 1)).sum(axis=(-2, -1)) / 2
