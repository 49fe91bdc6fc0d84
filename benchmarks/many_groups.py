"""The default with K chosen on networks of many groups, beside parallel Louvain and Leiden.

    python -m benchmarks.many_groups [NAME ...] [--repeats N] [--write]

All start from SciPy layers. We and Louvain use every core and take turns; Leiden runs once.
"""

import argparse

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks.manual import add_write_option, table
from benchmarks.networks import MANY_GROUPS, contacts, power_law
from benchmarks.peers import leiden, louvain
from benchmarks.timing import timed
from dmlsbm import MultilayerSBM

USUAL = "town", "city", "nation", "contacts", "LFR 0.3", "LFR 0.6", "crossed city"
COLUMNS = "network | nodes | K | our K | ARI | s | Louvain's ARI | s | our speed | Leiden's ARI | s"


def ours(layers):
    return MultilayerSBM(random_state=0).fit_predict(layers)


def race(layers, truth, repeats):
    seen = sum(layers).sum(axis=1) > 0
    layers, truth = [layer[seen][:, seen] for layer in layers], truth[seen]
    runs = [timed(lambda side=side: side(layers)) for side in [ours, louvain] * repeats + [leiden]]
    seconds = np.array([run[0] for run in runs])
    scores = [f"{adjusted_rand_score(truth, run[1]):.3f}" for run in runs]
    own, theirs = seconds[:-1].reshape(-1, 2).T
    sizes = f"{truth.size:,}", np.unique(truth).size, runs[0][1].max() + 1
    times = np.median(own), scores[1], np.median(theirs), f"{np.median(theirs / own):.2f}x"
    return *sizes, scores[0], *times, scores[-1], seconds[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=USUAL, help=", ".join(MANY_GROUPS))
    parser.add_argument("--repeats", type=int, default=3)
    add_write_option(parser)
    options = parser.parse_args()
    for warm_up in power_law(20_000, 20, 200), power_law(20_000), contacts(40_000, 200, 160_000):
        race(*warm_up, 1)
    with table("many groups", COLUMNS, options.write) as add:
        for name in options.names:
            add(name, *race(*MANY_GROUPS[name](), options.repeats))
