"""Every method, through every awkward input."""

import pickle
from functools import partial

import dask
import dask.array as da
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse as sp
import sparse
from drawn import clear_layers, layers_of, planted
from sklearn.base import clone
from sklearn.utils import estimator_checks

from dmlsbm import InputError, MultilayerSBM, Network, misclustering
from dmlsbm.sbm.fitting import METHODS
from dmlsbm.sources.matrices import from_matrices

LAYERS, TRUTH = clear_layers()
N = TRUTH.size

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=METHODS)
def model(request):
    return partial(MultilayerSBM, method=request.param, random_state=0)


def assert_same(model, given, expected=LAYERS, **parameters):
    found, clean = model(3, **parameters).fit(given), model(3).fit(expected)
    np.testing.assert_array_equal(found.labels_, clean.labels_)
    assert misclustering(TRUTH, found.labels_) == 0


def test_the_fitted_attributes(model):
    fit = model(3).fit(LAYERS)
    sizes, members = np.bincount(fit.labels_), np.eye(3)[fit.labels_]
    assert list(sizes) == sorted(sizes, reverse=True)
    pairs = np.outer(sizes, sizes) - np.diag(sizes)
    np.testing.assert_allclose(fit.connectivity_, members.T @ LAYERS @ members / pairs)
    means = (members @ fit.connectivity_ @ members.T)[:, *np.triu_indices(N, 1)]
    ties = LAYERS[:, *np.triu_indices(N, 1)]
    assert fit.log_likelihood_ == pytest.approx((ties * np.log(means) - means).sum())
    np.testing.assert_allclose(fit.probabilities_, members, atol=1e-3)
    assert fit.layer_importance_.sum() == pytest.approx(1)
    assert fit.has_structure_ and fit.n_clusters_ == 3
    assert fit.embedding_.shape == (N, fit.eigenvalues_.size)
    assert list(fit.to_frame()) == ["node", "label", "confidence"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).confidence_, fit.confidence_)


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimator_repr",
    ],
)
def test_it_is_a_scikit_learn_estimator(model, check):
    getattr(estimator_checks, check)("MultilayerSBM", clone(model(3)))


def test_rounding_asymmetry_is_symmetric(model):
    layers = LAYERS * 0.1
    assert_same(model, layers + np.triu(layers > 0) * 1e-16)


@pytest.mark.parametrize("shear", [np.triu, lambda a: a + np.triu(a)])
def test_an_asymmetric_layer_is_refused(model, shear):
    with pytest.raises(InputError, match=r"Layer 1 is not symmetric.*directed=True.*A \+ A.T"):
        model(3).fit([LAYERS[0], shear(LAYERS[1])])


def test_layers_of_different_sizes_are_refused(model):
    with pytest.raises(InputError, match="Layer 1 is 49 x 49, but layer 0 is 50 x 50"):
        model(2).fit([LAYERS[0, :50, :50], LAYERS[1, :49, :49]])


@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_a_weight_that_is_no_number_is_refused(model, weight):
    layers = LAYERS.copy()
    layers[2, 4, 9] = layers[2, 9, 4] = weight
    with pytest.raises(InputError, match=r"Layer 2 .* row 4"):
        model(3).fit(layers)


def test_networkx_layers_are_aligned_by_name(model):
    graphs = [nx.Graph() for _ in LAYERS]
    for seed, (graph, layer) in enumerate(zip(graphs, LAYERS, strict=True)):
        graph.add_edges_from(np.random.default_rng(seed).permutation(np.argwhere(layer)).tolist())
    graphs[1].add_node(N)
    table = model(3).fit(graphs).to_frame().set_index("node").label
    table.index = table.index.astype(int)
    assert table[N] == -1
    assert misclustering(TRUTH, table[np.arange(N)]) == 0


def test_isolated_nodes_get_minus_one_and_change_nothing(model):
    padded = np.insert(np.insert(LAYERS, [0, 7], 0, axis=1), [0, 7], 0, axis=2)
    fit, clean = model(3).fit(padded), model(3).fit(LAYERS)
    np.testing.assert_array_equal(fit.labels_, np.insert(clean.labels_, [0, 7], -1))
    np.testing.assert_allclose(fit.connectivity_, clean.connectivity_)
    assert np.isfinite(fit.embedding_).all() and np.isfinite(fit.probabilities_).all()


def test_an_empty_layer_changes_nothing(model):
    assert_same(model, [0 * LAYERS[0], *LAYERS])


def test_a_weight_of_zero_or_a_subset_is_the_layer_alone(model):
    other = clear_layers(seed=1)[0][0]
    assert_same(model, [LAYERS[0], other], LAYERS[:1], layer_weights=[1, 0])
    assert_same(model, [other, LAYERS[0]], LAYERS[0], layers=[False, True])
    assert_same(model, {2020: other, 2021: LAYERS[0]}, LAYERS[0], layers=[2021])
    assert_same(model, [other, LAYERS[0]], LAYERS[0], layer_weights=pd.Series({1: 1, 0: 0}))
    assert_same(model, {"a": other, "b": LAYERS[0]}, LAYERS[0], layers=["b"])


