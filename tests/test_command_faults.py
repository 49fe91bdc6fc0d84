"""What a failed run says, and what it leaves."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from commands import PROGRAM, edge_table, planted, run

import dmlsbm
from dmlsbm.command.run import command_line


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network, _ = planted(60, degree=10)
    edge_table(network).to_csv("edges.csv", index=False)
    network.to_zarr("net.zarr")
    Path("layers").mkdir()
    Path("layers/a.csv").write_text("source,target\na,b\n")
    Path("labels.csv").write_text("node,label\n0,0\n")
    Path("strangers.csv").write_text("node,team\nx,a\ny,a\n")
    Path("link.csv").symlink_to("edges.csv")
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


SIMULATE = "simulate --nodes 50 --layers 2 -k 2"


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("cluster missing.csv -o labels.csv", 2, "Cannot find missing.csv"),
        ("cluster edges.csv -k 61 -o labels.csv --summary run.json", 2, "61 groups"),
        ("cluster edges.csv -k 0", 2, "neither 'auto' nor"),
        ("cluster edges.csv --source who", 2, "--source"),
        ("cluster edges.csv --layers 9", 2, "no layer '9'"),
        ("cluster edges.csv --layers 1 --last 2", 2, "not both"),
        ("cluster edges.csv --layer-weights 1,2", 2, "give 4"),
        ("cluster edges.csv --layer-weights 1,2=3", 2, "NAME=WEIGHT"),
        ("cluster edges.csv --memory-limit 3", 2, "such as 3GB"),
        ("cluster edges.csv --dynamic --method sum", 2, "--method does not go with"),
        ("cluster edges.csv --window 3", 2, "--window needs --dynamic"),
        ("cluster edges.csv --init edges.csv", 2, "columns node and label"),
        ("cluster edges.csv --report r.html --annotations strangers.csv", 2, "match none"),
        ("cluster edges.csv --scheduler missing.json", 2, "no scheduler file"),
        ("cluster edges.csv --scheduler labels.csv", 2, "no scheduler file"),
        ("cluster edges.csv --scheduler labels.csv --workers 2", 2, "Leave out"),
        ("cluster edges.csv -o edges.csv", 2, "overwrite the input"),
        ("cluster edges.csv -o link.csv", 2, "overwrite the input"),
        ("cluster e*.csv --summary ./edges.csv", 2, "overwrite the input"),
        ("cluster edges.csv --init labels.csv -o labels.csv", 2, "overwrite the input"),
        ("cluster edges.csv --node-list labels.csv -o labels.csv", 2, "overwrite the input"),
        ("cluster net.zarr --summary net.zarr/zarr.json", 2, "overwrite the input"),
        ("cluster layers -o layers/labels.csv", 2, "among the inputs"),
        ("cluster edges.csv -o a.csv --summary a.csv", 2, "collide"),
        ("cluster edges.csv -o layers", 2, "is a folder"),
        ("cluster edges.csv -o labels.xlsx", 2, ".csv, .tsv or .parquet"),
        ("cluster edges.csv -o missing/labels.csv", 3, "Cannot write missing/labels.csv"),
        ("cluster edges.csv -o nothing://a/labels.csv", 3, "Cannot write"),
        ("convert edges.csv -o net.zarr", 3, "already exists"),
        ("convert edges.csv -o labels.csv --overwrite", 3, "labels.csv"),
        ("convert edges.csv -o layers --overwrite", 3, "layers"),
        ("convert net.zarr -o net.zarr --overwrite", 2, "overwrite the input"),
        ("convert edges.csv --weight 9 -o net.zarr --overwrite", 2, "--weight"),
        (f"{SIMULATE} --degree 5 -o net.zarr --truth labels.csv", 3, "already exists"),
        (f"{SIMULATE} --degree 5 -o layers --truth labels.csv", 3, "layers"),
        (f"{SIMULATE} --degree nan -o new.zarr", 2, "--degree"),
        ("coexpress edges.csv -o new.zarr --density 0.1", 2, "--genes"),
        ("enrich labels.csv strangers.csv", 2, "match none"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(folder, words, code, cause):
    before = contents(folder)
    result = run(*words.split(), code=code)
    assert cause in result.stderr
    assert (result.stderr.count("Error"), result.stdout) == (1, "")
    assert contents(folder) == before


def test_outputs_are_checked_before_anything_is_read(folder):
    assert "reading" not in run("cluster", "edges.csv", "--summary", "a/b.json", code=3).stderr
    assert "reading" not in run("convert", "edges.csv", "-o", "edges.csv/net", code=3).stderr


def test_a_job_that_cannot_fit_is_refused(folder):
    words = "simulate --nodes 2000000 --layers 1 -k 2 --degree 0.01 -o big.zarr"
    run(*words.split())
    result = run("cluster", "big.zarr", "--memory-limit", "500MB", "--dry-run", code=4)
    assert "This job needs" in result.stderr


def test_a_damaged_store_gives_no_labels(folder):
    chunk = next(folder.glob("net.zarr/segments/*/index-*/c*"))
    chunk.write_bytes(chunk.read_bytes()[:-9])
    result = run("cluster", "net.zarr", "-k", 3, code=3)
    assert chunk.parent.name in result.stderr and not result.stdout


def test_a_write_without_room_replaces_nothing(folder):
    resource = pytest.importorskip("resource")
    run("cluster", "edges.csv", "-k", 3)  # compiles the kernels, whose cache needs room too
    before = contents(folder)
    ended = subprocess.run(
        [*PROGRAM, "cluster", "edges.csv", "-k3", "-o", "labels.csv", "--summary", "run.json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600)),  # labels fit
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, "Cannot write run.json" in ended.stderr) == (3, True), ended.stderr
    assert contents(folder) == before


def test_a_replaced_file_stays_private_and_its_links_stay_links(folder):
    os.chmod("labels.csv", 0o600)
    Path("latest.csv").symlink_to("labels.csv")
    run("cluster", "edges.csv", "-k", 3, "-o", "latest.csv")
    assert len(Path("labels.csv").read_text().splitlines()) == 61
    assert os.stat("labels.csv").st_mode & 0o777 == 0o600


def test_a_bug_is_reported_without_credentials(folder, monkeypatch):
    def fail(*_, **__):
        raise KeyError("https://me:secret@example.invalid/a?token=secret")

    monkeypatch.setattr(dmlsbm.MultilayerSBM, "fit", fail)
    message = run("cluster", "edges.csv", code=1).stderr
    assert "unexpected KeyError" in message and "secret" not in message
    with pytest.raises(KeyError):
        run("--traceback", "cluster", "edges.csv")


def test_the_command_in_a_report_has_no_credentials(monkeypatch):
    words = "cluster ftp://me:secret@example.invalid/a --storage-option key=secret -k 3"
    monkeypatch.setattr(sys, "argv", ["x", *words.split(), "--storage-option=secret=1", "a b"])
    assert command_line() == "dmlsbm cluster ftp://example.invalid/a -k 3 'a b'"
