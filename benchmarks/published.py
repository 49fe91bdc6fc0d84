"""The two simulations of Lei and Lin (arXiv:2003.08222)."""

import numpy as np

import dmlsbm


def two_groups(rho, seed):
    """200 nodes, 30 layers; each layer takes one of two matrices with equal chance."""
    rng, root = np.random.default_rng(seed), np.sqrt(3) / 8
    matrices = np.array([[[3 / 4, root], [root, 1 / 2]], [[7 / 8, 3 * root], [3 * root, 1 / 8]]])
    return dmlsbm.simulate([100, 100], rho * matrices[rng.integers(2, size=30)], random_state=rng)


def three_groups(rho, seed):
    """500 nodes, 100 layers; the third eigenvalue changes sign in half of them."""
    axes = np.array([[1, 1, np.sqrt(2)], [1, 1, -np.sqrt(2)], [-1, 1, 0]]).T
    axes /= np.linalg.norm(axes, axis=0)
    matrices = np.array([axes * [1.5, 0.2, third] @ axes.T for third in [0.4, -0.4] * 50])
    return dmlsbm.simulate([200, 50, 250], rho * matrices, random_state=seed)


def mean_error(simulation, rho, method, draws):
    errors = []
    for seed in range(draws):
        network, truth = simulation(rho, seed)
        model = dmlsbm.MultilayerSBM(truth.max() + 1, method=method, random_state=seed)
        errors.append(dmlsbm.misclustering(truth, model.fit_predict(network)))
    return np.mean(errors)
