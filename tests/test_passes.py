"""Each pass of the engine against a few lines of NumPy or SciPy, which are its specification.

The products with the squares are in test_algebra.py.
"""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from drawn import networks
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from dmlsbm.engine import products, sweeps
from dmlsbm.engine.affinity import best_groups
from dmlsbm.engine.components import component_sizes
from dmlsbm.engine.counts import count_edges, recount_edges
from dmlsbm.engine.job import Job
from dmlsbm.engine.reweighting import Reweighting
from dmlsbm.engine.samples import sample_columns, sample_rows, sample_square
from dmlsbm.engine.thinning import Thinning
from dmlsbm.engine.view import View, weight_statistics
from dmlsbm.network import Network

seeds = st.integers(0, 2**32)


def viewed(layers, network, positive=True):
    """A view of |weights| near 1, and its channels as a dense array."""
    if positive:
        layers = abs(layers)
        network = Network.from_layers(layers, directed=network.directed)
    channels = np.stack([layers, layers.mT], 1).reshape(-1, *layers.shape[1:])
    channels = channels if network.directed else layers
    scales = np.full(len(channels), 1 / abs(layers).max())
    everyone = np.arange(network.n_nodes, dtype=np.uint32)
    view = View(
        Job(network.contents.blocks), Reweighting(), scales, everyone, int((channels != 0).sum())
    )
    return view, channels * scales[0]


def dense(view, edges):
    table = np.zeros((view.scales.size, view.n_nodes, view.n_nodes))
    np.add.at(table, (edges.channels, edges.nodes, edges.neighbours), edges.weights)
    return table


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


@given(networks())
def test_weight_and_degree_statistics(drawn):
    view, channels = viewed(*drawn, positive=False)
    found = weight_statistics(view.job, view.reweighting, view.scales)
    close(found.entries, (channels != 0).sum(axis=(1, 2)))
    close(found.negatives, (channels < 0).sum(axis=(1, 2)))
    close(found.sums, abs(channels).sum(axis=(1, 2)))
    close(found.squares, (channels**2).sum(axis=(1, 2)))
    close(found.active, np.flatnonzero(channels.any(axis=(0, 2))))
    close(view.degrees, abs(channels).sum(axis=(0, 2)))
    close(view.totals, found.sums)


@given(networks(), st.sampled_from([1, 2, 5, 300]), seeds)
def test_counts_and_recounts(drawn, k, seed):
    view, channels = viewed(*drawn)
    rng = np.random.default_rng(seed)
    old = rng.integers(k + 1, size=view.n_nodes)
    new = np.where(rng.random(old.size) < 0.1, rng.integers(k, size=old.size), old)
    counts = count_edges(view, old, k)
    for labels, found in ((old, counts), (new, recount_edges(view, counts, old, new))):
        member = np.eye(k + 1, k)[labels]
        close(found.edges.scaled(view.scales).dense(), member.T @ channels @ member)


@given(networks(), st.sampled_from([2, 17, 130]), seeds)
def test_sweeps_with_few_groups_and_with_many(drawn, k, seed):
    view, channels = viewed(*drawn)
    rng, n, width = np.random.default_rng(seed), view.n_nodes, len(channels)
    labels, wanted = rng.integers(k, size=n), rng.random(n) < 0.8
    votes = rng.normal(size=(width, k, k)) * (rng.random((width, k, k)) < 0.1)
    offsets, factors = rng.normal(size=k), rng.random(n, np.float32)
    per_edge, timing = rng.normal(size=(2, width, k)) / 5
    listed = *votes.nonzero(), votes[votes != 0]
    scores = sweeps.Scores(np.arange(width), listed, offsets, per_edge, timing)

    degrees = channels.sum(axis=2).T
    expected = offsets + (channels @ votes[:, labels]).sum(axis=0) + degrees @ per_edge
    expected += factors[:, None] * degrees @ timing
    if k > sweeps.DENSE_GROUPS:
        reached = ((channels != 0) @ (votes != 0)[:, labels]).any(axis=0) | np.eye(k, dtype=bool)[
            labels
        ]
        expected[~reached] = -np.inf
    found = sweeps.update_labels(view, labels, scores, wanted, view.send(factors))
    close(expected[np.arange(n), found.labels][wanted], expected.max(axis=1)[wanted])
    assert (found.labels == labels)[~wanted].all()
    chances = softmax(expected, axis=1)
    np.testing.assert_allclose(found.uncertainty, wanted * (1 - chances.max(axis=1)), atol=1e-3)
    table = sweeps.posterior(view, labels, scores, wanted, view.send(factors)).toarray()
    np.testing.assert_allclose(table[wanted], chances[wanted], atol=1e-3 if k < 64 else 1 / 64)


