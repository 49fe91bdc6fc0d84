"""Networks as users have them: many groups, small components, uneven layers."""

import numpy as np
import pytest
import scipy.sparse as sp
from drawn import planted
from sklearn.metrics import adjusted_rand_score

from benchmarks.networks import contacts, equal_groups, one_layer_each, power_law
from dmlsbm import MultilayerSBM, misclustering
from dmlsbm.spectral.published import PUBLISHED

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fit(layers, k="auto", **options):
    return MultilayerSBM(k, random_state=0, **options).fit(layers)


def recovers(layers, truth, k="auto", least=0.98, **options):
    model = fit(layers, k, **options)
    found = model.labels_[: truth.size]
    assert model.has_structure_ and np.unique(found[found >= 0]).size == truth.max() + 1
    assert adjusted_rand_score(truth, found) >= least
    return model


@pytest.mark.parametrize("crossed", [0, 3, 6])
def test_hundreds_of_groups_whether_or_not_layers_cancel(crossed):
    layers, truth = power_law(15_000, 30, 200, crossed)
    model = recovers(layers, truth)
    assert truth.max() > 150 and not model.selection_.capped and model.converged_
    assert adjusted_rand_score(truth, model.predict(layers)) > 0.98
    table = model.connectivity_table()
    cells = model.connectivity_[table.layer, table["from"], table["to"]]
    np.testing.assert_allclose(table.connectivity, cells)


def test_hundreds_of_groups_with_k_given():
    layers, truth = power_law(15_000, 30, 200, 3)
    recovers(layers, truth, truth.max() + 1)


@pytest.mark.parametrize("k", ["auto", 4])
def test_small_components_are_set_aside(k):
    layers, truth = equal_groups(2000, 4, 3, 10, 0.2)
    cliques = [sp.csr_array(1 - np.eye(size)) for size in [2, 3, 5, 8] * 30]
    model = recovers([sp.block_diag([layer, *cliques]) for layer in layers], truth, k)
    assert (model.labels_[2000:] == -1).all()
    assert "540 nodes in small components" in model.summary()


def test_components_of_like_size_are_groups():
    recovers([sp.block_diag([1 - np.eye(6)] * 40)], np.arange(240) // 6)


def test_copies_of_a_layer_count_once():
    layers, truth = equal_groups(2000, 4, 1, 13, 0.23)
    recovers(layers + equal_groups(2000, 1, 1, 10, 1, seed=1)[0] * 10, truth, least=0.97)


def test_layers_with_nodes_of_their_own():
    recovers(*one_layer_each(150, 3, 12))


def test_degrees_that_vary_by_layer_neither_hide_groups_nor_make_them():
    recovers(*equal_groups(2000, 4, 4, 12, 0.4, spread=1), least=0.93)
    assert not fit(equal_groups(1000, 1, 3, 8, 1, spread=0.5)[0]).has_structure_


@pytest.mark.parametrize("k", ["auto", 40])
def test_a_log_of_repeated_contacts(k):
    layers, truth = contacts(8000, 40, 32_000)
    labels = fit(layers, k).labels_
    assert adjusted_rand_score(truth[labels >= 0], labels[labels >= 0]) > 0.75


def test_one_huge_weight():
    (layer,), truth = equal_groups(1000, 2, 1, 20, 0.3)
    layer, (i, j) = layer.astype(float), (ends[0] for ends in layer.nonzero())
    layer[i, j] = layer[j, i] = 1e30
    recovers([layer], truth)


@pytest.mark.parametrize("weight", [5, 50])
def test_a_heavy_layer_neither_hides_groups_nor_makes_any(weight):
    recovers(*equal_groups(500, 3, 6, 10, 0.7), least=0.7, layer_weights=[weight, 1, 1, 1, 1, 1])
    assert not fit(equal_groups(500, 1, 3, 10, 1)[0], layer_weights=[50, 1, 1]).has_structure_


@pytest.mark.parametrize("heavy", [0, 1])
def test_weights_decide_between_layers_that_disagree(heavy):
    drawn = [equal_groups(600, 2, 1, 20, 0.3, seed=seed) for seed in range(2)]
    layers, weights = [each[0][0] for each in drawn], np.roll([1, 0.2], heavy)
    recovers(layers, drawn[heavy][1], 2, layer_weights=weights)
    recovers(layers, drawn[heavy][1], layer_weights=weights**9)


@pytest.mark.parametrize("k", ["auto", 6])
def test_earlier_labels_are_a_start(k):
    network, truth = planted(20_000, 24, 6, 2, power=None)
    rough = np.where(np.random.default_rng(0).random(truth.size) < 0.3, 0, truth)
    model = MultilayerSBM(k, random_state=0).fit(network, init=rough)
    assert misclustering(truth, model.labels_) < 0.01
    assert model.n_iter_ == 1 < fit(network, k).n_iter_


@pytest.mark.parametrize("k", ["auto", 6])
def test_groups_that_only_earlier_labels_lead_to_are_clear(k):
    network, truth = planted(20_000, 24, 6, 1, power=None)
    rough = np.where(np.random.default_rng(0).random(truth.size) < 0.3, 0, truth)
    model = MultilayerSBM(k, random_state=0).fit(network, init=rough)
    assert misclustering(truth, model.labels_) < 0.02
    assert model.verdict_ == "clear" and model.confidence_.mean() > 0.97


def test_convergence_is_measured():
    layers, _ = contacts(8000, 40, 32_000)
    stopped = MultilayerSBM(max_iter=1, random_state=0).fit(layers, init=np.arange(8000) % 2)
    assert fit(layers).converged_ and not stopped.converged_
    assert "had not converged" in stopped.summary()


def test_nodes_in_a_repeating_order_are_sampled_fairly():
    layers, truth = equal_groups(40_000, 4, 2, 12, 0.3)
    order = np.argsort(truth, kind="stable").reshape(4, -1).T.ravel()
    recovers([layer[order][:, order] for layer in layers], truth[order])


@pytest.mark.parametrize("method", ["auto", *PUBLISHED])
@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_any_unit_of_weight(method, unit):
    layers, truth = equal_groups(300, 3, 2, 30, 0.2)
    recovers([layer.astype(float) * unit for layer in layers], truth, 3, method=method)


def test_plain_squares_of_noise():
    for seed in range(25):
        layers, _ = equal_groups(400 + 20 * seed, 1, 3, 8, 1, seed=seed)
        assert not fit(layers, 3, method="squares").has_structure_


@pytest.mark.parametrize("seed", range(8))
def test_a_heavy_layers_chance_patterns_do_not_displace_the_groups(seed):
    layers, truth = equal_groups(500, 3, 6, 10, 0.7, seed=seed)
    model = MultilayerSBM(layer_weights=[5, 1, 1, 1, 1, 1], random_state=seed).fit(layers)
    assert adjusted_rand_score(truth, model.labels_) > 0.7
