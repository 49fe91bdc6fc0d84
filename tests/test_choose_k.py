import numpy as np
import pytest
import scipy.sparse as sp
from drawn import planted

from dmlsbm import MultilayerSBM, misclustering, simulate
from dmlsbm.algorithms.activity import Activity
from dmlsbm.algorithms.blockmodel import BlockModel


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


@pytest.mark.parametrize("activity", Activity)
@pytest.mark.parametrize("directed", [False, True])
def test_a_merge_gains_what_was_foreseen(activity, directed):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.uniform(1, 400, (6, 4, 4)), (6, 4, 4)).astype(float)
    mirror = np.arange(6) ^ directed
    model = BlockModel(
        counts + counts[mirror].mT, np.array([9.0, 20, 30, 14]), activity, mirror, 1 + directed, 0.3
    )
    gains = [model.merged(1, other).evidence - model.evidence for other in (2, 3)]
    np.testing.assert_allclose(model.merge_gains(1)[2:], gains)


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
