"""The command with workers, signals, checkpoints and S3."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import dask.config
import fsspec
import psutil
import pytest
from commands import PATIENCE, PROGRAM, background, edge_table, error_of, planted, read_table, run
from distributed import Client, LocalCluster, Security
from s3 import KEY, SECRET, bucket, s3_server  # noqa: F401

import dmlsbm
from dmlsbm.command.workers import computing
from dmlsbm.engine.executor import current_executor

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
IN_THIS_PROCESS = {"processes": False, "threads_per_worker": 1, **LOOPBACK}


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """Work in an empty folder with net.zarr, whose groups these are."""
    monkeypatch.chdir(tmp_path)
    network, labels = planted()
    network.to_zarr("net.zarr")
    return labels


def listening(processes):
    connections = (each for process in processes for each in process.net_connections())
    return [each.laddr.ip for each in connections if each.status == psutil.CONN_LISTEN]


def test_our_workers_listen_on_loopback_and_keep_their_limits():
    this = psutil.Process()
    others, before = set(this.children()), listening([this])
    trimmed = os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)  # another cluster may have left it
    with computing(workers=1, threads=2, memory_limit=10**9):
        client = Client.current()
        (worker,) = client.scheduler_info()["workers"].values()
        addresses = listening([this, *set(this.children()) - others])
        (threshold,) = client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values()
    if trimmed:
        os.environ["MALLOC_TRIM_THRESHOLD_"] = trimmed
    assert len(addresses) > len(before) and set(addresses) == {"127.0.0.1"}
    assert (worker["nthreads"], worker["memory_limit"], threshold) == (2, 10**9, None)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["term", "ctrl-c"])
def test_a_signal_stops_our_workers_and_leaves_no_output(tmp_path, number):
    words = "simulate --nodes 1000000 --layers 100 -k 2 --degree 5 -o net.zarr --truth truth.csv"
    options = {"stderr": subprocess.PIPE, "cwd": tmp_path, "start_new_session": True}
    with background(*PROGRAM, *words.split(), "--workers", 2, **options) as process:
        assert any("writing blocks" in line for line in process.stderr)
        children = psutil.Process(process.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the workers too.
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        said = process.communicate(timeout=PATIENCE)[1]  # ends when no process holds the pipe
    assert (process.returncode, said) == (128 + number, f"Stopped by {number.name}.\n")
    assert len(children) >= 2
    assert not list(tmp_path.glob("[.t]*"))
    with pytest.raises(dmlsbm.DmlsbmError):
        dmlsbm.read(tmp_path / "net.zarr")


def test_a_scheduler_file_gives_the_labels_of_one_process(truth, two_workers):
    with Client(two_workers) as client:
        client.write_scheduler_file("scheduler.json")
    words = "--scheduler scheduler.json --wait-for 2 --summary run.json"
    result = run("cluster", "net.zarr", "-k", 3, *words.split())
    assert result.stdout == run("cluster", "net.zarr", "-k", 3).stdout
    assert json.loads(Path("run.json").read_text())["worker_threads"] == [1, 1]


def test_too_few_workers_or_no_scheduler_is_an_error(truth, two_workers):
    with dask.config.set({"dmlsbm.worker-timeout": 1, "distributed.comm.timeouts.connect": 1}):
        words = "--scheduler", two_workers.scheduler_address, "--wait-for", 3
        assert "Fewer than 3 workers" in run("info", "net.zarr", *words, code=4).stderr
        with socket.socket() as ours:  # bound, so that nobody else has the port
            ours.bind(("127.0.0.1", 0))
            address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
            result = run("info", "net.zarr", "--scheduler", address, code=4)
        assert "Cannot connect" in result.stderr


def test_a_lost_scheduler_is_an_error(tmp_path):
    words = "simulate --nodes 1000000 --layers 100 -k 2 --degree 5 -o net.zarr --scheduler"
    options = {"stderr": subprocess.PIPE, "cwd": tmp_path}
    options["env"] = {**os.environ, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        background(*PROGRAM, *words.split(), cluster.scheduler_address, **options) as process,
    ):
        assert any("writing blocks" in line for line in process.stderr)
        cluster.sync(cluster.scheduler.close)
        said = process.communicate(timeout=PATIENCE)[1]
    assert (process.returncode, "Lost the scheduler" in said) == (4, True), said
    assert "Traceback" not in said


def test_tls_settings_are_honoured(truth):
    security = Security.temporary()
    Path("cert.pem").write_text(security.tls_client_cert)
    Path("key.pem").write_text(security.tls_client_key)
    files = {"ca-file": "cert.pem", "client.cert": "cert.pem", "client.key": "key.pem"}
    with LocalCluster(n_workers=1, security=security, protocol="tls", **IN_THIS_PROCESS) as cluster:
        words = "info", "net.zarr", "--scheduler", cluster.scheduler_address
        with dask.config.set({"distributed.comm.timeouts.connect": 2}):
            assert "TLS settings" in run(*words, code=4).stderr
        assert not current_executor().is_cluster, "the client that failed is still active"
        with dask.config.set({f"distributed.comm.tls.{key}": file for key, file in files.items()}):
            assert "300 nodes" in run(*words).stdout


@pytest.mark.parametrize(
    ("package", "found"),
    [("raise ImportError", "has no dmlsbm"), ("__version__ = '0.0.0'", "has dmlsbm 0.0.0")],
    ids=["missing", "other"],
)
def test_workers_need_this_version(truth, package, found):
    Path("elsewhere/dmlsbm").mkdir(parents=True)
    Path("elsewhere/dmlsbm/__init__.py").write_text(package)
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        address = cluster.scheduler_address
        worker = "-m", "dask", "worker", address, "--no-nanny", "--no-dashboard"
        private = "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"
        with background(sys.executable, *worker, *private, cwd="elsewhere"):  # first on its path
            result = run("cluster", "net.zarr", "--scheduler", address, code=4)
    assert found in result.stderr


# The command, killed without warning once it has saved some of its work.
KILLED = """
import os, signal
from dmlsbm.command import main
from dmlsbm.engine import progress

