import pickle
import re
import shutil
import subprocess
import sys
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from stores import assert_same_blocks, day, files, network, opened, random_layer, ties

import dmlsbm
from dmlsbm.errors import InputError, StoreError
from dmlsbm.sources.store import arrays, is_store, manifest, reading
from dmlsbm.sources.store.location import Location

HERE = Path(__file__).parent
WEIGHTS = st.sampled_from([(1,), (1, 0.5, -3), (0.1, 1e300, -1e-300), (1, 1, 1, 1, 1, 0.1)])
NAMES = st.sampled_from([st.integers(-(2**63) + 1, 2**63 - 1), st.text()])


def distinct(most):
    return NAMES.flatmap(partial(st.lists, min_size=1, max_size=most, unique=True))


@given(distinct(40), distinct(4), WEIGHTS, st.booleans(), st.integers(1, 2000), st.floats(0, 1))
def test_a_network_comes_back_exactly(nodes, names, weights, directed, block_entries, density):
    rng = np.random.default_rng(block_entries)
    layers = {name: random_layer(rng, len(nodes), directed, weights, density) for name in names}
    original = network(layers, nodes, directed, block_entries, loops_dropped=3)
    with TemporaryDirectory() as folder:
        original.to_zarr(folder)
        stored = opened(folder)
        assert stored.nodes.tolist() == nodes and stored.nodes.dtype == original.nodes.dtype
        assert stored.layer_names == names and stored.directed == directed
        assert stored.layer_edges.tolist() == original.layer_edges.tolist()
        assert stored.notes == {"loops_dropped": 3}
        assert_same_blocks(stored, layers.values(), directed)


def test_long_arrays_have_several_chunks_that_zarr_reads_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK_TEXTS", 7)
    monkeypatch.setattr(arrays, "_CHUNK_ITEMS", 50)
    original = day(1)
    stored = original.to_zarr(tmp_path)
    assert ties(stored) == ties(original)
    location = Location(tmp_path)
    (segment,) = manifest.read_newest(location)[1]["segments"]
    root = zarr.open_group(tmp_path, mode="r")
    assert root[segment["nodes"]["path"]][:].tolist() == original.nodes.tolist()
    for record in (block[part] for block in segment["blocks"] for part in ("index", "weights")):
        assert len(record["checksums"]) > 1
        assert (root[record["path"]][:] == arrays.read_arrays(location, [record])[0]).all()


def test_other_names_become_text_unless_two_would_clash(tmp_path):
    tie = 1 - np.eye(2)
    stored = network({date(2024, 1, 2): tie, 0.5: tie}, [(0, 1), 2]).to_zarr(tmp_path / "a")
    assert stored.nodes.tolist() == ["(0, 1)", "2"]
    assert stored.layer_names == ["2024-01-02", 0.5]
    with pytest.raises(InputError, match="nodes 1 and '1'"):
        network({0: tie}, [1, "1"]).to_zarr(tmp_path / "b")
    assert not (tmp_path / "b").exists()


def test_weights_of_one_take_no_space(tmp_path):
    network({0: 1 - np.eye(5)}).to_zarr(tmp_path)
    assert not [key for key in files(tmp_path) if "weights" in key]


