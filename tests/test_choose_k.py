import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from drawn import error, planted, reweighted

from dmlsbm import MultilayerSBM, misclustering, simulate
from dmlsbm.sources.patterns import with_degree


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((500, 8, 2, 10), {}),
        ((2000, 16, 7, 10), {"hubs": True}),
        ((3000, 16, 20, 10), {"power": None}),
        ((30_000, 8, 5, 12), {}),
        ((30_000, 8, 18, 12), {"power": None}),
    ],
)
def test_the_default_finds_the_planted_k(shape, options):
    network, truth = planted(*shape, **options)
    model = MultilayerSBM(random_state=0).fit(network)
    assert model.n_clusters_ == shape[2] and misclustering(truth, model.labels_) < 0.01
    scores = model.selection_.scores
    assert max(scores, key=scores.get) == shape[2] and model.selection_.clear
    assert "a clear choice" in model.summary()


def test_the_search_widens_for_many_assortative_groups():
    network, truth = simulate([400] * 40, [np.eye(40) * 0.03 + 3e-4] * 4, random_state=0)
    assert misclustering(truth, MultilayerSBM(random_state=0).fit_predict(network)) == 0


@pytest.mark.parametrize("selection", ["eigengap", "cross-validation"])
def test_the_other_rules(selection):
    model = MultilayerSBM(selection=selection, random_state=0)
    assert model.fit(planted(1500, 12, 5, 10, power=None)[0]).n_clusters_ == 5
    assert model.selection_.rule == selection
    assert model.fit(planted(800, 4, 1, 8)[0]).n_clusters_ == 1


def test_a_cap_is_reported():
    model = MultilayerSBM(max_clusters=3, random_state=0).fit(planted(1500, 12, 6, 10)[0])
    assert model.n_clusters_ == 3 and model.selection_.capped
    assert "stopped at its cap" in model.summary()


def test_a_published_method_can_use_the_chosen_k():
    network, truth = planted(1500, 12, 5, 10, power=None)
    model = MultilayerSBM(method="debiased", random_state=0).fit(network)
    assert model.embedding_.shape == (1500, 5) and misclustering(truth, model.labels_) < 0.01


def test_a_continuum_within_communities_is_not_sliced():
    rng, n, size, layers = np.random.default_rng(0), 6000, 1000, []
    activity = 1 + rng.pareto(2.5, n)
    for _ in range(6):
        rows = rng.choice(n, 5 * n, p=activity / activity.sum())
        near = rows // size * size + (rows + rng.normal(0, size / 6, rows.size).astype(int)) % size
        columns = np.where(rng.random(rows.size) < 0.75, near, rng.integers(n, size=rows.size))
        half = sp.csr_array((np.ones(rows.size, bool), (rows, columns)), (n, n))
        layers.append(half + half.T)
    assert (
        misclustering(np.arange(n) // size, MultilayerSBM(random_state=0).fit_predict(layers))
        < 0.01
    )


def test_small_groups_beside_large_ones_are_all_found():
    sizes = np.array([1500, 600, 200, 80, *[15] * 12])
    connectivity = np.diag(7 / sizes) + 4 / sizes.sum()
    activity = 1 + np.random.default_rng(0).pareto(2.5, sizes.sum())
    network, truth = simulate(sizes, [connectivity] * 3, activity=activity, random_state=0)
    for k in ("auto", sizes.size):
        model = MultilayerSBM(k, random_state=0).fit(network)
        assert model.n_clusters_ == sizes.size and misclustering(truth, model.labels_) < 0.003


@pytest.mark.parametrize("flips", [False, True])
def test_groups_inside_groups_are_found(flips):
    inside = np.kron(np.eye(3), np.ones((3, 3))) * 4 + np.eye(9) * 8
    layers = [12 - inside if flips and layer % 2 else inside + 0.5 for layer in range(8)]
    network, truth = simulate([2000] * 9, with_degree(np.array(layers), 9, 18_000), random_state=0)
    model = MultilayerSBM(random_state=0).fit(network)
    assert model.n_clusters_ == 9 and misclustering(truth, model.labels_) < 0.03


@pytest.mark.parametrize("k", ["auto", 16])
def test_groups_too_faint_for_the_spectrum_grow_from_the_degrees(k):
    network, truth = planted(20_000, 24, 16, 3, power=1, seed=1)
    assert error(network, truth, method="debiased") > 0.8
    assert misclustering(truth, MultilayerSBM(k, random_state=0).fit_predict(network)) < 0.005


@pytest.mark.parametrize(("waves", "kept"), [(3, 1), (5, 0.7), (20, 0.3)])
@pytest.mark.parametrize("k", [1, 3])
def test_ties_that_persist_from_layer_to_layer_make_no_groups(waves, kept, k):
    network, truth = simulate([150 // k] * k, [0.04 + 0.2 * (k > 1) * np.eye(k)], random_state=0)
    rng = np.random.default_rng(0)
    layers = [
        reweighted(network.layer(0), lambda rows, _: 1.0 * (rng.random(rows.size) < kept))
        for _ in range(waves)
    ]
    model = MultilayerSBM(random_state=0).fit(layers)
    assert model.n_clusters_ == k and misclustering(truth, model.labels_) < 0.02
    assert MultilayerSBM(3, random_state=0).fit(layers).has_structure_ == (k > 1)


def test_the_karate_club_has_its_two_factions():
    club = nx.karate_club_graph()
    labels = MultilayerSBM(random_state=0).fit_predict([nx.to_numpy_array(club, weight=None)])
    assert misclustering([faction for _, faction in club.nodes(data="club")], labels) < 0.06


def test_the_summary_tells_slight_evidence_and_too_many_groups():
    tiny, _ = simulate([15, 15], [[[0.45, 0.08], [0.08, 0.45]]], random_state=3)
    slight = MultilayerSBM(random_state=0).fit(tiny).summary()
    assert "must score 3 higher" in slight and "a little better than chance" in slight
    network, _ = planted(90, 2, 3, 20, power=None)
    assert "K is too high" in MultilayerSBM(70, random_state=0).fit(network).summary()


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("weights", ["normal", "lognormal"])
def test_signed_or_heavy_tailed_noise_makes_no_groups(weights, persistent):
    noise = getattr(np.random.default_rng(0), weights)(0, 2, (6, 200, 200))
    upper = np.triu(noise[0] + 0.3 * noise[1:] if persistent else noise, 1)
    assert MultilayerSBM(random_state=0).fit(upper + upper.mT).n_clusters_ == 1


@pytest.mark.parametrize("k", ["auto", 4])
def test_ties_that_persist_only_as_groups_do_count_in_full(k):
    coarse = np.kron([[0.15, 0.02], [0.02, 0.15]], np.ones((2, 2)))
    fine = np.kron(np.eye(2), [[0.04, -0.04], [-0.04, 0.04]])
    network, truth = simulate([40] * 4, [coarse + fine, coarse - fine] * 150, random_state=0)
    assert misclustering(truth, MultilayerSBM(k, random_state=0).fit_predict(network)) < 0.02
