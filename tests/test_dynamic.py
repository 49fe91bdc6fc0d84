"""Groups that change over time."""

import pickle
from itertools import product

import dask
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client
from drawn import networks
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import dmlsbm
from benchmarks.drift import DRIFT, SHOCK_LAYER, TRIAL, draw, error, shock, turning
from benchmarks.workloads import Workload
from dmlsbm import DynamicSBM, InputError, MultilayerSBM, Network, ResourceError, misclustering
from dmlsbm.engine import paths as passes
from dmlsbm.kernels.paths import forward_backward
from dmlsbm.sbm.dynamic import chain

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SMALL = Workload(400, 12, 3, 20)


def fit(network, k=3, **parameters):
    return DynamicSBM(k, random_state=0, **parameters).fit(network)


@pytest.fixture(scope="module")
def small():
    network, truth = draw(SMALL, 0.05, 0)
    return [network.layer(layer) for layer in range(SMALL.layers)], truth


def test_forward_backward_agrees_with_listing_every_path():
    rng, (times, k, size) = np.random.default_rng(0), (4, 3, 20)
    likelihoods = rng.random((times, k, size), np.float32)
    redraws = rng.dirichlet(np.ones(k + 1), times)[:, :k].astype(np.float32)
    redraws[0] /= redraws[0].sum()
    transitions = redraws[:, None] + (1 - redraws.sum(axis=1))[:, None, None] * np.eye(k)
    best = np.zeros((times, size), np.uint8)
    drawn = forward_backward(likelihoods, redraws, np.ones((times, size), bool), best)

    paths, clock = np.array(list(product(range(k), repeat=times))), np.arange(times)
    priors = transitions[clock, np.roll(paths, 1, axis=1), paths].prod(axis=1)
    chances = priors[:, None] * likelihoods[clock, paths].prod(axis=1)
    chances /= chances.sum(axis=0)
    visits = np.eye(k)[paths]
    np.testing.assert_array_equal(best, np.einsum("pi,pta->tai", chances, visits).argmax(axis=1))
    expected = np.einsum("pi,pta,ptb->tab", chances, visits[:, :-1], visits[:, 1:])
    expected = (expected * redraws[1:, None] / transitions[1:]).sum(axis=1)
    np.testing.assert_allclose(drawn, np.column_stack([expected, [size] * 3]), rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_drift_trial(seed):
    network, truth = draw(TRIAL, DRIFT, seed)
    model = fit(network, 4)
    assert error(model, truth) < 0.01
    assert model.switch_rates_.mean() == pytest.approx(DRIFT * 3 / 4, rel=0.1)
    assert model.has_structure_ and model.change_layers_ == []


@pytest.mark.parametrize("workload", [TRIAL, Workload(2000, 40, 4, 1, power=1)])
def test_without_drift_the_static_groups_are_found(workload):
    network, truth = draw(workload, 0, 0)
    model = fit(network, 4)
    assert error(model, truth) <= error(MultilayerSBM(4, random_state=0).fit(network), truth)
    assert model.moves_.empty and not model.switch_rates_.any()
    assert "No node was found to move" in model.summary()


@pytest.mark.parametrize("background", [0, DRIFT])
def test_the_layer_of_an_upheaval_is_named(background):
    model = fit(draw(TRIAL, np.maximum(shock(TRIAL), background), 0)[0], 4)
    assert model.change_layers_ == [SHOCK_LAYER]
    assert model.changes_[SHOCK_LAYER - 1] == pytest.approx(0.3, abs=0.04)
    assert f"Most changed: {SHOCK_LAYER} (" in model.summary()


def test_groups_are_followed_from_assortative_to_disassortative():
    network, truth = draw(TRIAL, DRIFT, 0, turning(TRIAL))
    model = fit(network, 4)
    assert error(model, truth) < 0.05
    assert misclustering(truth[[0, -1]], model.labels_[[0, -1]]) < 0.04
    first, last = model.connectivity_[[0, -1]]
    assert first[0, 0] > 5 * first[0, 1] and last[0, 1] > 5 * last[0, 0]


@pytest.mark.parametrize(
    ("workload", "drift", "most"),
    [
        (Workload(2000, 40, 4, 6, hubs=True), DRIFT, 0.02),
        (Workload(2000, 40, 4, 3, directed=True), DRIFT, 0.01),
        (Workload(2000, 40, 4, 6, power=None), DRIFT, 0.02),
        (Workload(500, 300, 3, 1), 0.005, 0.01),
        (Workload(2000, 10, 20, 30, power=None), 0.05, 0.01),
    ],
)
def test_other_kinds_of_network(workload, drift, most):
    network, truth = draw(workload, drift, 0)
    assert error(fit(network, workload.k), truth) < most


def test_fast_drift_gets_narrow_windows():
    network, truth = draw(TRIAL, 0.3, 3)
    model = fit(network, 4)
    assert model.window_ <= 14 and error(model, truth) < 0.12


def test_a_poor_start_leaves_no_false_upheaval():
    network, truth = draw(TRIAL, DRIFT, 2)
    model = fit(network, 4, window=1)
    assert (model.window_, model.change_layers_) == (1, []) and error(model, truth) < 0.01


@pytest.mark.parametrize("drift", [0, 0.05, 0.2])
def test_drift_does_not_inflate_k(drift):
    assert fit(draw(SMALL, drift, 1)[0], "auto").n_clusters_ == 3


@pytest.mark.parametrize("hubs", [False, True])
def test_noise_has_no_structure_and_no_moves(hubs):
    model = fit(draw(Workload(300, 6, 1, 6, hubs=hubs), 0, 0)[0], "auto", max_clusters=4)
    assert (model.n_clusters_, model.has_structure_) == (1, False) and not model.changes_.any()


def test_the_fitted_attributes_agree_with_the_labels(small):
    layers, truth = small
    names = [f"week {week}" for week in range(SMALL.layers)]
    model = fit(Network.from_layers(layers, names=names))
    labels = model.labels_
    assert labels.dtype == np.int8 and error(model, truth) < 0.005
    assert (np.diff(np.bincount(labels.ravel())) <= 0).all()
    np.testing.assert_allclose(model.changes_, (labels[1:] != labels[:-1]).mean(axis=1))
    for layer, groups, found in zip(layers, labels, model.connectivity_, strict=True):
        members, sizes = np.eye(3)[groups], np.bincount(groups)
        pairs = np.outer(sizes, sizes) - np.diag(sizes)
        np.testing.assert_allclose(found, members.T @ layer @ members / pairs)
    assert model.moves_["nodes"].sum() == (labels[1:] != labels[:-1]).sum()
    for name, origin, target, nodes in model.moves_.itertuples(index=False):
        at = names.index(name)
        assert nodes == ((labels[at - 1] == origin) & (labels[at] == target)).sum()
    table = model.to_frame().pivot(index="layer", columns="node", values="label")
    np.testing.assert_array_equal(table.loc[names], labels)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).labels_, labels)
    np.testing.assert_array_equal(clone(model).fit_predict(layers), labels)


