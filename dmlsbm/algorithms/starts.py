"""Rough fits for refinement to start from."""

import numpy as np
import scipy.linalg

from dmlsbm.algorithms import kmeans
from dmlsbm.algorithms.annealing import anneal
from dmlsbm.algorithms.eigensolver import Ritz
from dmlsbm.algorithms.embedding import Effort, directions, embed
from dmlsbm.algorithms.operators import normalised_squares, warm_start
from dmlsbm.algorithms.refine import Fit, describe
from dmlsbm.algorithms.ties import Ties
from dmlsbm.engine import progress
from dmlsbm.engine.tall import Tall, combine
from dmlsbm.kernels.lanes import WIDTH

_UNEQUAL = 4  # the largest group over the smallest


def spectral(ties: Ties, ritz: Ritz, k: int, effort: Effort, *, shrink: bool = True) -> Fit:
    """k-means on the leading `k` directions."""
    k = min(k, ties.active.size)
    return describe(ties, spectral_labels(ties, embed(ritz, k, shrink=shrink), k, effort), k)


@progress.stage("k-means")
def spectral_labels(ties: Ties, embedding: Tall, k: int, effort: Effort) -> np.ndarray:
    """k-means on the directions of the rows, since their lengths mostly tell degree.

    The sample is left unweighted: it favours small groups, which then get a centre.
    """
    points = kmeans.unit_rows(kmeans.sample_rows(embedding, k, effort.seed)[0])
    weights = np.ones(len(points), np.float32)
    centres = kmeans.best_centres(points, weights, k, effort.n_init, effort.seed)
    return ties.of_all_nodes(kmeans.assign(directions(embedding), centres, rounds=1))


@progress.stage("k-means")
def plain(ties: Ties, ritz: Ritz, k: int, effort: Effort) -> Fit:
    """k-means that heeds degree: the first direction, which tells it, counts like the others."""
    embedding = embed(ritz, k)
    spreads = kmeans.sample_rows(embedding, k, effort.seed)[0].std(axis=0) + 1e-30
    stretch = np.diag([spreads.max() / spreads[0], *np.ones(embedding.width - 1)])
    labels = kmeans.cluster(combine([embedding], stretch), k, effort.n_init, effort.seed)
    return describe(ties, ties.of_all_nodes(labels), k)


def pivoted(ties: Ties, ritz: Ritz, k: int, effort: Effort) -> Fit:
    """Damle, Minden and Ying's start: each node joins the nearest of the most orthogonal rows.

    Where each group has a direction of its own, this finds small groups that k-means would pass
    over to cut up a large one.
    """
    embedding = embed(ritz, k, shrink=False)
    points, _ = kmeans.sample_rows(embedding, k, effort.seed)
    pivots = scipy.linalg.qr(points.T, mode="r", pivoting=True)[1][: embedding.width]
    labels = kmeans.nearest_of_all(embedding, scipy.linalg.polar(points[pivots])[0])
    return describe(ties, ties.of_all_nodes(labels), pivots.size)


def may_lack_small_groups(fit: Fit) -> bool:
    """Whether `pivoted` is worth trying."""
    sizes = fit.model.sizes
    return sizes.max() > _UNEQUAL * sizes.min() and fit.model.could_hide_groups


def annealed(ties: Ties, k: int, effort: Effort) -> Fit:
    """Annealed from the nodes' degrees in each layer, which products would only blur."""
    ties.job.come_home_if_small()
    block = warm_start(ties, normalised_squares(ties), WIDTH, effort.seed)
    rows = combine([block], np.sqrt(block.rows.count / WIDTH) * np.eye(WIDTH))
    first = describe(ties, spectral_labels(ties, rows, k, effort), k)
    return anneal(ties, first, np.random.default_rng(effort.seed))
