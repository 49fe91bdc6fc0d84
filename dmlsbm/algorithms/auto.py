"""`method="auto"` with K known: a spectral start, refinement, and repairs only where needed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dmlsbm.algorithms import merging
from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.eigensolver import Ritz, block_width
from dmlsbm.algorithms.embedding import Effort, eigenpairs, embed, spectral_labels, worth_trying
from dmlsbm.algorithms.operators import normalised_squares, normalised_sum
from dmlsbm.algorithms.refine import Fit, describe
from dmlsbm.algorithms.search import Search
from dmlsbm.algorithms.ties import Ties
from dmlsbm.execution import progress

_ASSORTATIVE = 0.9
_PLAIN_MISFIT = 1.5  # variance over mean; below it the likelihood is never overruled


@dataclass(frozen=True, eq=False)
class Solution:
    fit: Fit
    ritz: Ritz  # of the normalised bias-adjusted squares, as far as the solver went


def squares_steps(ties: Ties, width: int, effort: Effort) -> Iterator[Ritz]:
    return eigenpairs(ties, normalised_squares(ties), width, effort, "normalised-squares")


def sum_eigenpairs(ties: Ties, k: int, effort: Effort) -> Ritz:
    """Where all layers agree, their sum shows groups in networks too sparse for the squares."""
    steps = eigenpairs(
        ties, normalised_sum(ties), block_width(k), effort, "normalised-sum", by_size=True
    )
    return converged(ties, steps, k)


def converged(ties: Ties, steps: Iterator[Ritz], k: int) -> Ritz:
    return next(ritz for ritz, last in worth_trying(ties, steps, k) if last)


def start(search: Search, ritz: Ritz, k: int, effort: Effort, *, shrink: bool = True) -> Fit:
    """The unrefined fit of k-means on the leading `k` directions."""
    ties = search.ties
    k = min(k, ties.active.size)
    return describe(ties, spectral_labels(ties, embed(ritz, k, shrink=shrink), k, effort), k)


def fit_known_k(
    search: Search, k: int, effort: Effort, guess: Fit | None = None, ritz: Ritz | None = None
) -> Solution:
    """The best `k` groups found. A `guess` is tried first; `ritz` saves running the solver."""
    ties, best = search.ties, None
    if ritz is None:
        steps = squares_steps(ties, block_width(k), effort)
        if guess is not None:  # one pass, since a fit always has an embedding
            ritz, best = next(steps), search.refine(guess)
            if _is_settled(search, best, k) and not search.misfits(best, _PLAIN_MISFIT):
                return Solution(best, ritz)
            best = best if best.k == k else None
        tries = [(ritz, True)] if ritz and ritz.converged(k, 0) else worth_trying(ties, steps, k)
    else:
        tries = [(ritz, True)]

    for ritz, last in tries:
        first = start(search, ritz, k, effort)
        with progress.stage("refinement"):
            best = _better(search, best, search.refine(first), k)
            effort.checkpoint.save("labels", best.labels)
            if not _is_settled(search, best, k) and search.best(*search.merges(best)).k > 1:
                best = _repair(search, best, k, search.grow(search.prune(best)))
            if _is_settled(search, best, k):
                if not search.misfits(best, _PLAIN_MISFIT):
                    return Solution(best, ritz)
                if last:
                    break
    assert best is not None and ritz is not None
    with progress.stage("refinement"):
        return Solution(_try_harder(search, best, k, ritz, effort), ritz)


def _is_settled(search: Search, fit: Fit, k: int) -> bool:
    """With K known, merged groups leave another split or empty, which soundness catches."""
    return fit.k == k and fit.crisp and search.is_sound(fit)


def _better(search: Search, best: Fit | None, other: Fit, k: int) -> Fit:
    """The better fit, where having all `k` groups comes first."""
    if best is not None and (best.k == k) != (other.k == k):
        return best if best.k == k else other
    return search.best(best, other)


def _repair(search: Search, best: Fit, k: int, free: Fit) -> Fit:
    """`best`, or else the fit `free` of any number of groups brought down to `k`."""
    if free.k > k:
        free = search.refine(search.restart(merging.merge_down(free, k)))
    return _better(search, best, free, k)


def _try_harder(search: Search, best: Fit, k: int, ritz: Ritz, effort: Effort) -> Fit:
    """Other starts, soft sweeps, and more groups than are wanted merged back down."""
    ties = search.ties
    search.soft = search.soft or not best.crisp
    best = _better(search, best, search.refine(start(search, ritz, k, effort, shrink=False)), k)
    if not _is_settled(search, best, k):
        summed = start(search, sum_eigenpairs(ties, k, effort), k, effort)
        best = _better(search, best, search.refine(summed), k)

    surplus = search.refine(start(search, ritz, min(2 * k + 2, search.max_k), effort))
    free = search.grow(search.best(search.prune(best), search.prune(surplus)))
    best = _repair(search, best, k, free)
    if free.k > k == best.k and search.misfits(best, _PLAIN_MISFIT):
        return _most_cohesive(best, [free, surplus], k)
    if free.k < k:
        sliced = _slice_by_degree(search, free, k)
        explains = sliced.model.activity < free.model.activity
        return sliced if best.k < k or explains else best
    return best if best.k == k else merging.merge_down(free, k)


def _most_cohesive(best: Fit, finer: list[Fit], k: int) -> Fit:
    """For a network with finer structure than `k` groups can hold.

    The full likelihood then spends groups on cutting up the largest. If like ties to like at
    every level, the planted partition model, which cannot reward that, is the better judge.
    """
    if min(merging.assortativity(fit.model) for fit in (best, finer[0])) < _ASSORTATIVE:
        return best
    gains_of = merging.partition_gains(best.model)
    options = [best, *(merging.merge_down(fit, k, gains_of) for fit in finer if fit.k > k)]
    return max(options, key=lambda fit: merging.partition_likelihood(fit.model))


def _slice_by_degree(search: Search, fit: Fit, k: int) -> Fit:
    """`k` groups from fewer: once the pattern of ties has said all it can, degree is left."""
    ties = search.ties
    groups, degrees = ties.of_active(fit.labels).astype(np.uint16), ties.of_active(ties.strengths)
    for new in range(fit.k, k):
        members = [np.flatnonzero(groups == group) for group in range(new)]
        widest = max(
            members,
            key=lambda own: (
                own.size > 1,
                degrees[own].var() / degrees[own].mean() * own.size**0.5,
            ),
        )
        order = widest[np.argsort(degrees[widest], kind="stable")]
        below = np.count_nonzero(degrees[order] < degrees[order].mean())
        groups[order[np.clip(below, 1, order.size - 1) :]] = new
    sliced = describe(ties, ties.of_all_nodes(groups), k)
    refined = search.refine(sliced) if sliced.model.activity is Activity.NONE else sliced
    return refined if refined.k == k else sliced
