import json
import os
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import PROGRAM, edge_table, error_of, planted, read_table, run

import dmlsbm
from dmlsbm.command import main, models
from dmlsbm.command.tables import label_columns, read_labels, write_table
from dmlsbm.sbm.fitting import METHODS
from dmlsbm.sbm.selection import RULES
from dmlsbm.sources.options import ReadOptions


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """Work in an empty folder with edges.csv, whose groups these are."""
    monkeypatch.chdir(tmp_path)
    network, labels = planted()
    edge_table(network).to_csv("edges.csv", index=False)
    return labels


def test_every_keyword_of_the_library_has_an_option():
    names = {parameter.name for parameter in main.commands["cluster"].params}
    keywords = {field.name for field in fields(ReadOptions)}
    keywords |= {*dmlsbm.MultilayerSBM().get_params(), *dmlsbm.DynamicSBM().get_params()}
    assert keywords - names == {"random_state"}
    assert (set(models.METHODS), set(models.RULES)) == (set(METHODS), set(RULES))


def modules_loaded_by(*words):
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], *words], capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}


def test_help_loads_nothing_heavy():
    assert not modules_loaded_by("--help") & {"numpy", "numba", "dask", "dask_ml", "matplotlib"}


def test_a_small_run_loads_nothing_needless(truth):
    loaded = modules_loaded_by("cluster", "edges.csv", "-k", "3", "-o", "labels.csv")
    assert not loaded & {"distributed", "dask.array", "dask_ml", "zarr", "matplotlib"}


def test_labels_go_to_standard_output_and_the_summary_beside_it(truth):
    result = run("cluster", "edges.csv")
    assert result.stdout.startswith("node,label\n")
    assert error_of(result, truth) == 0
    assert f"300 nodes, 4 layers, {len(pd.read_csv('edges.csv')):,} edges" in result.stderr
    assert "Found 3 groups" in result.stderr
    assert "\x1b" not in result.stderr
    assert run("cluster", "edges.csv", "--quiet").output == result.stdout


def test_standard_output_is_no_file_in_the_input_folder(truth):
    assert "300 nodes" in run("info", ".").stdout