def test_absent_nodes_keep_their_group_and_isolated_ones_have_none(small):
    layers, truth = small
    present = np.ones(truth.shape, bool)
    present[4:9, :100] = present[:5, 100:120] = present[:, -1] = False
    masks = [sp.diags_array(row.astype(float)) for row in present]
    labels = fit([mask @ layer @ mask for mask, layer in zip(masks, layers, strict=True)]).labels_
    assert misclustering(truth[present], labels[present]) < 0.01
    assert (labels[4:9, :100] == labels[3, :100]).all()
    assert (labels[:5, 100:120] == labels[5, 100:120]).all()
    assert (labels[:, -1] == -1).all() and (labels[:, :-1] >= 0).all()


@pytest.mark.parametrize("weights", [lambda x: 1e6 * np.exp(x), np.sign])
def test_weights_of_any_scale_and_sign(small, weights):
    rng, weighted = np.random.default_rng(0), []
    for layer in small[0]:
        upper = sp.triu(layer).astype(float)
        upper.data = weights(rng.standard_normal(upper.nnz))
        weighted.append(upper + upper.T)
    model = fit(weighted)
    assert error(model, small[1]) < 0.01
    left, right = model.labels_[5] == 0, model.labels_[5] == 1
    assert model.connectivity_[5, 0, 1] == pytest.approx(weighted[5][left][:, right].mean())
    np.testing.assert_array_equal(fit(weighted, threshold=0).labels_, fit(small[0]).labels_)


def test_chosen_empty_and_single_layers(small):
    layers, truth = small
    part = fit(layers, layers=slice(2, 9))
    assert part.layer_names_ == list(range(2, 9))
    assert misclustering(fit(layers[2:9]).labels_, part.labels_) < 0.001
    gap = fit([*layers[:6], 0 * layers[0], *layers[6:]], window=1)
    assert misclustering(truth, np.delete(gap.labels_, 6, axis=0)) < 0.01
    single = fit(layers[:1])
    assert single.labels_.shape == (1, SMALL.n) and single.moves_.empty and single.summary()
    assert not fit(layers, 1).labels_.any()


@settings(max_examples=25)
@given(networks(), st.sampled_from([2, 3]))
def test_any_network_gets_paths(drawn, k):
    layers, network = drawn
    model = fit(network, k)
    tied = layers.any(axis=(0, 1)) | layers.any(axis=(0, 2))
    assert ((model.status_ != "isolated") == tied).all() and model.labels_.max() < k
    assert ((model.labels_ >= 0) == (model.status_ == "assigned")).all()
    assert np.isfinite(model.connectivity_).all() and np.isfinite(model.switch_rates_).all()


def test_longer_steps_are_given_more_moves():
    counts, shares = np.tile([2, 2, 100.0], (5, 1)), np.full((5, 2), 0.5)
    leaving = chain.learn_redraws(counts, shares, np.array([1, 1, 4, 1, 1]))[:, 1]
    assert leaving[2] > 2 * leaving[0]


