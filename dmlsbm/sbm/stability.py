"""Whether a fit comes out the same from other seeds, with a tenth of the edges left out."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.view import View
from dmlsbm.labels import numbers_like
from dmlsbm.sbm import settings
from dmlsbm.sbm.partition import Problem


class Stability(NamedTuple):
    agreement: float  # with the refits, on average
    kept: np.ndarray  # each node's chance of keeping its group in another refit
    clear_from: float = settings.CLEAR  # the agreement that a verdict of "clear" needs


def stability(
    view: View, labels: np.ndarray, refits: Iterable[np.ndarray], needed: float = 0.0
) -> Stability:
    """Of `labels`. No more `refits` are asked for once one falls far short of what is `needed`."""
    labels = view.of_active(labels)
    agreements, kept = [], np.zeros(labels.size, np.float32)
    with progress.stage("refits"):
        for other in map(view.of_active, refits):
            agreements.append(agreement(view, labels, other))
            kept += keeps_group(labels, other)
            if 1 - agreements[-1] > 2 * (1 - needed):
                break
    # A few refits say little of one node, so its group's record counts as one more.
    typical = np.bincount(labels, kept) / np.maximum(np.bincount(labels), 1) / len(agreements)
    kept = (kept + typical[labels].astype(np.float32)) / (len(agreements) + 1)
    return Stability(float(np.mean(agreements)), view.of_all_nodes(kept))


def keeps_group(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each node, under the best one-to-one matching of the groups."""
    return numbers_like(labels, int(labels.max()) + 1, other)[labels] == other


def resamples(problem: Problem) -> list[Problem]:
    return [_resampled(problem) for _ in range(settings.REFITS[not problem.is_small])]


def _resampled(problem: Problem) -> Problem:
    seed = problem.seed()
    options = replace(problem.options, seed=seed % 2**31, checkpoint=Checkpoint())
    rounds = settings.REFIT_ROUNDS[not problem.is_small]
    problem = replace(problem, view=problem.view.hiding(seed), options=options, earlier=None)
    budget = min(problem.budget, settings.REFIT_BUDGET)
    return replace(problem, budget=budget, rounds=rounds)


def agreement(view: View, first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index of the active nodes' labels, each counted by the root of its degree.
    One with a single edge can change its group for want of data, however clear the groups are."""
    weights = np.sqrt(view.of_active(view.degrees).astype(float))
    table = sp.coo_array((weights, (first, second))).tocsr()
    both, left, right = (
        np.square(sums / weights.sum()).sum()
        for sums in (table.data, table.sum(axis=1), table.sum(axis=0))
    )
    spread = (left + right) / 2 - left * right
    return float((both - left * right) / spread) if spread > 1e-12 else 1.0
