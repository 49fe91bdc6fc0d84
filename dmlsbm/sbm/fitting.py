"""From a job to labels, by any method."""

from dataclasses import replace

import numpy as np

from dmlsbm.engine import progress, roles
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.job import Job
from dmlsbm.engine.memory import Plan
from dmlsbm.engine.view import View
from dmlsbm.errors import InputError
from dmlsbm.sbm import merging, moves, preprocess, selection, settings, starts
from dmlsbm.sbm.background import find_background
from dmlsbm.sbm.degrees import Correction, DegreeModel
from dmlsbm.sbm.level import Fit, choose_level, refits_of
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.request import Clustering, Request, Status
from dmlsbm.sbm.search import Found, search
from dmlsbm.sbm.selection import Selection
from dmlsbm.sbm.spectral_fits import fit_spectral
from dmlsbm.sbm.stability import agreement
from dmlsbm.sbm.verdict import Verdict, judge
from dmlsbm.spectral.embedding import SolverOptions
from dmlsbm.spectral.published import PUBLISHED, Spectral

METHODS = ("auto", *PUBLISHED)


def cluster(job: Job, request: Request, options: SolverOptions, plan: Plan) -> Clustering:
    view = preprocess.as_counts(job, request.layer_weights > 0, request.threshold)
    check_enough_nodes(request, roles.sides(view) if request.roles_apart else [view])
    if request.roles_apart:  # the sides would share their checkpoint's names
        options = replace(options, checkpoint=Checkpoint())
    elif request.method == "auto":
        return fit_default(view, request, options, plan)
    problem = pose(preprocess.without_repeats(view), request, options, plan)
    if request.k:
        return fit_spectral(problem, request, None)
    if request.roles_apart:
        return fit_spectral(problem, request, selection.for_both_roles(problem))
    return fit_spectral(problem, request, fit_default(view, request, options, plan).selection)


def check_enough_nodes(request: Request, views: list[View]) -> None:
    if (request.k or 1) > (fewest := min(view.active.size for view in views)):
        raise InputError(
            f"Cannot find {request.k} groups among {fewest} nodes with edges. Ask for fewer groups."
        )


def fit_default(whole: View, request: Request, options: SolverOptions, plan: Plan) -> Clustering:
    """Preprocess, search, choose the level at which to answer, and judge the answer."""
    view, reason = preprocess.without_small_components(whole, request.k), Status.SMALL_COMPONENT
    fit, chosen = search_without_repeats(pose(view, request, options, plan), request)
    verdict = judge(fit.partition.model, request.two_mode, unions=bool(request.k or chosen))

    if request.chance_rates is not None and verdict.has_structure:
        if (modules := _modules(whole, fit.partition, request)) is None:
            verdict = Verdict()
        elif (request.k or 1) <= modules.active.size < whole.active.size:
            problem = pose(modules, request, replace(options, checkpoint=Checkpoint()), plan)
            fit, chosen = search_without_repeats(problem, request)
            reason = Status.BACKGROUND

    blocks = fit.partition
    capped = 1 < blocks.k == fit.problem.max_k < fit.problem.n
    if verdict.has_structure and blocks.k > 1:
        fit = _steered(choose_level(fit, request.chance_rates is not None), request.layer_weights)
        if fit.partition is not blocks or reason is Status.BACKGROUND:
            own = judge(fit.partition.model, request.two_mode)
            verdict = own if own.has_structure else verdict
        verdict = replace(verdict, stability=fit.stability)
    elif not verdict.has_structure and request.k is None:
        chosen = selection.of_one_group(blocks.k, verdict.evidence, chosen)
        found = fit.found._replace(partition=fit.problem.one_group())
        fit, verdict = fit._replace(found=found), Verdict()

    problem, partition = fit.problem, fit.partition
    progress.describe("")
    ritz = fit.found.ritz or starts.eigenpairs_near(problem, partition)
    if request.k is None:
        chosen = chosen or selection.of_search(partition, capped)
        chosen = chosen if chosen.eigenvalues.size else replace(chosen, eigenvalues=ritz.values)
    spectral = Spectral.beside(partition.labels, partition.k, ritz, fit.found.converged)
    set_aside = {reason: whole.active}
    return Clustering(
        problem, partition, verdict, chosen, spectral, problem.view, blocks, set_aside
    )


