"""The objective against plain dense formulas, and the search against the objective."""

import logging
from contextlib import contextmanager
from itertools import combinations, pairwise

import numpy as np
import pytest
from drawn import networks, planted
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, xlogy

from dmlsbm import MultilayerSBM, Network, simulate
from dmlsbm.engine.checkpoint import Checkpoint
from dmlsbm.engine.memory import planned_job
from dmlsbm.sbm import moves, preprocess
from dmlsbm.sbm.counts import Prior
from dmlsbm.sbm.degrees import Correction
from dmlsbm.sbm.fitting import pose
from dmlsbm.sbm.model import Model
from dmlsbm.sbm.modularity import Modularity
from dmlsbm.sbm.planted import PlantedPartition
from dmlsbm.sbm.request import Request
from dmlsbm.sbm.search import attempt
from dmlsbm.spectral.embedding import SolverOptions

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@contextmanager
def posed(network, k=None):
    request = Request(k, "auto", "split-merge", None, np.ones(network.n_layers), None)
    with planned_job(network.contents.blocks, request.needs(network.contents.blocks)) as (
        job,
        plan,
    ):
        view = preprocess.as_counts(job, request.layer_weights > 0, None)
        yield pose(view, request, SolverOptions(0, 2, None, 50, plan.depth, Checkpoint()), plan)


