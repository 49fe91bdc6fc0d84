"""The nodes of a correlation network that are in no module.

Chance correlations come in clumps, which a block model takes for groups. But a variable that is
independent of a group has edges to a known share p of its members on average, however they are
related among themselves. So the share that it does have, over p, has mean 1, and the product over
the layers can serve as a likelihood ratio.
"""

import numpy as np
from scipy.special import betaln

from dmlsbm.engine import progress
from dmlsbm.engine.affinity import best_groups
from dmlsbm.engine.view import View
from dmlsbm.sbm import settings

_SWEEPS = 3


@progress.stage("background")
def find_background(view: View, labels: np.ndarray, k: int, rates: np.ndarray) -> np.ndarray:
    """Flag the nodes that are likelier independent than in a module. The modules are those of the
    `k` groups that are tighter than the tightest that chance leaves among so many nodes."""
    n, layers = view.n_nodes, np.count_nonzero(rates)
    # A module may be in one layer, in half of them, or in nearly all.
    shares = np.array([1 / (layers + 0.1), 1 / 2, 1 - 1 / (10 * layers)])

    def swept(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sizes = np.bincount(labels, minlength=k + 1)
        groups, logs = best_groups(view, labels, k, rates, shares)
        return np.where(logs + np.log(np.maximum(sizes[groups], 1) / n) > 0, groups, k), logs

    for _ in range(_SWEEPS):
        labels, logs = swept(labels)
    sizes = np.bincount(labels, minlength=k + 1)
    # The first member is evidence of nothing, and there are C(n, size) sets to choose from.
    gains = np.bincount(labels, np.maximum(logs, 0), k + 1) * (1 - 1 / np.maximum(sizes, 1))
    gains += betaln(sizes + 1, n - sizes + 1) + np.log(n + 1)
    return swept(np.where(gains[labels] > settings.DECISIVE, labels, k))[0] == k
