"""The default with K chosen on networks of many groups, beside NetworKit's parallel Louvain.

    python -m benchmarks.many_groups [NAME ...]

Both start from SciPy layers and use every core. Needs the `benchmarks` extra.
"""

import argparse

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score

from benchmarks.networks import MANY_GROUPS, power_law
from benchmarks.timing import row, timed
from dmlsbm import MultilayerSBM


def louvain(layers):
    import networkit

    upper = sp.triu(sum(layers)).tocoo()
    edges = upper.data.astype(float), tuple(ends.astype(np.uint64) for ends in upper.coords)
    graph = networkit.GraphFromCoo(edges, n=upper.shape[0], weighted=True)
    return np.array(networkit.community.PLM(graph, refine=True).run().getPartition().getVector())


def ours(layers):
    return MultilayerSBM(random_state=0).fit_predict(layers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MANY_GROUPS))
    names = parser.parse_args().names
    for side in (ours, louvain):
        side(power_law(20_000, 20, 200)[0])
    row("network", "K", "our K", "ARI", "s", "Louvain's K", "ARI", "s")
    for name in names:
        layers, truth = MANY_GROUPS[name]()
        seen, cells = sum(layers).sum(axis=1) > 0, []
        for side in (ours, louvain):
            seconds, labels = timed(lambda side=side, layers=layers: side(layers)[seen])  # noqa: B023
            score = adjusted_rand_score(truth[seen], labels)
            cells += [np.unique(labels[labels >= 0]).size, round(score, 3), seconds]
        row(name, np.unique(truth[seen]).size, *cells)
