"""The tree of groups."""

import json
import pickle
from itertools import pairwise

import numpy as np
import pytest
from commands import planted, read_table, run
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

import dmlsbm
from benchmarks.networks import equal_groups, geometric, power_law
from dmlsbm import MultilayerSBM, plot


def is_nested(coarse, fine):
    pairs = np.unique([fine, coarse], axis=1)
    return pairs.shape[1] == np.unique(fine).size and ((coarse < 0) == (fine < 0)).all()


@pytest.fixture(scope="module")
def nested():
    """Three regions of four towns each."""
    rates = 0.002 + np.kron(np.eye(3), np.full((4, 4), 0.03)) + 0.12 * np.eye(12)
    network, towns = dmlsbm.simulate([80] * 12, [rates] * 2, random_state=0)
    return MultilayerSBM(random_state=0).fit(network), towns


@pytest.fixture(scope="module")
def misfit():
    return MultilayerSBM(random_state=0).fit(geometric(600, 14))


def test_the_levels_include_the_planted_ones(nested):
    model, towns = nested
    assert adjusted_rand_score(towns, model.labels_) > 0.99
    assert adjusted_rand_score(towns // 4, model.cut(3)) == 1
    assert np.array_equal(model.levels_[0], model.cut(3))
    assert np.array_equal(model.levels_[-1], model.labels_)


def test_every_cut_has_its_groups_and_is_nested_in_the_next(misfit):
    levels = misfit.levels_
    finest = levels[-1].max() + 1
    assert finest > misfit.n_clusters_ > levels[0].max() + 1
    assert any(np.array_equal(level, misfit.labels_) for level in levels)
    cuts = [misfit.cut(k) for k in range(1, finest + 1)]
    assert [np.unique(cut[cut >= 0]).size for cut in cuts] == list(range(1, finest + 1))
    assert all(is_nested(*pair) for pair in [*pairwise(cuts), *pairwise(levels)])
    assert all((np.diff(np.bincount(cut[cut >= 0])) <= 0).all() for cut in cuts)


def test_a_tree_of_hundreds_of_groups_survives_pickling():
    model = MultilayerSBM(random_state=0).fit(power_law(12_000, 20, 100, degree=8, mixing=0.2)[0])
    copy = pickle.loads(pickle.dumps(model))
    assert model.n_clusters_ > 200 and copy.cut(50).max() == 49
    assert is_nested(copy.cut(7), model.cut(50)) and is_nested(copy.cut(50), model.labels_)


@pytest.mark.parametrize(("k", "message"), [(13, "has 12 groups.*n_clusters=13"), (0, "k must")])
def test_a_cut_that_the_tree_lacks_is_refused(nested, k, message):
    with pytest.raises(dmlsbm.InputError, match=message):
        nested[0].cut(k)


def test_one_group_is_one_level():
    model = MultilayerSBM(random_state=0).fit(equal_groups(200, 1, 2, 8, 1)[0])
    assert np.array_equal(model.levels_, [model.labels_])
    with pytest.raises(dmlsbm.InputError, match="two groups or more"):
        plot.dendrogram(model)


def test_the_dendrogram_has_a_branch_for_each_merge(misfit):
    ax = plot.dendrogram(misfit, ax=Figure().add_subplot())
    heights = [segment[1, 1] for segment in ax.collections[0].get_segments()]
    assert heights == list(range(misfit.levels_[-1].max(), 0, -1))
    assert {int(text.get_text()) for text in ax.get_xticklabels()} <= set(misfit.labels_)


def test_the_command_writes_the_levels_and_records_the_verdict(tmp_path):
    network, _ = planted(k=5)
    store, levels, record = (tmp_path / name for name in ("net.zarr", "levels.csv", "run.json"))
    network.to_zarr(store)
    labels = read_table(run("cluster", store, "--levels", levels, "--summary", record))
    table = read_table(levels)
    assert table.columns[-1] == "k5" and table.k5.equals(labels.label)
    assert all(is_nested(table[a], table[b]) for a, b in pairwise(table.columns[1:]))
    fit = json.loads(record.read_text())["fit"]
    assert (fit["verdict"], fit["stability"], fit["status"]["assigned"]) == ("clear", None, 300)
    assert "--levels" in run("cluster", store, "--dynamic", "--levels", levels, code=2).output
