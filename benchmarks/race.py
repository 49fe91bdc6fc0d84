"""dmlsbm against the SciPy baseline, from the same list of SciPy layers to labels.

    python -m benchmarks.race [WORKLOAD...] [--method debiased] [--quick] [--write]

Peak memory is what each side allocates beyond the input. --quick runs smaller networks once. The
run fails if we make more errors than the baseline.
"""

import argparse
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
from scipy.stats import gmean

from benchmarks.baseline import baseline
from benchmarks.manual import add_write_option, table
from benchmarks.timing import alternate
from benchmarks.workloads import ASSORTATIVE, WORKLOADS, Workload
from dmlsbm import MultilayerSBM, misclustering

ERROR_ALLOWED = 1e-4
COLUMNS = (
    "workload | baseline s | its error | our s | our error | our speed | its MB | our MB"
    " | choosing K, against knowing it"
)


def traced(function):
    """The result, and the peak megabytes of NumPy's, SciPy's and Numba's arrays on the way."""
    tracemalloc.start()
    result = function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, round(peak / 1e6)


def race(workload, options):
    """A row's cells; our speed; what choosing K costs; and whether our error is no higher."""
    layers, truth = workload.draw_layers(options.seed)

    def ours(k=workload.k):
        return MultilayerSBM(k, method=options.method, random_state=0).fit_predict(layers)

    sides = [lambda: baseline(layers, workload.k), ours]
    labels, peaks = zip(*map(traced, sides), strict=True)  # also the warm-up
    errors = [misclustering(truth, each) for each in labels]
    theirs, own, choosing = alternate(*sides, lambda: ours("auto"), repeats=options.repeats)
    speed, choice = np.median(theirs / own), np.median(choosing / own)
    cells = np.median(theirs), f"{errors[0]:.3%}", np.median(own), f"{errors[1]:.3%}"
    cells += f"{speed:.1f}x", *peaks, f"{choice:.2f}x"
    return cells, speed, choice, errors[1] <= errors[0] + ERROR_ALLOWED


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=[*WORKLOADS, *ASSORTATIVE])
    parser.add_argument("--method", default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true")
    add_write_option(parser)
    options = parser.parse_args()
    chosen = {name: (WORKLOADS | ASSORTATIVE)[name] for name in options.workloads}
    if options.quick:
        options.repeats = 1
        chosen = {name: replace(each, n=max(each.n // 20, 4000)) for name, each in chosen.items()}
    MultilayerSBM().fit(Workload(20_000, 8, 4, 8).draw_layers()[0])

    worse = []
    with table("race", COLUMNS, options.write) as add:
        for family in WORKLOADS, ASSORTATIVE:
            ratios = []
            for name in filter(family.__contains__, chosen):
                cells, speed, choice, accurate = race(chosen[name], options)
                add(name, *cells)
                ratios.append((speed, choice))
                worse += [] if accurate else [name]
            if ratios:
                speed, choice = gmean(ratios)
                add("**geometric mean**", *[""] * 4, f"**{speed:.1f}x**", "", "", f"{choice:.2f}x")
    if worse:
        sys.exit(f"{options.method} made more errors than the baseline on {', '.join(worse)}")


if __name__ == "__main__":
    main()
