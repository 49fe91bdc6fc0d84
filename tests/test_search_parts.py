"""The parts of the search: splits, Louvain's method, and the start from a tile."""

from unittest import mock

import dask
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaln
from sklearn.metrics import adjusted_rand_score

from benchmarks.networks import equal_groups, symmetric
from benchmarks.workloads import Workload
from dmlsbm import MultilayerSBM, misclustering, simulate
from dmlsbm.engine.samples import Adjacency
from dmlsbm.sbm import halving, likelihood, moves, starts
from dmlsbm.sbm.multilevel import multilevel

HIGH, LOW = 0.06, 0.01
ALIKE, UNLIKE = np.array([[HIGH, LOW], [LOW, HIGH]]), np.array([[LOW, HIGH], [HIGH, LOW]])


def beside_a_third(pair, to_third):
    return np.block([[pair, np.array(to_third)[:, None]], [np.array([*to_third, 0.1])]])


@pytest.mark.parametrize(
    "layers",
    [
        [beside_a_third(ALIKE, [LOW, LOW])] * 2,
        [beside_a_third(pair, [LOW, LOW]) for pair in (ALIKE, UNLIKE)],
        [beside_a_third(np.full((2, 2), LOW), ends) for ends in ALIKE],
    ],
    ids=["inner edges", "inner edges that cancel", "edges to another group"],
)
def test_a_split_alone_parts_two_groups_that_earlier_labels_join(layers):
    network, truth = simulate([300, 200, 300], layers * 2, random_state=0)
    with mock.patch.object(starts, "ORDER", ["earlier"]):
        model = MultilayerSBM(random_state=0).fit(network, init=(truth == 2).astype(int))
    assert misclustering(truth, model.labels_) < 0.01


@given(st.integers(0, 2**32))
def test_the_leading_eigenvector_of_a_tridiagonal_matrix(seed):
    rng = np.random.default_rng(seed)
    main, beside = rng.normal(size=6), np.pad(rng.uniform(0.5, 2, 5), 1)
    with np.errstate(divide="ignore"):
        found = halving._top_of_tridiagonal(main, beside)[:6]
    expected = eigh_tridiagonal(main, beside[1:-1])[1][:, -1]
    np.testing.assert_allclose(found / np.linalg.norm(found), abs(expected), atol=1e-5)


@given(st.floats(0, 1e5), st.floats(1e-9, 1e5))
def test_the_rising_factorial(count, shape):
    expected = gammaln(count + shape) - gammaln(shape) - count * np.log(shape)
    assert likelihood.log_rising(count, shape) == pytest.approx(expected, rel=1e-9, abs=1e-6)


def test_louvains_method_in_batches_gives_the_same_on_any_number_of_threads():
    layers, truth = equal_groups(70_000, 300, 1, 16, 0.2)
    layer = sp.csr_array(layers[0])
    arrays = layer.indptr.astype(np.int64), layer.indices.astype(np.uint32), layer.data
    found = []
    for threads in (1, 3):
        with dask.config.set(num_workers=threads):
            levels = multilevel(Adjacency(*arrays, np.empty(0, np.uint32)), 16, 0)
            found.append(max(levels, key=lambda level: level[1])[0])
    assert (found[0] == found[1]).all()
    assert adjusted_rand_score(truth, found[0]) > 0.99


@pytest.mark.parametrize("k", [4, "auto"])
def test_a_tile_alone_places_every_node(k):
    network, truth = Workload(24_000, 12, 4, 12, power=None).draw()
    with mock.patch.object(starts, "ORDER", ["tile"]):
        model = MultilayerSBM(k, random_state=0).fit(network)
    assert misclustering(truth, model.labels_) == 0
    assert model.n_passes_ < 25  # splits from one group would need more


@pytest.mark.parametrize(("k", "power"), [(50, 2), (50, None), (90, 2), (90, None)])
def test_the_parts_of_a_group_are_merged_among_many_groups(k, power):
    network, truth = Workload(200 * k, 16, k, 12, power=power).draw()
    cut = np.where((truth < 8) & (np.arange(truth.size) % 3 == 0), truth + k, truth)
    with mock.patch.object(moves, "CHEAP", [moves.merge]):
        assert MultilayerSBM(random_state=0).fit(network, init=cut).n_clusters_ == k


def test_a_second_sample_of_the_squares_finds_a_thousand_groups_in_cancelling_layers():
    network, truth = Workload(60_000, 7, 1000, 14, power=None).draw()
    with mock.patch.object(starts, "ORDER", ["multilevel"]):
        model = MultilayerSBM(random_state=0).fit(network)
    assert misclustering(truth, model.labels_) == 0


def test_a_hub_joined_to_every_node_of_a_large_network():
    layers, truth = Workload(200_000, 16, 8, 12).draw_layers()
    spokes = symmetric(np.zeros(truth.size, int), np.arange(truth.size), truth.size)
    labels = MultilayerSBM(8, random_state=0).fit_predict([each.maximum(spokes) for each in layers])
    assert misclustering(truth[1:], labels[1:]) == 0
