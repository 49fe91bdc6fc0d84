"""The matrices whose eigenvectors show the groups. None is formed: each only multiplies."""

from dataclasses import dataclass

import numpy as np

from dmlsbm.algorithms.ties import Ties
from dmlsbm.engine.executor import Handle
from dmlsbm.engine.panels import Panels
from dmlsbm.engine.tall import Rows, Tall, combine, inner, side_by_side
from dmlsbm.kernels import degrees, products
from dmlsbm.kernels.lanes import WIDTH, aligned_zeros, lane_table
from dmlsbm.kernels.layout import Block

_NO_TABLES = np.empty((0, 0, 0), np.float32)
_NO_PANEL = np.empty((0, 0), np.float32)
_UNDAMPED = np.empty(0)
_NOISE = 0.05  # in a warm start, so that no direction is missed altogether


@dataclass(frozen=True, eq=False)
class LayerOperator:
    panels: Panels
    gains: np.ndarray
    scale: Handle  # a number for each node that multiplies its row and column, or UNSCALED

    @property
    def rows(self) -> Rows:
        return self.panels.rows

    def __matmul__(self, x: Tall) -> Tall:
        firsts = range(0, x.width, WIDTH)
        return side_by_side([self._panel(x, slice(first, first + WIDTH)) for first in firsts])

    def _panel(self, x: Tall, columns: slice) -> Tall:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Squares(LayerOperator):
    """Σ (A_l² − D_l), Lei and Lin's bias-adjusted sum of squares; without `debias`, Σ A_l².

    For directed layers the square is A Aᵀ + Aᵀ A.
    """

    debias: bool = True
    damping: np.ndarray | None = None

    def _panel(self, x: Tall, columns: slice) -> Tall:
        args = self.gains, _UNDAMPED if self.damping is None else self.damping, self.debias
        return self.panels.multiply(
            "sum-of-squares", _add_squares, x, *args, columns=columns, scale=self.scale
        )


class Sum(LayerOperator):
    """Σ A_l. For directed layers, Σ (A_l + A_lᵀ)."""

    def _panel(self, x: Tall, columns: slice) -> Tall:
        return self.panels.multiply(
            "sum-of-layers",
            _add_layers,
            x,
            self.gains,
            _NO_TABLES,
            columns=columns,
            scale=self.scale,
        )


def normalised_squares(ties: Ties) -> Squares:
    """The bias-adjusted squares with hubs tamed, at the middle of a two-step path and at its ends.

    A path through node k in layer l counts 1 / (d_lk + mean d_l). Adding the mean degree keeps
    nodes of very low degree from being blown up in turn.
    """
    damping = ties.totals / ties.active.size
    return Squares(ties.panels, ties.gains, _degree_scale(ties), damping=damping)


def normalised_sum(ties: Ties, weights: np.ndarray | None = None) -> Sum:
    """The summed channels, scaled likewise. Without `weights`, negative ties count against."""
    if weights is None:
        weights = ties.reweighting.signs(ties.gains.size)[-1]
    return Sum(ties.panels, ties.gains * weights, _degree_scale(ties))


def _degree_scale(ties: Ties) -> Handle:
    mean = np.float32(ties.totals.sum() / ties.active.size)
    return ties.job.executor.put(1 / np.sqrt(ties.strengths + mean))


def warm_start(ties: Ties, operator: LayerOperator, width: int, seed: int) -> Tall:
    """A block to start from: the principal components of the nodes' degrees in each layer.

    Where groups differ in degree this is most of the answer. Where not, it is as good as random.
    """
    totals = ties.profiles.sum(axis=1, keepdims=True)
    spread = np.sqrt(np.maximum(ties.profiles.mean(axis=0), 1e-30))
    profiles = (ties.profiles / np.sqrt(totals + totals.mean()) / spread).astype(float)
    variances, axes = np.linalg.eigh(profiles.T @ profiles)
    count = min(WIDTH, int(np.sum(variances > 1e-6 * variances[-1])))
    axes = axes[:, ::-1][:, :count]
    axes *= np.sign(axes[abs(axes).argmax(axis=0), np.arange(count)])
    loadings = aligned_zeros(ties.gains.size, WIDTH)
    loadings[:, :count] = (axes / spread[:, None])[ties.bins]
    mixtures = ties.panels.multiply(
        "degree-components", _add_degree_mixtures, None, ties.gains, loadings, scale=operator.scale
    )
    lengths = np.sqrt(np.diag(inner([mixtures], mixtures)))
    coefficients = np.vstack([np.zeros((WIDTH, width)), np.eye(width)])
    columns = np.arange(count)
    coefficients[columns, columns] = 1 / np.maximum(lengths[:count], 1e-30)
    coefficients[WIDTH + columns, columns] = _NOISE
    return combine([mixtures, operator.rows.random(width, seed)], coefficients)


def layer_cores(ties: Ties, x: Tall) -> np.ndarray:
    """xᵀ A x for each channel A."""
    return ties.panels.sum("layer-cores", _cores, x, ties.gains, x.width)


def mix_layers(ties: Ties, x: Tall, mixers: np.ndarray) -> Tall:
    """Σ A x mixers[c] over the channels A."""
    return ties.panels.multiply("mix-layers", _add_layers, x, ties.gains, lane_table(mixers))


# Plain functions travel to workers by name. Compiled ones would travel whole, and compile again.


def _add_squares(block: Block, *args: object) -> None:
    products.add_squares(block, *args)


def _add_layers(block: Block, *args: object) -> None:
    products.add_layers(block, *args, _NO_TABLES)


def _add_degree_mixtures(block: Block, *args: object) -> None:
    degrees.add_degree_mixtures(block, *args)


def _cores(block: Block, x: np.ndarray, gains: np.ndarray, k: int) -> np.ndarray:
    cores = aligned_zeros(gains.size, k, x.shape[1])
    products.add_layers(block, x, _NO_PANEL, gains, _NO_TABLES, cores)
    return cores[..., :k].astype(float)
