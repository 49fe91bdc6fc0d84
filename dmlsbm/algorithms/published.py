"""The published estimators, with no normalising or refining of our own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dmlsbm.algorithms import kmeans
from dmlsbm.algorithms.eigensolver import Ritz, block_width, converge
from dmlsbm.algorithms.embedding import Effort, eigenpairs
from dmlsbm.algorithms.least_squares import least_squares
from dmlsbm.algorithms.operators import LayerOperator, Squares, Sum
from dmlsbm.algorithms.ties import Ties
from dmlsbm.algorithms.weighted_sum import Centred, weighted_sum
from dmlsbm.engine import progress
from dmlsbm.engine.panels import UNSCALED
from dmlsbm.engine.tall import Tall, combine


@dataclass(frozen=True, eq=False)
class Spectral:
    """Labels with the embedding behind them, over the active nodes of some `Ties`."""

    labels: np.ndarray
    embedding: Tall
    eigenvalues: np.ndarray
    iterations: int
    converged: bool
    weights: np.ndarray | None = None


def published_operator(ties: Ties, method: str) -> LayerOperator:
    if method == "sum":
        return Sum(ties.panels, ties.gains, UNSCALED)
    return Squares(ties.panels, ties.gains, UNSCALED, debias=method != "squares")


def spectral_clustering(ties: Ties, unit: float, k: int, effort: Effort, method: str) -> Spectral:
    """k-means on the leading eigenvectors of Σ A, Σ A² or Σ (A² − D).

    The squares' signal is in their algebraically largest eigenvalues; the sum's, in the largest.
    """
    by_size = method == "sum"
    ritz, converged = _solve(ties, published_operator(ties, method), k, effort, method, by_size)
    vectors, values = ritz.vectors(k), ritz.values[:k] * unit ** (1 if by_size else 2)
    return Spectral(_kmeans(ties, vectors, k, effort), vectors, values, ritz.iterations, converged)


def fit_least_squares(ties: Ties, unit: float, k: int, effort: Effort, method: str) -> Spectral:
    """Descend from the bias-adjusted labels, and from random ones where that costs little."""
    first = spectral_clustering(ties, unit, k, effort, "debiased")

    def starts() -> Iterator[np.ndarray]:
        yield first.labels
        rng = np.random.default_rng(effort.seed)
        for _ in range(2 * effort.n_init if ties.cheap else 0):
            labels = rng.choice(k, ties.active.size, p=rng.dirichlet(np.full(k, 2)))
            labels[:k] = np.arange(k)
            yield ties.of_all_nodes(rng.permutation(labels))

    with progress.stage("least squares"):
        return replace(first, labels=least_squares(ties, starts(), k))


def fit_weighted_sum(ties: Ties, unit: float, k: int, effort: Effort, method: str) -> Spectral:
    operator, rank = Centred(ties.panels, ties.gains, UNSCALED), max(k - 1, 1)
    ritz, converged = _solve(ties, operator, rank, effort, method)
    with progress.stage("layer weights"):
        vectors, values, weights = weighted_sum(ties, ritz.vectors(rank))
    labels = _kmeans(ties, vectors, k, effort)
    return Spectral(labels, vectors, values * unit, ritz.iterations, converged, weights)


PUBLISHED = {
    "debiased": spectral_clustering,
    "sum": spectral_clustering,
    "squares": spectral_clustering,
    "least-squares": fit_least_squares,
    "weighted-sum": fit_weighted_sum,
}


def _solve(
    ties: Ties, operator: LayerOperator, k: int, effort: Effort, name: str, by_size: bool = False
) -> tuple[Ritz, bool]:
    # An eigenvalue's error goes as its residual squared, so even the looser bound gives 3 digits.
    tol = effort.tol or (1e-4 if ties.cheap else 1e-2)
    with progress.stage("eigenvectors"):
        steps = eigenpairs(ties, operator, block_width(k), effort, name, by_size=by_size)
        ritz = converge(steps, k, tol, effort.max_iter)
    return ritz, ritz.converged(k, tol)


def _kmeans(ties: Ties, vectors: Tall, k: int, effort: Effort) -> np.ndarray:
    with progress.stage("k-means"):
        scale = np.sqrt(vectors.rows.count / vectors.width)  # to rows of about unit length
        rows = combine([vectors], scale * np.eye(vectors.width))
        return ties.of_all_nodes(kmeans.cluster(rows, k, effort.n_init, effort.seed))
