"""A fit's eigenpairs and embedding, computed no further than they are needed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dmlsbm.algorithms import eigensolver, kmeans
from dmlsbm.algorithms.eigensolver import Ritz, block_width
from dmlsbm.algorithms.operators import (
    LayerOperator,
    normalised_squares,
    normalised_sum,
    warm_start,
)
from dmlsbm.algorithms.ties import Ties
from dmlsbm.engine import progress
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.tall import Tall

_CLOSE_ENOUGH = 0.03  # relative residual: refinement does the rest
_COLD_ITERATIONS, _MOST_ITERATIONS = 3, 20
_CLEAR = 1.3  # times the noise
_RISEN, _RISING = 1.15, 1.05  # likewise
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
    ties: Ties, steps: Iterator[Ritz], k: int, *, at_once: bool = False, k_known: bool = False
) -> Iterator[tuple[Ritz, bool]]:
    """The iterations at which to try refining, each with whether it is the last.

    Sweeps are much cheaper than a large network's passes, so labels are tried as soon as there
    may be signal, again each time the passes have doubled, and when all of a known `k` come out.
    """
    due = 1 if at_once else _MOST_ITERATIONS if ties.cheap else _COLD_ITERATIONS
    awaited = k_known and not ties.cheap
    for ritz in steps:
        if ritz.iterations >= _MOST_ITERATIONS or ritz.converged(k, _CLOSE_ENOUGH):
            yield ritz, True
            return
        emerged = awaited and _have_emerged(ritz, k)
        if emerged or ritz.iterations >= due:
            yield ritz, False
            due = _MOST_ITERATIONS if ties.cheap else 2 * ritz.iterations + 1
            awaited = awaited and not emerged


def _have_emerged(ritz: Ritz, k: int) -> bool:
    """Whether `k` directions stand above the next. The first would do so without any groups."""
    heights = ritz.image_norms[1:k] / ritz.image_norms[k]
    return ritz.iterations > 1 and k > 1 and heights[0] > _RISEN and heights[-1] > _RISING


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


def directions(embedding: Tall) -> Tall:
    return embedding.rows.make("unit-rows", embedding.width, kmeans.unit_rows, embedding)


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
