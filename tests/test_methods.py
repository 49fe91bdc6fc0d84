"""Each method works where its theory says it does."""

import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from drawn import error, layers_of, planted, reweighted

import dmlsbm
from benchmarks.accuracy import structureless
from benchmarks.published import mean_error, three_groups, two_groups
from benchmarks.real import labelled, score
from dmlsbm import MultilayerSBM, Network, misclustering, simulate
from dmlsbm.engine.job import Job
from dmlsbm.spectral.least_squares import descend
from dmlsbm.spectral.published import as_given

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ALIKE, UNLIKE = np.array([[3, 1], [1, 3]]), np.array([[1, 3], [3, 1]])


@pytest.mark.parametrize(
    ("simulation", "rho", "draws", "low", "high"),
    [
        (two_groups, 0.02, 30, 0.33, 0.43),
        (two_groups, 0.03, 30, 0.12, 0.25),
        (two_groups, 0.04, 30, 0.02, 0.08),
        (two_groups, 0.06, 30, 0, 0.01),
        (three_groups, 0.025, 4, 0.27, 0.35),
        (three_groups, 0.075, 4, 0, 0.015),
    ],
)
def test_the_published_curves(simulation, rho, draws, low, high):
    assert low <= mean_error(simulation, rho, "debiased", draws) <= high
    assert mean_error(simulation, rho, "auto", draws) <= 0.005


def test_the_sum_works_until_layers_cancel():
    assert error(*simulate([200, 200], [ALIKE * 0.01] * 10, random_state=0), method="sum") == 0
    cancelling = simulate([200, 200], [ALIKE * 0.01, UNLIKE * 0.01] * 5, random_state=0)
    assert error(*cancelling, method="sum") > 0.4
    for method in ("auto", "debiased", "least-squares", "weighted-sum"):
        assert error(*cancelling, method=method) < 0.01


def test_plain_squares_need_dense_layers():
    assert (
        error(*simulate([200, 200], [ALIKE * 0.1, UNLIKE * 0.1], random_state=0), method="squares")
        == 0
    )
    assert mean_error(two_groups, 0.06, "squares", draws=10) > 0.1


def test_the_weighted_sum_beats_debiased_on_level_blocks():
    draws = [planted(1000, 16, 8, 2, power=None, seed=seed) for seed in range(5)]
    assert np.mean([error(*draw, method="weighted-sum") for draw in draws]) < 0.02
    assert np.mean([error(*draw, method="debiased") for draw in draws]) > 0.2


def test_the_weighted_sum_finds_the_signs_of_the_layers():
    network, _ = simulate(
        [200, 200], np.array([ALIKE, UNLIKE, ALIKE, [[2, 2]] * 2]) * 0.03, random_state=0
    )
    weights = MultilayerSBM(2, method="weighted-sum", random_state=0).fit(network).weights_
    np.testing.assert_allclose(
        weights * np.sign(weights[0]), np.array([1, -1, 1, 0]) / 3**0.5, atol=0.05
    )


def squared_error(layers, labels):
    rows, columns = np.triu_indices(labels.size, 1)
    cells = np.minimum(labels[rows], labels[columns]) * labels.size + np.maximum(
        labels[rows], labels[columns]
    )
    ties = layers[:, rows, columns]
    return sum(
        ties[:, cells == cell].var(axis=1).sum() * (cells == cell).sum() for cell in set(cells)
    )


def test_least_squares_never_raises_its_objective():
    for seed in range(8):
        network, _ = planted(60, 4, 3, 6, seed=seed)
        layers = np.array([layer.toarray() for layer in layers_of(network)], float)
        view, _ = as_given(Job(network.contents.blocks), np.ones(4), None)
        start = np.random.default_rng(seed).integers(3, size=60)
        objectives = [
            squared_error(layers, step.labels.astype(int)) for step in descend(view, start, 3)
        ]
        assert len(objectives) > 2 and (np.diff(objectives) < 0).all()


def test_least_squares_finds_the_brute_force_optimum():
    everything = [np.array([0, *rest]) for rest in itertools.product([0, 1], repeat=9)]
    found = 0
    for seed in range(40):
        network, _ = simulate(
            [5, 5], np.array([ALIKE, UNLIKE, ALIKE]) * 0.1 + 0.25, random_state=seed
        )
        layers = np.array([layer.toarray() for layer in layers_of(network)], float)
        labels = MultilayerSBM(2, method="least-squares", random_state=seed).fit_predict(network)
        found += (
            squared_error(layers, labels)
            < min(squared_error(layers, each) for each in everything) + 1e-9
        )
    assert found >= 38


