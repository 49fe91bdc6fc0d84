"""Whether a fit comes out the same from another seed, with a tenth of the edges left out."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.sbm import settings
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.search import search


@progress.stage("refits")
def refit(problem: Problem) -> np.ndarray:
    """The labels of one refit."""
    view, seed = problem.view, problem.seed()
    view = replace(view, reweighting=replace(view.reweighting, hiding=seed))
    options = replace(problem.options, seed=seed % 2**31, checkpoint=Checkpoint())
    budget = min(problem.budget, settings.REFIT_BUDGET)
    return search(
        replace(problem, view=view, options=options, earlier=None, budget=budget)
    ).partition.labels


def agreement(problem: Problem, fit: Partition, labels: np.ndarray) -> float:
    """The adjusted Rand index, with each node counted by the root of its degree. One with a single
    edge can change its group for want of data, however clear the groups are."""
    view = problem.view
    weights = np.sqrt(view.of_active(view.degrees).astype(float))
    table = sp.coo_array((weights, (view.of_active(fit.labels), view.of_active(labels)))).tocsr()
    both, left, right = (
        np.square(sums / weights.sum()).sum()
        for sums in (table.data, table.sum(axis=1), table.sum(axis=0))
    )
    spread = (left + right) / 2 - left * right
    return float((both - left * right) / spread) if spread > 1e-12 else 1.0
