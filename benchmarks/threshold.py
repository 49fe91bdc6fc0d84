"""Error against mean degree and number of layers, where layers flip sign.

    python -m benchmarks.threshold docs/images/threshold.png

Two equal groups; in each layer ties inside are 1 ± 0.8 times the mean, and between 1 ∓ 0.8.
"""

import argparse
import warnings

import matplotlib.pyplot as plt
import numpy as np
from scipy.sparse.linalg import eigsh

import dmlsbm
from benchmarks.timing import row

NODES, CONTRAST = 2000, 0.8
LAYERS = 4 ** np.arange(1, 5)
DEGREES = 2.0 ** np.arange(-6, 2.5, 0.5)
METHODS = "sum", "debiased", "weighted-sum", "auto", "true weights"
GOAL = 0.05


def errors(layers, degree, seed):
    signs = np.resize([1, -1], layers)
    pattern = 1 + CONTRAST * signs[:, None, None] * np.array([[1, -1], [-1, 1]])
    network, truth = dmlsbm.simulate([NODES // 2] * 2, pattern * degree / NODES, random_state=seed)
    labels = [
        dmlsbm.MultilayerSBM(2, method=m, random_state=seed).fit_predict(network)
        for m in METHODS[:-1]
    ]
    signed = sum(sign * network.layer(layer) for layer, sign in enumerate(signs))
    labels.append(eigsh(signed, 1, which="LA", v0=np.ones(NODES, "f4"))[1][:, 0] > 0)
    return [min(dmlsbm.misclustering(truth, each.astype(int)), 0.5) for each in labels]


def degree_needed(curve):
    """Where the error last comes down through GOAL, between the degrees tried."""
    last = np.flatnonzero(curve > GOAL)[-1]
    if last + 1 == curve.size:
        return np.nan
    return 2 ** np.interp(GOAL, curve[[last + 1, last]], np.log2(DEGREES[[last + 1, last]]))


def draw(table, needed, path):
    figure, axes = plt.subplots(
        1, len(METHODS), figsize=(13, 3.4), sharey=True, layout="constrained"
    )
    anchor = needed[METHODS.index("auto"), 0]
    for ax, method, grid, own in zip(axes, METHODS, table, needed, strict=True):
        mesh = ax.pcolormesh(
            np.log2(LAYERS), np.log2(DEGREES), grid.T, vmin=0, vmax=0.5, cmap="Blues", alpha=0.55
        )
        for power, style, name in [(0.5, "--", "nρ√L constant"), (1, ":", "nρL constant")]:
            ax.plot(
                np.log2(LAYERS),
                np.log2(anchor * (LAYERS[0] / LAYERS) ** power),
                "k" + style,
                label=name,
            )
        ax.plot(np.log2(LAYERS), np.log2(own), "o", color="darkorange", label="5% error")
        ax.set(title=method, xlabel="layers, L")
        ax.set_xticks(np.log2(LAYERS), LAYERS)
    axes[0].set_yticks(np.log2(DEGREES[::4]), [f"{degree:.2g}" for degree in DEGREES[::4]])
    axes[0].set_ylabel("mean degree in a layer, nρ")
    axes[-1].legend(fontsize=8)
    figure.colorbar(mesh, ax=axes, label="error")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The eigensolver has not converged")
    cells = [
        [[errors(n, d, seed) for seed in range(options.draws)] for d in DEGREES] for n in LAYERS
    ]
    table = np.mean(cells, axis=2).transpose(2, 0, 1)
    needed = np.apply_along_axis(degree_needed, 2, table)
    row("L", *LAYERS)
    for method, own in zip(METHODS, needed, strict=True):
        row(method, *own)
    draw(table, needed, options.picture)