@pytest.mark.parametrize(
    ("shape", "options", "correction"),
    [
        ((20_000, 16, 8, 12), {}, "none"),
        ((20_000, 16, 8, 12), {"power": None}, "none"),
        ((20_000, 64, 6, 2), {"power": 1}, "none"),
        ((20_000, 16, 8, 12), {"hubs": True}, "node"),
        ((10_000, 16, 50, 12), {}, "none"),
        ((3000, 8, 4, 10), {"directed": True}, "none"),
    ],
)
def test_auto_recovers_planted_groups(shape, options, correction):
    network, truth = planted(*shape, **options)
    model = MultilayerSBM(shape[2], random_state=0).fit(network)
    assert misclustering(truth, model.labels_) <= 0.001
    assert model.degree_correction_ == correction


def test_auto_finds_a_rare_group():
    blocks = np.random.default_rng(0).random((16, 4, 4)) ** 2
    network, truth = simulate([10_000] * 3 + [60], (blocks + blocks.mT) * 6e-4, random_state=0)
    assert error(network, truth) == 0


def test_auto_finds_groups_in_layers_too_thin_for_squares():
    network, truth = simulate([500, 500], [ALIKE * 2e-5] * 1000, random_state=0)
    assert error(network, truth, method="debiased") > 0.3 > 0.01 > error(network, truth)


def test_auto_finds_groups_that_differ_in_degree_alone():
    assert (
        error(*simulate([300, 300], [np.outer([1, 2], [1, 2]) * 0.01] * 8, random_state=0)) < 0.01
    )


def test_auto_repairs_a_start_with_groups_merged_and_split():
    network, truth = planted(20_000, 16, 8, 12)
    start = np.where(truth == 1, 0, truth)
    start[np.flatnonzero(truth == 2)[::2]] = 1
    model = MultilayerSBM(8, random_state=0).fit(network, init=start)
    assert misclustering(truth, model.labels_) == 0


def test_groups_that_show_only_in_direction():
    blocks = 0.02 * np.roll(np.eye(3), 1, axis=1) + 0.01 * np.eye(3)
    network, truth = simulate([300] * 3, [blocks] * 4, directed=True, random_state=0)
    assert error(network, truth) < 0.01
    assert error([layer + layer.T for layer in layers_of(network)], truth) > 0.5


