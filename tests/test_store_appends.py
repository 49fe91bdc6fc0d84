from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stores import assert_same_blocks, day, files, network, opened, random_layer, ties, with_recipes

import dmlsbm
from dmlsbm.blocks import contents
from dmlsbm.errors import InputError
from dmlsbm.sources.store import folding, manifest, nodes
from dmlsbm.sources.store.location import Location


def lazy(source):
    return with_recipes(source, lambda block: partial(block._replace))


def segments(url):
    return manifest.read_newest(Location(url))[1]["segments"]


@given(st.integers(0, 2**32), st.integers(2, 8), st.booleans(), st.booleans(), st.booleans())
def test_appends_equal_one_build(seed, count, directed, binary, held):
    """With new nodes in any order, new layers between old ones, late ties, and folds."""
    rng = np.random.default_rng(seed)
    weights, kind = ((1,), "binary") if binary else ((1, 1, -1, 0.5, 2.0**30), "weights")
    total, order, names = np.zeros((12, 40, 40)), {}, set()
    with (
        TemporaryDirectory() as folder,
        patch.multiple(folding, _FEWEST_FOLDED=3, _LEAST_GROWTH=2, _SMALLEST_STORED=64),
        patch.object(contents, "_SMALLEST_BLOCK", 64),
        patch.object(nodes, "_NAMES_HASHED_AT_ONCE", 7),
    ):
        for _ in range(count):
            members = rng.permutation(40)[: rng.integers(8, 30)]
            chosen = np.sort(rng.permutation(12)[: rng.integers(1, 5)])
            draw = partial(random_layer, rng, members.size, directed, weights)
            layers = {str(name): draw(rng.choice([0, 0.3, 0.9])) for name in chosen}
            batch = network(layers, [f"n{m}" for m in members], directed, 300, ties=kind)
            (batch if held else lazy(batch)).to_zarr(folder, append=True)
            total[np.ix_(chosen, members, members)] += list(layers.values())
            order |= dict.fromkeys(members)
            names.update(chosen)

        stored = opened(folder)
        expected = total[np.ix_(sorted(names), list(order), list(order))]
        expected = expected.clip(max=1) if binary else expected
        assert stored.nodes.tolist() == [f"n{member}" for member in order]
        assert stored.layer_names == [str(name) for name in sorted(names)]
        entries = np.count_nonzero(expected, axis=(1, 2))
        assert stored.layer_edges.tolist() == (entries // (2 - directed)).tolist()
        assert_same_blocks(stored, expected, directed)


def test_a_year_of_appends_leaves_few_segments(tmp_path):
    days = [day(name, n=12 + name // 20) for name in range(365)]
    for batch in days:
        stored = batch.to_zarr(tmp_path, append=True)
    assert list(ties(stored).items()) == [item for batch in days for item in ties(batch).items()]
    assert len(segments(tmp_path)) <= 16
    assert len(list((tmp_path / "segments").iterdir())) <= 32


def test_an_append_rewrites_nothing_and_reports_what_it_did(tmp_path):
    first = day(1).to_zarr(tmp_path)
    before = {key: data for key, data in files(tmp_path).items() if key.startswith("segments")}
    stored = day(2, n=35, rows=9).to_zarr(tmp_path, append=True)
    assert before.items() <= files(tmp_path).items()
    assert ties(first) == ties(day(1))
    assert stored.notes["rows"] == 9 and "rows" not in opened(tmp_path).notes
    assert stored.notes["appended"] == {
        "repeat": False,
        "new_nodes": 5,
        "new_layers": 1,
        "new_edges": day(2, n=35).n_edges,
        "repeated_layers": [],
    }


def test_a_reader_outlasts_the_next_fold(tmp_path):
    for name in range(7):
        reader = day(name).to_zarr(tmp_path, append=True)
    day(7).to_zarr(tmp_path, append=True)
    assert len(segments(tmp_path)) == 1
    assert ties(reader)[3] == ties(day(3))[3]


def test_the_same_ties_count_once_however_they_are_ordered(tmp_path):
    day(1).to_zarr(tmp_path)
    day(2).to_zarr(tmp_path, append=True)
    before = files(tmp_path)
    layer, names = day(2).layer(0).toarray(), day(2).nodes
    for again in (day(1), network({2: layer[::-1, ::-1]}, names[::-1], ties="events")):
        assert again.to_zarr(tmp_path, append=True).notes["appended"]["repeat"]
    assert files(tmp_path) == before


def test_layers_seen_before_are_skipped_in_a_larger_batch(tmp_path):
    day(1).to_zarr(tmp_path)
    both = network({name: day(name).layer(0) for name in (1, 2)}, day(1).nodes, ties="events")
    stored = both.to_zarr(tmp_path, append=True)
    assert ties(stored) == ties(both)
    assert stored.notes["appended"]["repeated_layers"] == [1]


def test_a_few_ties_that_recur_by_chance_add_up(tmp_path):
    tie = 1 - np.eye(2)
    network({"a": tie}, ties="events").to_zarr(tmp_path)
    stored = network({"a": tie, "b": tie}, ties="events").to_zarr(tmp_path, append=True)
    assert stored.layer("a")[0, 1] == 2 and stored.n_edges == 2


def test_a_reversed_tie_is_no_repeat(tmp_path):
    network({"a": [[0, 1], [0, 0]]}, directed=True).to_zarr(tmp_path)
    assert (
        network({"a": [[0, 0], [1, 0]]}, directed=True).to_zarr(tmp_path, append=True).n_edges == 2
    )


def test_numbers_match_their_text(tmp_path):
    network({1: 1 - np.eye(2)}, [7, 8]).to_zarr(tmp_path)
    late = network({"1": 1 - np.eye(2)}, ["007", "7"])
    stored = late.to_zarr(tmp_path, append=True)
    assert stored.nodes.tolist() == ["7", "8", "007"]
    assert stored.layer_names == [1] and stored.n_edges == 2


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        (
            ["source,target,layer\na,b,work\nb,c,work", "source,target,layer\nb,a,work\nd,a,home"],
            {},
        ),
        (["source,target,weight\na,b,2", "source,target,weight\nb,c,0.1"], {}),
        (
            ["source,target,time\na,b,90000\nb,c,90001", "source,target,time\nb,a,90002\nd,a,5"],
            {"every": "1h"},
        ),
    ],
    ids=["layer column", "a file a layer", "events"],
)
def test_files_appended_equal_files_read_together(tmp_path, texts, options):
    paths = [tmp_path / "zebra.csv", tmp_path / "ant.csv"]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    for path in paths * 2:
        stored = dmlsbm.read(path, **options).to_zarr(tmp_path / "net.zarr", append=True)
    together = dmlsbm.read(paths, **options)
    assert list(ties(stored).items()) == list(ties(together).items())
    assert stored.n_edges == together.n_edges and stored.notes["appended"]["repeat"]


def test_a_later_event_of_the_same_pair_in_the_same_bin_is_no_repeat(tmp_path):
    for second in (10, 20, 10):
        (tmp_path / "log.csv").write_text(f"source,target,time\na,b,{second}")
        network = dmlsbm.read(tmp_path / "log.csv", every="1h")
        stored = network.to_zarr(tmp_path / "net.zarr", append=True)
    assert stored.layer(0)[0, 1] == 2


def test_layers_in_an_order_of_their_own_keep_it(tmp_path):
    tie = 1 - np.eye(2)
    network({"work": tie, "home": tie}).to_zarr(tmp_path)
    stored = network({"club": 2 * tie}).to_zarr(tmp_path, append=True)
    assert stored.layer_names == ["work", "home", "club"]


@pytest.mark.parametrize("first", [5, 200], ids=["nodes", "ties"])
def test_blocks_split_when_an_append_dwarfs_the_store(tmp_path, monkeypatch, first):
    monkeypatch.setattr(contents, "_SMALLEST_BLOCK", 500)
    monkeypatch.setattr(folding, "_SMALLEST_STORED", 100)
    network({1: np.zeros((first, first))}, day(2, n=first).nodes, block_entries=10**6).to_zarr(
        tmp_path
    )
    blocks = day(2, n=200).to_zarr(tmp_path, append=True).contents.blocks
    assert max(source().columns.size for source in blocks.sources) < 2000


def test_a_full_block_is_split_only_to_bound_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "_SMALLEST_BLOCK", 500)
    monkeypatch.setattr(folding, "_SMALLEST_STORED", 100)
    network({1: 1 - np.eye(100)}, day(2, n=100).nodes, block_entries=10**6).to_zarr(tmp_path)
    assert len(day(2).to_zarr(tmp_path, append=True).contents.blocks.sources) == 1
    monkeypatch.setattr(folding, "_LARGEST_BLOCK", 8000)
    assert len(day(3).to_zarr(tmp_path, append=True).contents.blocks.sources) == 2


