"""Time every reader on a small network and on one with ten times the edges.

    python -m benchmarks.readers [--edges 300000] [NAME ...]

A reader that grows linearly has a ratio of about 10 or less.
"""

import argparse
import tempfile
import time
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import scipy.sparse as sp

import dmlsbm
from benchmarks.workloads import Workload
from tests import format_writers as formats

LAYERS = 4


def _table(name, save):
    def write(folder, layers, directed):
        save(formats.edge_frame(layers, directed), folder / name)
        return folder / name

    return write


def _events(frame, path):
    frame.assign(time=frame.pop("layer") * 3600 + np.arange(len(frame)) % 3600).to_csv(
        path, index=False
    )


def _igraphs(folder, layers, directed):
    return [igraph.Graph(layer.shape[0], np.transpose(sp.triu(layer).coords)) for layer in layers]


WRITERS = {
    "csv": _table("edges.csv", lambda frame, path: frame.to_csv(path, index=False)),
    "csv.gz": _table("edges.csv.gz", lambda frame, path: frame.to_csv(path, index=False)),
    "events": _table("events.csv", _events),
    "parquet": _table("edges.parquet", lambda frame, path: frame.to_parquet(path, index=False)),
    "xlsx": _table("edges.xlsx", lambda frame, path: frame.to_excel(path, index=False)),
    **{write.__name__: write for write in formats.WRITERS},
    "pandas": lambda folder, layers, directed: formats.edge_frame(layers, directed),
    "networkx": lambda folder, layers, directed: list(map(nx.from_scipy_sparse_array, layers)),
    "igraph": _igraphs,
}
READERS = {
    "events": lambda path: dmlsbm.read(path, every="1h"),
    "pandas": dmlsbm.Network.from_edges,
    "networkx": dmlsbm.Network.from_layers,
    "igraph": dmlsbm.Network.from_layers,
}
DENSE = {"npy", "adjacency"}  # their files grow with the cells, so the density is held fixed
SHRUNK = {"xlsx": 10}  # a sheet holds about a million rows


def measure(name, edges):
    """The edges read, and the least wall and CPU seconds of three reads."""
    n = int(np.sqrt(edges * 2 / LAYERS / 0.1)) if name in DENSE else edges // (LAYERS * 5)
    network, _ = Workload(n, LAYERS, 2, degree=edges * 2 / LAYERS / n).draw()
    layers = [network.layer(at).astype(float) for at in range(LAYERS)]
    times = []
    with tempfile.TemporaryDirectory() as folder:
        given = WRITERS[name](Path(folder), layers, False)
        for _ in range(3):
            wall, cpu = time.perf_counter(), time.process_time()
            found = READERS.get(name, dmlsbm.read)(given)
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
            assert found.n_edges == network.n_edges
    return network.n_edges, *np.min(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WRITERS), metavar="NAME")
    parser.add_argument("--edges", type=int, default=300_000, help="of the small network")
    arguments = parser.parse_args()
    print("| reader | edges | seconds | edges | seconds | ratio | CPU ratio |")
    print("| --- " * 7 + "|")
    for name in arguments.names:
        edges = arguments.edges // SHRUNK.get(name, 1)
        small, large = measure(name, edges), measure(name, 10 * edges)
        sizes = " | ".join(f"{count:,} | {wall:.3f}" for count, wall, _ in (small, large))
        print(
            f"| {name} | {sizes} | {large[1] / small[1]:.1f} | {large[2] / small[2]:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