@pytest.mark.parametrize("method", ["auto", "debiased"])
def test_senders_and_receivers_get_their_own_groups(method):
    # Node type t sends as group t // 2 and receives as group t % 2.
    blocks = [
        np.array([[m[a // 2, b % 2] for b in range(4)] for a in range(4)]) for m in (ALIKE, UNLIKE)
    ]
    network, types = simulate(
        [150, 100, 100, 50], np.array(blocks) * 0.04, directed=True, random_state=0
    )
    for k in (2, "auto"):
        model = MultilayerSBM(k, method=method, directions="separate", random_state=0).fit(network)
        np.testing.assert_array_equal(
            [model.sender_labels_, model.receiver_labels_], np.divmod(types, 2)
        )
        np.testing.assert_allclose(
            model.connectivity_, np.array([ALIKE, UNLIKE]) * 0.04, atol=0.005
        )


@pytest.mark.parametrize("method", ["auto", "debiased"])
def test_groups_that_show_only_in_sign(method):
    network, _ = planted(900, 4, 1, 20)
    rng, truth = np.random.default_rng(0), np.arange(900) % 3

    def signs(rows, columns):
        return np.where((truth[rows] == truth[columns]) ^ (rng.random(rows.size) < 0.1), 1.0, -1.0)

    layers = [reweighted(layer, signs) for layer in layers_of(network)]
    assert error(layers, truth, method=method) < 0.01
    assert error([abs(layer) for layer in layers], truth, method=method) > 0.5


def test_groups_that_show_only_in_the_weights_of_complete_layers():
    rng, truth = np.random.default_rng(0), np.arange(150) % 3
    layers = rng.normal(10 + 0.7 * (truth[:, None] == truth), 1, (3, 150, 150))
    model = MultilayerSBM(random_state=0).fit(layers + layers.mT)
    assert misclustering(truth, model.labels_) == 0 and model.has_structure_


def test_each_layer_may_have_its_own_scale_and_a_heavy_tail():
    network, truth = planted(1500, 6, 3, 12, power=None)
    rng = np.random.default_rng(0)
    layers = [
        reweighted(layer, lambda rows, _: rng.lognormal(0, 1.5, rows.size)) * 10.0 ** (3 * index)
        for index, layer in enumerate(layers_of(network))
    ]
    assert error(layers, truth) < 0.01


@pytest.mark.parametrize("hubs", [False, True])
def test_held_out_nodes_are_placed_as_well_as_the_rest(hubs):
    network, truth = planted(6000, 8, 4, 3, hubs=hubs)
    layers, kept = layers_of(network), 5400
    model = MultilayerSBM(4, random_state=0).fit([layer[:kept, :kept] for layer in layers])
    placed = model.predict([layer[kept:, :kept] for layer in layers])
    fitted = misclustering(truth[:kept], model.labels_)
    assert misclustering(truth[kept:], placed) < fitted + 0.015 < 0.1
    np.testing.assert_array_equal(model.predict(network), np.append(model.labels_, placed))
    assert list(model.predict([sp.csr_array((1, kept))] * 8)) == [-1]


def test_earlier_labels_keep_their_numbers():
    network, truth = planted(3000, 8, 4, 12)
    earlier = {node: (3 - group) * 2 for node, group in enumerate(truth[:2500].tolist())}
    for parameters in ({"n_clusters": 4}, {}, {"n_clusters": 4, "method": "debiased"}):
        model = MultilayerSBM(random_state=0, **parameters).fit(network, init=earlier)
        assert np.mean(model.labels_ != (3 - truth) * 2) < 0.01
        assert model.probabilities_.argmax(axis=1)[:9].tolist() == model.labels_[:9].tolist()


def test_the_layer_that_tells_is_named():
    network, _ = simulate(
        [200, 200], np.array([[[2, 2]] * 2, UNLIKE, [[2, 2]] * 2]) * 0.05, random_state=0
    )
    assert MultilayerSBM(2, random_state=0).fit(network).layer_importance_[1] > 0.99


@pytest.mark.parametrize("hubs", [False, True])
@pytest.mark.parametrize("seed", [1, 2, 3, 6, 9])
def test_no_structure_is_an_answer(hubs, seed):
    network = structureless(seed, hubs)
    for method in ("auto", "debiased"):
        model = MultilayerSBM(3, method=method, random_state=0).fit(network)
        assert not model.has_structure_ and "No structure" in model.summary()
    assert MultilayerSBM(random_state=0).fit(network).n_clusters_ == 1


def test_the_labelled_networks(real_data):
    given, chosen = {}, {}
    for name in ("aucs", "ckm-physicians", "lazega", "politics-uk", "primary-school"):
        network, truth = labelled(real_data / name)
        model = MultilayerSBM(truth.max() + 1, random_state=0).fit(network)
        assert model.has_structure_
        given[name] = score(truth, model.labels_)
        chosen[name] = score(truth, MultilayerSBM(random_state=0).fit_predict(network))
    assert np.mean(list(given.values())) >= 0.8 and given["primary-school"] >= 0.97
    assert np.mean(list(chosen.values())) >= 0.72


def test_misclustering():
    assert dmlsbm.misclustering([0, 0, 1, 1, 2], [5, 5, 3, 3, 3]) == pytest.approx(0.2)
    assert dmlsbm.misclustering([0, 0, 1], [-1, -1, 0]) == pytest.approx(2 / 3)
    assert dmlsbm.misclustering([0, 1], [-1, -1]) == 1


def test_a_star_is_two_groups():
    layer = np.zeros((300, 300))
    layer[:10, 10:] = np.random.default_rng(0).random((10, 290)) < 0.6
    assert error(Network.from_layers([layer + layer.T]), (np.arange(300) < 10).astype(int)) < 0.01


def test_groups_that_show_only_in_when_they_are_active():
    # Each node has its own activity in each layer, and the two groups take turns.
    rng, truth, layers = np.random.default_rng(0), np.arange(400) // 200, []
    for layer in range(8):
        activity = rng.gamma(2, 0.5, 400) * np.where(truth == layer % 2, 1, 0.05)
        upper = np.triu(rng.random((400, 400)) < 0.15 * np.outer(activity, activity), 1)
        layers.append(upper | upper.T)
    model = MultilayerSBM(2, random_state=0).fit(layers)
    assert model.degree_correction_ == "node-and-layer" and model.has_structure_
    assert misclustering(truth, model.labels_) < 0.01


def test_the_karate_club_splits_into_factions_and_not_into_hubs():
    graph = nx.karate_club_graph()
    officers = np.array([club == "Officer" for _, club in graph.nodes("club")], int)
    assert error([nx.to_numpy_array(graph, weight=None)], officers) < 0.06


def test_senders_and_receivers_are_two_groups():
    network, truth = simulate([200, 300], [[[0, 0.05], [0, 0]]], directed=True, random_state=0)
    assert misclustering(truth, MultilayerSBM(random_state=0).fit_predict(network)) == 0


def test_separate_directions_in_noise_choose_one_group():
    network, _ = planted(300, 2, 1, 15, directed=True)
    assert MultilayerSBM(directions="separate", random_state=0).fit(network).n_clusters_ == 1


def test_a_slight_pattern_in_many_layers_is_kept_where_the_spectrum_shows_it():
    coarse = np.kron([[0.15, 0.02], [0.02, 0.15]], np.ones((2, 2)))
    fine = np.kron(np.eye(2), [[0.022, -0.022], [-0.022, 0.022]])
    assert error(*simulate([40] * 4, [coarse + fine, coarse - fine] * 150, random_state=0)) < 0.02