@pytest.mark.parametrize(
    ("stored", "added", "message"),
    [
        (day(1, every=3600), day(2, every=60), "every=3600.*every=60"),
        (day(1), day(2, start=5), "start=None.*start=5"),
        (day(1), day(2, ties="weights"), "ties='events'"),
        (day(1), network({2: 1 - np.eye(2)}, directed=True), "is undirected"),
        (network({1: 1 - np.eye(2)}, ties="binary"), network({2: 2 - 2 * np.eye(2)}), "0/1 ties"),
        (network({0: 1 - np.eye(2)}), network({0: 1 - np.eye(3)}), "Give them names"),
    ],
)
def test_a_mismatch_is_refused(tmp_path, stored, added, message):
    stored.to_zarr(tmp_path)
    before = files(tmp_path)
    with pytest.raises(InputError, match=message):
        added.to_zarr(tmp_path, append=True)
    assert files(tmp_path) == before


def test_workers_append_and_fold(client, tmp_path, monkeypatch):
    monkeypatch.setattr(folding, "_FEWEST_FOLDED", 4)
    monkeypatch.setattr(folding, "_LEAST_GROWTH", 2)
    days = [day(name, n=30 + name) for name in range(4)]
    for batch in days:
        stored = lazy(batch).to_zarr(tmp_path, append=True)
    assert len(segments(tmp_path)) == 1
    assert ties(stored) == {name: ties(batch)[name] for name, batch in enumerate(days)}