def test_the_reader_in_the_spec_runs_and_agrees(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    for code in re.findall(r"```python\n(.*?)```", (HERE / "../docs/store.md").read_text(), re.S):
        exec(code, scope)
    for path in (tmp_path / "net.zarr", HERE / "format-1.zarr"):
        stored = opened(path)
        for layer in range(stored.n_layers):
            assert (scope["read_layer"](path, layer) != stored.layer(layer)).nnz == 0


def test_a_store_of_format_1_opens_whole():
    stored = opened(HERE / "format-1.zarr")
    assert stored.directed and stored.nodes.tolist() == ["ana", "007", "Zoë", "new"]
    assert stored.layer_edges.tolist() == [1, 3, 1]
    assert stored.notes == {"ties": "weights"}
    assert list(ties(stored).items()) == [
        ("1", {("new", "ana"): 1.0}),
        ("2", {("ana", "007"): 3.5, ("007", "Zoë"): 0.1, ("new", "007"): 1.0}),
        ("10", {("Zoë", "ana"): 1.0}),
    ]


def test_a_store_of_format_1_knows_a_repeat(tmp_path):
    shutil.copytree(HERE / "format-1.zarr", tmp_path, dirs_exist_ok=True)
    again = network({"10": [[0, 1], [0, 0]]}, ["Zoë", "ana"], directed=True)
    assert again.to_zarr(tmp_path, append=True).notes["appended"]["repeat"]


def test_a_later_format_is_neither_read_nor_replaced(tmp_path):
    day(1).to_zarr(tmp_path)
    (tmp_path / "zarr.json").write_bytes(manifest.group_file({"dmlsbm": {"format": 2}}))
    for use in (opened, partial(day(2).to_zarr, overwrite=True)):
        with pytest.raises(StoreError, match=r"format 2.*Upgrade"):
            use(tmp_path)


def test_only_zarr_is_taken_for_a_store(tmp_path):
    day(1).to_zarr(tmp_path / "ours [1]")
    zarr.create_group(tmp_path / "theirs")
    (tmp_path / "edges.csv").write_text("a,b")
    assert is_store(tmp_path / "ours [1]") and is_store(f"file://{tmp_path}/ours [1]/")
    assert not any(is_store(tmp_path / name) for name in ("", "edges.csv", "missing", "*"))
    with pytest.raises(StoreError, match="another program's"):
        opened(tmp_path / "theirs")


def test_reading_a_store_imports_neither_zarr_nor_pandas():
    code = (
        "import sys; from dmlsbm.sources.store import open_store;"
        "contents = open_store(sys.argv[1]); contents.node_names(); contents.blocks.sources[0]();"
        "assert not {'zarr', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, HERE / "format-1.zarr"], check=True)


def test_an_existing_store_is_replaced_only_on_request(tmp_path):
    day(1).to_zarr(tmp_path)
    with pytest.raises(StoreError, match="already exists"):
        day(2).to_zarr(tmp_path)
    with pytest.raises(InputError, match="not both"):
        day(2).to_zarr(tmp_path, append=True, overwrite=True)
    count = len(files(tmp_path))
    (tmp_path / "notes.txt").write_text("mine")
    assert ties(day(1).to_zarr(tmp_path, overwrite=True)) == ties(day(1))
    assert len(files(tmp_path)) == count + 1 and (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize("mode", [{}, {"overwrite": True}, {"append": True}])
@pytest.mark.parametrize("target", ["", "thesis.tex", "theirs"])
def test_what_is_not_a_store_is_left_alone(tmp_path, target, mode):
    (tmp_path / "thesis.tex").write_text("years of work")
    zarr.create_group(tmp_path / "theirs")
    before = files(tmp_path)
    with pytest.raises(StoreError, match="not a dmlsbm store"):
        day(1).to_zarr(tmp_path / target, **mode)
    assert files(tmp_path) == before


def test_a_store_can_be_overwritten_with_itself(tmp_path):
    day(1).to_zarr(tmp_path)
    stale = day(2, n=40).to_zarr(tmp_path, append=True)
    expected = ties(stale)
    assert ties(opened(tmp_path).to_zarr(tmp_path, overwrite=True)) == expected
    with pytest.raises(StoreError, match="open it again"):
        stale.layer(0)


def test_workers_in_another_folder_draw_and_write_the_blocks(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = [9000, 9000], np.full((2, 2, 2), 0.002)
    lazy, _ = dmlsbm.simulate(*model, lazy=True, random_state=0)
    from distributed import get_task_stream

    with get_task_stream() as stream:
        stored = lazy.to_zarr("net.zarr")
    writers = {task["worker"] for task in stream.data if task["key"].startswith("writing-blocks")}
    assert len(writers) == 2
    assert stored.n_edges == lazy.n_edges and (stored.layer(1) != lazy.layer(1)).nnz == 0
    assert len(pickle.dumps(stored.contents.blocks.sources[0])) < 2000


def test_counts_go_past_32_bits(tmp_path):
    day(1).to_zarr(tmp_path)
    location = Location(tmp_path)
    _, record = manifest.read_newest(location)
    blocks = record["segments"][0]["blocks"]
    for block in blocks:
        block["entries"] = 2**31
    record["layers"][0]["edges"] = len(blocks) * 2**30
    huge = dmlsbm.Network(reading.to_contents(location, record))
    assert huge.contents.blocks.entries.sum() == 2 * huge.n_edges == len(blocks) * 2**31
