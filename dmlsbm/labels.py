"""Comparing and numbering labellings."""

from typing import Any

import numpy as np

from dmlsbm.errors import InputError

MAX_GROUPS = 2**24


def compact(labels: np.ndarray, k: int) -> np.ndarray:
    """`labels` in as few bytes as hold 0 to `k`: sweeps look one up for every entry."""
    return labels.astype(np.min_scalar_type(k), copy=False)


def members_of(labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """`ptr` and `places`: the label a is at places[ptr[a]:ptr[a + 1]], in ascending order."""
    import scipy.sparse as sp

    entries = np.ones(labels.size, bool), labels, np.arange(labels.size + 1, dtype=np.int32)
    by_label = sp.csr_array(entries, (labels.size, k)).tocsc()
    return by_label.indptr.astype(np.int64), by_label.indices.astype(np.uint32)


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
    import scipy.sparse as sp
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = int(left.max(initial=0)) + 1, int(right.max(initial=0)) + 1
    shared = sp.csr_array((np.ones(left.size), (left, right)), (rows, columns))
    # A column of its own lets each row go unmatched, and adding 1 to all keeps that an edge.
    options = sp.hstack([shared + (shared > 0), sp.eye_array(rows)], format="csr")
    lefts, rights = min_weight_full_bipartite_matching(options, maximize=True)
    lefts, rights = lefts[rights < columns], rights[rights < columns]
    return lefts, rights, shared[lefts, rights] if lefts.size else np.zeros(0)


def numbers_by_size(labels: np.ndarray, k: int) -> np.ndarray:
    """A new number for each group: largest first, and equals by their first node."""
    firsts = np.full(k, labels.size)
    firsts[labels[::-1]] = np.arange(labels.size)[::-1]
    return np.argsort(np.lexsort((firsts, -np.bincount(labels, minlength=k))))


def numbers_like(labels: np.ndarray, k: int, earlier: np.ndarray) -> np.ndarray:
    """A new number for each group: that of the `earlier` group it continues, else a free one."""
    known = earlier >= 0
    groups, continued, _ = best_matching(labels[known], earlier[known])
    numbers = np.full(k, -1)
    numbers[groups] = continued
    new = np.argsort(numbers_by_size(labels, k))
    new = new[numbers[new] < 0]
    numbers[new] = np.setdiff1d(np.arange(k), numbers)[: len(new)]
    return numbers
