"""What the rows of an edge table mean."""

from collections import Counter

import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from edge_lists import ties, written
from hypothesis import given
from hypothesis import strategies as st

import dmlsbm
from dmlsbm import InputError, Network
from dmlsbm.sources import arrow
from dmlsbm.sources.names import name_order
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import from_table
from dmlsbm.sources.tables.vocabulary import Vocabulary

COLUMNS = ["source", "target", "layer", "weight"]
NAMES = ["7", "007", "NA", "null", "1e5", "@ana", "-12", "+3120555", "é, ü", 'a"b', "x" * 30, "#a"]
ROWS = st.lists(
    st.tuples(
        st.sampled_from(NAMES),
        st.sampled_from(NAMES),
        st.sampled_from(["2", "10", "x"]),
        st.sampled_from([1.0, 2.0, -1.0, 0.25, 0.0]),
    ),
    min_size=1,
    max_size=60,
)


def by_the_rules(rows, directed):
    rows = [row for row in rows if row[0] != row[1] and row[3]]
    mirrored = not directed and Counter(rows) == Counter((b, a, *rest) for a, b, *rest in rows)
    sums = Counter()
    for a, b, layer, weight in rows:
        sums[layer, *((a, b) if directed else sorted((a, b)))] += weight / (1 + mirrored)
    return {tie: weight for tie, weight in sums.items() if weight}


@pytest.mark.parametrize("form", ["csv", "tsv.gz", "parquet", "xlsx", "pandas", "dask"])
@given(rows=ROWS, directed=st.booleans(), both_ways=st.booleans())
def test_every_form_follows_the_rules(tmp_path, form, rows, directed, both_ways):
    rows = rows + [(b, a, *rest) for a, b, *rest in rows] * both_ways
    frame, path = pd.DataFrame(rows, columns=COLUMNS), tmp_path / f"edges.{form}"
    if form in ("pandas", "dask"):
        given = frame if form == "pandas" else dask.dataframe.from_pandas(frame, npartitions=3)
        network = Network.from_edges(given, directed=directed)
    else:
        save = {"parquet": frame.to_parquet, "xlsx": frame.to_excel}.get(form, frame.to_csv)
        save(path, index=False, **({"sep": "\t"} if "tsv" in form else {}))
        network = dmlsbm.read(path, directed=directed)
    expected = by_the_rules(rows, directed)
    assert ties(network) == expected
    assert network.n_edges == len(expected)
    assert set(network.nodes) == {name for row in rows for name in row[:2]}
    dropped = sum(network.notes[key] for key in ("rows_merged", "loops_dropped", "zeros_dropped"))
    assert network.notes["rows"] == len(rows) == network.n_edges + dropped


def test_row_order_changes_nothing_not_even_rounding():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(6, size=(900, 3)), columns=COLUMNS[:3])
    frame["weight"] = random.random(900)
    first, second = Network.from_edges(frame), Network.from_edges(frame[::-1])
    assert ties(first) == ties(second)
    assert list(first.nodes) == list(second.nodes)


def test_without_weights_repeats_and_mirrors_are_one_tie(tmp_path):
    network = dmlsbm.read(written(tmp_path, "from,to\na,b\nb,a\na,b\nc,c\n"))
    assert ties(network) == {("edges", "a", "b"): 1}
    assert list(network.nodes) == ["a", "b", "c"]
    assert [network.notes[key] for key in ("ties", "rows_merged", "loops_dropped")] == [
        "binary",
        2,
        1,
    ]


def test_the_mirror_rule_is_decided_once_and_can_be_overruled(tmp_path):
    both = written(tmp_path, "from,to,weight\na,b,3\nb,a,3\n", "x.csv")
    once = written(tmp_path, "from,to,weight\na,b,3\n", "y.csv")
    assert ties(dmlsbm.read(both)) == {("x", "a", "b"): 3}
    assert ties(dmlsbm.read(both, mirrored=False)) == {("x", "a", "b"): 6}
    assert ties(dmlsbm.read([both, once])) == {("x", "a", "b"): 6, ("y", "a", "b"): 3}
    assert ties(dmlsbm.read(both, weight="none")) == {("x", "a", "b"): 1}
    with pytest.raises(InputError, match="no mirror"):
        dmlsbm.read(once, mirrored=True)