def test_a_terminal_gets_progress_bars(truth):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    words = [*PROGRAM, "convert", "edges.csv", "-o", "net.zarr"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(words, stderr=terminal, env=environment) as process:
        shown = b""
        while b"Wrote net.zarr" not in shown and b"rror" not in shown:
            shown += os.read(screen, 2**16)
    os.close(screen), os.close(terminal)
    assert process.returncode == 0
    assert "━" in shown.decode() and "writing blocks" in shown.decode()


def test_the_summary_says_what_was_done(tmp_path):
    edges, nodes = tmp_path / "edges.csv", tmp_path / "nodes.txt"
    edges.write_text("from,to,layer\na,b,x\nb,a,x\nc,c,x\nb,d,x\nd,a,y\n")
    nodes.write_text("e\n")
    for verb in [["cluster", "-k", 1], ["convert", "-o", tmp_path / "net.zarr"], ["info"]]:
        text = run(*verb, edges, "--node-list", nodes).output
        assert "5 nodes, 2 layers, 3 edges" in text
        assert "5 rows read, 1 row merged, 1 loop dropped, 2 isolated nodes" in text
    for direction in "--directed", "--undirected":
        facts = json.loads(run("info", edges, "--json", direction).stdout)
        assert (facts["n_nodes"], facts["n_layers"], facts["n_isolated"]) == (4, 2, 1)
        assert facts["layers"] == [
            {"name": "x", "n_edges": 2 + facts["directed"], "n_nodes": 3},
            {"name": "y", "n_edges": 1, "n_nodes": 2},
        ]


def test_a_real_network_keeps_its_names(real_data, tmp_path):
    folder, store = real_data / "primary-school", tmp_path / "school.zarr"
    run("convert", folder / "edges.csv.gz", "-o", store)
    result = run("cluster", store, "-k", 10, "--method", "debiased")
    assert "242 nodes, 20 layers, 26,351 edges" in result.stderr
    assert set(read_table(result)["node"]) >= set(read_table(folder / "truth.csv")["node"])


@pytest.mark.parametrize(
    ("words", "keywords"),
    [
        ("--layers 3,1", {"layers": ["3", "1"]}),
        ("--last 2 --method sum", {"layers": [2, 3], "method": "sum"}),
        ("--layer-weights 1,0,2,0.5", {"layer_weights": [1, 0, 2, 0.5]}),
        ("--layer-weights 2=0,3=4", {"layer_weights": [1, 1, 0, 4]}),
        ("--threshold 0 --seed 5 --n-init 2", {"threshold": 0, "random_state": 5, "n_init": 2}),
    ],
)
def test_options_reach_the_estimator(truth, words, keywords):
    result = run(
        "cluster", "edges.csv", "-k", 3, "--confidence", "--summary=run.json", *words.split()
    )
    model = dmlsbm.MultilayerSBM(3, **{"random_state": 0, **keywords}).fit("edges.csv")
    pd.testing.assert_frame_equal(
        read_table(result), model.to_frame(), check_dtype=False, atol=1e-6
    )
    fit = json.loads(Path("run.json").read_text())["fit"]
    assert fit["layer_names"] == model.layer_names_
    assert fit["evidence"] == pytest.approx(model.evidence_)


def test_senders_and_receivers_get_a_column_each(truth):
    words = "simulate -o net.zarr --nodes 300 --layers 4 -k 2 --degree 30 --directed"
    run(*words.split())
    table = read_table(run("cluster", "net.zarr", "-k", 2, "--directions", "separate"))
    model = dmlsbm.MultilayerSBM(2, directions="separate", random_state=0).fit("net.zarr")
    assert (table["label"] == model.sender_labels_).all()
    assert (table["receiver_label"] == model.receiver_labels_).all()


def test_the_record_of_a_run(truth):
    run("cluster", "edges.csv", "-o", "labels.csv", "--summary", "run.json", "--threads", 1)
    record = json.loads(Path("run.json").read_text())
    assert record["versions"]["dmlsbm"] == dmlsbm.__version__
    assert record["settings"]["inputs"] == ["edges.csv"]
    assert record["worker_threads"] == [1]
    assert record["network"]["n_nodes"] == 300
    assert record["fit"]["group_sizes"] == [100] * 3
    assert record["fit"]["converged"] and record["fit"]["selection"]["clear"]
    assert record["stages"]["reading edges"]["seconds"] <= record["seconds"]


def test_a_dry_run_prints_the_plan_and_writes_nothing(truth):
    assert "peak: about" in run("cluster", "edges.csv", "--dry-run", "-o", "labels.csv").stdout
    assert os.listdir() == ["edges.csv"]


@pytest.mark.parametrize("name", ["old.csv", "old.tsv", "old.csv.gz", "old.parquet"])
def test_odd_names_stay_text_and_earlier_labels_keep_their_numbers(truth, name):
    formulas = ["=SUM(A1)", "'=1+1", "-2+3", "@SUM(A1)", '=A("x,y")', "+cmd|'/c calc'!A0"]
    exact = [
        "@ana",
        "-12",
        "+3120555",
        "<b>x</b>",
        "007",
        "7",
        "NA",
        "a,b",
        "# c",
        " d ",
        "'e",
        "é",
    ]
    names = np.array([*formulas, *exact, *(f"n{at}" for at in range(282))])
    edges = pd.read_csv("edges.csv")
    edges.assign(source=names[edges["source"]], target=names[edges["target"]]).to_parquet(
        "e.parquet"
    )

    result = run("cluster", "e.parquet", "-k", 3, "-o", name)
    if name.endswith("parquet"):
        assert set(pd.read_parquet(name)["node"]) == set(names)
    else:
        written = read_table(name, sep="\t" if name.endswith("tsv") else ",")["node"]
        assert set(written) == {f"'{text}" for text in formulas} | set(names[len(formulas) :])
        assert "6 of its cells for formulas" in result.stderr

    earlier = read_labels(name, ReadOptions())
    assert set(earlier["node"]) == set(names)
    with open(name, "wb") as file:
        write_table(file, name, [{"node": earlier["node"], "label": (earlier["label"] + 1) % 3}])
    continued = read_table(run("cluster", "e.parquet", "--init", name))
    assert (continued["label"] == (earlier["label"] + 1) % 3).all()


def test_a_long_table_is_written_whole(tmp_path):
    labels = np.random.default_rng(0).integers(-1, 9, (3, 100_001), np.int8)
    for name, read in ("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet):
        with open(tmp_path / name, "wb") as file:
            write_table(file, name, label_columns(np.arange(100_001), ["x", "y", "z"], labels))
        table = read(tmp_path / name).pivot(index="layer", columns="node", values="label")
        np.testing.assert_array_equal(table, labels)


@pytest.mark.parametrize("options", ["", "--blocks uniform", "--hubs", "--directed"])
def test_simulated_groups_are_found(truth, options):
    words = f"--nodes 2000 --layers 10 -k 3 --degree 20 --seed 1 --truth truth.csv {options}"
    run("simulate", "-o", "net.zarr", *words.split())
    network = dmlsbm.read("net.zarr")
    degree = network.n_edges * (1 if network.directed else 2) / 2000 / 10
    assert degree == pytest.approx(20, rel=0.2 if "hubs" in options else 0.02)
    planted_labels = read_table("truth.csv")["label"].to_numpy()
    assert error_of(run("cluster", "net.zarr", "-k", 3), planted_labels) < 0.005


def test_drifting_groups_are_followed(truth):
    words = "--nodes 600 --layers 8 -k 3 --degree 40 --drift 0.05 --truth truth.csv"
    run("simulate", "-o", "net.zarr", *words.split())
    result = run(
        "cluster", "net.zarr", "-k", 3, "--dynamic", "--moves=moves.csv", "--summary=s.json"
    )
    found, planted_labels = read_table(result), read_table("truth.csv")
    assert found[["node", "layer"]].equals(planted_labels[["node", "layer"]])
    assert dmlsbm.misclustering(planted_labels["label"], found["label"]) < 0.02
    paths = found["label"].to_numpy().reshape(600, 8)
    assert pd.read_csv("moves.csv")["nodes"].sum() == np.count_nonzero(np.diff(paths))

    Path("labels.csv").write_text(result.stdout)
    planted_labels.drop_duplicates("node")[["node", "label"]].to_csv("first.csv", index=False)
    enriched = read_table(run("enrich", "labels.csv", "first.csv"))
    assert enriched["significant"].all() and enriched["group_size"].sum() == 600


def test_appends_count_once(truth):
    edges = pd.read_csv("edges.csv")
    edges[edges["layer"] < 3].to_csv("old.csv", index=False)
    edges[edges["layer"] == 3].to_csv("new.csv", index=False)
    run("convert", "old.csv", "-o", "net.zarr")
    assert "1 new layer," in run("convert", "new.csv", "-o", "net.zarr", "--append").stderr
    assert "Added nothing" in run("convert", "new.csv", "-o", "net.zarr", "--append").stderr
    assert dmlsbm.read("net.zarr").n_edges == len(edges)
    run("convert", "new.csv", "-o", "net.zarr", "--overwrite")
    assert dmlsbm.read("net.zarr").layer_names == ["3"]


def test_coexpression_is_thresholded_correlation(truth):
    values = np.random.default_rng(0).normal(size=(2, 40, 12))
    for name, layer in zip(("old", "young"), values, strict=True):
        genes = pd.Index([f"g{at}" for at in range(40)], name="gene")
        pd.DataFrame(layer, genes).add_prefix("s").to_csv(f"{name}.csv")
    result = run("coexpress", "old.csv", "young.csv", "--genes=rows", "--threshold=0.5", "-o", "n")
    expected = (np.abs(np.corrcoef(values[1])) >= 0.5) & ~np.eye(40, dtype=bool)
    np.testing.assert_array_equal(dmlsbm.read("n").layer("young").toarray(), expected)
    assert "edges by chance" in result.stderr


def test_groups_are_explained_in_a_table_and_a_report(truth):
    pytest.importorskip("matplotlib")
    teams = np.array(["reds", "blues", "=greens"])[truth]
    pd.DataFrame({"node": range(300), "team": teams}).to_csv("teams.csv", index=False)
    words = "-o labels.csv --report report.html --annotations teams.csv"
    run("cluster", "edges.csv", "-k", 3, *words.split())
    assert "blues" in Path("report.html").read_text()
    result = run("enrich", "labels.csv", "teams.csv")
    assert sorted(read_table(result)["annotation"]) == ["'=greens", "blues", "reds"]
    assert "matched 300 of the 300" in result.stderr
