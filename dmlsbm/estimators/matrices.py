"""The bias-adjusted matrix and its eigenpairs, for those who want them rather than labels."""

from __future__ import annotations  # so that signatures can name modules that load lazily

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dmlsbm.engine import progress
from dmlsbm.engine.job import Job
from dmlsbm.engine.memory import Needs, planned_job
from dmlsbm.engine.tall import block_width
from dmlsbm.errors import InputError
from dmlsbm.estimators import inputs
from dmlsbm.network import Network, as_network
from dmlsbm.sbm.preprocess import as_counts, weighted
from dmlsbm.spectral import eigensolver
from dmlsbm.spectral.eigensolver import MAX_ITER, Operator, Ritz
from dmlsbm.spectral.operators import LayerOperator, normalised_squares
from dmlsbm.spectral.published import as_given, in_units, published_operator

if TYPE_CHECKING:
    import dask.array

_TOL = 1e-3


def sum_of_squares(
    network: Any, debias: bool = True, *, chunks: int | None = None
) -> dask.array.Array:
    """Σ (A_l² − D_l), or without `debias` Σ A_l², as a lazy Dask array of `sparse` chunks.

    D_l is the diagonal of A_l². For directed layers the square is A Aᵀ + Aᵀ A. `chunks` is the
    side of a chunk. The result has about (mean degree) times the network's entries; fits never
    form it.

    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> sum_of_squares([path]).compute().todense()
    array([[0., 0., 1.],
           [0., 0., 0.],
           [1., 0., 0.]])
    """
    from dmlsbm.engine.explicit import squares_array

    side = None if chunks is None else inputs.check_count("chunks", chunks)
    return squares_array(as_network(network).contents.blocks, debias, side)


@dataclass(frozen=True)
class NetworkOperator:
    """A method's n x n matrix, never formed. It has `@`, and `randomized_eigh` takes it."""

    network: Network
    method: str

    @property
    def shape(self) -> tuple[int, int]:
        return self.network.n_nodes, self.network.n_nodes

    def __matmul__(self, x: Any) -> np.ndarray:
        x = np.asarray(x)
        if x.ndim not in (1, 2) or len(x) != self.shape[0]:
            raise InputError(f"Cannot multiply a matrix of shape {self.shape} by one of {x.shape}.")
        columns = x.reshape(len(x), -1).astype(np.float32)
        with planned_job(self.network.contents.blocks, Needs(columns.shape[1])) as (job, _):
            operator, unit = self.on(job)
            product = (operator @ operator.rows.send(columns)).to_numpy()
        return in_units(product.astype(float).reshape(x.shape), unit, self.method)

    def on(self, job: Job) -> tuple[Operator, float]:
        """The operator on `job`, and the unit of its weights."""
        weights = np.ones(self.network.n_layers)
        if self.method == "auto":  # as in a fit, this leaves isolated nodes out
            return normalised_squares(weighted(as_counts(job, weights > 0, None), weights)), 1.0
        view, unit = as_given(job, weights, None)
        return published_operator(view.with_every_node(), self.method), unit


def squares_operator(network: Any, debias: bool = True) -> NetworkOperator:
    """The matrix of `sum_of_squares` as an operator, which costs one pass over the edges to apply.

    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> squares_operator([path]) @ [1, 2, 3]
    array([3., 0., 1.])
    """
    return NetworkOperator(as_network(network), "debiased" if debias else "squares")


def randomized_eigh(
    matrix: Any, k: int, *, tol: float = _TOL, max_iter: int = MAX_ITER, random_state: Any = 0
) -> tuple[np.ndarray, dask.array.Array]:
    """The `k` algebraically largest eigenvalues of a symmetric matrix, and their vectors.

    `matrix` is a Dask array (dense or `sparse` chunks), a matrix in memory, or `squares_operator`.
    The values descend; the vectors are an n x k float32 Dask array. Block Krylov iterations stop
    when each residual is within `tol` of its value, and warn if `max_iter` come first.

    >>> values, vectors = randomized_eigh(np.diag([1.0, -5.0, 3.0]), 2)
    >>> values.round(3), vectors.shape
    (array([3., 1.]), (3, 2))
    """
    ritz, values = _eigenpairs(matrix, k, tol, max_iter, random_state)
    return values[:k], ritz.vectors(k).to_dask()


def spectrum(
    network: Any,
    k: int,
    method: str = "debiased",
    *,
    tol: float = _TOL,
    max_iter: int = MAX_ITER,
    random_state: Any = 0,
) -> np.ndarray:
    """The `k` leading eigenvalues of a method's matrix, converged, for a scree plot.

    `method` is "debiased", "squares", "sum" (ranked by size), or "auto" for the normalised matrix.

    >>> spectrum([1 - np.eye(4)], 2).round(3)
    array([ 6., -2.])
    """
    inputs.check_choice("method", method, ("debiased", "squares", "sum", "auto"))
    operator = NetworkOperator(as_network(network), method)
    return _eigenpairs(operator, k, tol, max_iter, random_state)[1][:k]


def _eigenpairs(
    matrix: Any, k: int, tol: float, max_iter: int, random_state: Any
) -> tuple[Ritz, np.ndarray]:
    if not hasattr(matrix, "shape") or not matrix.shape:
        raise InputError(
            f"Expected a matrix or squares_operator(network); got a {type(matrix).__name__}."
        )
    width = block_width(inputs.check_count("k", k, matrix.shape[0]))
    seed = inputs.seed_from(random_state)

    def solve(operator: Operator, **options: Any) -> Ritz:
        options["check_symmetry"] = not isinstance(operator, LayerOperator)
        steps = eigensolver.iterate(
            operator, width, lambda: operator.rows.random(width, seed), seed=seed, **options
        )
        return eigensolver.converge(steps, k, tol, max_iter)

    with progress.stage("eigenvectors"):
        if isinstance(matrix, NetworkOperator):
            with planned_job(matrix.network.contents.blocks, Needs(width)) as (job, plan):
                operator, unit = matrix.on(job)
                ritz = solve(operator, depth=plan.depth, by_size=matrix.method == "sum")
                return ritz, in_units(ritz.values, unit, matrix.method)
        from dmlsbm.engine.explicit import Explicit

        explicit = Explicit(matrix)
        ritz = solve(explicit)
        return ritz, explicit.unit * ritz.values
