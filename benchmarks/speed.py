"""Speed beyond the race: python -m benchmarks.speed [PART...] [--write]"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import dask
import numpy as np
import scipy.sparse as sp

from benchmarks import drift
from benchmarks.baseline import baseline
from benchmarks.manual import DOCS, add_write_option, table
from benchmarks.networks import MANY_GROUPS, equal_groups, power_law
from benchmarks.published import two_groups
from benchmarks.timing import alternate
from benchmarks.workloads import WORKLOADS, Workload
from dmlsbm import DynamicSBM, MultilayerSBM, Network
from dmlsbm.command.workers import computing

MID, EXAMPLE = WORKLOADS["mid"], DOCS / "example.csv"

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


def fitter(data, k="auto"):
    return lambda: MultilayerSBM(k, random_state=0).fit(data)


def compare(label, side, reference, repeats=3):
    side(), reference()
    return ratio(label, *alternate(side, reference, repeats=repeats))


def ratio(label, ours, theirs):
    return label, np.median(ours), np.median(theirs), f"{np.median(ours / theirs):.2f}x"


def on_two_workers(label, fit):
    fit()
    threaded = alternate(fit, repeats=2)[0]
    with computing(workers=2, threads=1):
        return ratio(label, alternate(fit, repeats=3)[0, 1:], threaded)


def python(*arguments):
    return lambda: subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )


def interfaces():
    layers = MANY_GROUPS["nation"]()[0]
    with tempfile.TemporaryDirectory() as folder:
        store, tiny = Path(folder, "nation.zarr"), Path(folder, "small.zarr")
        Network.from_layers(layers).to_zarr(store)
        Network.from_layers(power_law(10_000, 20, 100)[0]).to_zarr(tiny)
        verb, fit = ("-m", "dmlsbm", "cluster", "-o", Path(folder, "labels.csv")), fitter(layers)

        def on_one_thread():
            with dask.config.set(num_workers=1):
                fit()

        fit(), python(*verb, tiny)()
        sides = python(*verb, store), python(*verb, tiny), fit, on_one_thread
        whole, start_up, two, one = alternate(*sides, repeats=2)
        yield ratio("nation by the command, less start-up; layers in memory", whole - start_up, two)
        yield ratio("nation on one thread; two threads", one, two)
        del layers[:]
        yield on_two_workers("nation from a store on two workers; two threads", fitter(store))


def dynamic():
    network = drift.draw(replace(drift.TRIAL, n=200_000), drift.DRIFT, 0)[0]
    fit = partial(DynamicSBM(drift.TRIAL.k, random_state=0).fit, network)
    yield compare("`DynamicSBM` at n=200,000, L=40; a static fit", fit, fitter(network, 4), 2)
    yield on_two_workers("the same on two workers; two threads", fit)
    many, few = (
        partial(
            DynamicSBM(k, random_state=0).fit,
            drift.draw(Workload(20_000, 12, k, 10, power=None), drift.DRIFT, 0)[0],
        )
        for k in (200, 20)
    )
    yield compare("`DynamicSBM` with 200 groups, n=20,000; 20 groups", many, few, 1)


def growth():
    few, many = (fitter(equal_groups(200_000, k, 6, 6, 0.4)[0]) for k in (200, 2000))
    yield compare("2,000 equal groups among 200,000 nodes; 200 groups", many, few)
    few, many = (fitter(power_law(n)[0]) for n in (100_000, 1_000_000))
    yield compare("a million nodes in groups of 50 to 5,000; a tenth as many", many, few, 2)
    base = Workload(100_000, 16, 8, 12)
    reference = fitter(base.draw_layers()[0], 8)
    for field, name in ("n", "nodes"), ("layers", "layers"), ("degree", "degree"):
        larger = fitter(replace(base, **{field: 10 * getattr(base, field)}).draw_layers()[0], 8)
        yield compare(f"ten times the {name}; n=100,000, L=16, K=8, degree 12", larger, reference)


def small():
    network, _ = two_groups(0.06, 0)
    layers = [network.layer(layer) for layer in range(30)]
    yield compare("n=200, L=30; the baseline", fitter(layers, 2), lambda: baseline(layers, 2), 31)
    command = python("-m", "dmlsbm", "cluster", EXAMPLE, "-k", 3)
    script = python("-c", BASELINE_SCRIPT, EXAMPLE, 3)
    yield compare("the command on the README's example; a script of the baseline", command, script)


def compiling():
    command = python("-m", "dmlsbm", "cluster", EXAMPLE)
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        first, second = alternate(command, repeats=2)[0]
    yield ratio("the README's example, compiling its kernels; the second run", first, second)


def shapes():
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

    def fit(workload, change=lambda layer: layer):
        layers = list(map(change, workload.draw_layers()[0]))
        read = partial(Network.from_layers, layers, directed=workload.directed)
        return lambda: fitter(read(), workload.k)()

    cases = {
        "n=50,000 in 5,000 layers of degree 0.05": [Workload(50_000, 5000, 4, 0.05)],
        "as many edges in two layers": [replace(MID, layers=2, degree=96)],
        "K=64, level blocks": [replace(MID, k=64, power=None)],
        "with weights": [MID, with_weights],
        "directed": [replace(MID, directed=True)],
        "with a hub joined to every node": [MID, with_hub],
        "n=3,000 in 16 layers of degree 900": [Workload(3000, 16, 8, 900, power=1)],
    }
    reference = fit(MID)
    for name, case in cases.items():
        yield compare(f"{name}; `mid`", fit(*case), reference, 1)


def simulation():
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

    yield compare("`simulate` drawing `mid`; plain NumPy", MID.draw, with_numpy)


PARTS = interfaces, dynamic, growth, shapes, small, compiling, simulation

if __name__ == "__main__":
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    add_write_option(parser)
    options = parser.parse_args()
    with table("speed", "this; against that | s | s | ratio", options.write) as add:
        for name in options.parts:
            for cells in parts[name]():
                add(*cells)
