"""`method="auto"` with K known: a spectral start, refinement, and repairs only where needed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dmlsbm.algorithms import merging, starts
from dmlsbm.algorithms.activity import (
    Activity,
    degrees_could_be_groups,
    degrees_hint_at_groups,
    degrees_show_groups,
)
from dmlsbm.algorithms.cohesion import is_assortative, most_cohesive
from dmlsbm.algorithms.eigensolver import Ritz, block_width
from dmlsbm.algorithms.embedding import Effort, squares_steps, sum_eigenpairs, worth_trying
from dmlsbm.algorithms.refine import Fit, describe
from dmlsbm.algorithms.search import Search
from dmlsbm.engine import progress

_CHEAP_RESTARTS = 4
CLEAR_GAP = 1.5


@dataclass(frozen=True, eq=False)
class Solution:
    fit: Fit
    ritz: Ritz  # of the normalised bias-adjusted squares, as far as the solver went


def fit_known_k(
    search: Search, k: int, effort: Effort, guess: Fit | None = None, ritz: Ritz | None = None
) -> Solution:
    """The best `k` groups found. A `guess` is tried first; `ritz` saves running the solver."""
    tried: list[Fit] = []
    ties, misfit, may_anneal = search.ties, False, True
    plain = guess is None and ritz is None and ties.cheap and degrees_could_be_groups(ties)
    warm = plain or guess is not None or degrees_show_groups(ties)
    steps = squares_steps(ties, block_width(k), effort, may_stop_early=warm)
    attempts = worth_trying(ties, steps, k, at_once=warm, k_known=True)
    for latest, last in attempts if ritz is None else [(ritz, True)]:
        if misfit and not last:  # only a converged embedding can do better
            continue
        if plain and not last:
            guess = starts.plain(ties, latest, k, effort)
        first, guess = guess or starts.spectral(ties, latest, k, effort), None
        with progress.stage("refinement"):
            tried.append(search.refine(first))
            best = search.best(*tried)
            effort.checkpoint.save("labels", best.labels)
            if ties.cheap and not last and best.model.activity is not Activity.NONE:
                continue  # only a plain model is sure enough to pass up a better start for
            if may_anneal and best.model.evidence <= 0 and (last or latest.iterations > 1):
                if degrees_hint_at_groups(ties):
                    tried.append(search.refine(starts.annealed(ties, k, effort)))
                may_anneal, best = False, search.best(*tried)
            if not _is_settled(search, best, k) and _shows_promise(search, best, last):
                tried += _repairs(search, best, k, latest, effort)
            best = _best(search, tried, k)
            if _is_settled(search, best, k) and not (misfit := search.misfits(best)):
                return Solution(search.polish(best), latest)
    with progress.stage("refinement"):
        return Solution(_try_harder(search, tried, k, latest, effort), latest)


def _repairs(search: Search, fit: Fit, k: int, ritz: Ritz, effort: Effort) -> Iterator[Fit]:
    pruned = search.prune(fit)
    if starts.may_lack_small_groups(pruned):
        yield (pivoted := search.refine(starts.pivoted(search.ties, ritz, k, effort)))
        if _is_settled(search, pivoted, k):
            return
    yield _cut_down(search, search.grow(pruned, max(k, pruned.k + 1)), k)


def _is_settled(search: Search, fit: Fit, k: int) -> bool:
    """With K known, merged groups leave another split or empty, which soundness catches."""
    clear = fit.k == k and search.is_clear(fit)
    return clear and search.is_sound(fit) and (k == 1 or search.scores([fit])[0] > 0)


def _shows_promise(search: Search, fit: Fit, last: bool) -> bool:
    """Whether to repair a fit, rather than wait for a better embedding."""
    return (last or not search.ties.cheap) and search.best(*search.merges(fit)).k > 1


def _best(search: Search, fits: list[Fit], k: int) -> Fit:
    """The best fit, where having all `k` groups comes first."""
    return search.best(*([fit for fit in fits if fit.k == k] or fits))


def _cut_down(search: Search, fit: Fit, k: int) -> Fit:
    return search.refine(search.restart(merging.merge_down(fit, k))) if fit.k > k else fit


def _try_harder(search: Search, tried: list[Fit], k: int, ritz: Ritz, effort: Effort) -> Fit:
    """Other starts, soft sweeps, and more groups than are wanted merged back down."""
    ties = search.ties
    search.soft = search.soft or _best(search, tried, k).faint
    spectral = search.refine(starts.spectral(ties, ritz, k, effort, shrink=False))
    tried.append(spectral)
    if not _is_settled(search, _best(search, tried, k), k):
        summed = sum_eigenpairs(ties, k, effort)
        tried.append(search.refine(starts.spectral(ties, summed, k, effort)))
        if starts.may_lack_small_groups(tried[-1]):
            tried.append(search.refine(starts.pivoted(ties, summed, k, effort)))
    best = _best(search, tried, k)
    if best.k == k and not ties.cheap and not search.has_structure(best):
        return best  # twice the groups would find no more, at several times the cost

    many, turns = min(2 * k + 2, search.max_k), _CHEAP_RESTARTS if ties.cheap else 1
    efforts = (replace(effort, seed=effort.seed + turn) for turn in range(turns))
    surpluses = (search.refine(starts.spectral(ties, ritz, many, each)) for each in efforts)
    surplus = next(surpluses)
    free = search.grow(search.best(*map(search.prune, [search.best(*tried), surplus])), 2 * k)
    tried.append(_cut_down(search, free, k))
    best = _best(search, tried, k)
    open_question = best.k == k and not (free.k == k and best.crisp) and not _has_gap(ritz, k)
    misfit = open_question and (search.misfits(best) or search.misfits(spectral))
    if misfit and is_assortative(best) and is_assortative(free):
        return most_cohesive(search, best, [free, surplus, *surpluses, *tried])
    if free.k < k:
        # A slight pattern in each of many layers may not pay for its rates, and yet be plain.
        if spectral.k == k and spectral.crisp and _has_gap(ritz, k):
            return spectral
        sliced = _slice_by_degree(search, free, k)
        # Any evidence at all for a pattern of ties outranks a mere difference in degree.
        explains = sliced.model.activity < free.model.activity
        patternless = search.scores([free, best]).argmax() == 0
        return sliced if best.k < k or (explains and patternless) else best
    return best if best.k == k else merging.merge_down(free, k)


def _has_gap(ritz: Ritz, k: int) -> bool:
    """Whether the spectrum itself shows `k` groups, so that none is an arbitrary cut."""
    return k >= ritz.values.size or ritz.values[k - 1] > CLEAR_GAP * abs(ritz.values[k])


def _slice_by_degree(search: Search, fit: Fit, k: int) -> Fit:
    """`k` groups from fewer: once the pattern of ties has said all it can, degree is left."""
    ties = search.ties
    groups, degrees = ties.of_active(fit.labels).astype(np.uint16), ties.of_active(ties.strengths)

    def spread(members: np.ndarray) -> tuple[bool, float]:
        own = degrees[members]
        return own.size > 1, own.var() / own.mean() * own.size**0.5

    for new in range(fit.k, k):
        widest = max((np.flatnonzero(groups == group) for group in range(new)), key=spread)
        order = widest[np.argsort(degrees[widest], kind="stable")]
        below = np.count_nonzero(degrees[order] < degrees[order].mean())
        groups[order[np.clip(below, 1, order.size - 1) :]] = new
    sliced = describe(ties, ties.of_all_nodes(groups), k)
    refined = search.refine(sliced) if sliced.model.activity is Activity.NONE else sliced
    return refined if refined.k == k else sliced
