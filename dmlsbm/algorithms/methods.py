"""From a job to labels, by any method."""

from dataclasses import dataclass, replace

import numpy as np

from dmlsbm.algorithms import auto, choose_k, persistence, roles, sweeps
from dmlsbm.algorithms.choose_k import Selection
from dmlsbm.algorithms.eigensolver import Ritz
from dmlsbm.algorithms.embedding import Effort, directions, embed
from dmlsbm.algorithms.published import PUBLISHED, Spectral
from dmlsbm.algorithms.refine import Fit, describe
from dmlsbm.algorithms.search import Search
from dmlsbm.algorithms.ties import Ties, as_counts, as_given
from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.job import Job
from dmlsbm.errors import InputError

METHODS = ("auto", *PUBLISHED)
_MUCH = 1.3  # persistence, for which a second fit is worth its cost


@dataclass(frozen=True)
class Request:
    k: int | None  # None: choose it by `rule`
    method: str
    rule: str
    max_k: int
    layer_weights: np.ndarray
    threshold: float | None
    roles_apart: bool
    earlier: np.ndarray | None  # labels to start from; -1 for nodes that have none


@dataclass(frozen=True, eq=False)
class Clustering:
    search: Search
    k: int
    labels: np.ndarray
    fit: Fit | None  # of `labels`, if the method made one
    embedding: np.ndarray
    spectral: Spectral
    selection: Selection | None


def cluster(job: Job, request: Request, effort: Effort) -> Clustering:
    with progress.stage("degrees"):
        ties = as_counts(job, request.layer_weights, request.threshold)
    ties = replace(ties, roles_apart=request.roles_apart)
    found = _cluster(persistence.discounted(ties), request, effort)
    if ties.persistence < _MUCH or (request.k and not _is_in_doubt(found)):
        return found
    if persistence.is_explained(ties, found.labels, found.k):
        return _cluster(ties, request, replace(effort, checkpoint=Checkpoint()))
    return found


def _is_in_doubt(found: Clustering) -> bool:
    return found.fit is not None and not (found.fit.crisp and found.search.is_sound(found.fit))


def _cluster(ties: Ties, request: Request, effort: Effort) -> Clustering:
    job = ties.job
    parts = roles.sides(ties) if request.roles_apart else [ties]
    fewest = min(part.active.size for part in parts)
    if (request.k or 1) > fewest:
        raise InputError(
            f"Cannot find {request.k} groups among {fewest} nodes with ties. Ask for fewer groups."
        )
    search = Search(ties, effort.seed, min(max(request.max_k, 2 * (request.k or 0)), fewest))
    k, selection, solution = request.k, None, None
    if request.roles_apart:  # the sides would share their checkpoint's names
        effort = replace(effort, checkpoint=Checkpoint())
    if k is None and request.roles_apart:
        choices = [choose_k.gap_selection(part, search.max_k, effort)[0] for part in parts]
        selection = max(choices, key=lambda choice: choice.k * choice.stands_out)
        selection = selection if selection.stands_out else replace(selection, k=1, scores={})
    elif k is None:
        selection, solution = choose_k.RULES[request.rule](search, effort)
    k = selection.k if selection else k
    assert k is not None

    if request.method != "auto":
        with progress.stage("degrees"):
            given, unit = as_given(job, request.layer_weights, request.threshold)
        parts = roles.sides(given) if request.roles_apart else [given]
        found = [PUBLISHED[request.method](part, unit, k, effort, request.method) for part in parts]
        fit, labels = None, roles.interleave(found[0].labels, found[-1].labels)
        spectral = found[0]
    elif request.roles_apart:
        labels, ritz = roles.fit_roles(search, k, effort)
        fit, spectral = None, _spectral(labels, ritz, k)
    else:
        solution = solution or auto.fit_known_k(search, k, effort, _guess(ties, k, request, effort))
        fit, labels = solution.fit, solution.fit.labels
        spectral = _spectral(labels, solution.ritz, k)
    embedding = parts[0].of_all_nodes(spectral.embedding.to_numpy())
    job.view(ties.reweighting.or_none)
    return Clustering(search, k, labels, fit, embedding, spectral, selection)


def _spectral(labels: np.ndarray, ritz: Ritz, k: int) -> Spectral:
    return Spectral(labels, directions(embed(ritz, k)), ritz.values[:k], ritz.iterations, True)


def _guess(ties: Ties, k: int, request: Request, effort: Effort) -> Fit | None:
    """Where an interrupted run had got to, or else the earlier labels with new nodes placed."""
    if (saved := effort.checkpoint.load("labels")) is not None:
        return describe(ties, saved, k)
    if request.earlier is None:
        return None
    active = ties.is_active
    known = active & (request.earlier >= 0)
    groups, numbers = np.unique(request.earlier[known], return_inverse=True)
    if groups.size != k:
        return None
    labels = np.arange(ties.n_nodes) % k
    labels[known] = numbers
    first = describe(ties, labels, k)
    if np.array_equal(known, active):
        return first
    tables = first.model.tables()
    labels, _ = sweeps.most_likely(ties.job, ties.gains, labels, *tables, active & ~known)
    counts = sweeps.retally(ties, first.model.counts, first.labels, labels)
    return describe(ties, labels, k, counts)