@given(networks(), seeds)
def test_sampled_rows_and_labelled_neighbours(drawn, seed):
    view, channels = viewed(*drawn)
    labels = np.random.default_rng(seed).integers(3, size=view.n_nodes).astype(np.uint8)
    edges = sample_rows(view, np.flatnonzero(labels == 0))
    close(dense(view, edges), channels * (labels == 0)[:, None])
    edges = sample_rows(view, view.active, inside=labels)
    close(dense(view, edges), channels * (labels == labels[:, None]))
    half = dense(view, sample_rows(view, view.active, chance=0.5, seed=seed)) != 0
    assert (half == half[view.transposes].mT).all() and not (half & (channels == 0)).any()
    reached = channels[:, :, labels < 2].any(axis=(0, 2)) & (labels == 2)
    assert (sweeps.has_labelled_neighbour(view, labels, 2) == reached).all()


@given(networks(), seeds)
def test_sampled_columns_give_a_tile_of_the_debiased_squares(drawn, seed):
    view, channels = viewed(*drawn)
    rng = np.random.default_rng(seed)
    nodes = np.flatnonzero(np.append(True, rng.random(view.n_nodes - 1) < 0.6))
    tile, x = sample_columns(view, nodes), rng.normal(size=(nodes.size, 16)).astype(np.float32)
    squares = (channels.mT @ channels).sum(axis=0) * (1 - np.eye(view.n_nodes))
    found = products.multiply_squares(tile, tile.rows.send(x)).to_numpy()
    close(found, squares[np.ix_(nodes, nodes)] @ x)


@given(networks(), seeds)
def test_pooled_tables(drawn, seed):
    view, channels = viewed(*drawn)
    labels = np.random.default_rng(seed).integers(4, size=view.n_nodes)
    table = count_edges(view, labels, 4).edges.scaled(view.scales).pooled(view.slices)
    summed = channels.reshape(-1, view.slices, *channels.shape[1:]).sum(axis=0)
    close(table.dense(), np.eye(4)[labels].T @ summed @ np.eye(4)[labels])
    assert np.unique(np.column_stack(table.cells[:3]), axis=0).shape[0] == table.weights.size


@pytest.mark.parametrize("directed", [False, True])
def test_a_large_table_with_a_few_groups_merged_or_dropped(directed):
    rng = np.random.default_rng(0)
    layers = 1.0 * (rng.random((2, 300, 300)) < 0.2) * (1 - np.eye(300))
    layers = layers if directed else np.maximum(layers, layers.mT)
    view, channels = viewed(layers, Network.from_layers(layers, directed=directed))
    numbers = np.insert(
        np.arange(290), rng.integers(290, size=10), [*rng.integers(290, size=9), 290]
    )
    table = count_edges(view, np.arange(300), 300).edges.renumbered(numbers, 290)
    member = np.eye(291, 290)[numbers]
    close(table.dense(), member.T @ channels @ member)
    assert np.array_equal(np.lexsort(table.cells[2::-1]), np.arange(table.weights.size))


