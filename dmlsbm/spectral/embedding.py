"""Eigenpairs computed no further than they are needed, and rough labels from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dmlsbm.engine import kmeans, progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.tall import Tall
from dmlsbm.engine.view import View
from dmlsbm.spectral import eigensolver
from dmlsbm.spectral.eigensolver import Ritz
from dmlsbm.spectral.operators import LayerOperator, normalised_squares, warm_start

_CLOSE_ENOUGH = 0.03  # the relative residual; label sweeps do the rest
_MOST_ITERATIONS = 20
_LEAST_TRUST = 0.1  # in a direction that does not stand above the noise
_SAMPLE, _SAMPLE_A_GROUP = 2000, 100  # rows for the restarts of k-means


@dataclass(frozen=True)
class SolverOptions:
    """The settings that every method shares."""

    seed: int
    n_init: int
    tol: float | None
    max_iter: int
    depth: int  # of the Krylov basis, in blocks
    checkpoint: Checkpoint


def eigenpairs(
    operator: LayerOperator, width: int, options: SolverOptions, name: str, **settings: bool
) -> Iterator[Ritz]:
    """The solver's iterations, from a checkpoint if there is one and else from a warm start."""
    name, checkpoint = f"{name}-{width}", options.checkpoint
    steps = eigensolver.iterate(
        operator,
        width,
        lambda: (
            checkpoint.load_tall(name, operator.rows) or warm_start(operator, width, options.seed)
        ),
        depth=options.depth,
        seed=options.seed,
        **settings,
    )
    while True:
        with progress.stage("eigenvectors"):
            ritz = next(steps, None)
            if ritz is None:
                return
            if checkpoint.enabled:
                checkpoint.save_tall(name, ritz.images(np.ones(ritz.values.size)))
        yield ritz


def squares_steps(
    view: View, width: int, options: SolverOptions, share: float = 1.0
) -> Iterator[Ritz]:
    """`eigenpairs` of the normalised bias-adjusted squares."""
    operator, name = normalised_squares(view, share), "sampled" if share < 1 else "normalised"
    return eigenpairs(operator, width, options, f"{name}-squares", may_stop_early=True)


def is_final(ritz: Ritz, k: int) -> bool:
    """Whether further iterations would not improve a start with `k` groups."""
    return ritz.iterations >= _MOST_ITERATIONS or ritz.converged(k, _CLOSE_ENOUGH)


def converged(steps: Iterator[Ritz], k: int) -> Ritz:
    return next(ritz for ritz in steps if is_final(ritz, k))


def embed(ritz: Ritz, k: int) -> Tall:
    """The leading `k` directions, with rows of mean squared length 1.

    A direction counts only as far as it stands above the next ones, which are noise.
    """
    norms = ritz.image_norms + 1e-30
    k = min(k, norms.size)
    trust = np.ones(k)
    if k < norms.size:
        trust = np.clip(1 - (np.median(norms[k:]) / norms[:k]) ** 2, _LEAST_TRUST, 1)
    return ritz.images(np.sqrt(trust / trust.sum() * ritz.basis[0].rows.count))


def directions(embedding: Tall) -> Tall:
    return embedding.rows.make("unit-rows", embedding.width, kmeans.unit_rows, embedding)


def sample_points(embedding: Tall, k: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    return kmeans.sample_points(embedding, max(_SAMPLE, _SAMPLE_A_GROUP * k), seed)


@progress.stage("k-means")
def spherical_labels(embedding: Tall, k: int, n_init: int, seed: int) -> np.ndarray:
    """k-means on the directions of the rows, since their lengths mostly tell degree.

    The sample is left unweighted: it favours small groups, which then get a centre.
    """
    points = kmeans.unit_rows(sample_points(embedding, k, seed)[0])
    centres = kmeans.best_centres(points, np.ones(len(points), np.float32), k, n_init, seed)
    return kmeans.nearest_centres(directions(embedding), centres)
