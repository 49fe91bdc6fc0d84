"""Random networks survive every format, and mangled files give a network or a message."""

import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from format_writers import WRITERS
from hypothesis import given, settings
from hypothesis import strategies as st

import dmlsbm
from dmlsbm.errors import InputError

each_format = pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)


def random_layers(seed, n, n_layers, directed):
    rng = np.random.default_rng(seed)
    dense = rng.choice([0, 0, 0, 1, 2, 0.25, -3.5], (n_layers, n, n)) * (1 - np.eye(n))
    dense[1:] *= rng.random((n_layers - 1, 1, 1)) < 0.8  # some layers are empty
    dense[0, 0, 1] = 1.5
    dense = dense if directed else np.triu(dense) + np.triu(dense).mT
    return [sp.csr_array(layer) for layer in dense]


@each_format
@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(2, 14), st.integers(1, 12), st.booleans())
def test_round_trip(write, seed, n, n_layers, directed):
    layers = random_layers(seed, n, n_layers, directed)
    with tempfile.TemporaryDirectory() as folder:
        network = dmlsbm.read(write(Path(folder), layers, directed), directed=directed)
    assert network.n_layers == n_layers
    for at, layer in enumerate(layers):
        np.testing.assert_array_equal(network.layer(at).toarray(), layer.toarray())


def mangled(data, rng):
    at, span = rng.integers(len(data)), rng.integers(1, 12)
    junk = [b"", b"\n", b'"', b",", b"#", b" ", b"-1", b"\xff", b"9" * 20, b"nan", b"\0"]
    return [
        data[:at],
        data[:at] + junk[rng.integers(len(junk))] + data[at + span :],
        data[:at] + junk[rng.integers(len(junk))] + data[at:],
        data[:at] + rng.bytes(1) + data[at + 1 :],
    ][rng.integers(4)]


@each_format
def test_mangled_files_give_a_sound_network_or_a_message(write, tmp_path):
    rng, refusals = np.random.default_rng(0), 0
    given = write(tmp_path, random_layers(0, 6, 2, False), False)
    originals = {path: path.read_bytes() for path in sorted(tmp_path.iterdir())}
    for _ in range(60):
        path = list(originals)[rng.integers(len(originals))]
        path.write_bytes(mangled(originals[path], rng))
        refusals += 1
        with suppress(InputError):
            network = dmlsbm.read(given)
            refusals -= 1
            layer = network.layer(0)
            assert np.isfinite(layer.data).all()
            assert (layer != layer.T).nnz == 0
        path.write_bytes(originals[path])
    assert refusals


@pytest.mark.parametrize(
    ("name", "given", "directed", "n_nodes"),
    [
        ("aucs", "aucs.mpx", None, 61),
        ("lazega", "Lazega-Law-Firm_multiplex.edges", True, 71),
        ("ckm-physicians", "", True, 246),
        ("politics-uk", "*.mtx", True, 419),
        ("politics-uk", "", True, 419),
    ],
)
def test_published_files_match_their_edge_tables(real_data, name, given, directed, n_nodes):
    network = dmlsbm.read(real_data / name / "raw" / given, directed=directed)
    clean = pd.read_csv(real_data / name / "edges.csv.gz", dtype={"source": str, "target": str})
    assert (network.n_nodes, network.n_edges) == (n_nodes, len(clean))
    assert network.notes["loops_dropped"] == 0
    position = pd.Index(network.nodes).get_indexer
    for at, (layer, rows) in enumerate(clean.groupby("layer", sort=False)):
        assert network.layer_names[at].endswith(layer)
        weights = network.layer(at)[position(rows.source), position(rows.target)]
        np.testing.assert_array_equal(weights, rows.weight)