@pytest.mark.parametrize("chance", [1, 0.5])
def test_the_sampled_square_has_the_expectation_of_the_debiased_one(chance):
    upper = np.triu(np.random.default_rng(0).random((2, 12, 12)) < 0.5, 1)
    layers = 1.0 * (upper | upper.mT)
    view, channels = viewed(layers, Network.from_layers(layers))
    expected = sum(a / np.maximum(a.sum(axis=0) - 1, 1) @ a for a in channels)
    samples = [sample_square(view, chance, seed) for seed in range(1, 3001)]
    found = sum(sp.csr_array((s.weights, s.neighbours, s.ptr), (12, 12)) for s in samples)
    np.testing.assert_allclose(
        found.toarray() / 3000 / chance, expected * (1 - np.eye(12)), atol=0.08
    )


@given(networks(), seeds)
def test_products_with_the_layers(drawn, seed):
    view, channels = viewed(*drawn, positive=False)
    x = view.rows.random(5, seed)
    mixers, vectors = np.random.default_rng(seed).normal(size=(len(channels), 5, 5)), x.to_numpy()
    close(products.multiply_sum(view, x).to_numpy(), channels.sum(axis=0) @ vectors)
    close(
        products.mix_layers(view, x, mixers).to_numpy(), (channels @ vectors @ mixers).sum(axis=0)
    )
    close(products.layer_cores(view, x), vectors.T @ channels @ vectors)


@given(networks(), st.integers(1, 6))
def test_small_components(drawn, most):
    view, channels = viewed(*drawn)
    numbers = connected_components(sp.csr_array(channels.any(axis=0)))[1]
    sizes, found = np.bincount(numbers)[numbers], component_sizes(view, most)
    connected = sizes > 1
    assert (np.minimum(found, most + 1) == np.minimum(sizes, most + 1))[connected].all()


@given(networks(), st.integers(1, 9))
def test_thinning_keeps_the_strongest_edges_of_either_end(drawn, count):
    view, channels = viewed(*drawn, positive=False)
    thinning = Thinning(np.full(len(channels), count)).measured(view.job)
    view = replace(view, reweighting=Reweighting(thinning=thinning))
    floors = np.sort(abs(channels), axis=2)[:, :, -min(count, view.n_nodes), None]
    kept = abs(channels) >= floors
    close(dense(view, sample_rows(view, view.active)), channels * (kept | kept[view.transposes].mT))


@given(networks(), st.floats(0.1, 1))
def test_saturated_and_discounted_weights(drawn, correlation):
    view, channels = viewed(*drawn)
    ones, knees = np.ones(len(channels)), (np.log(0.3 / view.scales[0]),) * len(channels)
    reweighting = Reweighting(log_knees=knees, correlation=correlation, repeat_scales=tuple(ones))
    view = replace(view, reweighting=reweighting, scales=ones)
    bounded = channels / (channels + 0.3)
    expected = bounded / (1 + correlation * (bounded.sum(axis=0) - bounded))
    close(dense(view, sample_rows(view, view.active)), expected)


@given(networks(), st.sampled_from([1, 3]), seeds)
def test_best_groups_against_chance(drawn, k, seed):
    view, channels = viewed(*drawn)
    rng, shares = np.random.default_rng(seed), np.array([0.2, 0.9])
    labels, rates = rng.integers(k + 1, size=view.n_nodes), rng.uniform(0.01, 0.5, len(channels))
    members = np.eye(k + 1)[labels, :k]
    reached = (channels != 0) @ members / np.maximum(members.sum(axis=0) - members, 1)
    ratios = np.mean([(1 - s + s * reached / rates[:, None, None]).prod(axis=0) for s in shares], 0)
    odds = ratios * members.sum(axis=0) * reached.any(axis=0)
    groups, logs = best_groups(view, labels, k, rates, shares)
    found = np.flatnonzero(groups < k)
    np.testing.assert_array_equal(found, np.flatnonzero(odds.any(axis=1)))
    close(np.log(odds[found, groups[found]]), np.log(odds[found].max(axis=1)))
    close(logs[found], np.log(ratios[found, groups[found]]))
