"""Running the command, in this process or as a user does."""

import contextlib
import io
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from click.testing import CliRunner

import dmlsbm
from dmlsbm.command import main
from dmlsbm.sources import patterns

PROGRAM = [sys.executable, "-m", "dmlsbm"]
PATIENCE = 240  # seconds; only a hang takes this long


def run(*words, code=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "Traceback" not in result.output
    return result


def read_table(source, **options):
    source = io.StringIO(source.stdout) if hasattr(source, "stdout") else source
    return pd.read_csv(source, dtype={"node": str}, keep_default_na=False, **options)


def planted(n=300, n_layers=4, k=3, degree=30):
    """A network with plain groups, and their labels."""
    blocks = np.tile(np.eye(k) * 4 + 1, (n_layers, 1, 1))
    connectivity = patterns.with_degree(blocks, degree, n)
    return dmlsbm.simulate(patterns.equal_sizes(n, k), connectivity, random_state=0)


def edge_table(network):
    layers = []
    for at in range(network.n_layers):
        rows, columns = network.layer(at).nonzero()
        upper = rows < columns
        layers.append(pd.DataFrame({"source": rows[upper], "target": columns[upper], "layer": at}))
    return pd.concat(layers, ignore_index=True)


def error_of(source, truth):
    """The share of wrong labels in a table whose nodes are positions in `truth`."""
    table = read_table(source)
    assert len(table) == truth.size
    return dmlsbm.misclustering(truth[table["node"].astype(int)], table["label"])


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return outcome


@contextlib.contextmanager
def background(*words, **options):
    """A process that is gone after the `with`, with all that it started."""
    import psutil

    with subprocess.Popen(list(map(str, words)), text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.poll() is None:
                    parent = psutil.Process(process.pid)
                    for member in [parent, *parent.children(recursive=True)]:
                        with contextlib.suppress(psutil.NoSuchProcess):
                            member.kill()
