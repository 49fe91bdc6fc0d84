"""The answer does not depend on how the work is divided, and memory keeps to the plan."""

import json
import subprocess
import sys
from pathlib import Path

import dask
import numpy as np
import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster, get_task_stream

import dmlsbm
from benchmarks.networks import contacts, equal_groups, power_law
from benchmarks.workloads import Workload
from dmlsbm import MultilayerSBM, Network
from dmlsbm.sources.matrices import from_matrices

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def three_workers():
    with LocalCluster(n_workers=3, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster


def in_blocks(layers, directed=False):
    entries = sum(layer.nnz for layer in layers)
    return Network(from_matrices(layers, directed=directed, block_entries=entries // 7))


def assert_one_answer(network, clusters):
    def labels():
        return MultilayerSBM(random_state=0, n_init=1).fit_predict(network)

    with dask.config.set(num_workers=1):
        expected = labels()
    for threads in (2, 3):
        with dask.config.set(num_workers=threads):
            assert MultilayerSBM().plan(network).threads > 1
            np.testing.assert_array_equal(labels(), expected)
    for cluster in clusters:
        whole_search = dask.config.set({"dmlsbm.client-entries": 0})
        with whole_search, Client(cluster) as client, get_task_stream(client) as stream:
            np.testing.assert_array_equal(labels(), expected)
        sweeps = [task["worker"] for task in stream.data if key_split(task["key"]) == "sweep"]
        assert len(set(sweeps)) == len(cluster.workers) and len(sweeps) > 40


def test_repeated_contacts_get_one_answer(two_workers, three_workers):
    assert_one_answer(in_blocks(contacts(1500, 12, 6000)[0]), [two_workers, three_workers])


@pytest.mark.parametrize("name", ["college-msg", "us-airports"])
def test_real_networks_get_one_answer_on_threads(real_data, name):
    network = dmlsbm.read(real_data / name / "edges.csv.gz")
    layers = [network.layer(layer) for layer in range(network.n_layers)]
    assert_one_answer(in_blocks(layers, network.directed), [])


_MEASURE = """
import json, sys
import dask, dmlsbm
from distributed import Client
from benchmarks.clusters import peak_bytes
store, k, workers = sys.argv[1], json.loads(sys.argv[2]), int(sys.argv[3])
if workers:
    dask.config.set({"dmlsbm.client-entries": 0})
    client = Client(n_workers=workers, threads_per_worker=1, memory_limit="1GB",
                    host="127.0.0.1", dashboard_address="127.0.0.1:0")
model = dmlsbm.MultilayerSBM(k, random_state=0).fit(store)
plan, peak = model.plan_, peak_bytes()
worker = max(client.run(peak_bytes).values()) if workers else peak
print(json.dumps([model.n_clusters_, plan.max_groups, worker, plan.peak_bytes, peak,
                  plan.client_bytes if workers else plan.peak_bytes]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("draw", "k", "workers"),
    [
        (lambda: power_law(40_000, 20, 100), "auto", 2),
        (lambda: power_law(40_000, 20, 100), "auto", 0),
        (lambda: equal_groups(1000, 50, 365, 1, 0.3), "auto", 2),
        (lambda: Workload(10_000, 16, 60, 20, power=None).draw_layers(), 60, 0),
    ],
    ids=["many groups on workers", "many groups", "many layers on workers", "many vectors"],
)
def test_the_plan_bounds_the_peak_of_workers_and_client(tmp_path, draw, k, workers):
    layers, truth = draw()
    store = tmp_path / "network.zarr"
    MultilayerSBM(k, random_state=0).fit(Network.from_layers(layers).to_zarr(store))  # compiles
    line = [sys.executable, "-c", _MEASURE, store, json.dumps(k), str(workers)]
    output = subprocess.run(line, check=True, capture_output=True, cwd=Path(__file__).parents[1])
    found, most, worker, for_worker, client, for_client = json.loads(output.stdout)
    assert found == pytest.approx(truth.max() + 1, rel=0.01) and found <= most
    assert for_worker / 4 < worker <= for_worker and client <= for_client