def kill(stage):
    if stage.name == "eigenvectors" and stage.steps == 5:
        os.kill(os.getpid(), signal.SIGKILL)

with progress.watching(kill):
    main()
"""


def passes(*words):
    labels = run(*words, "--summary", "run.json").stdout
    return json.loads(Path("run.json").read_text())["fit"]["n_passes"], labels


def test_a_killed_run_resumes_from_s3_and_no_other_run_does(truth, bucket):  # noqa: F811
    words = "simulate --nodes 5000 --layers 6 -k 3 --degree 8"
    for seed in 0, 1:
        run(*words.split(), "--seed", seed, "-o", f"{seed}.zarr")
    fit = "cluster", "-k", "3", "--method", "debiased", "--tol", "1e-5"
    saved = "--checkpoint", f"{bucket.url}/checkpoints"
    killed = subprocess.run([sys.executable, "-c", KILLED, *fit, "0.zarr", *saved, "-o", "a.csv"])
    assert killed.returncode == -signal.SIGKILL and not Path("a.csv").exists()

    for other in ["1.zarr"], ["0.zarr", "--seed", 1], ["0.zarr", "--last", 5]:
        # Telling whose checkpoint it is takes one pass.
        count, labels = passes(*fit, *other)
        assert passes(*fit, *other, *saved) == (count + 1, labels)
    (fresh, labels), (resumed, same) = passes(*fit, "0.zarr"), passes(*fit, "0.zarr", *saved)
    assert resumed < fresh and same == labels


def test_inputs_stores_and_outputs_may_be_on_s3(truth, bucket):  # noqa: F811
    edges, store, labels, record = (
        f"{bucket.url}/{name}" for name in ("edges.csv", "net.zarr", "labels.csv", "run.json")
    )
    edge_table(planted()[0]).to_csv(edges, index=False)
    shutil.rmtree("net.zarr")
    keys = f"--storage-option=key={KEY}", f"--storage-option=secret={SECRET}"
    run("convert", edges, "-o", store, *keys, "--summary", record)
    files = fsspec.filesystem("s3")
    assert SECRET not in files.read_text(record)
    run("cluster", store, "-k", 3, "-o", labels)
    assert error_of(labels, truth) == 0
    assert read_table(run("cluster", store, "--init", labels)).equals(read_table(labels))

    assert "overwrite the input" in run("cluster", edges, "-o", edges, code=2).stderr
    assert "reading" not in run("cluster", edges, "-o", f"{bucket.url}-x/a.csv", code=3).stderr
    assert len(files.ls(bucket.url, refresh=True)) == 4
    assert os.listdir() == []
