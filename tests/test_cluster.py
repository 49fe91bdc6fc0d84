"""Whole jobs on real clusters of worker processes."""

import os
import signal
import sys

import numpy as np
import pytest
import sparse
from dask.utils import key_split
from distributed import Client, LocalCluster, get_task_stream
from drawn import layers_of, planted

import dmlsbm
from benchmarks.clusters import Peaks, bytes_between_workers
from benchmarks.workloads import Workload
from dmlsbm import MultilayerSBM, ResourceError, misclustering
from dmlsbm.engine import cache, progress
from dmlsbm.sbm.fitting import METHODS


def own_cluster(**options):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(threads_per_worker=1, **loopback, **options)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A store with enough entries for hard sweeps, the truth, and the labels of one process."""
    network, truth = planted(12_000, 8, 4, 12, power=None, seed=1)
    network = network.to_zarr(tmp_path_factory.mktemp("cluster") / "network.zarr")
    return network, truth, MultilayerSBM(4, random_state=0).fit_predict(network)


@pytest.mark.parametrize("method", METHODS)
def test_a_cluster_gives_the_labels_of_one_process(stored, two_workers, method):
    network = stored[0]
    model = MultilayerSBM(4, method=method, random_state=0)
    alone = model.fit_predict(network)
    with Client(two_workers) as client, get_task_stream(client) as stream:
        together = model.fit_predict(network)
    assert np.mean(alone != together) <= 0.001

    def workers_of(name):
        return {task["worker"] for task in stream.data if name in str(task["key"])}

    assert len(workers_of("sum-of-")) == 2
    # The default's k-means is its own, so that its labels do not depend on the workers.
    assert bool(workers_of("pairwise_distances_argmin_min")) == (method != "auto")


def test_small_weighted_layers_in_memory_and_k_chosen_on_a_cluster(two_workers):
    network, _ = planted(600, 6, 3, 10, directed=True)
    layers = dmlsbm.Network.from_layers(
        [-2.5 * layer for layer in layers_of(network)], directed=True
    )
    alone = MultilayerSBM(random_state=0).fit(layers)
    with Client(two_workers):
        together = MultilayerSBM(random_state=0).fit(layers)
        np.testing.assert_array_equal(together.predict(layers), alone.labels_)
    np.testing.assert_allclose(together.connectivity_, alone.connectivity_)


@pytest.mark.parametrize(
    "model",
    [MultilayerSBM(), MultilayerSBM(3, method="least-squares"), dmlsbm.DynamicSBM()],
    ids=["choosing K", "least-squares", "dynamic"],
)
def test_a_long_search_on_a_small_network_starts_on_the_cluster_and_ends_here(
    two_workers, tmp_path, model
):
    network = planted(900, 6, 3, 10, power=None)[0].to_zarr(tmp_path / "network.zarr")
    alone = model.set_params(random_state=0).fit_predict(network)
    with Client(two_workers) as client, get_task_stream(client) as stream:
        np.testing.assert_array_equal(model.fit_predict(network), alone)
        assert not any(client.run(lambda: cache.CACHE._bytes).values())
    names = [key_split(task["key"]) for task in stream.data]
    assert "sum-of-squares" in names and names.count("sweep") < 10 and model.n_passes_ > 40


def test_the_explicit_route(tmp_path, client):
    from dask_ml.cluster import KMeans
    from sklearn.cluster import kmeans_plusplus

    network, truth = planted(1500, 8, 3, 8, power=None, seed=1)
    squares = dmlsbm.sum_of_squares(network.to_zarr(tmp_path / "network.zarr")).persist()
    chunks = client.gather(client.futures_of(squares))
    assert len(chunks) > 1 and all(isinstance(chunk, sparse.COO) for chunk in chunks)
    values, vectors = dmlsbm.randomized_eigh(squares, 3)
    np.testing.assert_allclose(values, dmlsbm.spectrum(network, 3), rtol=1e-3)
    embedding = vectors * 1500**0.5
    centres, _ = kmeans_plusplus(embedding[:500].compute(), 3, random_state=0, n_local_trials=10)
    assert misclustering(truth, KMeans(3, init=centres).fit(embedding).labels_.compute()) < 0.01


def test_traffic_does_not_grow_with_the_edges(client):
    moved = []
    for degree in (20, 100):
        network, _ = dmlsbm.simulate([20_000], np.full((4, 1, 1), degree / 20_000), lazy=True)
        moved.append(bytes_between_workers(client, network))
    panel = 20_000 * 64
    assert panel < moved[1] < 1.1 * moved[0] < 2.5 * panel


@pytest.fixture(scope="module")
def mortal_workers():
    with own_cluster(n_workers=2) as cluster:
        yield cluster


@pytest.mark.parametrize(
    ("stage", "victims"),
    [("degrees", 1), ("eigenvectors", 1), ("k-means", 1), ("refinement", 1), ("eigenvectors", 2)],
)
def test_killed_workers_cost_only_time(stored, mortal_workers, stage, victims):
    network, _, undisturbed = stored
    with Client(mortal_workers) as client:
        client.wait_for_workers(2)
        doomed = list(client.run(os.getpid).values())[:victims]

        def kill(current):
            # A step is announced once its tasks are on their way.
            while doomed and current.name == stage and (current.steps or stage == "k-means"):
                os.kill(doomed.pop(), signal.SIGKILL)

        with progress.watching(kill):
            labels = MultilayerSBM(4, random_state=0).fit_predict(network)
    assert not doomed
    np.testing.assert_array_equal(labels, undisturbed)


def test_a_worker_that_joins_late_is_used(stored):
    network, _, undisturbed = stored
    with own_cluster(n_workers=0) as cluster, Client(cluster) as client:

        def join(current):
            if current.name == "eigenvectors" and len(cluster.workers) == 1:
                cluster.scale(2)
                client.wait_for_workers(2)

        cluster.scale(1)
        with progress.watching(join), get_task_stream(client) as stream:
            labels = MultilayerSBM(4, random_state=0).fit_predict(network)
    np.testing.assert_array_equal(labels, undisturbed)
    assert len({task["worker"] for task in stream.data if "sweep" in str(task["key"])}) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_network_larger_than_the_workers_streams_under_their_cap(tmp_path):
    network, truth = Workload(50_000, 40, 4, 60, power=None).draw(lazy=True)
    network, limit = network.to_zarr(tmp_path / "network.zarr"), 800_000_000
    MultilayerSBM(4, random_state=0).fit(network)  # so that the worker need not compile
    with own_cluster(n_workers=1, memory_limit=limit) as cluster, Client(cluster) as client:
        with Peaks(client) as peaks:
            model = MultilayerSBM(4, random_state=0).fit(network)
        assert model.plan_.cached_share < 0.2 and misclustering(truth, model.labels_) == 0
        assert not peaks.restarts and max(peaks.workers) < 0.8 * limit

        huge, _ = dmlsbm.simulate([5_000_000], [[[1e-6]]], lazy=True)
        with (
            get_task_stream(client) as stream,
            pytest.raises(ResourceError, match=r"needs \d\.\d+ GB"),
        ):
            MultilayerSBM(4).fit(huge)
        assert not stream.data
