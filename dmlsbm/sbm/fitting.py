"""From a job to labels, by any method."""

from dataclasses import dataclass, replace

import numpy as np

from dmlsbm.blocks.contents import Blocks
from dmlsbm.engine import progress, roles
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.job import Job
from dmlsbm.engine.memory import Needs, Plan
from dmlsbm.engine.sweeps import DENSE_GROUPS
from dmlsbm.engine.tall import block_width
from dmlsbm.engine.view import View
from dmlsbm.errors import InputError
from dmlsbm.sbm import merging, moves, preprocess, selection, settings, starts
from dmlsbm.sbm.degrees import Correction, DegreeModel
from dmlsbm.sbm.level import choose_level
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.partition import Partition, Problem
from dmlsbm.sbm.search import Found, has_structure, search
from dmlsbm.sbm.selection import Selection
from dmlsbm.spectral import embedding
from dmlsbm.spectral.eigensolver import Ritz
from dmlsbm.spectral.embedding import SolverOptions
from dmlsbm.spectral.published import PUBLISHED, Spectral, as_given, in_units

METHODS = ("auto", *PUBLISHED)


@dataclass(frozen=True)
class Request:
    k: int | None  # None: choose it by `rule`
    method: str
    rule: str
    max_k: int | None
    layer_weights: np.ndarray
    threshold: float | None
    roles_apart: bool = False
    earlier: np.ndarray | None = None  # labels to start from; -1 for nodes that have none

    def needs(self, blocks: Blocks) -> Needs:
        n_nodes, entries = blocks.n_nodes, int(blocks.entries.sum())
        k = self.k or settings.SPECTRAL_GROUPS
        whole = self.method != "auto" or self.roles_apart or block_width(k) <= DENSE_GROUPS
        width = block_width(k if whole else settings.SPECTRAL_GROUPS)
        if self.k is None and (self.method, self.rule, self.roles_apart) != (
            "auto",
            "split-merge",
            False,
        ):
            width = block_width(settings.MOST_GAPS // 2)
        groups = min(2 * k, n_nodes) if self.k is None else min(k, n_nodes)
        return Needs(width, groups, sampled_entries=settings.sampled_entries(n_nodes, entries))


@dataclass(frozen=True, eq=False)
class Clustering:
    problem: Problem
    partition: Partition
    has_structure: bool
    selection: Selection | None
    spectral: Spectral  # its `converged` is the search's, under "auto"
    embedded: View  # whose active nodes the embedding's rows are

    @property
    def k(self) -> int:
        return self.selection.k if self.selection else self.problem.k or self.partition.k


def cluster(job: Job, request: Request, options: SolverOptions, plan: Plan) -> Clustering:
    view = preprocess.as_counts(job, request.layer_weights > 0, request.threshold)
    check_enough_nodes(request, roles.sides(view) if request.roles_apart else [view])
    if request.roles_apart:  # the sides would share their checkpoint's names
        return _with_roles_apart(view, request, replace(options, checkpoint=Checkpoint()), plan)
    if request.method == "auto":
        return fit_default(view, request, options, plan)
    chosen = None if request.k else fit_default(view, request, options, plan).selection
    problem = pose(preprocess.without_repeats(view), request, options, plan)
    return _published(problem, request, chosen)


def check_enough_nodes(request: Request, views: list[View]) -> None:
    if (request.k or 1) > (fewest := min(view.active.size for view in views)):
        raise InputError(
            f"Cannot find {request.k} groups among {fewest} nodes with edges. Ask for fewer groups."
        )


def fit_default(view: View, request: Request, options: SolverOptions, plan: Plan) -> Clustering:
    """Preprocess, search, and choose the level at which to answer."""
    if (request.k or 1) <= (connected := preprocess.without_small_components(view)).active.size:
        view = connected
    problem, found, chosen = _search_without_repeats(pose(view, request, options, plan), request)

    structure = has_structure(problem, found.partition)
    capped = 1 < found.partition.k == problem.max_k < problem.n
    if structure:
        fixed = replace(problem, k=found.partition.k) if chosen else problem
        answering, found = choose_level(fixed, found)
        if answering.family is not Model:
            as_blocks = problem.partition(found.partition.labels, found.partition.k)
            structure, problem = has_structure(problem, as_blocks), answering
    if not structure and request.k is None:
        chosen = selection.of_one_group(found, chosen)
        problem = replace(problem, family=Model)
        found = found._replace(partition=problem.one_group())
    if np.ptp(request.layer_weights[request.layer_weights > 0]) and found.partition.k > 1:
        problem, found = _steered(problem, found, request.layer_weights)

    ritz = found.ritz or starts.eigenpairs_near(problem, found.partition)
    if request.k is None:
        chosen = chosen or selection.of_search(found.partition, capped)
        chosen = replace(
            chosen, eigenvalues=chosen.eigenvalues if chosen.eigenvalues.size else ritz.values
        )
    spectral = _spectral(found.partition, ritz, found.converged)
    return Clustering(problem, found.partition, structure, chosen, spectral, problem.view)


def pose(view: View, request: Request, options: SolverOptions, plan: Plan) -> Problem:
    with progress.stage("degrees"):
        degrees = DegreeModel.of(view)
    if request.roles_apart:  # a sender and a receiver differ in their channels, whatever the groups
        degrees = DegreeModel({Correction.NODE_AND_LAYER: 0.0})
    max_k = min(request.max_k or plan.max_groups, plan.max_groups, view.active.size)
    return Problem(view, degrees, request.k, max_k, options, plan, request.earlier)


def _search_without_repeats(
    whole: Problem, request: Request
) -> tuple[Problem, Found, Selection | None]:
    """Pairs that repeat are discounted, as far as the groups do not account for that."""
    view, problem = whole.view, whole
    if (excess := preprocess.excess_repeats(view)) >= settings.DESIGN_EFFECT - 1:
        # In many layers, the pairs of a small group repeat so often that a discount would hide it.
        rough, labels = next(starts.Starts(whole).multilevel(), None), None
        if rough and preprocess.excess_repeats(view, rough.labels) < settings.UNEXPLAINED * excess:
            labels = rough.labels.astype(np.int64)
        problem = whole.on(preprocess.without_repeats(view, labels))
        problem = replace(problem, earlier=labels) if whole.earlier is None else problem
    found, chosen = _search_by_rule(problem, request)
    if problem.view is not view and found.partition.k > 1:
        revised = preprocess.without_repeats(view, found.partition.labels)
        heavier = revised.totals.sum() > settings.DESIGN_EFFECT**2 * problem.view.totals.sum()
        if revised is view or heavier:
            options = replace(whole.options, checkpoint=Checkpoint())
            earlier = found.partition.labels.astype(np.int64)
            problem = replace(whole.on(revised), options=options, earlier=earlier)
            found, chosen = _search_by_rule(problem, request)
    return problem, found, chosen


def _search_by_rule(problem: Problem, request: Request) -> tuple[Found, Selection | None]:
    if request.k or (rule := selection.RULES[request.rule]) is None:
        return search(problem), None
    chosen = rule(problem)
    return search(replace(problem, k=chosen.k)), chosen


def _steered(problem: Problem, found: Found, weights: np.ndarray) -> tuple[Problem, Found]:
    """Weights say which layers to believe where they disagree. They cannot hide groups or make
    any, so they come after the test for structure, and may only lower a chosen K."""
    problem = replace(problem, view=preprocess.weighted(problem.view, weights))
    start = problem.partition(found.partition.labels, found.partition.k)
    if problem.k is None:
        start = problem.merged(start, *merging.merge_while_better(start.model, fewest=2))
    fixed = replace(problem, k=start.k, options=replace(problem.options, checkpoint=Checkpoint()))
    fits = search(fixed), search(replace(fixed, earlier=start.labels.astype(np.int64)))
    return problem, max(fits, key=lambda fit: fit.partition.evidence)


def _published(problem: Problem, request: Request, chosen: Selection | None) -> Clustering:
    k = chosen.k if chosen else request.k
    assert k is not None
    with progress.stage("degrees"):
        given, unit = as_given(problem.view.job, request.layer_weights, request.threshold)
    parts = roles.sides(given) if request.roles_apart else [given]
    found = [PUBLISHED[request.method](part, k, problem.options, request.method) for part in parts]
    spectral = replace(found[0], eigenvalues=in_units(found[0].eigenvalues, unit, request.method))
    with progress.stage("assessment"):
        partition = problem.partition(roles.interleave(found[0].labels, found[-1].labels), k)
        structure = has_structure(problem, partition)
    return Clustering(problem, partition, structure, chosen, spectral, parts[0])


def _with_roles_apart(
    view: View, request: Request, options: SolverOptions, plan: Plan
) -> Clustering:
    """Sender group a and receiver group a share a number and nothing else."""
    problem = pose(preprocess.without_repeats(view), request, options, plan)
    sides, chosen = roles.sides(problem.view), None
    if request.k is None:
        most = min(problem.max_k, *(side.active.size for side in sides))
        choices = [selection.by_eigengap(replace(problem, view=side, max_k=most)) for side in sides]
        chosen = max(choices, key=lambda choice: choice.k * choice.stands_out)
        chosen = chosen if chosen.stands_out else replace(chosen, k=1, scores={})
    if request.method != "auto":
        return _published(problem, request, chosen)

    k = chosen.k if chosen else request.k
    assert k is not None
    problem = replace(problem, k=k, view=preprocess.weighted(problem.view, request.layer_weights))
    sides = roles.sides(problem.view)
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
    spectral = _spectral(best, ritzes[0], best.settled or best.k == 1)
    return Clustering(problem, best, has_structure(problem, best), chosen, spectral, sides[0])


def _spectral(partition: Partition, ritz: Ritz, converged: bool) -> Spectral:
    rows = embedding.directions(embedding.embed(ritz, partition.k))
    return Spectral(partition.labels, rows, ritz.values[: partition.k], ritz.iterations, converged)
