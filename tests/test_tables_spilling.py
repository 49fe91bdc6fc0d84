"""Tables that do not fit in memory."""

import gc

import dask.config
import dask.dataframe
import fsspec
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from s3 import bucket, s3_server  # noqa: F401

import dmlsbm
from dmlsbm import Network, ResourceError
from dmlsbm.sources.tables import conversion, text, typed


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    ends = np.char.add("user ", random.integers(20_000, size=(2, 120_000)).astype(str))
    layers, weights = random.integers(1, 4, size=(2, 120_000))
    return pd.DataFrame({"source": ends[0], "target": ends[1], "layer": layers, "weight": weights})


@pytest.fixture(scope="module")
def path(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("edges") / "edges.parquet"
    frame.to_parquet(path, row_group_size=10_000)
    return path


@pytest.fixture(scope="module")
def expected(frame):
    return Network.from_edges(frame)


@pytest.fixture
def too_large(expected, monkeypatch):
    monkeypatch.setattr(conversion, "SURELY_FITS", 0)
    monkeypatch.setattr(conversion, "_BYTES_TO_HOLD_A_ROW", 2**40)
    monkeypatch.setattr(typed, "BATCH_ROWS", 20_000)


def assert_same(network, expected):
    assert not network.contents.blocks.held
    assert list(network.nodes) == list(expected.nodes)
    assert network.notes == expected.notes
    assert network.layer_edges.tolist() == expected.layer_edges.tolist()
    assert all((network.layer(at) != expected.layer(at)).nnz == 0 for at in range(3))


def test_a_tight_limit_spills_and_leaves_nothing(path, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "SURELY_FITS", 0)
    monkeypatch.setattr(typed, "BATCH_ROWS", 20_000)
    with dask.config.set({"dmlsbm.memory-limit": "20MB", "num_workers": 2}):
        network = dmlsbm.read(path, scratch=tmp_path)
    assert_same(network, expected)
    assert {step.name for step in tmp_path.glob("*/*")} == {"blocks", "nodes"}
    del network
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_scratch_may_be_a_url(path, expected, too_large):
    assert_same(dmlsbm.read(path, scratch="memory://scratch"), expected)


def test_names_that_cannot_fit_are_refused(path, too_large):
    with dask.config.set({"dmlsbm.memory-limit": "1MB"}), pytest.raises(ResourceError, match="GB"):
        dmlsbm.read(path)


def test_workers_convert_files_and_dask_frames(client, frame, path, expected, too_large, tmp_path):
    network = dmlsbm.read(path)
    assert_same(network, expected)
    assert_same(network.to_zarr(tmp_path / "net.zarr"), expected)
    lazy = dask.dataframe.from_pandas(frame, npartitions=3).persist()
    assert_same(Network.from_edges(lazy), expected)


def test_scratch_that_workers_cannot_reach_is_named(client, path, too_large):
    with pytest.raises(ResourceError, match="every worker can reach"):
        dmlsbm.read(path, scratch="memory://only-here")


def test_workers_may_be_killed_in_every_step(path, expected, too_large, tmp_path):
    def die_once_a_step(marks):
        import os
        import signal

        from distributed import get_client

        from dmlsbm.sources.tables.scratch import Folder

        keep = Folder.keep

        def keep_and_die(folder, step, array):
            kept = keep(folder, step, array)
            try:
                (marks / step).touch(exist_ok=False)
            except FileExistsError:
                return kept
            get_client().wait_for_workers(2)  # the last victim has been replaced
            os.kill(os.getpid(), signal.SIGKILL)

        Folder.keep = keep_and_die

    (tmp_path / "names").touch()  # written by tasks that die once already
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **loopback) as client:
        client.register_worker_callbacks(lambda: die_once_a_step(tmp_path))
        assert_same(dmlsbm.read(path), expected)
    assert {mark.name for mark in tmp_path.iterdir()} >= {"rows", "nodes", "entries", "blocks"}


def test_inputs_and_scratch_on_s3(frame, expected, too_large, monkeypatch, bucket):  # noqa: F811
    monkeypatch.setattr(text, "_CHUNK_BYTES", 2**20)
    s3, url = fsspec.filesystem("s3", **bucket.options), bucket.url
    s3.pipe(f"{url}/in/a.csv", frame[:100_000].to_csv(index=False).encode())
    s3.pipe(f"{url}/in/b.parquet", frame[100_000:].to_parquet())
    network = dmlsbm.read(f"{url}/in", scratch=f"{url}/tmp", storage_options=bucket.options)
    assert_same(network, expected)
    del network
    gc.collect()
    assert not s3.find(f"{url}/tmp")
