"""The accuracy tables of docs/methods.md.

python -m benchmarks.accuracy published | planted | noise
"""

import argparse

import numpy as np

import dmlsbm
from benchmarks.published import mean_error, three_groups, two_groups
from benchmarks.timing import row
from benchmarks.workloads import WORKLOADS, Workload
from dmlsbm import MultilayerSBM, misclustering

SEEDS = range(5)


def published(_):
    methods = "sum", "squares", "debiased", "least-squares", "weighted-sum", "auto"
    row("simulation", "ρ", *methods)
    for simulation, draws, rhos in [
        (two_groups, 60, (0.02, 0.03, 0.04, 0.06)),
        (three_groups, 12, (0.025, 0.05, 0.075)),
    ]:
        for rho in rhos:
            errors = (round(mean_error(simulation, rho, method, draws), 4) for method in methods)
            row(simulation.__name__, rho, *errors)


def rare_group(seed):
    """Of 200,000 nodes in nine groups, one holds 0.5%."""
    connectivity = Workload(200_000, 16, 9, 12).connectivity(np.random.default_rng(seed))
    return dmlsbm.simulate([24_875] * 8 + [1000], connectivity, random_state=seed)


def planted(_):
    cases = {name: workload.draw for name, workload in WORKLOADS.items()} | {
        "a group of 0.5%": rare_group,
        "K=50": Workload(50_000, 16, 50, 12).draw,
        "K=50, level": Workload(50_000, 16, 50, 12, power=None).draw,
    }
    row("network", "worst error of five seeds", "passes")
    for name, draw in cases.items():
        errors, passes = [], []
        for seed in SEEDS:
            network, truth = draw(seed)
            model = MultilayerSBM(truth.max() + 1, random_state=seed).fit(network)
            errors.append(misclustering(truth, model.labels_))
            passes.append(model.n_passes_)
        row(name, max(errors), passes)


def structureless(seed, hubs):
    """One group, of a size, depth and density drawn from `seed`."""
    rng = np.random.default_rng(seed)
    n, layers = rng.choice([100, 500, 2000, 5000]), rng.choice([1, 4, 16, 40])
    density = rng.choice([2, 5, 12]) / n * rng.uniform(0.5, 1.5, (layers, 1, 1))
    activity = 1 + rng.pareto(1.5, n) if hubs else None
    return dmlsbm.simulate([n], density, activity=activity, random_state=rng)[0]


def noise(options):
    row("hubs", "draws", "no-structure verdicts, K from 2 to 6 given", "K=1 chosen")
    for hubs in (False, True):
        verdicts = ones = 0
        for seed in range(options.draws):
            network = structureless(seed, hubs)
            verdicts += (
                not MultilayerSBM(2 + seed % 5, random_state=seed).fit(network).has_structure_
            )
            ones += MultilayerSBM(random_state=seed).fit(network).n_clusters_ == 1
        row(hubs, options.draws, verdicts, ones)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (published, planted, noise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--draws", type=int, default=100)
    arguments = parser.parse_args()
    tables[arguments.table](arguments)
