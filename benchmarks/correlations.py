"""`Network.from_correlations` against `numpy.corrcoef` and a threshold.

    python -m benchmarks.correlations [--genes 20000] [--layers 10]

Each way runs in a process of its own, which gives its peak memory. NumPy is handed the
thresholds that the density led to, so it is spared finding them.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import scipy.sparse as sp


def expression(genes, layers, samples, modules=8):
    rng = np.random.default_rng(0)
    module, loading = rng.integers(modules, size=genes), rng.random((genes, 1))
    return [
        loading * rng.normal(size=(modules, samples))[module] + rng.normal(size=(genes, samples))
        for _ in range(layers)
    ]


def tiled(tables, density):
    import dmlsbm

    network = dmlsbm.Network.from_correlations(tables, genes="rows", density=density)
    return network.n_edges, network.notes["thresholds"]


def whole(tables, thresholds):
    layers = []
    for table, threshold in zip(tables, thresholds, strict=True):
        matrix = np.corrcoef(table)
        np.fill_diagonal(matrix, 0)
        layers.append(sp.csr_array(np.abs(matrix, out=matrix) >= threshold - 1e-12))
        del matrix
    return sum(layer.nnz for layer in layers) // 2, thresholds


def measure(way, shape, setting):
    tables = expression(*shape)
    wall, cpu = time.perf_counter(), time.process_time()
    edges, thresholds = way(tables, setting)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"| {way.__name__} | {edges:,} | {wall:.2f} | {cpu:.2f} | {peak:.2f} |", flush=True)
    return thresholds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"genes": 20_000, "layers": 10, "samples": 100, "density": 0.01}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    arguments = parser.parse_args()
    shape, setting = (arguments.genes, arguments.layers, arguments.samples), arguments.density
    print("| way | edges | seconds | CPU seconds | peak GB |\n" + "| --- " * 5 + "|", flush=True)
    for way in tiled, whole:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            setting = process.submit(measure, way, shape, setting).result()


if __name__ == "__main__":
    main()
