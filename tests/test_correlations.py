"""Co-expression networks against NumPy, SciPy and pandas on whole matrices."""

import json
import tracemalloc

import dask.config
import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from dmlsbm import Network
from dmlsbm.errors import InputError, ResourceError
from dmlsbm.sources import correlations

build = Network.from_correlations


def expression(genes=60, samples=20, seed=0):
    """Genes in three modules."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(3, samples))[np.arange(genes) % 3] + rng.normal(size=(genes, samples))
    names = [f"g{at}" for at in range(genes)], [f"s{at}" for at in range(samples)]
    return pd.DataFrame(values, *names)


def assert_ties(network, layer, expected):
    expected = np.array(expected)
    np.fill_diagonal(expected, False)
    assert expected.any()
    np.testing.assert_array_equal(network.layer(layer).toarray(), expected)


@pytest.mark.parametrize("genes", [7, 512, 1100])
def test_a_threshold_equals_corrcoef(genes):
    tables = np.array([expression(genes, seed=seed) for seed in range(2)])
    before = tables.copy()
    network = build(tables, genes="rows", threshold=0.4)
    for at, table in enumerate(tables):
        assert_ties(network, at, abs(np.corrcoef(table)) >= 0.4)
    np.testing.assert_array_equal(tables, before)


def test_a_cluster_gives_the_same(client):
    table = expression(1100)
    network = build(table, genes="rows", density=0.02)
    assert_ties(network, 0, abs(np.corrcoef(table)) >= network.notes["thresholds"][0] - 1e-12)
    assert network.n_edges == round(0.02 * 1100 * 1099 / 2)


def test_single_precision_decides_nothing():
    table = expression()
    strength = abs(np.corrcoef(table)[0, 3])
    for step, tied in (-1e-10, 1), (1e-10, 0):
        assert build(table, genes="rows", threshold=strength + step).layer(0)[0, 3] == tied


@pytest.mark.parametrize("density", [1e-9, 0.001, 0.05, 1])
def test_a_density_takes_the_strongest_pairs(density):
    table = expression(600)
    strengths = abs(np.corrcoef(table))
    ranked = np.sort(strengths[np.triu_indices(600, 1)])
    threshold = ranked[-max(1, round(density * ranked.size))]
    network = build(table.T, genes="columns", density=density)
    assert_ties(network, 0, strengths >= threshold - 1e-14)
    assert network.notes["thresholds"] == pytest.approx([threshold])


def test_misleading_probes_change_nothing(monkeypatch):
    expected = build(expression(), genes="rows", density=0.1).layer(0).toarray()
    monkeypatch.setattr(correlations, "_probe", lambda scores: np.linspace(1, 0.8, 100))
    assert_ties(build(expression(), genes="rows", density=0.1), 0, expected)


def test_spearman_with_tied_ranks():
    table = expression().round()
    network = build(table, genes="rows", threshold=0.45, method="spearman")
    assert_ties(network, 0, abs(spearmanr(table, axis=1).statistic) >= 0.45)


def test_equal_correlations_are_kept_together_in_any_order():
    table = expression(samples=5)
    one, other = (
        build(t, genes="rows", density=0.1, method="spearman") for t in (table, table[::-1])
    )
    assert_ties(one, 0, other.layer(0).toarray()[::-1, ::-1])


def test_positive_correlations_only():
    network = build(expression(), genes="rows", threshold=0.3, absolute=False)
    assert_ties(network, 0, np.corrcoef(expression()) >= 0.3)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(scale):
    network = build((expression() + 1000) * scale, genes="rows", threshold=0.5)
    assert_ties(network, 0, abs(np.corrcoef(expression())) >= 0.5)


def test_missing_values_and_constant_genes():
    table = expression()
    table[np.random.default_rng(1).random(table.shape) < 0.2] = np.nan
    table.iloc[0], table.iloc[1], table.iloc[2, 4:] = 0.1, np.nan, np.nan
    network = build(table, genes="rows", threshold=0.5)
    assert_ties(network, 0, abs(table.T.corr(min_periods=10)) >= 0.5)
    assert network.notes["genes_unusable"] == [3]


def test_a_layer_of_constant_genes_is_empty():
    network = build([expression(), expression() * 0], genes="rows", density=0.1)
    assert network.layer_edges.tolist() == [177, 0]
    json.dumps(dict(network.notes), allow_nan=False)


def test_genes_are_aligned_by_name():
    table = expression()
    network = build({"young": table[:50], "old": table[:9:-1]}, genes="rows", threshold=0.5)
    assert network.layer_names == ["young", "old"]
    strengths = abs(table[10:].T.corr()).reindex(index=network.nodes, columns=network.nodes)
    assert_ties(network, "old", strengths >= 0.5)


def test_genes_of_low_total_degree_are_dropped():
    tables = [expression(seed=seed) for seed in range(2)]
    layers = [(abs(np.corrcoef(table)) >= 0.6) & ~np.eye(60, dtype=bool) for table in tables]
    kept = np.sum(layers, axis=(0, 1)) >= 10
    network = build(tables, genes="rows", threshold=0.6, min_degree=10)
    assert list(network.nodes) == list(tables[0].index[kept])
    assert network.notes["genes_dropped"] == np.sum(~kept) > 0
    assert_ties(network, 1, layers[1][kept][:, kept])


@pytest.mark.parametrize("absolute", [True, False])
def test_the_chance_share_is_the_share_of_ties_between_modules(absolute):
    network = build(expression(900, 30).sample(frac=1, random_state=0), genes="rows", density=0.3)
    assert network.notes["chance_shares"][0] < 0.3
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(900, 30))
    noise[:150] = noise[0] + noise[:150] / 10
    network = build(noise, genes="rows", threshold=0.4, absolute=absolute)
    real = 150 * 149 / 2
    assert network.notes["chance_shares"] == pytest.approx([1 - real / network.n_edges], abs=0.04)


def test_memory_stays_far_below_a_whole_matrix():
    table = expression(6000).to_numpy()
    build(table[:9], genes="rows", density=0.5)
    with dask.config.set(num_workers=2):
        tracemalloc.start()
        build(table, genes="rows", density=0.005)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 6000**2


def test_a_network_too_large_is_refused_before_the_work():
    with (
        dask.config.set({"dmlsbm.memory-limit": "1GB"}),
        pytest.raises(ResourceError, match="Raise"),
    ):
        build(expression(50_000, 5), genes="rows", threshold=0.1)


SAVERS = {
    "csv": lambda table, path: table.to_csv(path),
    "csv.gz": lambda table, path: table.to_csv(path, sep=";", decimal=",", index_label="Gene"),
    "txt": lambda table, path: table.to_csv(path, sep="\t", index_label=False, na_rep="NA"),
    "tsv": lambda table, path: table.assign(symbol="TP53").to_csv(path, sep="\t"),
    "parquet": lambda table, path: table.reset_index().to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path),
}


@pytest.mark.parametrize("ending", SAVERS)
def test_a_file_a_layer(tmp_path, ending):
    tables = {f"day{day}": expression(seed=day) for day in (2, 10)}
    for name, table in tables.items():
        table.iloc[4, 5] = np.nan
        SAVERS[ending](table, tmp_path / f"{name}.{ending}")
    network = build(tmp_path, genes="rows", threshold=0.5)
    assert (network.layer_names, list(network.nodes)) == (list(tables), list(table.index))
    assert_ties(network, "day10", abs(table.T.corr()) >= 0.5)


@pytest.mark.parametrize("form", ["file", "frame", "indexed", "series", "dict"])
def test_a_sample_sheet_splits_one_table(tmp_path, form):
    table = expression()
    sheet = pd.DataFrame({"sex": "f", "id": table.columns, "age": ["10", "2"] * 9 + [None] * 2})[
        ::-1
    ]
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    ages = sheet.set_index("id")["age"]
    options = {
        "file": {"samples": tmp_path / "sheet.csv", "layer": "Age"},
        "frame": {"samples": sheet, "layer": "age"},
        "indexed": {"samples": sheet.set_index("id"), "layer": "age"},
        "series": {"samples": ages},
        "dict": {"samples": ages.to_dict()},
    }[form]
    network = build(table, genes="rows", threshold=0.7, **options)
    assert network.layer_names == ["2", "10"]
    assert_ties(network, "2", abs(np.corrcoef(table.iloc[:, 1:18:2])) >= 0.7)


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (expression(), {"threshold": None}, "either threshold"),
        (expression(), {"density": 0.1}, "either threshold"),
        (expression(), {"threshold": 70}, "at most 1"),
        (expression(), {"genes": "cols"}, "'rows' or 'columns'"),
        (expression(), {"method": "kendall"}, "'pearson' or 'spearman'"),
        (expression(), {"min_degree": 999}, "No gene has 999"),
        (expression(), {"directed": True}, "no use for directed"),
        (expression(), {"samples": {"s0": "a"}}, "lacks 19 of the samples"),
        (expression(samples=2), {}, "2 samples"),
        (expression().rename({"g1": "g0"}), {}, "'g0' occurs twice"),
        (expression().assign(s3=np.inf), {}, "'g0' has an infinite value"),
        (expression().assign(symbol="TP53"), {}, "only numbers"),
        ([expression(), expression().T], {}, "shares no gene"),
        ([np.eye(4), np.eye(5)], {}, "same genes"),
        ([], {}, "no expression tables"),
    ],
)
def test_refusals_name_the_cause(tables, options, message):
    with pytest.raises(InputError, match=message):
        build(tables, **{"genes": "rows", "threshold": 0.5, **options})


@pytest.mark.parametrize("left_out", ["index", "header"])
def test_values_are_never_taken_for_names(tmp_path, left_out):
    expression().to_csv(tmp_path / "a.csv", **{left_out: False})
    with pytest.raises(InputError, match="looks like values"):
        build(tmp_path / "a.csv", genes="rows", threshold=0.5)


def test_a_table_with_a_column_for_each_of_many_genes(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 9000))).add_prefix("ENSG0000000")
    table.add_prefix("sample", axis=0).to_csv(tmp_path / "wide.csv")
    read, held = (
        Network.from_correlations([given], genes="columns", density=1e-4)
        for given in (tmp_path / "wide.csv", table)
    )
    assert read.n_nodes == 9000 and (read.layer(0) != held.layer(0)).nnz == 0
