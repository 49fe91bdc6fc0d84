"""Seconds for each public function and verb, on threads and on two workers, at two sizes.

    python -m benchmarks.survey [--nodes SMALL LARGE] [--groups SMALL LARGE] [--seed N]
                                [--limit SECONDS] [--only NAME ...] [--write]

Each call is timed once, after the same call on the small network has warmed up its interface. A
verb's time is that of a whole process; on the cluster it connects with --scheduler. A call that
passes the limit on threads is stopped, and not tried on the cluster.
"""

import argparse
import copy
import signal
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from distributed import Client

import dmlsbm
from benchmarks.manual import add_write_option, table
from benchmarks.speed import python
from benchmarks.timing import timed
from benchmarks.workloads import Workload
from dmlsbm import DynamicSBM, MultilayerSBM, Network, plot
from dmlsbm.command.workers import computing
from dmlsbm.sbm.fitting import METHODS
from dmlsbm.sbm.selection import RULES

EXPLICIT_NODES = 6000  # the explicit square of more would fill memory


class Inputs:
    """One network in every form."""

    def __init__(self, nodes, k, seed, folder):
        folder.mkdir()
        workload = Workload(nodes, 7, k, 14, power=None)
        self.workload, self.folder = workload, folder
        self.layers, self.truth = workload.draw_layers(seed)
        self.store, self.table = folder / "network.zarr", folder / "edges.parquet"
        self.genes, self.labels = folder / "genes.csv", folder / "truth.csv"
        self.network = Network.from_layers(self.layers).to_zarr(self.store)
        self.frame = pd.concat(
            pd.DataFrame({"source": rows, "target": columns, "layer": name})[rows < columns]
            for name, (rows, columns) in enumerate(layer.nonzero() for layer in self.layers)
        )
        self.frame.to_parquet(self.table, index=False)
        expression = pd.DataFrame(np.random.default_rng(0).normal(size=(workload.n // 8, 40)))
        expression.add_prefix("s").add_prefix("g", axis=0).to_csv(self.genes)
        labels = pd.DataFrame({"node": self.network.nodes, "label": self.truth})
        labels.to_csv(self.labels, index=False)

    def functions(self):
        network, layers, k = self.network, self.layers, self.workload.k
        model = MultilayerSBM(random_state=0).fit(network)
        paths = DynamicSBM(k, random_state=0).fit(network)
        few = Network.from_layers([layer[:EXPLICIT_NODES, :EXPLICIT_NODES] for layer in layers])

        def fit(*args, kind=MultilayerSBM, **settings):
            return lambda: kind(*args, random_state=0, **settings).fit(network)

        def draw(name, *args):
            return lambda: (getattr(plot, name)(*args).figure.canvas.draw(), plt.close("all"))

        return {
            "simulate": self.workload.draw,
            "from_layers": partial(Network.from_layers, layers),
            "from_edges": partial(Network.from_edges, self.frame),
            "read": partial(dmlsbm.read, self.table),
            "from_correlations": partial(
                Network.from_correlations, [self.genes], genes="rows", density=0.01
            ),
            "to_zarr": partial(network.to_zarr, self.folder / "copy.zarr", overwrite=True),
            "load": network.load,
            "layer": partial(network.layer, 0),
            "to_dask": lambda: network.to_dask().compute(),
            **{method: fit(k, method=method) for method in METHODS},
            **{rule: fit(selection=rule) for rule in RULES},
            "DynamicSBM": fit(k, kind=DynamicSBM),
            "DynamicSBM choosing K": fit(kind=DynamicSBM),
            "plan": partial(model.plan, network),
            "predict": partial(model.predict, [layer[:100] for layer in layers]),
            "summary and to_frame": lambda: [(m.summary(), m.to_frame()) for m in (model, paths)],
            "levels_": lambda: copy.deepcopy(model).levels_,
            "connectivity_table": model.connectivity_table,
            "probabilities_": lambda: model.probabilities_,
            "spectrum": partial(dmlsbm.spectrum, network, k),
            "squares_operator": lambda: dmlsbm.squares_operator(network) @ self.truth,
            "sum_of_squares": lambda: dmlsbm.sum_of_squares(few).compute(),
            "randomized_eigh": lambda: dmlsbm.randomized_eigh(dmlsbm.sum_of_squares(few), k),
            "misclustering": partial(dmlsbm.misclustering, self.truth, model.labels_),
            "enrich": partial(dmlsbm.enrich, model, self.labels),
            **{f"plot.{name}": draw(name, network, model) for name in ("adjacency", "node_link")},
            **{
                f"plot.{name}": draw(name, model)
                for name in ("connectivity", "embedding", "scree", "selection", "within_groups")
            },
            "plot.dendrogram": draw("dendrogram", model),
            "plot.flows": draw("flows", paths),
            "write_report": partial(dmlsbm.write_report, network, model, self.folder / "r.html"),
        }

    def verbs(self, *cluster):
        size, output = self.workload, ("-o", self.folder / "out.zarr", "--overwrite", *cluster)
        shape = "--nodes", size.n, "--layers", size.layers, "-k", size.k, "--degree", size.degree
        fit = "cluster", self.store, *cluster
        lines = {
            "info": ("info", self.table, *cluster),
            "convert": ("convert", self.table, *output),
            "simulate": ("simulate", *shape, *output),
            "coexpress": ("coexpress", self.genes, "--genes", "rows", "--density", 0.01, *output),
            "cluster": fit,
            "cluster --dynamic": (*fit, "--dynamic", "-k", size.k),
            "cluster --report": (*fit, "--report", self.folder / "r.html"),
            "enrich": ("enrich", self.labels, self.labels),  # it takes no cluster options
        }
        return {f"dmlsbm {name}": python("-m", "dmlsbm", *words) for name, words in lines.items()}


class TooSlow(BaseException):
    pass


def seconds(call, limit):
    def stop(*_):
        raise TooSlow

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(limit)
    try:
        return f"{timed(call)[0]:.2f}"
    except TooSlow:
        return f"over {limit}"
    finally:
        signal.alarm(0)


def survey(small, large, names, limit, skipped=()):
    for name in names:
        small[name]()
        found = seconds(small[name], limit), "" if name in skipped else seconds(large[name], limit)
        print(name, *found, flush=True)
        yield name, found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--nodes", nargs=2, type=int, default=[1500, 60_000])
    parser.add_argument("--groups", nargs=2, type=int, default=[5, 1000])
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--limit", type=int, default=30)
    add_write_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = zip(options.nodes, options.groups, strict=True)
        inputs = [Inputs(n, k, options.seed, Path(scratch, str(n))) for n, k in sizes]
        functions = [each.functions() for each in inputs]

        def calls(*cluster):
            return [own | each.verbs(*cluster) for own, each in zip(functions, inputs, strict=True)]

        names = options.only or list(calls()[0])
        threaded = dict(survey(*calls(), names, options.limit))
        slow = [name for name in names if threaded[name][1].startswith("over")]
        with computing(workers=2, threads=1):
            remote = calls("--scheduler", Client.current().scheduler.address)
            clustered = dict(survey(*remote, names, 3 * options.limit, slow))
    columns = "call | small | large | small, two workers | large, two workers"
    with table("survey", columns, options.write) as add:
        for name in names:
            add(name, *threaded[name], *clustered[name])
