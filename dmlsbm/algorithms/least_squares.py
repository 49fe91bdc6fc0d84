"""Lei, Chen and Lynch's estimator: minimise Σ_l Σ_ij (B_l[g_i, g_j] − A_l[i, j])²."""

from collections.abc import Iterator

import numpy as np

from dmlsbm.algorithms import sweeps
from dmlsbm.algorithms.ties import Ties

_MAX_STEPS = 100


def pair_counts(sizes: np.ndarray) -> np.ndarray:
    """[a, b]: the ordered pairs of distinct nodes, one from group a and one from b."""
    return np.outer(sizes, sizes.astype(float)) - np.diag(sizes)


def descend(ties: Ties, labels: np.ndarray, k: int) -> Iterator[tuple[float, np.ndarray]]:
    """The objective, less the constant Σ A², and the labels, at each step. It only falls.

    Each step sets B to the block means, then moves nodes to the groups that fit them best.
    Nodes that move together can undo each other, so a step that fails is tried again with the
    better half of its moves. One move alone never fails.
    """
    counts = sweeps.tally(ties, labels, k)
    objective, means, sizes = _solve(ties, labels, counts)
    yield objective, labels
    for _ in range(_MAX_STEPS):
        squares = (means**2).sum(axis=0)
        offsets = squares.T - squares @ sizes  # a node is no neighbour of its own
        best, gains = sweeps.best_moves(ties, labels, 2 * means.mT, offsets)
        movers = ties.active[ties.of_active(gains) > 0]
        movers = movers[np.argsort(-gains[movers], kind="stable")]
        while movers.size:
            trial = labels.copy()
            trial[movers] = best[movers]
            trial_counts = sweeps.retally(ties, counts, labels, trial)
            outcome = _solve(ties, trial, trial_counts)
            if outcome[0] < objective and np.count_nonzero(outcome[2]) >= np.count_nonzero(sizes):
                break
            movers = movers[: movers.size // 2]
        if not movers.size:
            return
        labels, counts, (objective, means, sizes) = trial, trial_counts, outcome
        yield objective, labels


def least_squares(ties: Ties, starts: Iterator[np.ndarray], k: int) -> np.ndarray:
    """The best labels reached from any of `starts`."""
    ends = (min(descend(ties, start, k), key=_objective) for start in starts)
    return min(ends, key=_objective)[1]


def _objective(step: tuple[float, np.ndarray]) -> float:
    return step[0]


def _solve(
    ties: Ties, labels: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    sizes = np.bincount(ties.of_active(labels), minlength=counts.shape[1])
    means = counts / np.maximum(pair_counts(sizes), 1)
    return -float((counts * means).sum()) / 2, means, sizes
