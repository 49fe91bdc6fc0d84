"""Rough fits for refinement to start from, and the eigenpairs behind them."""

from collections.abc import Iterator

from dmlsbm.algorithms.annealing import anneal
from dmlsbm.algorithms.eigensolver import Ritz, block_width
from dmlsbm.algorithms.embedding import (
    Effort,
    degree_labels,
    eigenpairs,
    embed,
    pivoted_labels,
    spectral_labels,
    worth_trying,
)
from dmlsbm.algorithms.operators import normalised_squares, normalised_sum
from dmlsbm.algorithms.refine import Fit, describe
from dmlsbm.algorithms.search import Search
from dmlsbm.algorithms.ties import Ties

_UNEQUAL = 4  # the largest group over the smallest


def squares_steps(ties: Ties, width: int, effort: Effort, **options: bool) -> Iterator[Ritz]:
    return eigenpairs(
        ties, normalised_squares(ties), width, effort, "normalised-squares", **options
    )


def sum_eigenpairs(ties: Ties, k: int, effort: Effort) -> Ritz:
    """Where all layers agree, their sum shows groups in networks too sparse for the squares."""
    steps = eigenpairs(
        ties, normalised_sum(ties), block_width(k), effort, "normalised-sum", by_size=True
    )
    return converged(ties, steps, k)


def converged(ties: Ties, steps: Iterator[Ritz], k: int) -> Ritz:
    return next(ritz for ritz, last in worth_trying(ties, steps, k) if last)


def spectral(search: Search, ritz: Ritz, k: int, effort: Effort, *, shrink: bool = True) -> Fit:
    """The unrefined fit of k-means on the leading `k` directions."""
    ties = search.ties
    k = min(k, ties.active.size)
    return describe(ties, spectral_labels(ties, embed(ritz, k, shrink=shrink), k, effort), k)


def may_lack_small_groups(fit: Fit) -> bool:
    """Whether `pivoted` is worth trying."""
    sizes = fit.model.sizes
    return sizes.max() > _UNEQUAL * sizes.min() and fit.model.could_hide_groups


def pivoted(search: Search, ritz: Ritz, k: int, effort: Effort) -> Fit:
    ties, k = search.ties, min(k, ritz.values.size)
    return describe(ties, pivoted_labels(ties, embed(ritz, k, shrink=False), k, effort), k)


def annealed(search: Search, k: int, effort: Effort) -> Fit:
    ties = search.ties
    ties.job.come_home_if_small()
    return anneal(ties, describe(ties, degree_labels(ties, k, effort), k), search.rng)
