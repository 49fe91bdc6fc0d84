"""Choosing the level at which to answer, where the block model misfits.

The evidence then rises with K for ever, and its groups cut up continua at arbitrary places. The
rule is to take the finest of three descriptions that a refit reproduces: the block model, the
planted partition, and modularity.
"""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.sbm import merging, settings
from dmlsbm.sbm.counts import Prior
from dmlsbm.sbm.misfit import misfits
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.modularity import Modularity
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.planted import PlantedPartition
from dmlsbm.sbm.search import Found, search
from dmlsbm.sbm.stability import agreement, resampled

_log = logging.getLogger(__name__)


class Fit(NamedTuple):
    problem: Problem
    found: Found

    def under(self, family: type[Model]) -> "Fit":
        """The search again, from these groups, for at most as many."""
        fit = self.found.partition
        options = replace(self.problem.options, checkpoint=Checkpoint())
        problem = replace(self.problem, family=family, max_k=fit.k, options=options)
        problem = replace(problem, earlier=fit.labels.astype(np.int64))
        found = search(problem)
        converged = found.converged and self.found.converged
        return Fit(problem, Found(found.partition, converged, self.found.ritz or found.ritz))

    def agreement(self, other: "Fit") -> float:
        value = agreement(self.problem, self.found.partition.labels, other.found.partition.labels)
        _log.debug("%s: K=%d, %.2f", self.problem.family.rule, self.found.partition.k, value)
        return value


def choose_level(problem: Problem, found: Found) -> Fit:
    fit = Fit(problem, found)
    if not misfits(problem, found.partition):
        return fit
    refit = _refit(problem)
    reproduced = _is_sharp(found.partition) and fit.agreement(refit) >= settings.REPRODUCED
    if reproduced and fit.agreement(_refit(problem)) >= settings.REPRODUCED:
        return fit
    planted = fit.under(PlantedPartition)
    if not _is_assortative(planted.found.partition, found.partition):
        return fit
    if planted.agreement(refit.under(PlantedPartition)) >= settings.STABLE:
        return planted
    return planted.under(Modularity)


@progress.stage("refits")
def _refit(problem: Problem) -> Fit:
    other = resampled(problem)
    return Fit(other, search(other))


def _is_sharp(fit: Partition) -> bool:
    """Whether its nodes are sure, and it would beat chance even if misfit had doubled its gain."""
    label_cost = -fit.model.counts.label_evidence
    return fit.expected_error < settings.LOW_UNCERTAINTY and fit.evidence > label_cost


def _is_assortative(planted: Partition, fit: Partition) -> bool:
    """Whether favouring themselves, alike in all layers, is most of what so many groups show."""
    counts = planted.model.counts
    correction = max(counts.degree_evidence)
    own = PlantedPartition.of(counts, Prior(correction, True, 0.0))
    reference = Model.best(merging.merge_down(fit.model, planted.k)[1].counts, [correction])
    whole = reference.evidence - reference.counts.label_evidence
    return Modularity.best(counts).evidence > 0 and own.evidence > settings.ASSORTATIVE * whole
