"""How well `DynamicSBM` follows groups that change, and what it costs.

python -m benchmarks.drift [--quick] [--only accuracy|cost]
"""

import argparse
import time
from dataclasses import replace

import numpy as np

import dmlsbm
from benchmarks.workloads import Workload

TRIAL, DRIFT = Workload(2_000, 40, 4, 6), 0.03
SHOCK_LAYER, SHOCK_SHARE = 20, 0.3
OTHERS = {
    "slow drift (0.002)": (TRIAL, 0.002),
    "fast drift (0.1)": (TRIAL, 0.1),
    "very fast drift (0.3)": (TRIAL, 0.3),
    "level blocks": (replace(TRIAL, power=None), DRIFT),
    "hubs": (replace(TRIAL, hubs=True), DRIFT),
    "directed": (replace(TRIAL, degree=3, directed=True), DRIFT),
    "200 layers of degree 1": (Workload(2_000, 200, 3, 1), 0.005),
    "12 groups": (Workload(3_000, 20, 12, 15), DRIFT),
}


def draw(workload, drift, seed, connectivity=None):
    rng = np.random.default_rng(seed)
    return dmlsbm.simulate(
        np.bincount(np.arange(workload.n) % workload.k),
        workload.connectivity(rng) if connectivity is None else connectivity,
        activity=1 + rng.pareto(1.5, workload.n) if workload.hubs else None,
        directed=workload.directed,
        drift=drift,
        random_state=rng,
    )


def shock(workload):
    """The drift that moves a share of the nodes at one layer; some redraw their own group."""
    drift = np.zeros(workload.layers - 1)
    drift[SHOCK_LAYER - 1] = SHOCK_SHARE / (1 - 1 / workload.k)
    return drift


def turning(workload):
    """From ties mostly within groups to ties only between them, through a layer of no pattern."""
    k, own = workload.k, np.eye(workload.k)
    first, last = 0.8 * k * own + 0.2, (1 - own) * k / (k - 1)
    return np.linspace(first, last, workload.layers) * workload.degree / workload.n


def error(model, truth):
    """Under one relabelling for all layers."""
    return dmlsbm.misclustering(truth, np.broadcast_to(model.labels_, truth.shape))


def compare(name, workload, drift, seeds, connectivity=None):
    """Print the errors of both estimators with K known; return the dynamic fits."""
    fits, errors = [], []
    for seed in seeds:
        network, truth = draw(workload, drift, seed, connectivity)
        fits.append(dmlsbm.DynamicSBM(workload.k, random_state=seed).fit(network))
        static = dmlsbm.MultilayerSBM(workload.k, random_state=seed).fit(network)
        errors.append([error(fits[-1], truth), error(static, truth)])
    (mean, fixed), worst = np.mean(errors, axis=0), np.max(errors, axis=0)[0]
    print(f"{name:<32}{mean:9.2%}{worst:9.2%}{fixed:9.2%}", flush=True)
    return fits


def accuracy(seeds):
    print(f"{f'Error over {len(seeds)} draws':<32}{'mean':>9}{'worst':>9}{'static':>9}")
    compare("drift trial", TRIAL, DRIFT, seeds)
    compare("no drift", TRIAL, 0, seeds)
    shocked = compare("30% move at one layer", TRIAL, shock(TRIAL), seeds)
    compare("assortative to disassortative", TRIAL, DRIFT, seeds, turning(TRIAL))
    for name, (workload, drift) in OTHERS.items():
        compare(name, workload, drift, seeds)
    named = sum(fit.change_layers_ == [SHOCK_LAYER] for fit in shocked)
    print(f"The layer where 30% moved was named, alone, in {named} of {len(seeds)} draws.")
    chosen = [
        dmlsbm.DynamicSBM(random_state=seed).fit(draw(TRIAL, DRIFT, seed)[0]).n_clusters_
        for seed in seeds
    ]
    print(f"K chosen on the drift trial, where it is {TRIAL.k}: {chosen}")


def timed(model, network):
    wall, cpu = time.perf_counter(), time.process_time()
    model.fit(network)
    return time.perf_counter() - wall, time.process_time() - cpu


def cost(workload, repeats=3):
    from distributed import Client, LocalCluster

    network, truth = draw(workload, DRIFT, 0)
    dynamic = dmlsbm.DynamicSBM(workload.k, random_state=0)
    static = dmlsbm.MultilayerSBM(workload.k, random_state=0)
    runs = {
        "dynamic": (dynamic, network),
        "static": (static, network),
        "static, on a network without drift": (static, draw(workload, None, 0)[0]),
    }
    times = [[timed(*run) for run in runs.values()] for _ in range(repeats + 1)]
    medians = np.median(times[1:], axis=0)  # the first round warms up
    print(f"\n{network}: error {error(dynamic, truth):.2%} in {dynamic.n_passes_} passes")
    for name, (wall, cpu) in zip(runs, medians, strict=True):
        ratios = medians[0] / (wall, cpu)
        print(f"{name:<36}{wall:7.2f} s ({ratios[0]:.1f}x){cpu:7.2f} s of CPU ({ratios[1]:.1f}x)")

    alone = dynamic.labels_
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "2GB"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        wall, _ = timed(dynamic, network)
    print(f"Two workers: {wall:.2f} s, {(dynamic.labels_ != alone).mean():.4%} of labels differ")
    print(dynamic.plan_)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="two draws, and a tenth of the nodes")
    parser.add_argument("--only", choices=["accuracy", "cost"])
    options = parser.parse_args()
    if options.only != "cost":
        accuracy(range(2 if options.quick else 10))
    if options.only != "accuracy":
        cost(replace(TRIAL, n=20_000 if options.quick else 200_000))


if __name__ == "__main__":
    main()