def test_times_come_from_numbers_dates_or_names(small):
    days = np.array([0, 1, 2, 30, 31, 32, 33, 90, 91, 92, 93, 94])
    dates = np.datetime64("2024-01-01") + days
    expected = fit(small[0], times=days).switch_rates_
    assert not np.array_equal(fit(small[0]).switch_rates_, expected)
    for times in (dates, pd.to_datetime(dates), days / 7):
        np.testing.assert_allclose(fit(small[0], times=times).switch_rates_, expected, rtol=1e-4)
    for names in (dates.astype(str), [f"day {day}" for day in days]):
        found = fit(Network.from_layers(small[0], names=names)).switch_rates_
        np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"window": 0}, "window must be 'auto' or"),
        ({"k": 2.5}, "n_clusters must be 'auto' or"),
        ({"k": 401}, "Ask for fewer groups"),
        ({"times": [1, 2]}, "give 12"),
        ({"times": [1] * 12}, "later than the one before"),
        ({"times": [*range(11), np.nan]}, "numbers or dates"),
    ],
)
def test_bad_settings_are_refused(small, parameters, message):
    with pytest.raises(InputError, match=message):
        fit(small[0], **parameters)


def test_the_size_of_the_scratch_changes_nothing(small, monkeypatch):
    expected = fit(small[0]).labels_
    monkeypatch.setattr(passes, "_SCRATCH", 1000)
    np.testing.assert_array_equal(fit(small[0]).labels_, expected)


def test_two_workers_give_the_same_paths(two_workers, tmp_path):
    network, _ = draw(Workload(10_000, 20, 4, 8), DRIFT, 0)
    alone = fit(network, 4)
    with Client(two_workers):
        shared = fit(network.to_zarr(tmp_path / "drift.zarr"), 4)
    assert shared.plan_.workers == 2 and (shared.labels_ != alone.labels_).mean() < 0.001


def test_paths_count_in_the_memory_plan():
    network, _ = dmlsbm.simulate([50_000] * 2, np.full((2000, 2, 2), 1e-6), lazy=True)
    with dask.config.set({"dmlsbm.memory-limit": "1GB"}):
        assert MultilayerSBM(2).plan(network).peak_bytes < 1e9
        with pytest.raises(ResourceError, match="Raise the memory limit"):
            DynamicSBM(2).fit(network)


def test_pupils_who_change_class_are_followed(real_data):
    network = dmlsbm.read(real_data / "primary-school" / "edges.csv.gz")
    classes = pd.read_csv(real_data / "primary-school" / "truth.csv", dtype=str).to_numpy()
    pupils = pd.Index(network.nodes).get_indexer(classes[:, 0])
    places, swapped = np.arange(network.n_nodes), np.random.default_rng(0).permutation(pupils)[:30]
    places[swapped] = np.roll(swapped, 1)
    layers = [network.layer(hour) for hour in range(network.n_layers)]
    model = fit(layers[:10] + [layer[places][:, places] for layer in layers[10:]], 10)
    assert model.change_layers_[0] == 10
    assert adjusted_rand_score(classes[:, 1], model.labels_[2, pupils]) > 0.95
    assert adjusted_rand_score(classes[:, 1], model.labels_[12, places.argsort()[pupils]]) > 0.95


def test_simulated_nodes_redraw_at_the_given_rates():
    blocks = np.tile([[0.004, 0], [0, 0.01]], (4, 1, 1))
    network, truth = dmlsbm.simulate([3000, 1000], blocks, drift=[0, 0.2, 1], random_state=0)
    moved = (truth[1:] != truth[:-1]).mean(axis=1)
    np.testing.assert_allclose(moved, np.array([0, 0.2, 1]) * 2 * 0.75 * 0.25, rtol=0.15)
    np.testing.assert_allclose(truth.mean(axis=1), 0.25, atol=0.02)
    for layer, groups in enumerate(truth):
        rows, columns = network.layer(layer).nonzero()
        assert rows.size and (groups[rows] == groups[columns]).all()


@pytest.mark.parametrize("drift", [-0.1, 2, np.nan, "fast", [0.1] * 4])
def test_a_bad_drift_is_refused(drift):
    with pytest.raises(InputError, match="or 3 of them"):
        dmlsbm.simulate([5], np.ones((4, 1, 1)), drift=drift)


def test_moves_are_followed_through_many_dense_layers():
    connectivity = [0.05 + 0.2 * np.eye(3)] * 100
    network, truth = dmlsbm.simulate([60] * 3, connectivity, drift=0.01, random_state=0)
    assert dmlsbm.misclustering(truth, DynamicSBM(3, random_state=0).fit(network).labels_) < 0.002


def test_two_hundred_groups_are_followed():
    network, truth = draw(Workload(8000, 6, 200, 12, assortative=True), 0.03, 0)
    model = dmlsbm.DynamicSBM(200, random_state=0).fit(network)
    assert np.mean(list(map(dmlsbm.misclustering, truth, model.labels_, strict=True))) < 0.01
