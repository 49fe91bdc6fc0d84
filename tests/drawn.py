"""Networks for tests: arbitrary small ones from Hypothesis, and planted ones."""

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

from benchmarks.workloads import Workload
from dmlsbm import MultilayerSBM, Network, misclustering
from dmlsbm.sources.matrices import from_matrices

WEIGHTS = {
    "binary": lambda rng, shape: np.ones(shape),
    "counts": lambda rng, shape: 1.0 + rng.poisson(2, shape),
    "real": lambda rng, shape: rng.lognormal(size=shape) * 10.0 ** rng.integers(-9, 9),
    "signed": lambda rng, shape: rng.normal(size=shape),
}


@st.composite
def networks(draw, sizes=None):
    """Dense layers, and the same as a `Network` cut into blocks of any size."""
    n = draw(st.integers(3, 60) if sizes is None else sizes)
    shape, directed = (draw(st.integers(1, 4)), n, n), draw(st.booleans())
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    layers = WEIGHTS[draw(st.sampled_from(sorted(WEIGHTS)))](rng, shape)
    kept = rng.random(shape) < draw(st.sampled_from([0.02, 0.2, 1]))
    kept[0, 0, 1:3] = True
    layers *= kept * (1 - np.eye(n))
    if not directed:
        layers = np.triu(layers) + np.triu(layers).mT
    block_entries = draw(st.sampled_from([n, 10 * n, 10**6]))
    return layers, Network(from_matrices(layers, directed=directed, block_entries=block_entries))


def dense_squares(layers, directed, debias=True):
    total = sum(a @ a.T + a.T @ a if directed else a @ a for a in layers)
    return total - np.diag(np.diag(total)) if debias else total


def clear_layers(n=120, k=3, seed=0):
    """Dense layers with groups that every method finds, and the groups."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(k), np.arange(k) * 2 + n // k))[:n]
    chances = np.where(truth[:, None] == truth, 0.6, 0.05)
    upper = np.triu(rng.random((3, truth.size, truth.size)) < chances, 1)
    return (upper | upper.mT).astype(float), truth


def planted(*shape, seed=0, **options):
    return Workload(*shape, **options).draw(seed)


def layers_of(network):
    return [network.layer(layer) for layer in range(network.n_layers)]


def reweighted(layer, weights):
    """A symmetric layer with `weights(rows, columns)` on its ties."""
    upper = sp.triu(layer).tocoo()
    upper = sp.coo_array((weights(upper.row, upper.col), upper.coords), shape=upper.shape)
    return sp.csr_array(upper + upper.T)


def error(network, truth, **parameters):
    model = MultilayerSBM(int(truth.max()) + 1, random_state=0, **parameters)
    return misclustering(truth, model.fit_predict(network))