@st.composite
def grouped_layers(draw):
    """Undirected 0/1 layers in which every node has an edge, and labels that say something."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, k, depth = draw(st.integers(30, 80)), draw(st.integers(2, 6)), draw(st.integers(1, 3))
    labels = np.arange(n) % k
    chances = rng.random((depth, k, k)) ** draw(st.sampled_from([1, 4]))
    weights = rng.uniform(0.2, 1, (depth, n))
    chances = chances[:, labels][:, :, labels] * weights[:, None] * weights[:, :, None]
    layers = np.triu(rng.random(chances.shape) < chances, 1) | np.eye(n, k=1, dtype=bool)
    return 1.0 * (layers | layers.mT), labels


def cell_counts(layers, labels, correction, shared):
    """Observed and expected edges, as layers x pairs of groups a <= b, and which have a = b."""
    member = np.eye(labels.max() + 1)[labels]
    degrees = layers.sum(axis=2)
    totals = degrees.sum(axis=0)
    if correction is Correction.NONE:
        ends, own = member.sum(axis=0) + 0 * degrees[:, :1], 1 / member.sum(axis=0)
    else:
        ends = (
            degrees if correction is Correction.NODE_AND_LAYER else 0 * degrees + totals
        ) @ member
        own = totals**2 @ member / (totals @ member) ** 2
    pairs = ends[:, :, None] * ends[:, None] * (1 - np.diag(own))
    expected = pairs * (degrees.sum(axis=1) / pairs.sum(axis=(1, 2)))[:, None, None]
    a, b = np.triu_indices(member.shape[1])
    cells = [x[:, a, b] / (1 + (a == b)) for x in (member.T @ layers @ member, expected)]
    return *(x.sum(axis=0, keepdims=True) if shared else x for x in cells), a == b


def log_rising(count, shape):
    return gammaln(count + shape) - gammaln(shape) - count * np.log(shape)


def listed_cells(model):
    table, k = model.design.table, model.k
    listed = np.zeros((table.transposes.size, k, k), bool)
    listed[table.channels, table.groups, table.partners] = model.listed
    return listed[:, *np.triu_indices(k)]


@given(grouped_layers(), st.sampled_from(Correction), st.booleans(), st.sampled_from([0, 0.25, 16]))
def test_the_objective_equals_the_dense_formula(drawn, correction, shared, dispersion):
    layers, labels = drawn
    with posed(Network.from_layers(layers)) as problem:
        assume(correction in problem.degrees.evidence)
        prior = Prior(correction, shared, dispersion)
        model = problem.partition(labels, labels.max() + 1, prior).model
    layers = layers * problem.view.scales[:, None, None]
    m, e, inside = cell_counts(layers, labels, correction, shared)
    listed = listed_cells(model)

    value = (xlogy(m, m / e) - 1 - np.log1p(m) / 2)[listed].sum()
    for kind in (inside, ~inside):
        count, chosen = listed[:, kind].size, listed[:, kind].sum()
        value -= gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1)
        value -= np.log1p(min(chosen, count - chosen))
    for seen, due, rest in zip(m, e, ~listed, strict=True):
        total, expected = seen[rest].sum(), due[rest].sum()
        value += xlogy(total, total / expected) if rest.any() else 0
        if dispersion and total:
            shapes = due[rest] * (total + 0.5) / (expected + 0.5) / dispersion
            value += log_rising(seen[rest], shapes).sum() - log_rising(total, shapes.sum())

    n, sizes, degrees = labels.size, np.bincount(labels), layers.sum(axis=2)
    value += gammaln(sizes + 1).sum() - gammaln(n + 1)
    value -= gammaln(n) - gammaln(sizes.size) - gammaln(n - sizes.size + 1)
    value += problem.degrees.evidence[correction]
    if correction is not Correction.NONE:
        volumes = np.bincount(labels, degrees.sum(axis=0))
        value -= 0.05 * volumes @ np.log(volumes / sizes / (volumes.sum() / n))
    if correction is Correction.NODE_AND_LAYER:
        kappa = problem.degrees.concentration
        damped = degrees * np.minimum((1 + kappa) / (degrees.sum(axis=0) + kappa), 1)
        timing = damped @ np.eye(sizes.size)[labels]
        shares = timing.sum(axis=1, keepdims=True) / timing.sum()
        if (alpha := model.counts.timing_fit[1]) < np.inf:
            value += log_rising(timing, alpha * shares).sum()
            value -= log_rising(timing.sum(axis=0), alpha).sum()
    assert model.evidence == pytest.approx(value, rel=1e-4, abs=0.02)


@given(grouped_layers())
def test_variation_among_layers_adds_a_dirichlet_multinomial_term(drawn):
    layers, labels = drawn
    with posed(Network.from_layers(layers)) as problem:
        model = problem.partition(labels, labels.max() + 1, Prior(Correction.NODE, True, 0)).model
    m, e, _ = cell_counts(
        layers * problem.view.scales[:, None, None], labels, Correction.NODE, False
    )
    m, e = (x[:, listed_cells(model)[0]] for x in (m, e))
    term = log_rising(m, 4 * e / e.sum(axis=0)).sum() - log_rising(m.sum(axis=0), 4).sum()
    assert model.varying(4).evidence - model.evidence == pytest.approx(term - 3, rel=1e-4, abs=1e-3)


@given(grouped_layers())
def test_modularity_and_its_merges_equal_the_dense_formula(drawn):
    layers, labels = drawn
    with posed(Network.from_layers(layers)) as problem:
        model = Modularity.best(problem.partition(labels, labels.max() + 1).model.counts)
    layers = layers * problem.view.scales[:, None, None]
    degrees = layers.sum(axis=(0, 2))
    excess = layers.sum(axis=0) - np.outer(degrees, degrees) / degrees.sum()
    between = np.eye(model.k)[labels].T @ excess @ np.eye(model.k)[labels]
    assert model.evidence == pytest.approx(np.trace(between) / 2, abs=1e-6)
    pairs = np.column_stack(np.triu_indices(model.k, 1))
    gains = model.merge_gains(pairs, model.design.table.both_ways())
    np.testing.assert_allclose(gains, between[*pairs.T], atol=1e-6)


@pytest.mark.parametrize("family", [Model, PlantedPartition])
@pytest.mark.parametrize("directed", [False, True])
def test_the_predicted_gain_of_a_merge_is_near_the_true_one(family, directed):
    blocks = [np.eye(12) * 0.1 + 0.005] * 3
    network, truth = simulate([100] * 12, blocks, directed=directed, random_state=0)
    labels = np.where((truth == 0) & (np.arange(1200) % 2 == 0), 12, truth)
    with posed(network) as problem:
        model = family.best(problem.partition(labels, 13).model.counts)
    pairs = np.array(list(combinations([0, 1, 2, 12], 2)))
    predicted = model.merge_gains(pairs, model.design.table.both_ways())
    for (a, b), gain in zip(pairs, predicted, strict=True):
        numbers = np.unique(np.where(np.arange(13) == b, a, np.arange(13)), return_inverse=True)[1]
        merged = family.of(model.counts.merged(numbers, 12), model.prior)
        assert gain == pytest.approx(merged.evidence - model.evidence, rel=0.1)
    assert list(predicted > 0) == [pair == [0, 12] for pair in pairs.tolist()]


@settings(max_examples=40)
@given(networks(), st.integers(1, 8), st.booleans(), st.integers(0, 99))
def test_no_move_lowers_the_objective_and_each_reports_it_truly(drawn, k, given_k, seed):
    _, network = drawn
    with posed(network) as problem:
        k = min(k, problem.n)
    with posed(network, k if given_k else None) as problem:
        labels = np.random.default_rng(seed).integers(k, size=network.n_nodes)
        current = moves.constrained(problem, problem.partition(labels, k))
        for move in [*moves.CHEAP, moves.split] * 2:
            before, current = current, attempt(problem, current, move)
            afresh = problem.partition(current.labels, current.k, current.model.prior)
            assert current.evidence == pytest.approx(afresh.evidence, rel=1e-6, abs=1e-3)
            assert current.evidence >= before.evidence and current.k == (problem.k or current.k)


def test_the_search_never_goes_down_within_a_climb(caplog):
    network, truth = planted(3000, 6, 8, 8, hubs=True)
    with caplog.at_level(logging.DEBUG, "dmlsbm.sbm.search"):
        model = MultilayerSBM(random_state=0).fit(network, init=truth // 3)
    values = [record.args[2] for record in caplog.records if record.name.endswith("search")]
    assert model.n_clusters_ == 8 and values[-1] == pytest.approx(model.evidence_)
    assert len(set(values)) > 2 and all(a <= b for a, b in pairwise(values))
