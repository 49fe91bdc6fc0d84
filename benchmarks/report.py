"""The time to make the report, against the time to fit. The aim is at most twice as long.

The first run of each includes imports, and any compiling; the others alternate.

    python -m benchmarks.report [--quick] [--workload NAME]
"""

import argparse
import time

import numpy as np

import dmlsbm
from benchmarks.workloads import WORKLOADS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=WORKLOADS, default="million")
    parser.add_argument("--quick", action="store_true", help="a small workload, run twice")
    arguments = parser.parse_args()
    workload = WORKLOADS["brain" if arguments.quick else arguments.workload]
    network, _ = workload.draw(lazy=False)

    ratios = []
    for run in range(2 if arguments.quick else 4):
        began = time.perf_counter()
        model = dmlsbm.MultilayerSBM(workload.k, random_state=0).fit(network)
        fitted = time.perf_counter()
        page = dmlsbm.render_report(network, model)
        fit, report = fitted - began, time.perf_counter() - fitted
        ratios.append(report / fit)
        print(f"run {run}: fit {fit:.2f} s, report {report:.2f} s, {len(page) / 1e6:.1f} MB")
    print(
        f"report over fit: {ratios[0]:.2f} at first, then a median of {np.median(ratios[1:]):.2f}"
    )


if __name__ == "__main__":
    main()
