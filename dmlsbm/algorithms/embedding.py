"""Spectral starts for refinement, computed no further than they are needed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from dmlsbm.algorithms import eigensolver, kmeans
from dmlsbm.algorithms.eigensolver import Ritz
from dmlsbm.algorithms.operators import LayerOperator, normalised_squares, warm_start
from dmlsbm.algorithms.ties import Ties
from dmlsbm.execution import progress
from dmlsbm.execution.checkpoint import Checkpoint
from dmlsbm.execution.tall import Tall, combine
from dmlsbm.kernels.lanes import WIDTH

_CLOSE_ENOUGH = 0.03  # relative residual: refinement does the rest
_COLD_ITERATIONS, _MOST_ITERATIONS = 3, 20
_CLEAR = 1.3  # times the noise
_LEAST_TRUST = 0.1


@dataclass(frozen=True)
class Effort:
    """The settings that every method shares."""

    seed: int
    n_init: int
    tol: float | None
    max_iter: int
    depth: int  # of the Krylov basis, in blocks
    checkpoint: Checkpoint


def eigenpairs(
    ties: Ties,
    operator: LayerOperator,
    width: int,
    effort: Effort,
    name: str,
    **options: bool,
) -> Iterator[Ritz]:
    """The solver's iterations, from a checkpoint if there is one and else from a warm start."""
    name, rows = f"{name}-{width}", operator.rows
    steps = eigensolver.iterate(
        operator,
        width,
        lambda: (
            effort.checkpoint.load_tall(name, rows)
            or warm_start(ties, operator, width, effort.seed)
        ),
        depth=effort.depth,
        seed=effort.seed,
        **options,
    )
    while True:
        with progress.stage("eigenvectors"):
            ritz = next(steps, None)
            if ritz is None:
                return
            if effort.checkpoint.enabled:
                effort.checkpoint.save_tall(name, ritz.images(np.ones(ritz.values.size)))
        yield ritz


def worth_trying(
    ties: Ties, steps: Iterator[Ritz], k: int, *, at_once: bool = False
) -> Iterator[tuple[Ritz, bool]]:
    """The iterations at which to try refining, each with whether it is the last.

    Sweeps are much cheaper than a large network's passes, so labels are tried as soon as there
    may be signal, and again each time the passes have doubled.
    """
    due = 1 if at_once else _MOST_ITERATIONS if ties.cheap else _COLD_ITERATIONS
    for ritz in steps:
        if ritz.iterations >= _MOST_ITERATIONS or ritz.converged(k, _CLOSE_ENOUGH):
            yield ritz, True
            return
        if ritz.iterations >= due:
            yield ritz, False
            due = _MOST_ITERATIONS if ties.cheap else 2 * ritz.iterations + 1


def signals(ritz: Ritz) -> int:
    """About how many of the eigenpairs are signal. The last is taken for noise, unless it has
    converged too fast to be."""
    norms = ritz.image_norms
    if ritz.residuals[-1] < 0.3 * abs(ritz.values[-1]) and ritz.iterations <= 3:
        return norms.size
    return int(np.count_nonzero(norms > _CLEAR * norms[-1]))


def embed(ritz: Ritz, k: int, *, shrink: bool = True) -> Tall:
    """The leading `k` directions, with rows of mean squared length 1.

    With `shrink`, a direction counts only as far as it stands above the next ones, which are noise.
    """
    norms = ritz.image_norms + 1e-30
    k = min(k, norms.size)
    trust = np.ones(k)
    if shrink and k < norms.size:
        trust = np.clip(1 - (np.median(norms[k:]) / norms[:k]) ** 2, _LEAST_TRUST, 1)
    count = ritz.basis[0].rows.count
    return ritz.images(np.sqrt(trust / trust.sum() * count))


def spectral_labels(ties: Ties, embedding: Tall, k: int, effort: Effort) -> np.ndarray:
    """k-means on the directions of the rows, since their lengths mostly tell degree.

    The sample is left unweighted: it favours small groups, which then get a centre.
    """
    with progress.stage("k-means"):
        points, _ = kmeans.sample_rows(embedding, k, effort.seed)
        weights = np.ones(len(points), np.float32)
        centres = kmeans.best_centres(
            kmeans.unit_rows(points), weights, k, effort.n_init, effort.seed
        )
        return ties.of_all_nodes(kmeans.assign(directions(embedding), centres, rounds=1))


def degree_labels(ties: Ties, k: int, effort: Effort) -> np.ndarray:
    """k-means on the nodes' degrees in each layer, which products with the squares would blur."""
    block = warm_start(ties, normalised_squares(ties), WIDTH, effort.seed)
    rows = combine([block], np.sqrt(block.rows.count / WIDTH) * np.eye(WIDTH))
    return spectral_labels(ties, rows, k, effort)


def pivoted_labels(ties: Ties, embedding: Tall, k: int, effort: Effort) -> np.ndarray:
    """Damle, Minden and Ying's labels: each node joins the nearest of the most orthogonal rows.

    Where each group has a direction of its own, this finds small groups that k-means would pass
    over to cut up a large one.
    """
    points, _ = kmeans.sample_rows(embedding, k, effort.seed)
    pivots = scipy.linalg.qr(points.T, mode="r", pivoting=True)[1][:k]
    axes = scipy.linalg.polar(points[pivots])[0]
    return ties.of_all_nodes(kmeans.nearest_of_all(embedding, axes))


def plain_labels(ties: Ties, embedding: Tall, k: int, effort: Effort) -> np.ndarray:
    """k-means that heeds degree: the first direction, which tells it, counts like the others."""
    with progress.stage("k-means"):
        points, _ = kmeans.sample_rows(embedding, k, effort.seed)
        spreads = points.std(axis=0) + 1e-30
        stretch = np.diag([spreads.max() / spreads[0], *np.ones(embedding.width - 1)])
        stretched = combine([embedding], stretch)
        return ties.of_all_nodes(kmeans.cluster(stretched, k, effort.n_init, effort.seed))


def directions(embedding: Tall) -> Tall:
    return embedding.rows.make("unit-rows", embedding.width, kmeans.unit_rows, embedding)
