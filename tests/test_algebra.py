"""The operator, the explicit matrix and the eigensolver against dense NumPy."""

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
import sparse
from drawn import dense_squares, networks, planted
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import dmlsbm
from dmlsbm import InputError, randomized_eigh, spectrum, squares_operator, sum_of_squares


def assert_close(found, expected, scale, digits=5):
    np.testing.assert_allclose(found, expected, rtol=0, atol=10.0**-digits * scale)


@given(networks(), st.booleans(), st.integers(1, 40))
def test_the_operator_multiplies_like_the_dense_matrix(drawn, debias, width):
    layers, network = drawn
    x = np.random.default_rng(0).normal(size=(network.n_nodes, width))
    scale = (dense_squares(abs(layers), network.directed, debias=False) @ abs(x)).max()
    expected = dense_squares(layers, network.directed, debias) @ x
    assert_close(squares_operator(network, debias) @ x, expected, scale)


@settings(max_examples=20)
@given(networks(), st.booleans(), st.sampled_from([None, 17, 100]))
def test_sum_of_squares_is_the_dense_matrix(drawn, debias, chunks):
    layers, network = drawn
    matrix = sum_of_squares(network, debias, chunks=chunks)
    expected = dense_squares(layers, network.directed, debias)
    assert isinstance(matrix.blocks[0, 0].compute(), sparse.COO)
    assert_close(matrix.compute().todense(), expected, abs(expected).max(), digits=12)


@settings(max_examples=15)
@given(networks())
def test_to_dask_and_layer_give_the_layers_back_exactly(drawn):
    layers, network = drawn
    np.testing.assert_array_equal(network.to_dask().compute().todense(), layers)
    np.testing.assert_array_equal([network.layer(i).toarray() for i in range(len(layers))], layers)


@given(
    networks(st.integers(3, 40) | st.integers(260, 400)),
    st.integers(1, 24),
    st.sampled_from(["debiased", "squares", "sum"]),
)
def test_the_spectrum_is_the_dense_spectrum(drawn, k, method):
    layers, network = drawn
    k = min(k, network.n_nodes)
    if method == "sum":
        total = layers.sum(axis=0)
        values = abs(np.linalg.eigvalsh(total + total.T if network.directed else total))
    else:
        values = np.linalg.eigvalsh(dense_squares(layers, network.directed, method == "debiased"))
    found = spectrum(network, k, method, tol=1e-4)
    scale = np.linalg.norm(dense_squares(layers, network.directed, False), 2) ** (
        0.5 if method == "sum" else 1
    )
    assert_close(abs(found) if method == "sum" else found, np.sort(values)[::-1][:k], scale, 4)


def symmetric(values, seed=0):
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(values),) * 2))[0]
    return axes * values @ axes.T


@pytest.mark.parametrize("k", [3, 40])
def test_the_solver_takes_the_algebraically_largest_of_a_dask_array(k):
    values = np.concatenate([np.linspace(9, 2, 40), np.linspace(-1, 1, 458), [-50, -30]])
    matrix = symmetric(values)
    found, vectors = randomized_eigh(da.from_array(matrix, (170, 230)), k, tol=1e-5)
    vectors = vectors.compute()
    assert_close(found, values[:k], 9, 4)
    assert_close(vectors.T @ vectors, np.eye(k), 1, 4)
    assert_close(matrix @ vectors, vectors * found, 1, 3)


@pytest.mark.parametrize("values", [[], [4], [3] * 30, [5, -7]], ids=str)
def test_the_solver_copes_with_low_rank_and_repeated_values(values):
    diagonal = np.pad(np.array(values, float), (0, 600 - len(values)))
    found, vectors = randomized_eigh(sp.diags_array(diagonal).tocsr(), 33)
    assert_close(found, np.sort(diagonal)[::-1][:33], 1, 4)
    assert_close(np.asarray(vectors.T @ vectors), np.eye(33), 1, 4)


def test_the_solver_says_when_it_has_not_converged():
    network, _ = planted(2000, 4, 2, 3)
    with pytest.warns(ConvergenceWarning, match="not converged after 2 iterations"):
        model = dmlsbm.MultilayerSBM(6, method="debiased", max_iter=2).fit(network)
    assert not model.converged_
    assert "had not converged" in model.summary()


@pytest.mark.parametrize("n", [20, 400])
def test_the_solver_refuses_an_asymmetric_matrix(n):
    with pytest.raises(InputError, match="symmetric"):
        randomized_eigh(np.triu(np.ones((n, n))), 2)


def test_the_explicit_route_computes_nothing_until_asked():
    def refuse(*args, **kwargs):
        raise AssertionError("computed early")

    network, _ = dmlsbm.simulate([50, 50], np.full((2, 2, 2), 0.1), lazy=True, random_state=0)
    with dask.config.set(scheduler=refuse):
        assert sum_of_squares(network).shape == (100, 100)
        assert network.to_dask().shape == (2, 100, 100)
