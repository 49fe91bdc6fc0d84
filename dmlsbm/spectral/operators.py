"""The matrices whose eigenvectors show the groups. None is formed: each only multiplies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dmlsbm.engine import products
from dmlsbm.engine.executor import Handle
from dmlsbm.engine.samples import sample_columns
from dmlsbm.engine.tall import Rows, Tall, combine, inner
from dmlsbm.engine.view import View

_NOISE = 0.05  # in a warm start, so that no direction is missed altogether


@dataclass(frozen=True, eq=False)
class LayerOperator:
    view: View
    factors: Handle  # a number for each node that multiplies its row and column, or UNSCALED

    @property
    def rows(self) -> Rows:
        return self.view.rows

    def __matmul__(self, x: Tall) -> Tall:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Squares(LayerOperator):
    """Σ (A_l² − D_l), Lei and Lin's bias-adjusted sum of squares; without `debias`, Σ A_l².

    For directed layers the square is A Aᵀ + Aᵀ A.
    """

    debias: bool = True
    damping: np.ndarray | None = None
    bound: float | None = None
    share: float = 1.0  # of the middle nodes of two-step paths that are sampled

    def __matmul__(self, x: Tall) -> Tall:
        return products.multiply_squares(
            self.view,
            x,
            debias=self.debias,
            damping=self.damping,
            factors=self.factors,
            bound=self.bound,
            share=self.share,
        )


@dataclass(frozen=True, eq=False)
class Sum(LayerOperator):
    """Σ A_l. For directed layers, Σ (A_l + A_lᵀ)."""

    weights: Any = 1

    def __matmul__(self, x: Tall) -> Tall:
        return products.multiply_sum(self.view, x, self.weights, self.factors)


def normalised_squares(view: View, share: float = 1.0) -> Squares:
    """The bias-adjusted squares, regularised at the middle of a two-step path and at its ends.

    A path through node k in layer l counts 1 / (d_lk + mean d_l), and each end 1 / √(d + mean d).
    The norm is then at most 1, which bounds the product with vectors of unit length.
    """
    factors, damping = _degree_factors(view), view.totals / view.active.size
    return Squares(view, view.send(factors), True, damping, float(1 / factors.min()), share)


def normalised_tile(view: View, nodes: np.ndarray) -> Squares:
    """The rows and columns of `normalised_squares` for some nodes, held in this process."""
    factors, damping = _degree_factors(view)[nodes], view.totals * nodes.size / view.active.size**2
    return Squares(sample_columns(view, nodes), factors, True, damping, float(1 / factors.min()))


def normalised_sum(view: View) -> Sum:
    """The summed layers, regularised likewise. Negative edges count against."""
    return Sum(view, view.send(_degree_factors(view)), view.signs)


def _degree_factors(view: View) -> np.ndarray:
    return 1 / np.sqrt(view.degrees + np.float32(view.totals.sum() / view.active.size))


def warm_start(operator: LayerOperator, width: int, seed: int) -> Tall:
    """Vectors to start from: the principal components of the nodes' degrees in each layer.

    Where groups differ in degree this is most of the answer. Where not, it is as good as random.
    """
    view, most = operator.view, products.MOST_MIXTURES
    _, _, profiles, bins = view.degree_statistics
    totals = profiles.sum(axis=1, keepdims=True)
    spread = np.sqrt(np.maximum(profiles.mean(axis=0), 1e-30))
    profiles = (profiles / np.sqrt(totals + totals.mean() + 1e-30) / spread).astype(float)
    variances, axes = np.linalg.eigh(profiles.T @ profiles)
    count = min(most, int(np.sum(variances > 1e-6 * variances[-1])))
    axes = axes[:, ::-1][:, :count]
    axes *= np.sign(axes[abs(axes).argmax(axis=0), np.arange(count)])
    loadings = np.pad((axes / spread[:, None])[bins], [(0, 0), (0, most - count)])
    mixtures = products.mix_degrees(view, loadings, operator.factors)
    lengths = np.sqrt(np.diag(inner([mixtures], mixtures)))
    coefficients = np.vstack([np.zeros((most, width)), np.eye(width)])
    columns = np.arange(count)
    coefficients[columns, columns] = 1 / np.maximum(lengths[:count], 1e-30)
    coefficients[most + columns, columns] = _NOISE
    return combine([mixtures, operator.rows.random(width, seed)], coefficients)