def pose(view: View, request: Request, options: SolverOptions, plan: Plan) -> Problem:
    with progress.stage("degrees"):
        degrees = DegreeModel.of(view)
    if request.roles_apart:  # a sender and a receiver differ in their channels, whatever the groups
        degrees = DegreeModel({Correction.NODE_AND_LAYER: 0.0})
    max_k = min(request.max_k or plan.max_groups, plan.max_groups, view.active.size)
    return Problem(view, degrees, request.k, max_k, options, plan, request.earlier)


def search_without_repeats(whole: Problem, request: Request) -> tuple[Fit, Selection | None]:
    """Pairs that repeat are discounted, as far as the groups do not account for that."""
    view, problem = whole.view, whole
    if (excess := preprocess.excess_repeats(view)) >= settings.DESIGN_EFFECT - 1:
        # In many layers, the pairs of a small group repeat so often that a discount would hide it.
        rough, labels = next(starts.Starts(whole).multilevel(), None), None
        if rough and preprocess.excess_repeats(view, rough.labels) < settings.UNEXPLAINED * excess:
            labels = rough.labels.astype(np.int64)
        problem = whole.on(preprocess.without_repeats(view, labels))
        problem = replace(problem, earlier=labels) if whole.earlier is None else problem
    fit, chosen = _search_by_rule(problem, request)
    if problem.view is not view and fit.partition.k > 1:
        revised = preprocess.without_repeats(view, fit.partition.labels)
        heavier = revised.totals.sum() > settings.DESIGN_EFFECT**2 * problem.view.totals.sum()
        if revised is view or heavier:
            options = replace(whole.options, checkpoint=Checkpoint())
            earlier = fit.partition.labels.astype(np.int64)
            problem = replace(whole.on(revised), options=options, earlier=earlier)
            return _search_by_rule(problem, request)
    return fit, chosen


def _search_by_rule(problem: Problem, request: Request) -> tuple[Fit, Selection | None]:
    chosen = None
    if not request.k and (rule := selection.RULES[request.rule]):
        chosen = rule(problem)
        problem = replace(problem, k=chosen.k)
    return Fit.of(problem), chosen


def _modules(view: View, partition: Partition, request: Request) -> View | None:
    """A correlation network without its background; None if that is all of it."""
    assert request.chance_rates is not None
    background = find_background(view, partition.labels, partition.k, request.chance_rates)
    if background.all():
        return None
    return preprocess.as_counts(view.job, request.layer_weights > 0, request.threshold, background)


def _steered(fit: Fit, weights: np.ndarray) -> Fit:
    """Weights say which layers to believe where they disagree. They cannot hide groups or make
    any, so they come after the test for structure, and may only lower a chosen K."""
    if (view := preprocess.weighted(fit.problem.view, weights)) is fit.problem.view:
        return fit
    problem = replace(fit.problem, view=view)
    start = problem.partition(fit.partition.labels, fit.partition.k)
    if problem.k is None:
        start = problem.merged(start, *merging.merge_while_better(start.model, fewest=2))
    fixed = replace(problem, k=start.k, options=replace(problem.options, checkpoint=Checkpoint()))
    kept = fit.found._replace(partition=start)
    swept, rival = kept._replace(partition=moves.swept(fixed, start)), search(fixed)

    # A heavy layer's chance patterns count several times, so they could win. With equal weights
    # they do not beat chance, or they lead back to the groups that were found.
    def unweighted(found: Found) -> Partition:
        return fit.problem.partition(found.partition.labels, start.k)

    back = view.of_active(moves.swept(fit.problem, unweighted(rival)).labels)
    is_new = agreement(view, back, view.of_active(start.labels)) < settings.CLEAR
    options = [swept, rival] if is_new else [swept]
    real = [each for each in options if judge(unweighted(each).model, False).has_structure]
    steered = Fit(fixed, max(real, key=lambda found: found.partition.evidence, default=kept))
    return steered.checked(refits_of(fixed)) if fit.stability else steered
