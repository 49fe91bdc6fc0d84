"""The weighted sum: find weights w under which Σ w_l A_l is largest, and cluster by it.

One weight vector separates only a few groups, so this is the general form: maximise
Σ ‖Uᵀ A_l U‖² over orthonormal U with K − 1 columns. Layers are centred, by keeping U orthogonal
to the constant vector.
"""

import numpy as np

from dmlsbm.engine.products import layer_cores, mix_layers
from dmlsbm.engine.tall import Tall, combine, inner
from dmlsbm.engine.view import View
from dmlsbm.spectral.operators import Squares

_MAX_STEPS = 30
_SETTLED = 1e-4  # relative gain in the objective


class Centred(Squares):
    """The bias-adjusted squares between two projections that remove each column's mean."""

    def __matmul__(self, x: Tall) -> Tall:
        return _centre(super().__matmul__(_centre(x)))


def weighted_sum(view: View, vectors: Tall) -> tuple[Tall, np.ndarray, np.ndarray]:
    """From starting `vectors`: U, the leading sum's eigenvalues, and weights (layers x K − 1).

    The first column of weights is the w of the largest sum; the others are the next best.
    """
    cores, objective = layer_cores(view, vectors), 0.0
    for _ in range(_MAX_STEPS):
        if (cores**2).sum() <= objective * (1 + _SETTLED):
            break
        objective = (cores**2).sum()
        image = _centre(mix_layers(view, vectors, cores.mT / np.sqrt(objective)))
        spread, axes = np.linalg.eigh(inner([image], image))
        if spread[0] <= 1e-10 * spread[-1]:  # the layers have no more directions to give
            break
        vectors = combine([image], axes / np.sqrt(spread))
        cores = layer_cores(view, vectors)
    by_layer = cores[:: view.slices]
    weights = np.linalg.svd(by_layer.reshape(len(by_layer), -1), full_matrices=False)[0]
    weights = weights[:, : vectors.width]
    weights *= np.sign(weights[abs(weights).argmax(axis=0), np.arange(weights.shape[1])])
    values, axes = np.linalg.eigh(np.tensordot(np.repeat(weights[:, 0], view.slices), cores, 1))
    order = np.argsort(-abs(values))
    return combine([vectors], axes[:, order]), values[order], weights


def _centre(x: Tall) -> Tall:
    means = np.sum(x.rows.collect("column-sums", _column_sums, x), axis=0) / x.rows.count
    return x.rows.make("centre", x.width, np.subtract, x, means.astype(np.float32))


def _column_sums(part: np.ndarray) -> np.ndarray:
    return part.sum(axis=0, dtype=float)
