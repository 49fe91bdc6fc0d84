"""Fits whose labels come from eigenvectors: the published methods, and directions kept apart."""

from dataclasses import replace

import numpy as np

from dmlsbm.engine import progress, roles
from dmlsbm.engine.tall import block_width
from dmlsbm.engine.view import View
from dmlsbm.sbm import moves, preprocess
from dmlsbm.sbm.misfit import misfits
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.request import Clustering, Request
from dmlsbm.sbm.selection import Selection
from dmlsbm.sbm.stability import resamples, stability
from dmlsbm.sbm.verdict import judge
from dmlsbm.spectral import embedding
from dmlsbm.spectral.published import PUBLISHED, Spectral, as_given, in_units


def fit_spectral(problem: Problem, request: Request, chosen: Selection | None) -> Clustering:
    problem = replace(problem, k=chosen.k if chosen else request.k)
    method = _published
    if request.method == "auto":
        view = preprocess.weighted(problem.view, request.layer_weights)
        problem, method = replace(problem, view=view), _refined_roles
    partition, spectral, embedded = method(problem, request)

    def groups(fit: Partition) -> np.ndarray:
        """Sender group a and receiver group a share a number and nothing else."""
        if not request.roles_apart:
            return fit.labels
        return 2 * fit.labels.astype(np.int64) + np.arange(fit.labels.size) % 2

    with progress.stage("assessment"):
        verdict = judge(partition.model, request.two_mode)
        doubtful = verdict.has_structure and misfits(problem, partition)
    if doubtful:
        refits = (groups(method(other, request)[0]) for other in resamples(problem))
        verdict = replace(verdict, stability=stability(problem.view, groups(partition), refits))
    return Clustering(problem, partition, verdict, chosen, spectral, embedded)


def _published(problem: Problem, request: Request) -> tuple[Partition, Spectral, View]:
    k, view = problem.k or 1, problem.view
    with progress.stage("degrees"):
        given, unit = as_given(view.job, request.layer_weights, request.threshold)
    given = given.hiding(view.reweighting.hiding)
    parts = roles.sides(given) if request.roles_apart else [given]
    found = [PUBLISHED[request.method](part, k, problem.options, request.method) for part in parts]
    spectral = replace(found[0], eigenvalues=in_units(found[0].eigenvalues, unit, request.method))
    with progress.stage("assessment"):
        partition = problem.partition(roles.interleave(found[0].labels, found[-1].labels), k)
    return partition, spectral, parts[0]


def _refined_roles(problem: Problem, request: Request) -> tuple[Partition, Spectral, View]:
    k, options, sides = problem.k or 1, problem.options, roles.sides(problem.view)
    ritzes = [
        embedding.converged(embedding.squares_steps(side, block_width(k), options), k)
        for side in sides
    ]
    labels = [
        side.of_all_nodes(
            embedding.spherical_labels(embedding.embed(ritz, k), k, options.n_init, options.seed)
        )
        for side, ritz in zip(sides, ritzes, strict=True)
    ]
    with progress.stage("refinement"):
        start = problem.partition(roles.interleave(*labels), k)
        best = moves.swept(problem, start)
    if any(np.unique(best.labels[side.active]).size < k for side in sides):
        best = start
    return (
        best,
        Spectral.beside(best.labels, best.k, ritzes[0], best.settled or best.k == 1),
        sides[0],
    )
