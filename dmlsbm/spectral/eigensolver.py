"""Randomised block Krylov (Lanczos with thick restarts) for a symmetric operator.

Vectors stay on the workers as float32. Only matrices the size of the basis are seen here.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.linalg

from dmlsbm.engine.tall import Rows, Tall, combine, inner
from dmlsbm.errors import InputError

DEPTH = 6  # blocks in the basis before a restart, where memory allows
MAX_ITER = 100
_SOLVED_WHOLE = 256  # up to this many rows, the basis may as well span everything
_ROUNDING = 2e-6  # of float32 products, against the largest eigenvalue


class Operator(Protocol):
    @property
    def rows(self) -> Rows: ...

    def __matmul__(self, x: Tall) -> Tall: ...


@dataclass(frozen=True)
class Ritz:
    """Approximate eigenpairs, best first."""

    values: np.ndarray
    residuals: np.ndarray  # ‖S u − λ u‖
    norm: float  # about ‖S‖
    basis: list[Tall]
    coefficients: np.ndarray  # the vectors u in the basis
    image_coefficients: np.ndarray  # S u in the basis: one step better, and already paid for
    iterations: int

    def converged(self, k: int, tol: float) -> bool:
        allowed = np.maximum(tol * abs(self.values[:k]), _ROUNDING * self.norm)
        return bool((self.residuals[:k] <= allowed).all())

    def vectors(self, k: int) -> Tall:
        return combine(self.basis, self.coefficients[:, :k])

    @property
    def image_norms(self) -> np.ndarray:
        return np.hypot(self.values, self.residuals)

    def images(self, lengths: np.ndarray) -> Tall:
        """The first vectors S u, scaled to `lengths`."""
        norms = np.maximum(self.image_norms[: lengths.size], _ROUNDING * self.norm + 1e-30)
        return combine(self.basis, self.image_coefficients[:, : lengths.size] * (lengths / norms))


def iterate(
    operator: Operator,
    width: int,
    start: Callable[[], Tall],
    *,
    by_size: bool = False,
    depth: int = DEPTH,
    seed: int = 0,
    may_stop_early: bool = False,
    check_symmetry: bool = False,
) -> Iterator[Ritz]:
    """Better and better eigenpairs, one product with a block of `width` vectors each.

    They are the algebraically largest, or with `by_size` the largest in absolute value.
    A small matrix is solved whole, unless the caller `may_stop_early`. Our own operators need no
    `check_symmetry`, and beside a large hub the rounding of their fixed-point sums would fail it.
    """
    rows = operator.rows
    if rows.count <= max(4 * width, 0 if may_stop_early else _SOLVED_WHOLE):
        yield _solve_whole(operator, width, by_size, check_symmetry)
        return
    depth = min(depth, rows.count // width - 1)
    basis, projected = [_orthonormalise([], start(), seed)[0]], np.empty((0, 0))
    for iteration in range(1, 2**31):
        # S V = V projected + following bridge, for the basis V.
        following, column, bridge = _orthonormalise(basis, operator @ basis[-1], seed + iteration)
        if check_symmetry:
            _check_symmetric(column[-width:], bridge)
        projected = np.pad(projected, (0, width))
        projected[:, -width:], projected[-width:, :] = column, column.T
        values, vectors = _ranked(*np.linalg.eigh(projected), by_size)
        best, spill = vectors[:, :width], bridge @ vectors[-width:, :width]
        yield Ritz(
            values[:width],
            np.linalg.norm(spill, axis=0),
            float(abs(values).max()),
            [*basis, following],
            np.vstack([best, np.zeros_like(spill)]),
            np.vstack([best * values[:width], spill]),
            iteration,
        )
        if len(projected) >= depth * width:
            kept = max(1, depth // 3) * width
            basis, projected = [combine(basis, vectors[:, :kept])], np.diag(values[:kept])
        basis.append(following)


def converge(steps: Iterator[Ritz], k: int, tol: float, max_iter: int = MAX_ITER) -> Ritz:
    """Run until the first `k` residuals are within `tol` of their values, or warn."""
    for ritz in steps:
        if ritz.converged(k, tol):
            break
        if ritz.iterations >= max_iter:
            from sklearn.exceptions import ConvergenceWarning

            worst = (ritz.residuals[:k] / np.maximum(abs(ritz.values[:k]), 1e-30)).max()
            warnings.warn(
                f"The eigensolver has not converged after {max_iter} iterations: a relative "
                f"residual is {worst:.1e}, above tol={tol:g}. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
            break
    return ritz


def _ranked(
    values: np.ndarray, vectors: np.ndarray, by_size: bool
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-abs(values) if by_size else -values, kind="stable")
    return values[order], vectors[:, order]


def _solve_whole(operator: Operator, width: int, by_size: bool, check_symmetry: bool) -> Ritz:
    size = operator.rows.count
    identity = operator.rows.send(np.eye(size, dtype=np.float32))
    matrix = (operator @ identity).to_numpy()
    if check_symmetry:
        _check_symmetric(matrix, matrix)
    # The drivers that can compute a subset sometimes fail on repeated eigenvalues.
    values, vectors = (part.astype(float) for part in scipy.linalg.eigh(matrix, driver="evd"))
    values, vectors = _ranked(values, vectors, by_size)
    values, vectors = values[:width], vectors[:, :width]
    norm = float(abs(values).max())
    return Ritz(values, 0 * values, norm, [identity], vectors, vectors * values, 1)


def _check_symmetric(square: np.ndarray, rest: np.ndarray) -> None:
    largest = np.max([abs(square).max(), abs(rest).max(), 1e-2])
    if not abs(square - square.T).max() <= 1e-3 * largest:
        raise InputError("The matrix must be symmetric and finite. Try (matrix + matrix.T) / 2.")


def _orthonormalise(
    basis: list[Tall], block: Tall, seed: int
) -> tuple[Tall, np.ndarray, np.ndarray]:
    """Q, C and R with block = basis C + Q R, where Q is orthonormal and orthogonal to the basis.

    Each round works from inner products alone, so it resolves about three digits of a block
    whose columns nearly coincide. Rounds repeat until one had nothing hard to do. A round that
    takes away most of a column also magnifies the basis's own rounding errors, and those would
    grow from one iteration to the next, so it is never the only round.
    """
    width = block.width
    overlap, factor = np.zeros((sum(tall.width for tall in basis), width)), np.eye(width)
    for attempt in range(12):
        products = inner([*basis, block], block)
        along, gram = products[:-width], products[-width:]
        if not np.isfinite(gram).all():
            raise InputError("The matrix holds NaN, infinity or numbers too large to square.")
        lengths = np.sqrt(np.diag(gram))
        lengths[lengths == 0] = 1
        spread, axes = np.linalg.eigh((gram - along.T @ along) / np.outer(lengths, lengths))
        roots = np.sqrt(np.maximum(spread, _ROUNDING))
        whiten = axes / roots / lengths[:, None]
        talls, coefficients = [*basis, block], np.vstack([-along @ whiten, whiten])
        overlap += along @ factor
        factor = (axes * roots).T * lengths @ factor
        lost = spread < _ROUNDING
        if attempt and lost.any():  # the operator has nothing more here: go on at random
            talls.append(block.rows.random(width, seed * 16 + attempt))
            coefficients[:, lost], factor[lost] = 0, 0
            coefficients = np.vstack([coefficients, np.diag(lost)])
        block = combine(talls, coefficients)
        if spread[0] > (0.5 if basis and not attempt else 0.05):
            break
    return block, overlap, factor
