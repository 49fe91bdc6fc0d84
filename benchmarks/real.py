"""The default on networks with known groups, beside Leiden and spectral clustering of the sum.

    python -m benchmarks.real FOLDER [--draws N] [--check] [--write]

FOLDER has a folder a network, each with edges.csv.gz (source,target,layer,weight) and truth.csv
(node,label). Each draw has its own seed and order of the nodes. `--check` fits only with K chosen,
and fails if the mean is more than 0.02 below that in docs/methods.md. Without it, igraph is needed.
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import dmlsbm
from benchmarks.manual import add_write_option, table
from benchmarks.peers import leiden, summed
from benchmarks.timing import row, timed
from dmlsbm import MultilayerSBM
from dmlsbm.sbm.stability import keeps_group

MANUAL = Path(__file__).parents[1] / "docs" / "methods.md"
SURE, TOLERANCE = 0.95, 0.02


def labelled(folder, **options):
    """A real network, and each node's group: -1 where it is not known."""
    network = dmlsbm.read(folder / "edges.csv.gz", **options)
    truth = pd.read_csv(folder / "truth.csv", dtype=str).set_index("node").label
    return network, pd.factorize(truth.reindex(network.nodes))[0]


def score(truth, labels):
    return adjusted_rand_score(truth[truth >= 0], labels[truth >= 0])


def shuffled(network, truth, seed):
    order = np.random.default_rng(seed).permutation(network.n_nodes)
    layers = [network.layer(layer)[order][:, order] for layer in range(network.n_layers)]
    return layers, truth[order]


def spectral(layers, k, seed):
    """Regularised spectral clustering (Qin and Rohe 2013)."""
    matrix = summed(layers)
    degrees = matrix.sum(axis=1)
    scale = sp.diags_array((degrees + degrees.mean()) ** -0.5)
    start = np.random.default_rng(seed).normal(size=degrees.size)
    vectors = sp.linalg.eigsh(scale @ matrix @ scale, k, which="LA", v0=start)[1]
    return KMeans(k, n_init=10, random_state=seed).fit_predict(normalize(vectors))


def sure_nodes(layers, model, seed):
    """The share of nodes that are sure, and the share of those that keep their group when a tenth
    of the edges are dropped and the seed changes."""
    rng, halves = np.random.default_rng(seed), [sp.triu(layer, format="csr") for layer in layers]
    for half in halves:
        half.data *= rng.random(half.nnz) > 0.1
    again = MultilayerSBM(random_state=seed + 100).fit([half + half.T for half in halves])
    sure = model.confidence_ >= SURE
    kept = keeps_group(model.labels_ + 1, again.labels_ + 1)
    return sure.mean(), kept[sure].mean() if sure.any() else np.nan


def measure(layers, truth, seed):
    k = int(truth.max()) + 1
    ours, model = timed(lambda: MultilayerSBM(random_state=seed).fit(layers))
    theirs, modular = timed(lambda: leiden(layers, seed))
    given = MultilayerSBM(k, random_state=seed).fit_predict(layers)
    found = model.labels_, modular, given, spectral(layers, k, seed)
    scores = [score(truth, labels) for labels in found]
    return model, [*scores, *sure_nodes(layers, model, seed), ours, theirs]


def compare(folders, seeds, write):
    columns = (
        "network | K | K chosen | verdict | `auto` | Leiden | `auto`, K given | spectral, K given"
        " | sure | kept | `auto`, s | Leiden, s"
    )
    measure(*shuffled(*labelled(folders[0]), 0), 0)  # a warm-up
    with table("real networks", columns, write) as add:
        means = []
        for folder in folders:
            network, truth = labelled(folder)
            draws = [measure(*shuffled(network, truth, seed), seed) for seed in seeds]
            models, figures = zip(*draws, strict=True)
            means.append(own := np.nanmean(figures, axis=0))
            chosen = int(np.median([model.n_clusters_ for model in models]))
            verdicts = " or ".join(sorted({model.verdict_ for model in models}))
            cells = *(f"{x:.2f}" for x in own[:-2]), *(f"{x:.3f}" for x in own[-2:])
            add(folder.name, truth.max() + 1, chosen, verdicts, *cells)
        add("mean", "", "", "", *(f"{x:.3f}" for x in np.nanmean(means, axis=0)))


def check(folders, seeds):
    stated = float(re.search(r"^\| mean \|[ |]+([\d.]+)", MANUAL.read_text(), re.MULTILINE)[1])
    scores = []
    for folder in folders:
        network, truth = labelled(folder)
        for seed in seeds:
            layers, groups = shuffled(network, truth, seed)
            scores.append(score(groups, MultilayerSBM(random_state=seed).fit_predict(layers)))
        row(folder.name, round(np.mean(scores[-len(seeds) :]), 3))
    print(f"The mean is {np.mean(scores):.3f}, and the manual says {stated}.")
    sys.exit(int(not np.mean(scores) >= stated - TOLERANCE))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--check", action="store_true")
    add_write_option(parser)
    arguments = parser.parse_args()
    found = sorted(truth.parent for truth in arguments.folder.glob("*/truth.csv"))
    if arguments.check:
        check(found, range(arguments.draws))
    compare(found, range(arguments.draws), arguments.write)
