"""The verdict, the confidence and the summary say no more than the network supports."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import dmlsbm
from benchmarks.networks import equal_groups, geometric
from benchmarks.real import labelled, score, shuffled, sure_nodes
from dmlsbm import DynamicSBM, MultilayerSBM
from dmlsbm.engine import progress
from dmlsbm.sbm.stability import keeps_group


def fit(data, k="auto", **options):
    return MultilayerSBM(k, random_state=0, **options).fit(data)


def test_a_network_that_the_model_fits_is_clear_without_refits():
    stages = set()
    with progress.watching(lambda stage: stages.add((stage.name, stage.detail))):
        model = fit(equal_groups(2000, 4, 3, 10, 0.2)[0])
    assert (model.verdict_, model.stability_, model.has_structure_) == ("clear", None, True)
    assert "refits" not in dict(stages)
    assert f"K=4, score {model.evidence_:,.0f}" in {detail for _, detail in stages}


def test_noise_has_no_verdict():
    model = fit(equal_groups(600, 1, 3, 8, 1)[0])
    assert (model.verdict_, model.stability_, model.has_structure_) == ("none", None, False)


@pytest.mark.parametrize(("k", "method"), [("auto", "auto"), (12, "auto"), (12, "debiased")])
def test_a_continuum_is_unstable(k, method):
    model = fit(geometric(1500, 15), k, method=method)
    assert model.verdict_ == "unstable" and model.has_structure_ and model.stability_ < 0.85
    assert "clear" not in model.summary() and model.confidence_.mean() < 0.9
    table = model.probabilities_
    assert np.allclose(table.sum(axis=1), 1, atol=1e-3)
    assert np.allclose(table[np.arange(1500), model.labels_], model.confidence_, atol=1e-5)


@pytest.mark.parametrize("k", [6, 40])
def test_too_many_groups_are_unstable_and_their_evidence_is_not_negative(k):
    model = fit(equal_groups(600, 2, 3, 6, 0.4)[0], k)
    assert model.verdict_ == "unstable" and model.evidence_ > 0


@pytest.mark.parametrize("case", [(2000, 4, 3, 6, 0.62), (4000, 3, 1, 5, 0.2), (900, 3, 2, 8, 0.5)])
def test_confidence_is_calibrated_on_planted_networks(case):
    layers, truth = equal_groups(*case)
    model = fit(layers)
    placed = model.labels_ >= 0
    accuracy = keeps_group(model.labels_[placed], truth[placed]).mean()
    assert model.verdict_ == "clear" and accuracy < 0.99
    assert model.confidence_[placed].mean() == pytest.approx(accuracy, abs=0.03)


def purchases(preference):
    """Users in two groups, each with its own half of the items."""
    rng = np.random.default_rng(0)
    users, items = rng.integers(600, size=6000), rng.integers(400, size=6000)
    items = np.where(rng.random(6000) < preference, items // 2 * 2 + users % 2, items)
    return pd.DataFrame({"source": users, "target": items, "layer": np.arange(6000) % 2})


@pytest.mark.parametrize("directed", [False, True])
def test_two_sides_are_not_structure(directed):
    noise, tastes = (
        dmlsbm.Network.from_edges(purchases(preference), bipartite=True, directed=directed)
        for preference in (0, 0.7)
    )
    assert (fit(noise).n_clusters_, fit(noise).verdict_, fit(noise, 4).verdict_) == (
        1,
        "none",
        "none",
    )
    assert (fit(tastes).n_clusters_, fit(tastes).verdict_) == (4, "clear")


@pytest.mark.parametrize("estimator", [MultilayerSBM, DynamicSBM])
def test_nodes_in_no_group_have_a_reason(estimator):
    extra = [np.ones((3, 3)) - np.eye(3), np.zeros((2, 2))]
    layers = [sp.block_diag([layer, *extra]) for layer in equal_groups(400, 2, 2, 12, 0.2)[0]]
    model = estimator(random_state=0).fit(layers)
    assert model.status_.tolist() == ["assigned"] * 400 + ["small component"] * 3 + ["isolated"] * 2
    assert ((model.labels_ < 0) == (model.status_ != "assigned")).all()
    assert "2 isolated nodes have" in model.summary()
    assert "3 nodes in small components have" in model.summary()


def test_lasting_edges_are_not_groups_that_change():
    """Each of three random graphs lasts for six layers."""
    layers = [layer for layer in equal_groups(400, 1, 3, 8, 1)[0] for _ in range(6)]
    model = DynamicSBM(random_state=0).fit(layers)
    assert (model.n_clusters_, model.has_structure_) == (1, False)


# Two of the high school's five classes merge in about a quarter of refits, so one may be in doubt.
@pytest.mark.parametrize(("name", "least"), [("primary-school", 0.9), ("high-school-2012", 0.75)])
def test_the_schools_are_clear(real_data, name, least):
    layers, _ = shuffled(*labelled(real_data / name), 0)
    model = fit(layers)
    sure, kept = sure_nodes(layers, model, 0)
    assert model.verdict_ == "clear" and sure > least and kept > 0.9


def test_a_directed_reading_is_no_worse(real_data):
    folder = real_data / "politics-uk"
    (plain, truth), (directed, _) = labelled(folder), labelled(folder, directed=True)
    assert score(truth, fit(directed).labels_) > score(truth, fit(plain).labels_) - 0.03
