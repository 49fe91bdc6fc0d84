"""The group to which each node has most edges, against a known rate of chance edges."""

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp

from dmlsbm.blocks import convert
from dmlsbm.engine.view import View
from dmlsbm.kernels.layout import Block


def best_groups(
    view: View, labels: np.ndarray, k: int, rates: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each node, the group a with the largest n_a e_a, and log e_a; `k` if it reaches none.

    The node has edges to a share f_l of a's other members in layer l. Then e_a is the mean, over s
    in `shares`, of Π_l (1 − s + s f_l / rates[l]). Weights are ignored, and layers of rate 0.
    """
    sizes = np.bincount(labels, minlength=k + 1)[:k]
    parts = view.job.map("affinity", _best_groups, view.send(labels), sizes, rates, shares)
    groups, logs = map(np.concatenate, zip(*parts, strict=True))
    return groups, logs


def _best_groups(
    block: Block, labels: np.ndarray, sizes: np.ndarray, rates: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    layers, rows, columns, _ = convert.to_entries(block)
    k, n = sizes.size, block.stop - block.start
    used = (labels[columns] < k) & (rates[layers] > 0)
    keys = (rows[used].astype(np.int64) - block.start) * k + labels[columns[used]]
    keys, pairs = np.unique(keys, return_inverse=True)
    nodes, groups = np.divmod(keys, k)
    counts = sp.csr_array((np.ones(pairs.size), (pairs, layers[used])), (keys.size, rates.size))
    counts = counts.tocoo()
    others = sizes[groups] - (labels[nodes + block.start] == groups)
    ratios = counts.data / others[counts.row] / rates[counts.col]
    by_share = [
        np.bincount(counts.row, np.log1p(ratios * share / (1 - share)), keys.size)
        + np.count_nonzero(rates) * np.log1p(-share)
        for share in shares
    ]
    logs = logsumexp(by_share, axis=0) - np.log(shares.size)
    order = np.argsort(logs + np.log(sizes[groups]), kind="stable")
    best, values = np.full(n, k), np.full(n, -np.inf)
    best[nodes[order]], values[nodes[order]] = groups[order], logs[order]
    return best, values
