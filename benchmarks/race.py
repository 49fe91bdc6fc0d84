"""dmlsbm against the SciPy baseline, from the same list of SciPy layers to labels.

    python -m benchmarks.race [WORKLOAD...] [--method debiased] [--quick]

Passes are those with vectors + those with labels. The floor is one streaming read of the
entries' indices. Peak memory is what each side allocates beyond the input. --quick runs smaller
networks once, and fails if we make more errors than the baseline.
"""

import argparse
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
from scipy.stats import gmean

from benchmarks.baseline import baseline
from benchmarks.timing import alternate, counting_passes, row
from benchmarks.workloads import WORKLOADS, Workload
from dmlsbm import MultilayerSBM, misclustering
from dmlsbm.engine.threads import thread_map

ERROR_ALLOWED = 1e-4
COLUMNS = (
    "workload | method | entries | baseline s | our s | ratio | baseline error | our error"
    " | passes | ns an entry | floor | baseline MB | our MB"
)


def traced(function):
    """The result, and the peak megabytes of NumPy's, SciPy's and Numba's arrays on the way."""
    tracemalloc.start()
    result = function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, round(peak / 1e6)


def race(name, workload, options):
    """Print a row for each method. Returns the ratios, and whether our errors are no higher."""
    layers, truth = workload.draw_layers(options.seed)
    entries = sum(layer.nnz for layer in layers)
    fits = [
        lambda method=method: MultilayerSBM(workload.k, method=method, random_state=0).fit_predict(
            layers
        )
        for method in options.method
    ]
    sides = [lambda: baseline(layers, workload.k), *fits]
    outcomes = []
    for side in sides:  # also the warm-up
        with counting_passes() as passes:
            labels, peak = traced(side)
        outcomes.append((misclustering(truth, labels), passes, peak))
    theirs, *ours, floor = alternate(
        *sides,
        lambda: thread_map(lambda layer: layer.indices.max(), layers),
        repeats=options.repeats,
    )
    ratios, (their_error, _, their_peak) = np.median(theirs / np.array(ours), axis=1), outcomes[0]
    for method, seconds, ratio, (error, passes, peak) in zip(
        options.method, ours, ratios, outcomes[1:], strict=True
    ):
        row(
            name,
            method,
            f"{entries / 1e6:.0f}M",
            np.median(theirs),
            np.median(seconds),
            f"{ratio:.1f}x",
            f"{their_error:.3%}",
            f"{error:.3%}",
            passes,
            np.median(seconds) / entries * 1e9,
            floor.min() / entries * 1e9,
            their_peak,
            peak,
        )
    return ratios, outcomes[1][0] <= their_error + ERROR_ALLOWED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--method", nargs="+", default=["auto", "debiased"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    workloads = {name: WORKLOADS[name] for name in options.workloads}
    if options.quick:
        options.repeats, options.method = 1, options.method[:1]
        workloads = {
            name: replace(each, n=max(each.n // 20, 4000)) for name, each in workloads.items()
        }

    small = Workload(20_000, 8, 4, 8)
    layers, _ = small.draw_layers()
    first, second = alternate(lambda: MultilayerSBM(small.k).fit(layers), repeats=2)[0]
    print(
        f"First call, with imports and compiling or loading kernels: {first - second:.1f} s more\n"
    )
    row(COLUMNS)
    ratios, accurate = zip(*(race(*each, options) for each in workloads.items()), strict=True)
    for method, own in zip(options.method, np.transpose(ratios), strict=True):
        print(f"{method}: geometric mean {gmean(own):.1f}x, lowest {min(own):.1f}x")
    if not all(accurate):
        sys.exit(f"{options.method[0]} made more errors than the baseline")


if __name__ == "__main__":
    main()
