"""Choosing the level at which to answer, where the block model misfits.

The evidence then rises with K for ever, and its groups cut up continua at arbitrary places. The
rule is to take the finest of three descriptions that a refit reproduces: the block model, the
planted partition, and modularity.
"""

import logging
from dataclasses import replace

import numpy as np

from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.sbm import merging, settings
from dmlsbm.sbm.misfit import misfits
from dmlsbm.sbm.model import Model, Prior
from dmlsbm.sbm.modularity import Modularity
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.planted import PlantedPartition
from dmlsbm.sbm.search import Found, search
from dmlsbm.sbm.stability import agreement, refit

_log = logging.getLogger(__name__)


def choose_level(problem: Problem, found: Found) -> tuple[Problem, Found]:
    if not misfits(problem, found.partition):
        return problem, found
    if _is_sharp(found.partition) and all(_stability(problem, found) >= settings.REPRODUCED for _ in range(2)):
        return problem, found
    planted = _under(PlantedPartition, problem, found)
    if not _is_assortative(planted[1].partition, found.partition):
        return problem, found
    if _stability(*planted) >= settings.STABLE:
        return planted
    return _under(Modularity, *planted)


def _is_sharp(fit: Partition) -> bool:
    """Whether its nodes are sure, and it would beat chance even if misfit had doubled its gain."""
    label_cost = -fit.model.counts.label_evidence
    return fit.expected_error < settings.LOW_UNCERTAINTY and fit.evidence > label_cost


def _stability(problem: Problem, found: Found) -> float:
    value = agreement(problem, found.partition, refit(problem))
    _log.debug("%s: K=%d, stability %.2f", problem.family.__name__, found.partition.k, value)
    return value


def _under(family: type[Model], problem: Problem, found: Found) -> tuple[Problem, Found]:
    """The search again, from the groups that were `found`, for at most as many."""
    fit, options = found.partition, replace(problem.options, checkpoint=Checkpoint())
    earlier = fit.labels.astype(np.int64)
    problem = replace(problem, family=family, max_k=fit.k, earlier=earlier, options=options)
    other = search(problem)
    return problem, other._replace(ritz=found.ritz or other.ritz)


def _is_assortative(planted: Partition, fit: Partition) -> bool:
    """Whether favouring themselves, alike in all layers, is most of what so many groups show."""
    counts = planted.model.counts
    correction = max(counts.degree_evidence)
    own = PlantedPartition.of(counts, Prior(correction, True, 0.0))
    reference = Model.best(merging.merge_down(fit.model, planted.k)[1].counts, [correction])
    whole = reference.evidence - reference.counts.label_evidence
    _log.debug(
        "assortative share %.2f %s", own.evidence / whole, Modularity.best(counts).evidence > 0
    )
    return Modularity.best(counts).evidence > 0 and own.evidence > settings.ASSORTATIVE * whole
