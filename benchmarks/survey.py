"""Seconds for each public function and verb, on threads and on two workers, at two sizes.

    python -m benchmarks.survey

Each call is timed once, after the same call on the small network has warmed up its interface.
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dmlsbm
from benchmarks.speed import python
from benchmarks.timing import row, timed
from benchmarks.workloads import Workload
from dmlsbm import DynamicSBM, MultilayerSBM, Network, plot
from dmlsbm.algorithms.methods import METHODS
from dmlsbm.command.workers import computing

K = 5
SIZES = Workload(900, 7, K, 14, power=None), Workload(70_000, 7, K, 14, power=None)


def prepare(workload, folder):
    """The calls to time, and the commands."""
    folder.mkdir()
    layers, truth = workload.draw_layers(seed=7)
    store, table = folder / "network.zarr", folder / "edges.parquet"
    network = Network.from_layers(layers).to_zarr(store)
    ends = [layer.nonzero() for layer in layers]
    frame = pd.concat(
        pd.DataFrame({"source": rows, "target": columns, "layer": name})[rows < columns]
        for name, (rows, columns) in enumerate(ends)
    )
    frame.to_parquet(table, index=False)
    expression = pd.DataFrame(np.random.default_rng(0).normal(size=(workload.n // 8, 40)))
    expression.add_prefix("s").add_prefix("g", axis=0).to_csv(genes := folder / "genes.csv")
    pd.DataFrame({"node": network.nodes, "label": truth}).to_csv(
        labels := folder / "truth.csv", index=False
    )
    model = MultilayerSBM(K, random_state=0).fit(network)
    few = Network.from_layers([layer[:6000, :6000] for layer in layers])

    calls = {
        "simulate": workload.draw,
        "from_layers": lambda: Network.from_layers(layers),
        "from_edges": lambda: Network.from_edges(frame),
        "read": lambda: dmlsbm.read(table),
        "from_correlations": lambda: Network.from_correlations([genes], genes="rows", density=0.01),
        "to_zarr": lambda: network.to_zarr(folder / "copy.zarr", overwrite=True),
        "layer": lambda: network.layer(0),
        "to_dask": lambda: network.to_dask().compute(),
        **{name: lambda name=name: MultilayerSBM(K, method=name).fit(network) for name in METHODS},
        "choosing K": lambda: MultilayerSBM().fit(network),
        "DynamicSBM": lambda: DynamicSBM(K).fit(network),
        "predict": lambda: model.predict([layer[:100] for layer in layers]),
        "spectrum": lambda: dmlsbm.spectrum(network, K),
        "explicit route, 6,000 nodes at most": lambda: dmlsbm.randomized_eigh(
            dmlsbm.sum_of_squares(few), K
        ),
        "misclustering": lambda: dmlsbm.misclustering(truth, model.labels_),
        "enrich": lambda: dmlsbm.enrich(model, labels),
        "plot.adjacency": lambda: (plot.adjacency(network, model), plt.close("all")),
        "render_report": lambda: dmlsbm.render_report(network, model),
    }
    output = "-o", folder / "out.zarr", "--overwrite"
    shape = "--nodes", workload.n, "--layers", workload.layers, "-k", K, "--degree", workload.degree
    commands = [
        ("info", table),
        ("convert", table, *output),
        ("simulate", *shape, *output),
        ("coexpress", genes, "--genes", "rows", "--density", 0.01, *output),
        ("cluster", store, "-k", K),
        ("enrich", labels, labels),
    ]
    return calls, {f"dmlsbm {words[0]}": python("-m", "dmlsbm", *words) for words in commands}


def survey(small, large):
    for call in small.values():
        call()
    return {name: [timed(calls[name])[0] for calls in (small, large)] for name in small}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        calls, commands = zip(
            *(prepare(size, Path(scratch, str(size.n))) for size in SIZES), strict=True
        )
        threaded = survey(*calls)
        with computing(workers=2, threads=1):
            clustered = survey(*calls)
        row("call", "small", "large", "small, two workers", "large, two workers")
        for name in threaded:
            row(name, *threaded[name], *clustered[name])
        for name in commands[0]:
            row(name, *(timed(each[name])[0] for each in commands))
