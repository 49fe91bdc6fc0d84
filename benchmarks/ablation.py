"""What each start and move of the search earns: the default with each switched off in turn.

    python -m benchmarks.ablation [--data FOLDER] [PART ...]

A row lists the networks on which the adjusted Rand index changes by 0.02 or more, or the time
doubles. FOLDER has labelled networks, as for `benchmarks.real`.
"""

import argparse
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.metrics import adjusted_rand_score

from benchmarks import networks
from benchmarks.real import labelled, score
from benchmarks.timing import row, timed
from benchmarks.workloads import Workload
from dmlsbm import MultilayerSBM, simulate
from dmlsbm.sbm import moves, splitting, starts

_LARGEST = 220  # nodes of a labelled network; the run is long enough
PLANTED = {
    "level": Workload(20_000, 16, 8, 12, power=None).draw_layers,
    "faint": partial(Workload(10_000, 24, 10, 2, power=1).draw_layers, 1),
    "hubs": Workload(5000, 8, 12, 8, hubs=True).draw_layers,
    "30 groups": Workload(12_000, 16, 30, 6).draw_layers,
    "40 level groups": Workload(8000, 16, 40, 4, power=None).draw_layers,
    "thin": lambda: simulate([500] * 2, [np.array([[3, 1], [1, 3]]) * 2e-5] * 1000, random_state=0),
    "degrees": lambda: simulate([300] * 2, [np.outer([1, 2], [1, 2]) * 0.01] * 8, random_state=0),
    "town": partial(networks.power_law, 8000, largest=400),
    "crossed town": partial(networks.power_law, 8000, largest=400, crossed=6),
    "villages": partial(networks.power_law, 5000, 20, 60, mixing=0.6),
    "disjoint": partial(networks.one_layer_each, 200, 2, 20),
    "contacts": partial(networks.contacts, 4000, 25, 16_000),
}


def without(owner, name, item):
    return mock.patch.object(owner, name, [each for each in getattr(owner, name) if each != item])


SWITCHES = {
    **{name: without(starts, "ORDER", name) for name in starts.ORDER if name != "earlier"},
    "sharpened": mock.patch.object(starts, "sharpened", lambda _, start: start),
    **{move.__name__: without(moves, "CHEAP", move) for move in moves.CHEAP},
    **{kind.__name__: without(splitting, "KINDS", kind) for kind in splitting.KINDS},
}


def cases(folder):
    for name, draw in PLANTED.items():
        network, truth = draw()
        yield name, network, truth.max() + 1, partial(adjusted_rand_score, truth)
    for path in sorted(folder.glob("*/truth.csv")) if folder else []:
        network, truth = labelled(path.parent)
        if network.n_nodes <= _LARGEST and network.n_edges < 30 * _LARGEST:
            yield path.parent.name, network, truth.max() + 1, partial(score, truth)


def outcomes(suite):
    found = {}
    for name, network, k, judge in suite:
        for suffix, groups in ((", K given", k), ("", "auto")):
            fit = partial(MultilayerSBM(groups, random_state=0).fit_predict, network)
            seconds, labels = timed(fit)
            found[name + suffix] = judge(labels), seconds
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(SWITCHES))
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    suite = list(cases(options.data))
    whole = outcomes(suite)
    row("without", "mean ARI", "seconds", "changes")
    for part in [None, *options.parts]:
        with SWITCHES[part] if part else mock.patch.dict({}):
            found = outcomes(suite) if part else whole
        changes = []
        for name, (value, seconds) in found.items():
            if abs(value - whole[name][0]) >= 0.02:
                changes.append(f"{name} {value - whole[name][0]:+.2f}")
            elif seconds > 2 * whole[name][1] + 0.2:
                changes.append(f"{name} {seconds / whole[name][1]:.0f}x")
        scores, seconds = np.transpose(list(found.values()))
        row(part or "nothing", scores.mean(), seconds.sum(), "; ".join(changes))
