"""Speed beyond the race: python -m benchmarks.speed [PART...]"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import dask
import numpy as np
import scipy.sparse as sp

from benchmarks.baseline import baseline
from benchmarks.published import two_groups
from benchmarks.timing import alternate, counting_passes, row
from benchmarks.workloads import WORKLOADS, Workload
from dmlsbm import MultilayerSBM, Network, misclustering, simulate
from dmlsbm.command.workers import computing
from dmlsbm.sources.patterns import equal_sizes, with_degree

MID, MILLION = WORKLOADS["mid"], WORKLOADS["million"]

BASELINE_SCRIPT = """
import sys
import numpy as np, pandas as pd, scipy.sparse as sp
from benchmarks.baseline import baseline
edges = pd.read_csv(sys.argv[1])
codes, nodes = pd.factorize(pd.concat([edges.source, edges.target]))
edges["i"], edges["j"] = codes.reshape(2, -1)
shape = len(nodes), len(nodes)
halves = [sp.csr_array((np.ones(len(e)), (e.i, e.j)), shape) for _, e in edges.groupby("layer")]
labels = baseline([half + half.T for half in halves], int(sys.argv[2]))
pd.DataFrame({"node": nodes, "label": labels}).to_csv(sys.stdout, index=False)
"""


def fitter(data, k, **options):
    return lambda: MultilayerSBM(k, random_state=0, **options).fit(data)


def compare(label, side, reference, repeats=3):
    side(), reference()
    ours, theirs = alternate(side, reference, repeats=repeats)
    row(label, np.median(ours), np.median(theirs), f"{np.median(ours / theirs):.2f}x")


def python(*arguments):
    return lambda: subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )


def interfaces(options):
    """`million` through each interface."""
    layers, _ = MILLION.draw_layers()
    small, _ = Workload(20_000, 8, 8, 12).draw()
    with tempfile.TemporaryDirectory() as folder:
        store, tiny = Path(folder, "million.zarr"), Path(folder, "small.zarr")
        Network.from_layers(layers).to_zarr(store), small.to_zarr(tiny)
        verb = "-m", "dmlsbm", "cluster", "-k", 8, "-o", Path(folder, "labels.csv")
        whole, start_up, in_memory = alternate(
            python(*verb, store), python(*verb, tiny), fitter(layers, 8), repeats=4
        )[:, 1:]
        ours = np.median(whole - start_up)
        row(
            "command on a store less start-up, against layers in memory",
            ours,
            np.median(in_memory),
            f"{ours / np.median(in_memory):.2f}x",
        )

        def on_one_thread():
            with dask.config.set(num_workers=1):
                fitter(layers, 8)()

        compare("one thread against two", on_one_thread, fitter(layers, 8))
        del layers[:]
        threaded = np.median(alternate(fitter(store, 8)))
        with computing(workers=2, threads=1):
            clustered = np.median(alternate(fitter(store, 8), repeats=4)[0, 1:])
        row(
            "two workers against threads, from the store",
            clustered,
            threaded,
            f"{clustered / threaded:.2f}x",
        )


def small(options):
    """Small inputs, against the baseline."""
    for rho in (0.02, 0.06):
        network, _ = two_groups(rho, 0)
        layers = [network.layer(layer) for layer in range(30)]
        compare(
            f"n=200, L=30, ρ={rho}",
            fitter(layers, 2),
            lambda layers=layers: baseline(layers, 2),
            31,
        )
    if options.edges:
        ours = python("-m", "dmlsbm", "cluster", options.edges, "-k", options.k)
        compare(
            "whole process on --edges",
            ours,
            python("-c", BASELINE_SCRIPT, options.edges, options.k),
            7,
        )


def assortative(options):
    """Equal groups that keep half of their ties inside, alike in all layers: the least lead."""
    row("n, L, K, degree", "seconds", "baseline", "error", "its error")
    for n, n_layers, k, degree in (200_000, 10, 4, 10), (100_000, 5, 10, 8), (200_000, 1, 5, 14):
        blocks = with_degree(np.tile(1 + k * np.eye(k), (n_layers, 1, 1)), degree, n)
        network, truth = simulate(equal_sizes(n, k), blocks, random_state=0)
        layers = [network.layer(layer) for layer in range(n_layers)]
        ours = partial(MultilayerSBM(k, random_state=0).fit_predict, layers)
        sides = ours, partial(baseline, layers, k)
        errors = [misclustering(truth, side()) for side in sides]
        row((n, n_layers, k, degree), *np.median(alternate(*sides), axis=1), *errors)


def cost(data, k, **options):
    """Seconds, passes and the model of a fit."""
    with counting_passes() as passes:
        model = fitter(data(), k, **options)()
    return np.median(alternate(lambda: fitter(data(), k, **options)())), passes, model


def shapes(options):
    """Time an entry and pass, against `mid`. Every pass counts as one, of either kind."""

    def with_weights(layer):
        rows = np.repeat(np.arange(layer.shape[0]), np.diff(layer.indptr))
        weights = (1 + (rows * layer.indices.astype(np.int64)) % 5).astype(np.float32)
        return sp.csr_array((weights, layer.indices, layer.indptr), layer.shape)

    def with_hub(layer):
        n = layer.shape[0]
        spokes = sp.csr_array(
            (np.ones(n - 1, "f4"), (np.zeros(n - 1, "i4"), np.arange(1, n, dtype="i4"))), (n, n)
        )
        return layer.maximum(spokes + spokes.T)

    cases = {
        "mid": (MID, None),
        "5,000 layers of degree 0.05": (Workload(50_000, 5000, 4, 0.05), None),
        "two layers": (replace(MID, layers=2, degree=96), None),
        "K=2": (replace(MID, k=2), None),
        "weighted": (MID, with_weights),
        "directed": (replace(MID, directed=True), None),
        "a hub joined to every node": (MID, with_hub),
        "dense layers": (Workload(3000, 16, 8, 900, power=1), None),
        "K=64, level blocks": (replace(MID, k=64, power=None), None),
        "K=64, uniform blocks": (replace(MID, k=64), None),
    }
    row("shape", "seconds", "passes", "error", "ns an entry and pass", "against mid")
    for name, (workload, change) in cases.items():
        layers, truth = workload.draw_layers()
        layers = list(map(change, layers)) if change else layers
        entries = sum(layer.nnz for layer in layers) * (1 + workload.directed)
        seconds, passes, model = cost(
            partial(Network.from_layers, layers, directed=workload.directed), workload.k
        )
        each = seconds / entries / (passes.products + passes.sweeps) * 1e9
        if name == "mid":
            reference = each
        row(
            name,
            seconds,
            passes,
            misclustering(truth, model.labels_),
            each,
            f"{each / reference:.2f}x",
        )


def growth(options):
    """Ten times the entries, by each of n, L and degree."""
    base = Workload(100_000, 16, 8, 12)
    layers, _ = base.draw_layers()
    for name in ("n", "layers", "degree"):
        larger, _ = replace(base, **{name: 10 * getattr(base, name)}).draw_layers()
        compare(f"ten times the {name}", fitter(larger, 8), fitter(layers, 8))


def choice(options):
    """Choosing K, against knowing it."""
    for name in ("mid", "million"):
        layers, _ = WORKLOADS[name].draw_layers()
        compare(
            f"{name}, where K={fitter(layers, 'auto')().n_clusters_} is chosen",
            fitter(layers, "auto"),
            fitter(layers, 8),
        )


def simulation(options):
    """`simulate`, against plain NumPy drawing the ties of the same model."""
    connectivity, size = MID.connectivity(np.random.default_rng(0)), MID.n // MID.k

    def with_numpy():
        rng, layers = np.random.default_rng(0), []
        members = rng.permutation(MID.n).astype(np.int32).reshape(MID.k, size)
        for blocks in connectivity:
            counts = rng.poisson(blocks * size**2 / 2).ravel()
            groups = np.divmod(np.repeat(np.arange(counts.size), counts), MID.k)
            ends = [members[side, rng.integers(size, size=side.size)] for side in groups]
            half = sp.csr_array((np.ones(counts.sum(), bool), tuple(ends)), (MID.n,) * 2)
            layers.append(half + half.T)
        return layers

    compare("simulate mid", MID.draw, with_numpy)


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (interfaces, small, assortative, shapes, growth, choice, simulation)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--edges", type=Path, help="a small source,target,layer table for `small`")
    parser.add_argument("-k", type=int, default=7)
    arguments = parser.parse_args()
    for name in arguments.parts:
        print(f"\n{parts[name].__doc__}")
        parts[name](arguments)
