"""The published estimators, with no normalising or refining of our own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dmlsbm.engine import kmeans, progress
from dmlsbm.engine.job import Job
from dmlsbm.engine.products import UNSCALED
from dmlsbm.engine.reweighting import Reweighting
from dmlsbm.engine.tall import Tall, block_width, combine
from dmlsbm.engine.view import View, weight_statistics
from dmlsbm.spectral.eigensolver import Ritz, converge
from dmlsbm.spectral.embedding import SolverOptions, directions, eigenpairs, embed, sample_points
from dmlsbm.spectral.least_squares import least_squares
from dmlsbm.spectral.operators import LayerOperator, Squares, Sum
from dmlsbm.spectral.weighted_sum import Centred, weighted_sum

_FEW_ENTRIES = 2**20  # below this a pass takes about as long as the Python around it
_LLOYD_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Spectral:
    """Labels for all nodes, with the embedding of the active ones behind them."""

    labels: np.ndarray
    embedding: Tall
    eigenvalues: np.ndarray
    iterations: int
    converged: bool
    weights: np.ndarray | None = None

    @classmethod
    def beside(cls, labels: np.ndarray, k: int, ritz: Ritz, converged: bool) -> Spectral:
        """For labels that a block model has refined, with the normalised matrix's eigenpairs."""
        return cls(labels, directions(embed(ritz, k)), ritz.values[:k], ritz.iterations, converged)


def as_given(job: Job, layer_weights: np.ndarray, threshold: float | None) -> tuple[View, float]:
    """The layers times `layer_weights`, and the unit that they are divided by to suit float32."""
    reweighting, scales = Reweighting(threshold), np.repeat(layer_weights, 1 + job.blocks.directed)
    statistics = weight_statistics(job, reweighting, 1.0 * (scales > 0))
    # The unit is the root mean square weight, found against the largest lest the squares overflow.
    unit = _power_of_two((scales * statistics.largest).max())
    squares = weight_statistics(job, reweighting, scales / unit).squares.sum()
    entries = int(statistics.entries.sum())
    unit = _power_of_two(unit * np.sqrt(squares / entries))
    return View(job, reweighting, scales / unit, statistics.active, entries), unit


def in_units(values: np.ndarray, unit: float, method: str) -> np.ndarray:
    """A method's eigenvalues or products for the weights as given; infinite past float64."""
    with np.errstate(over="ignore"):
        return values * unit * (1 if method in ("sum", "weighted-sum") else unit)


def published_operator(view: View, method: str) -> LayerOperator:
    if method == "sum":
        return Sum(view, UNSCALED)
    return Squares(view, UNSCALED, debias=method != "squares")


def spectral_clustering(view: View, k: int, options: SolverOptions, method: str) -> Spectral:
    """k-means on the leading eigenvectors of Σ A, Σ A² or Σ (A² − D).

    The squares' signal is in their algebraically largest eigenvalues; the sum's, in the largest.
    """
    ritz, converged = _solve(published_operator(view, method), k, options, method)
    vectors = ritz.vectors(k)
    labels = _kmeans(view, vectors, k, options)
    return Spectral(labels, vectors, ritz.values[:k], ritz.iterations, converged)


def fit_least_squares(view: View, k: int, options: SolverOptions, method: str) -> Spectral:
    """Descend from the bias-adjusted labels, and from random ones where that costs little."""
    first = spectral_clustering(view, k, options, "debiased")

    def starts() -> Iterator[np.ndarray]:
        yield first.labels
        rng = np.random.default_rng(options.seed)
        for _ in range(2 * options.n_init if view.entries < _FEW_ENTRIES else 0):
            labels = rng.choice(k, view.active.size, p=rng.dirichlet(np.full(k, 2)))
            labels[:k] = np.arange(k)
            yield view.of_all_nodes(rng.permutation(labels))

    with progress.stage("least squares"):
        return replace(first, labels=least_squares(view, starts(), k))


def fit_weighted_sum(view: View, k: int, options: SolverOptions, method: str) -> Spectral:
    rank = max(k - 1, 1)
    ritz, converged = _solve(Centred(view, UNSCALED), rank, options, method)
    with progress.stage("layer weights"):
        vectors, values, weights = weighted_sum(view, ritz.vectors(rank))
    labels = _kmeans(view, vectors, k, options)
    return Spectral(labels, vectors, values, ritz.iterations, converged, weights)


PUBLISHED = {
    "debiased": spectral_clustering,
    "sum": spectral_clustering,
    "squares": spectral_clustering,
    "least-squares": fit_least_squares,
    "weighted-sum": fit_weighted_sum,
}


def _power_of_two(value: float) -> float:
    return float(2 ** np.clip(np.round(np.log2(max(value, 1e-307))), -1020, 1020))


def _solve(operator: LayerOperator, k: int, options: SolverOptions, name: str) -> tuple[Ritz, bool]:
    # An eigenvalue's error goes as its residual squared, so even the looser bound gives 3 digits.
    tol = options.tol or (1e-4 if operator.view.entries < _FEW_ENTRIES else 1e-2)
    with progress.stage("eigenvectors"):
        steps = eigenpairs(operator, block_width(k), options, name, by_size=name == "sum")
        ritz = converge(steps, k, tol, options.max_iter)
    return ritz, ritz.converged(k, tol)


@progress.stage("k-means")
def _kmeans(view: View, vectors: Tall, k: int, options: SolverOptions) -> np.ndarray:
    """Restarts on a sample, then Lloyd's rounds on all rows."""
    scale = np.sqrt(vectors.rows.count / vectors.width)  # to rows of about unit length
    rows = combine([vectors], scale * np.eye(vectors.width))
    sample = sample_points(rows, k, options.seed)
    centres = kmeans.best_centres(*sample, k, options.n_init, options.seed)
    return view.of_all_nodes(kmeans.lloyd(rows, centres, _LLOYD_ROUNDS))