@pytest.mark.parametrize(("n", "k"), [(64, 10), (5, 2), (5, 5), (30, 1)])
def test_few_nodes_for_the_groups(model, n, k):
    ring = np.roll(np.eye(n), 1, axis=0)
    labels = model(k).fit_predict([ring + ring.T, LAYERS[0, :n, :n]])
    assert set(labels) == set(range(k))


@pytest.mark.parametrize(
    "graph", [nx.star_graph(20), nx.complete_graph(17), nx.complete_bipartite_graph(20, 20)]
)
def test_repeated_eigenvalues(model, graph):
    assert set(model(2).fit_predict([graph])) <= {0, 1}
    assert model().fit([graph]).n_clusters_ == 1 + nx.is_bipartite(graph)


def test_more_groups_than_nodes_is_refused(model):
    with pytest.raises(InputError, match="6 groups among 5 nodes"):
        model(6).fit([1 - np.eye(5)])


@pytest.mark.parametrize(("components", "size"), [(7, 6), (100, 2), (60, 10)])
def test_more_components_than_groups(model, components, size):
    layer = scipy.linalg.block_diag(*[1 - np.eye(size)] * components)
    assert set(model(3).fit_predict([layer])) == {0, 1, 2}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, bool])
def test_narrow_types_do_not_overflow(model, dtype):
    layer = scipy.linalg.block_diag(1 - np.eye(258), 1 - np.eye(300))
    found, clean = (model(2).fit([sp.csr_array(layer.astype(kind))]) for kind in (dtype, float))
    np.testing.assert_array_equal(found.labels_, np.repeat([1, 0], [258, 300]))
    np.testing.assert_array_equal(found.eigenvalues_, clean.eigenvalues_)


def untidy(layer):
    """Read-only CSR with int64 indices, in reverse order, each in two halves, and stored zeros."""
    rows, columns = np.nonzero(np.ones_like(layer))
    data, columns = (
        np.repeat(layer[rows, ::-1][np.arange(rows.size), columns] / 2, 2),
        np.repeat(N - 1 - columns, 2),
    )
    matrix = sp.csr_array((data, columns, np.arange(N + 1) * 2 * N), shape=layer.shape)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    assert matrix.indices.dtype == np.int64
    return matrix


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "form",
    [
        np.matrix,
        untidy,
        sp.coo_matrix,
        sp.csc_array,
        sparse.COO,
        sparse.GCXS,
        lambda layer: da.from_array(layer, 50),
        lambda layer: layer + np.eye(N),
    ],
)
def test_the_form_of_a_matrix_does_not_matter(model, form):
    assert_same(model, [form(layer) for layer in LAYERS])


def test_a_large_negative_eigenvalue_is_not_chosen():
    layers = np.zeros((1, N + 3, N + 3))
    layers[0, :N, :N] = LAYERS[0]
    layers[0, N, N + 1 :] = layers[0, N + 1 :, N] = 100  # its square has eigenvalues ±10,000
    assert (MultilayerSBM(4, method="debiased").fit(layers).eigenvalues_ > 0).all()


@pytest.mark.parametrize("scale", [1e6, 1e-6, 1e-60])
def test_the_scale_of_the_weights_does_not_matter(model, scale):
    weights = np.random.default_rng(0).uniform(1, 2, LAYERS.shape)
    weighted = LAYERS * (weights + weights.mT)
    assert_same(model, weighted * scale, weighted)


def test_a_threshold_makes_ties_binary(model):
    assert_same(model, 0.3 + 0.5 * LAYERS, threshold=0.5)


def test_the_same_seed_gives_the_same_labels_even_in_noise(model):
    network, _ = planted(400, 3, 1, 4)
    np.testing.assert_array_equal(model(4).fit_predict(network), model(4).fit_predict(network))


def test_threads_and_blocks_do_not_matter(model):
    layers = layers_of(planted(9000, 6, 2, 12, power=None, seed=4)[0])
    found = []
    for threads, block_entries in [(1, 10**7), (3, 20_000)]:
        with dask.config.set(num_workers=threads):
            network = Network(from_matrices([*layers, layers[0]], block_entries=block_entries))
            found.append(model(2).fit_predict(network))
    assert np.mean(found[0] != found[1]) <= 0.001


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be 'auto' or a whole number"),
        ({"n_clusters": 2.5}, "n_clusters"),
        ({"method": "spectral"}, "method must be one of 'auto'"),
        ({"layers": ["x"]}, "no layer 'x'"),
        ({"layer_weights": [1]}, "give 3"),
        ({"layer_weights": {0: "a"}}, "weight of layer 0"),
        ({"layers": 1.5}, "positions, names or a slice"),
        ({"layers": [True]}, "needs 3 values"),
        ({"layer_weights": [0, 0, -1]}, "not negative"),
        ({"threshold": 5}, "no edges"),
        ({"directions": "separate"}, "need a directed network"),
        ({"checkpoint": "somewhere"}, "integer random_state"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(InputError, match=message):
        MultilayerSBM(**parameters).fit(LAYERS)


@pytest.mark.parametrize("fault", ["column", "pointer"])
def test_a_corrupt_matrix_is_refused_before_any_kernel_trusts_it(fault):
    layer = sp.csr_array(LAYERS[0])
    (layer.indices if fault == "column" else layer.indptr)[5] = 10**9
    with pytest.raises(InputError, match="not a valid CSR matrix"):
        Network.from_layers([layer])