@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_a_weight_that_is_not_finite_names_layer_and_row(weight):
    frame = pd.DataFrame([["a", "b", "x", 1], ["b", "c", "y", weight]], columns=COLUMNS)
    with pytest.raises(InputError, match=r"Row 2 .*layer 'y'"):
        Network.from_edges(frame)


def test_bipartite_keeps_the_kinds_apart():
    frame = {"user": [12, 12], "item": [12, 5]}
    network = Network.from_edges(frame, bipartite=True, node_list=["target:9"])
    assert list(network.nodes) == ["source:12", "target:12", "target:5", "target:9"]
    assert network.n_edges == 2
    with pytest.raises(InputError, match="its kind"):
        Network.from_edges(frame, bipartite=True, node_list=["9"])


@pytest.mark.parametrize(
    "text",
    [
        "c d\nb\n",
        "node\nc d\nb\n",
        "\ufefflabel;Id\r\n1;c d\r\n2;b\r\n",
        '# people\n"c d",1\nb,2\n',
    ],
)
def test_a_node_list_adds_isolated_nodes(tmp_path, text):
    network = Network.from_edges({"i": ["a"], "j": ["b"]}, node_list=written(tmp_path, text))
    assert list(network.nodes) == ["a", "b", "c d"]


def test_huge_ids_and_mixed_types_are_names():
    frame = pd.DataFrame({"src": [10**18 + 1, 10**18, 3], "dst": [3, "3", 2.5]})
    assert set(Network.from_edges(frame).nodes) == {"2.5", "3", str(10**18), str(10**18 + 1)}
    kinds = pd.DataFrame({"src": pd.Categorical(["a"], ["a", "unused"]), "dst": [1e11]})
    assert list(Network.from_edges(kinds).nodes) == ["100000000000", "a"]


def test_other_readers_can_fix_the_order_of_nodes_and_layers():
    table = pa.table({"source": ["a"], "target": ["b"], "layer": ["x"]})
    network = Network(from_table(table, ReadOptions(), nodes=["z", "b"], layer_names=["y", "x"]))
    assert (list(network.nodes), network.layer_names) == (["z", "b", "a"], ["y", "x"])
    assert network.layer_edges.tolist() == [0, 1]
    empty = Network(from_table(table[:0], ReadOptions(), nodes=["z"], layer_names=["y"]))
    assert (empty.n_nodes, empty.n_edges) == (1, 0)


@pytest.mark.parametrize(
    "names",
    [
        ["-3", "2", "007", "7", "10"],
        ["0.5", "2", "1e1"],
        ["week2", "week10"],
        ["2024-01-31T23:00+02:00", "2024-01-31T22:00Z"],
        ["31/01/2024", "1/2/2024", "02/01/2025"],
        ["December 2023", "Jan 2024", "February 2024"],
        ["10", "2", "NA", "a"],
    ],
)
def test_names_sort_by_value_or_else_as_text(names):
    backwards = names[::-1]
    assert [backwards[at] for at in name_order(backwards)] == names


@pytest.mark.parametrize("integers", [False, True])
def test_a_vocabulary_agrees_with_arrow_as_it_grows(integers):
    values = np.random.default_rng(0).integers(-1000, 150_000, 300_000) ** 3
    values[::2] %= 50_000
    names = arrow.from_numpy(values) if integers else arrow.from_texts(values.tolist())
    vocabulary = Vocabulary(integers)
    numbers = np.concatenate([vocabulary.encode(names[:999]), vocabulary.encode(names[999:])])
    expected = names.cast(arrow.TEXT).dictionary_encode()
    assert np.array_equal(numbers, expected.indices)
    assert vocabulary.names() == expected.dictionary


def test_timestamps_given_as_layers_are_pointed_out(caplog):
    def log(rows, distinct):
        at = np.arange(rows)
        return {"source": at, "target": at + 1, "layer": 1_700_000_000 + at % distinct}

    with pytest.raises(InputError, match="looks like timestamps"):
        Network.from_edges(log(2000, 2000))
    with pytest.raises(InputError, match=r"over 100,000 layers.*--time"):
        Network.from_edges(log(100_001, 100_001))
    assert Network.from_edges(log(20_000, 1000)).n_layers == 1000
    assert "looks like timestamps" in caplog.text
