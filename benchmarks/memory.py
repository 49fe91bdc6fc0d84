"""Peak memory of the whole `dmlsbm cluster` command, from a store (Linux).

python -m benchmarks.memory [NAME ...]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.networks import MANY_GROUPS, equal_groups
from benchmarks.timing import row, timed
from dmlsbm import Network

_COMMAND = """
import sys
from benchmarks.clusters import peak_bytes
from dmlsbm.command import main
try:
    main(sys.argv[1:])
finally:
    print(peak_bytes())
"""
DEGREE = 0.4  # 200 edges a layer
CASES = {
    "365 layers": (lambda: equal_groups(1000, 50, 365, DEGREE, 0.3), ()),
    "365 layers, dynamic": (lambda: equal_groups(1000, 50, 365, DEGREE, 0.3), ("--dynamic",)),
    "2,000 layers": (lambda: equal_groups(1000, 50, 2000, DEGREE, 0.3), ()),
    "2,000 layers, K=100": (lambda: equal_groups(1000, 50, 2000, DEGREE, 0.3), ("-k", "100")),
    "2,000 denser layers, K=100": (lambda: equal_groups(1000, 50, 2000, 1, 0.3), ("-k", "100")),
    "city": (MANY_GROUPS["city"], ()),
}


def peak_of_command(*words):
    line = [sys.executable, "-c", _COMMAND, *map(str, words)]
    return int(subprocess.run(line, check=True, capture_output=True).stdout.split()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES))
    row("network", "MB", "seconds", "K", "ARI")
    for name in parser.parse_args().names:
        draw, options = CASES[name]
        layers, truth = draw()
        with tempfile.TemporaryDirectory() as folder:
            store, output = Path(folder, "network.zarr"), Path(folder, "labels.csv")
            Network.from_layers(layers).to_zarr(store)
            words = "cluster", store, "--seed", 0, "-o", output, *options
            seconds, peak = timed(lambda words=words: peak_of_command(*words))
            found = pd.read_csv(output)
        score = adjusted_rand_score(truth[found.node], found.label)
        row(name, round(peak / 1e6), seconds, found.label.nunique(), score)
