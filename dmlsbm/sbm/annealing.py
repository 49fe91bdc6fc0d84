"""Raising a rough start until it fits better than chance.

Below that, the surest way to raise the objective is to empty every group but one. These sweeps
therefore ignore the groups' sizes, take every cell's rate at face value, and are always accepted.
"""

from dataclasses import replace

import numpy as np

from dmlsbm.engine import progress
from dmlsbm.engine.sweeps import DENSE_GROUPS
from dmlsbm.sbm import settings
from dmlsbm.sbm.counts import Prior
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.moves import is_hopeless, with_best_prior
from dmlsbm.sbm.partition import Partition, Problem

_FREE_RATES = 16.0  # a dispersion at which a cell's own count all but decides its rate


@progress.stage("refinement")
def sharpened(problem: Problem, start: Partition) -> Partition:
    """Every node takes its likeliest group, for as long as that promises to beat chance."""
    best, shared = start, start.model.prior.shared and bool(start.model.listed.any())
    while best.evidence < 0 and 1 < best.k <= DENSE_GROUPS:
        before, best = best, with_best_prior(_free_sweep(problem, best, shared))
        if is_hopeless(before, best):
            return max(before, best, key=lambda each: each.evidence)
    return best


@progress.stage("annealing")
def annealed(problem: Problem, partition: Partition) -> Partition:
    """Every node draws its group, again and again.

    Nodes that take their best group soon agree on chance patterns, and stay there. Nodes that draw
    their group forget those, while a true pattern feeds on itself until it takes over. The
    temperature is steered so that the share of nodes that move falls slowly.
    """
    coldest, temperature = settings.TEMPERATURES
    for share in np.linspace(*settings.MOVING, settings.ANNEALING_SWEEPS):
        before, partition = partition, _free_sweep(problem, partition, False, temperature)
        moved = np.count_nonzero(before.labels != partition.labels) / problem.n
        shortfall = share * (1 - 1 / partition.k) - moved
        temperature = np.clip(temperature * np.exp(shortfall / 2), coldest, 1)
        if partition.evidence >= 0:
            break
    return with_best_prior(partition)


def _free_sweep(
    problem: Problem, partition: Partition, shared: bool, temperature: float = 0
) -> Partition:
    # A correction for each layer would discard what the degrees say of the groups.
    correction = max(Correction.NONE, Correction.NODE, key=problem.degrees.evidence.__getitem__)
    prior = Prior(correction, shared, _FREE_RATES)
    if partition.model.prior != prior:
        partition = replace(partition, model=Model.of(partition.model.counts, prior))
    scores = partition.model.scores()
    # A node's own edges are part of its group's rates, and favour it by about this much.
    table = partition.model.design.table
    cells = np.bincount(np.append(table.groups, table.partners), np.tile(table.weights > 0, 2))
    offsets = scores.offsets - np.log(partition.sizes)
    scores = replace(scores, offsets=offsets, staying=-cells / partition.sizes)
    scores, seed = (scores * (1 / temperature), problem.seed()) if temperature else (scores, 0)
    sweep = problem.update(partition.labels, scores, problem.view.is_active, seed)
    return problem.moved(partition, sweep.labels)
