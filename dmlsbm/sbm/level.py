"""Choosing the level at which to answer, where the block model misfits.

The evidence then rises with K for ever, and its groups cut up continua at arbitrary places. The
rule is to take the finest of three descriptions that a refit reproduces: the block model, the
planted partition, and modularity.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.sbm import merging, moves, settings
from dmlsbm.sbm.counts import Prior
from dmlsbm.sbm.misfit import concentration_between, misfits
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.modularity import Modularity
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.planted import PlantedPartition
from dmlsbm.sbm.search import Found, search
from dmlsbm.sbm.stability import Stability, keeps_group, resamples, stability

_log = logging.getLogger(__name__)


class Fit(NamedTuple):
    problem: Problem
    found: Found
    stability: Stability | None = None

    @classmethod
    def of(cls, problem: Problem) -> Fit:
        problem = replace(problem)  # its budget counts from now
        return cls(problem, search(problem))

    @property
    def partition(self) -> Partition:
        return self.found.partition

    def under(self, family: type[Model]) -> Fit:
        """The search again, from these groups, for at most as many."""
        options = replace(self.problem.options, checkpoint=Checkpoint())
        problem = replace(self.problem, family=family, max_k=self.partition.k, options=options)
        problem = replace(problem, earlier=self.partition.labels.astype(np.int64))
        found = search(problem)
        converged = found.converged and self.found.converged
        return Fit(problem, Found(found.partition, converged, self.found.ritz or found.ritz))

    def checked(self, refits: Refits, needed: float = 0.0) -> Fit:
        """The same with its stability."""
        labels = (refit().partition.labels for refit in refits)
        result = stability(self.problem.view, self.partition.labels, labels, needed)
        facts = self.problem.family.rule, self.partition.k, result.agreement
        _log.debug("%s: K=%d, stability %.2f", *facts)
        return self._replace(stability=result)

    def reproduced(self, refits: Refits, needed: float) -> Fit | None:
        fit = self.checked(refits, needed)
        return fit if fit.stability and fit.stability.agreement >= needed else None


Refits = list[Callable[[], Fit]]  # each is made once, when it is first needed


def choose_level(blocks: Fit, correlations: bool = False) -> Fit:
    """Edges that are `correlations` depend on each other, so no test for misfit is needed."""
    problem, tested = blocks.problem, blocks.partition
    if problem.k:  # more groups than the network has would make any model look wrong
        tested = next(moves.merge(problem, tested), tested)
    if not (correlations or misfits(problem, tested) or _is_too_sure(problem, tested)):
        return blocks
    refits = refits_of(problem)
    level = blocks.reproduced(refits, settings.REPRODUCED) if _is_sharp(blocks.partition) else None
    if level and _keeps_every_group(level):
        return level
    planted = blocks.under(PlantedPartition)
    if not _is_assortative(planted.partition, blocks.partition):
        return (
            blocks.reproduced(refits, settings.CLEAR)
            or blocks.under(Modularity).reproduced(_under(Modularity, refits), settings.CLEAR)
            or blocks.checked(refits)
        )
    refits = _under(PlantedPartition, refits)
    needed = settings.REPRODUCED if _has_neighbours(planted.partition) else settings.STABLE
    if level := planted.reproduced(refits, needed):
        return level
    level = planted.under(Modularity).checked(_under(Modularity, refits))
    if level.stability and _has_neighbours(level.partition):
        strict = level.stability._replace(clear_from=settings.CLEAR_WITH_NEIGHBOURS)
        return level._replace(stability=strict)
    return level


def refits_of(problem: Problem) -> Refits:
    return [cache(partial(Fit.of, other)) for other in resamples(problem)]


def _under(family: type[Model], refits: Refits) -> Refits:
    def again(refit: Callable[[], Fit]) -> Fit:
        return refit().under(family)

    return [cache(partial(again, refit)) for refit in refits]


def _is_too_sure(problem: Problem, partition: Partition) -> bool:
    """Misfit can hide in the fitted labels, and show only in a refit. So it does where edges are
    few, and in thin slices of a continuum, whose nodes are in doubt however strong the evidence."""
    view, ample = problem.view, partition.margin > settings.AMPLE_MARGIN
    if not (ample or problem.is_small):
        return False
    if (uncertainty := partition.uncertainty) is None:
        uncertainty = problem.update(partition.labels, partition.model.scores(), view.is_active)[1]
    if ample and uncertainty.sum() < settings.LOW_UNCERTAINTY * problem.n:
        return False
    sure = view.of_active(uncertainty) < settings.SURE
    # Near the limit of detection, a refit that chose K would lose groups for want of edges.
    near_limit = partition.margin <= settings.SHARP_MARGIN
    with progress.stage("refits"):
        refit = refits_of(replace(problem, k=partition.k) if near_limit else problem)[0]().partition
    if refit.evidence <= settings.DECISIVE:  # it found nothing to disagree with
        return False
    kept = keeps_group(view.of_active(partition.labels), view.of_active(refit.labels))
    return bool(np.count_nonzero(sure & ~kept) > settings.SURE * np.count_nonzero(sure))


def _keeps_every_group(fit: Fit) -> bool:
    """The index hardly notices small groups, and misfit makes those from the fringes of others."""
    assert fit.stability is not None
    partition = fit.partition
    kept = np.bincount(partition.labels, fit.stability.kept)[: partition.k] / partition.sizes
    return bool(kept.min() >= settings.CLEAR)


def _has_neighbours(fit: Partition) -> bool:
    return concentration_between(fit.model.counts) > settings.NEIGHBOURLY


def _is_sharp(fit: Partition) -> bool:
    """Whether its nodes are sure, and it would beat chance even if misfit had doubled its gain."""
    return fit.expected_error < settings.LOW_UNCERTAINTY and fit.margin > settings.SHARP_MARGIN


def _is_assortative(planted: Partition, fit: Partition) -> bool:
    """Whether favouring themselves, alike in all layers, is most of what so many groups show."""
    counts = planted.model.counts
    correction = max(counts.degree_evidence)
    own = PlantedPartition.of(counts, Prior(correction, True, 0.0))
    reference = Model.best(merging.merge_down(fit.model, planted.k)[1].counts, [correction])
    whole = reference.evidence - reference.counts.label_evidence
    favoured = own.inside_rates @ own.design.table.degrees.sum(axis=0) > counts.volumes.sum()
    return bool(favoured) and own.edge_evidence > settings.ASSORTATIVE * whole
