"""A store grown by daily appends, against the same network written at once.

Each day brings a layer, some new nodes, and late ties for the day before.

    python -m benchmarks.appends [--quick]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import scipy.sparse as sp

import dmlsbm
from benchmarks.workloads import Workload
from dmlsbm.sources.store import open_store

LATE = 0.02  # the share of a day's nodes whose ties arrive a day late
NEWCOMERS = 0.2  # the share of the nodes that join during the year


def timed(function, repeats=1):
    """The result, and the least wall and CPU seconds."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        result = function()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return result, *np.min(times, axis=0)


def report(what, wall, cpu):
    print(f"{what:<28}{wall:9.3f} s{cpu:9.3f} s of CPU")


def daily_layers(layers):
    """Each layer among the nodes that have joined by its day."""
    shares = np.linspace(1 - NEWCOMERS, 1, len(layers))
    sizes = (shares * layers[0].shape[0]).round().astype(int)
    return [layer[:size, :size] for layer, size in zip(layers, sizes, strict=True)]


def padded(layer, size):
    layer = layer.copy()
    layer.resize(size, size)
    return layer


def batches(days):
    overdue = {}
    for day, layer in enumerate(days):
        size = layer.shape[0]
        prompt = sp.diags_array(np.random.default_rng(day).random(size) > LATE, dtype=layer.dtype)
        today = layer if day == len(days) - 1 else prompt @ layer @ prompt
        batch = {name: padded(late, size) for name, late in overdue.items()}
        yield dmlsbm.Network.from_layers({**batch, f"day {day}": today})
        overdue = {f"day {day}": layer - today}


def read_blocks(url):
    return sum(source().columns.size for source in open_store(url).blocks.sources)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twentieth of the nodes")
    workload = Workload(10_000 if parser.parse_args().quick else 200_000, 365, 4, 3)
    days = daily_layers(workload.draw_layers()[0])
    whole = dmlsbm.Network.from_layers(
        {f"day {day}": padded(layer, workload.n) for day, layer in enumerate(days)}
    )
    print(whole)
    model = dmlsbm.MultilayerSBM(n_clusters=workload.k, random_state=0)
    with TemporaryDirectory() as folder:
        built, grown = Path(folder, "built.zarr"), Path(folder, "grown.zarr")
        report("write at once", *timed(lambda: whole.to_zarr(built))[1:])
        appends = [timed(lambda b=b: b.to_zarr(grown, append=True))[1:] for b in batches(days)]
        report("median append", *np.median(appends, axis=0))
        report("slowest append", *np.max(appends, axis=0))

        stored, seconds = dmlsbm.Network(open_store(grown)), {}
        assert stored.layer_names == whole.layer_names
        assert (stored.layer_edges == whole.layer_edges).all()
        assert all((stored.layer(day) != whole.layer(day)).nnz == 0 for day in (0, 200, -1))
        for url in (built, grown):
            entries, *times = timed(lambda url=url: read_blocks(url), 3)
            size = sum(path.stat().st_size for path in url.rglob("*") if path.is_file())
            print(f"{url.name}: {size / entries:.2f} bytes an entry")
            report("  read every block", *times)
            _, seconds[url], cpu = timed(lambda u=url: model.fit(dmlsbm.Network(open_store(u))), 3)
            report("  fit", seconds[url], cpu)
    print(f"The grown store fits in {seconds[grown] / seconds[built]:.2f} times the time.")


if __name__ == "__main__":
    main()
