"""Whether a fit comes out the same from another seed, with a tenth of the edges left out."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.sbm import settings
from dmlsbm.sbm.partition import Problem


def resampled(problem: Problem) -> Problem:
    view, seed = problem.view, problem.seed()
    view = replace(view, reweighting=replace(view.reweighting, hiding=seed))
    options = replace(problem.options, seed=seed % 2**31, checkpoint=Checkpoint())
    budget = min(problem.budget, settings.REFIT_BUDGET)
    return replace(problem, view=view, options=options, earlier=None, budget=budget)


def agreement(problem: Problem, first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index, with each node counted by the root of its degree. One with a single
    edge can change its group for want of data, however clear the groups are."""
    view = problem.view
    weights = np.sqrt(view.of_active(view.degrees).astype(float))
    table = sp.coo_array((weights, (view.of_active(first), view.of_active(second)))).tocsr()
    both, left, right = (
        np.square(sums / weights.sum()).sum()
        for sums in (table.data, table.sum(axis=1), table.sum(axis=0))
    )
    spread = (left + right) / 2 - left * right
    return float((both - left * right) / spread) if spread > 1e-12 else 1.0
