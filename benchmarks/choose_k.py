"""How often the chosen K is the planted one, where a fit with K known has under 1% error.

python -m benchmarks.choose_k [--draws 200]
"""

import argparse

import numpy as np

import dmlsbm
from benchmarks.workloads import Workload
from dmlsbm import MultilayerSBM, misclustering


def planted(seed):
    """A network whose size, K, blocks, density and group sizes all come from `seed`."""
    rng = np.random.default_rng(seed)
    n = rng.choice([500, 2000, 5000, 20_000, 200_000], p=[0.3, 0.3, 0.2, 0.15, 0.05])
    power, hubs = [(1, False), (2, False), (None, False), (2, True)][rng.integers(4)]
    shape = Workload(
        int(n),
        int(rng.choice([4, 8, 16])),
        int(rng.integers(2, 21)),
        int(rng.choice([5, 10, 20])),
        power,
        hubs,
    )
    shares = rng.uniform(1, rng.choice([1, 5]), shape.k)
    sizes = np.round(n * shares / shares.sum())
    activity = 1 + rng.pareto(1.5, int(sizes.sum())) if hubs else None
    return shape, *dmlsbm.simulate(
        sizes, shape.connectivity(rng), activity=activity, random_state=rng
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--selection", default="split-merge")
    options = parser.parse_args()
    clear = right = 0
    for seed in range(options.first_seed, options.first_seed + options.draws):
        shape, network, truth = planted(seed)
        if (
            misclustering(truth, MultilayerSBM(shape.k, random_state=seed).fit_predict(network))
            < 0.01
        ):
            model = MultilayerSBM(selection=options.selection, random_state=seed).fit(network)
            clear, right = clear + 1, right + (model.n_clusters_ == shape.k)
            if model.n_clusters_ != shape.k:
                print(
                    f"seed {seed}: chose {model.n_clusters_} by {model.selection_.rule} on {shape}",
                    flush=True,
                )
    print(f"K is right in {right} of the {clear} clear networks among {options.draws}")


if __name__ == "__main__":
    main()
