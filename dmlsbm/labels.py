"""Comparing and numbering labellings."""

from typing import Any

import numpy as np

from dmlsbm.errors import InputError

MAX_GROUPS = 1000  # tables of layers x K x K are kept and sent whole


def compact(labels: np.ndarray, k: int) -> np.ndarray:
    """`labels` in as few bytes as hold 0 to `k`: sweeps look one up for every entry."""
    return labels.astype(np.min_scalar_type(k), copy=False)


def misclustering(truth: Any, labels: Any) -> float:
    """The share of nodes in the wrong group, under the best relabelling. A label of -1 is wrong.

    >>> misclustering(["a", "a", "b", "b"], [1, 1, 0, -1])
    0.25
    """
    truth, labels = np.asarray(truth), np.asarray(labels)
    if truth.shape != labels.shape or not truth.size:
        raise InputError(
            f"truth has shape {truth.shape} and labels {labels.shape}. Give one of each a node."
        )
    placed = labels != -1
    groups = [np.unique(side[placed], return_inverse=True)[1] for side in (truth, labels)]
    return float(1 - best_matching(*groups)[2].sum() / truth.size)


def best_matching(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of a left and a right group that share the most nodes, and how many each shares."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = int(left.max(initial=0)) + 1, int(right.max(initial=0)) + 1
    shared = np.bincount(left.astype(np.int64) * columns + right, minlength=rows * columns)
    shared = shared.reshape(rows, columns)
    pairs = linear_sum_assignment(shared, maximize=True)
    return *pairs, shared[pairs]


def numbers_by_size(labels: np.ndarray, k: int) -> np.ndarray:
    """A new number for each group: largest first, and equals by their first node."""
    sizes = np.bincount(labels, minlength=k)
    firsts = [
        (labels == group).argmax() if (sizes == size).sum() > 1 else 0
        for group, size in enumerate(sizes)
    ]
    return np.argsort(np.lexsort((np.array(firsts), -sizes)))


def numbers_like(labels: np.ndarray, k: int, earlier: np.ndarray) -> np.ndarray:
    """A new number for each group: that of the `earlier` group it continues, else a free one."""
    known = earlier >= 0
    groups, continued, shared = best_matching(labels[known], earlier[known])
    numbers = np.full(k, -1)
    numbers[groups[shared > 0]] = continued[shared > 0]
    new = [group for group in np.argsort(numbers_by_size(labels, k)) if numbers[group] < 0]
    numbers[new] = np.setdiff1d(np.arange(k), numbers)[: len(new)]
    return numbers
