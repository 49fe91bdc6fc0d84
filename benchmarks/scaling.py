"""Scaling out.

python -m benchmarks.scaling billion [--nodes 2000000] [--folder SCRATCH]
python -m benchmarks.scaling traffic
"""

import argparse
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import distributed
from distributed.comm import tcp
from distributed.utils import nbytes

from benchmarks.clusters import Peaks, bytes_between_workers, peak_bytes
from benchmarks.timing import counting_passes, row, timed
from benchmarks.workloads import Workload
from dmlsbm import MultilayerSBM, misclustering
from dmlsbm.command.workers import computing
from dmlsbm.engine import progress


def billion(options, folder):
    """Level blocks with 2.2 billion entries, on two workers of 3 GB."""
    workload = Workload(options.nodes, 50, 8, 22, power=None)
    with (
        computing(workers=2, threads=1, memory_limit=3 * 10**9),
        Peaks(distributed.default_client()) as peaks,
        progress.watching(lambda stage: stage.finished and row(stage.name, stage.seconds)),
    ):
        drawn, truth = workload.draw(lazy=True)
        network = drawn.to_zarr(folder / "network.zarr")
        print(network, flush=True)
        with counting_passes() as passes:
            seconds, model = timed(lambda: MultilayerSBM(8, random_state=0).fit(network))
    each = seconds / (2 * network.n_edges) / (passes.products + passes.sweeps) * 1e9
    print(model.plan_)
    print(f"fit: {seconds:.0f} s, {passes} passes, {each:.2f} ns an entry and pass")
    print(f"error: {misclustering(truth, model.labels_):.4%}; worker restarts: {peaks.restarts}")
    print(
        "peak GB: workers",
        [round(peak / 1e9, 2) for peak in peaks.workers],
        "client",
        round(peak_bytes() / 1e9, 2),
    )


@contextmanager
def counting_bytes():
    """Everything that this process sends and receives through Dask."""
    sizes, encode, decode = [], tcp.to_frames, tcp.from_frames

    async def to_frames(*args, **kwargs):
        frames = await encode(*args, **kwargs)
        sizes.extend(map(nbytes, frames))
        return frames

    async def from_frames(frames, **kwargs):
        sizes.extend(map(nbytes, frames))
        return await decode(frames, **kwargs)

    with mock.patch.multiple(tcp, to_frames=to_frames, from_frames=from_frames):
        yield sizes


def traffic(options, folder):
    """Megabytes between workers in one product, and through the client in a whole fit."""
    networks = [
        Workload(200_000, 16, 8, degree).draw()[0].to_zarr(folder / f"{degree}.zarr")
        for degree in (6, 24)
    ]
    row("workers", "entries", "blocks", "between workers", "in panels", "through the client")
    for workers in (2, 4, 8):
        # The scheduler gets a process of its own, so that its traffic is not counted as ours.
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        cluster = distributed.SubprocessCluster(n_workers=workers, threads_per_worker=1, **loopback)
        with cluster, distributed.Client(cluster) as client:
            client.wait_for_workers(workers)
            for network in networks:
                between = bytes_between_workers(client, network)
                with counting_bytes() as sizes:
                    MultilayerSBM(8, random_state=0).fit(network)
                blocks, panels = (
                    len(network.contents.blocks.sources),
                    between / (64 * network.n_nodes),
                )
                row(
                    workers,
                    f"{network.n_edges / 5e5:.0f}M",
                    blocks,
                    between / 1e6,
                    panels,
                    sum(sizes) / 1e6,
                )


if __name__ == "__main__":
    parts = {"billion": billion, "traffic": traffic}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--nodes", type=int, default=2_000_000)
    parser.add_argument("--folder", help="where the stores go; `billion` needs 10 GB")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        parts[arguments.part](arguments, Path(scratch))
