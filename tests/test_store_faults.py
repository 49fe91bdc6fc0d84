import json
import logging
import os
import signal
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import fsspec
import numpy as np
import pytest
from s3 import SECRET, bucket, s3_server  # noqa: F401
from stores import day, files, opened, ties, with_recipes

from dmlsbm.errors import StoreError
from dmlsbm.sources.store import is_store, manifest
from dmlsbm.sources.store.location import Location

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
MODES = pytest.mark.parametrize("mode", ["append", "overwrite"])
DAMAGE = {
    "deleted": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "flipped": lambda path: path.write_bytes(flipped(path.read_bytes())),
}


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def days(*names):
    return {name: ties(day(name))[name] for name in names}


@pytest.fixture(params=["local", "s3"])
def url(request, tmp_path):
    folder = request.getfixturevalue("bucket").url if request.param == "s3" else tmp_path
    return f"{folder}/net.zarr"


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("part", ["index-0/c.0", "weights-0/c.0", "nodes/c.0", "0001/zarr.json"])
def test_damage_is_named_and_can_be_overwritten(tmp_path, damage, part):
    day(1).to_zarr(tmp_path)
    (key,) = (key for key in files(tmp_path) if key.endswith(part))
    DAMAGE[damage](tmp_path / key)
    with pytest.raises(StoreError, match=f"damaged.*{key}"):
        ties(opened(tmp_path))
    assert ties(day(2).to_zarr(tmp_path, overwrite=True)) == days(2)


@pytest.mark.parametrize("field", ["channels", "channel_ptr", "row_nodes", "row_ptr", "columns"])
@pytest.mark.parametrize("place", [0, -1])
def test_a_wild_index_with_a_good_checksum_reaches_no_kernel(tmp_path, monkeypatch, field, place):
    from dmlsbm.sources.store.writing import Tally

    def spoilt(block):
        values = getattr(block, field).copy()
        values[place] = 2**31
        return partial(block._replace, **{field: values})

    monkeypatch.setattr(Tally, "of", lambda *_: Tally(np.ones(1), np.ones(1, int), True))
    stored = with_recipes(day(1), spoilt).to_zarr(tmp_path)
    with pytest.raises(StoreError, match=r"index-0/c\.0 holds an index that is out of range"):
        stored.contents.blocks.sources[0]()


def test_a_failed_first_write_leaves_nothing(tmp_path):
    def failing(block):
        return (lambda: 1 / 0) if block.start else (lambda: block)

    with pytest.raises(ZeroDivisionError):
        with_recipes(day(1), failing).to_zarr(tmp_path / "net.zarr")
    assert not list(tmp_path.iterdir())


def test_a_late_upload_of_a_failed_write_blocks_nothing(bucket):  # noqa: F811
    url = f"{bucket.url}/net.zarr"
    Location(url).write(f"segments/0000000001-{'a' * 12}/index-0/c.0", b"late")
    assert ties(day(1).to_zarr(url)) == days(1)
    assert len(Location(url).list("segments")) == 2  # with zarr.json


@pytest.mark.parametrize("damage", ["deleted", "emptied"])
def test_a_store_without_its_root_is_still_told_from_a_folder_of_tables(tmp_path, damage):
    day(1).to_zarr(tmp_path)
    DAMAGE[damage](tmp_path / "zarr.json")
    assert is_store(tmp_path)
    with pytest.raises(StoreError, match=r"zarr\.json is missing, damaged"):
        opened(tmp_path)


@posix
@MODES
@pytest.mark.parametrize("limit", [100, 700])  # the first fails at once, the second at the commit
def test_running_out_of_space_loses_nothing(tmp_path, mode, limit):
    import resource

    for _ in range(2):  # which also compiles the kernels, whose cache is a file too
        day(1).to_zarr(tmp_path, append=True)
        day(3).to_zarr(tmp_path, append=True)
    before, limits = files(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        with pytest.raises(StoreError, match="Nothing was lost; free some space"):
            day(2).to_zarr(tmp_path, **{mode: True})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files(tmp_path) == before


KILL_AT_EACH_STEP = """
import itertools, os, shutil, signal, sys
import dask.config
from stores import day
from dmlsbm.sources.store import arrays
from dmlsbm.sources.store.location import Location

folder, mode = sys.argv[1:]
dask.config.set(num_workers=1)
for name in (1, 3):
    day(name).to_zarr(f"{folder}/warm", append=True)
if mode != "create":
    day(1).to_zarr(f"{folder}/old")

def dying(function, steps, last):
    def step(*args, **options):
        if next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*args, **options)
    return step

for last in itertools.count():
    if mode != "create":
        shutil.copytree(f"{folder}/old", f"{folder}/{last}")
    if not os.fork():
        steps = itertools.count()
        for name in ("replace", "rename", "unlink", "rmdir"):
            setattr(os, name, dying(getattr(os, name), steps, last))
        day(2).to_zarr(f"{folder}/{last}", **({} if mode == "create" else {mode: True}))
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@posix
@pytest.mark.parametrize("mode", ["create", "append", "overwrite"])
def test_a_writer_killed_at_any_step_leaves_the_old_or_the_new(tmp_path, mode):
    command = [sys.executable, "-c", KILL_AT_EACH_STEP, tmp_path, mode]
    subprocess.run(command, check=True, cwd=Path(__file__).parent)
    old = {} if mode == "create" else days(1)
    new = days(1, 2) if mode == "append" else days(2)
    outcomes = []
    for path in (tmp_path / str(step) for step in count()):
        if not path.exists():
            break
        found = ties(opened(path)) if manifest.newest_version(Location(path)) else {}
        outcomes.append([old, new].index(found))
        assert ties(day(5).to_zarr(path, append=True)) == found | days(5)  # the next night's run
        assert len(os.listdir(path / "segments")) == len(found) + 2  # with zarr.json
    assert outcomes == sorted(outcomes) and outcomes.count(0) > 5 and outcomes[-1] == 1


@posix
@MODES
def test_a_killed_worker_costs_only_time(client, tmp_path, mode):
    def deadly(block):
        def make():
            if block.stop == 30 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return block

        return make

    day(1).to_zarr(tmp_path / "net.zarr")
    stored = with_recipes(day(2), deadly).to_zarr(tmp_path / "net.zarr", **{mode: True})
    assert (tmp_path / "died").exists()
    assert ties(stored) == (days(1, 2) if mode == "append" else days(2))
    client.wait_for_workers(2)


def test_workers_that_cannot_see_the_store_say_so(client):
    with pytest.raises(StoreError, match="A worker cannot see the store"):
        with_recipes(day(1), lambda block: lambda: block).to_zarr("memory://private.zarr")
    assert not is_store("memory://private.zarr")


@pytest.mark.parametrize("rivals", [(2,), (2, 3)], ids=["taken", "taken and swept"])
def test_a_writer_overtaken_at_the_last_moment_starts_again(url, monkeypatch, rivals):
    def slow_claim(*args):
        monkeypatch.setattr(Location, "claim", claim)
        for name in rivals:
            day(name).to_zarr(url, append=True)
        claim(*args)

    claim = Location.claim
    day(1).to_zarr(url)
    monkeypatch.setattr(Location, "claim", slow_claim)
    day(9).to_zarr(url, append=True)
    assert ties(opened(url)) == days(1, *rivals, 9)


def test_of_two_creators_the_second_is_refused(url, monkeypatch):
    def slow_claim(*args):
        monkeypatch.setattr(Location, "claim", claim)
        day(1).to_zarr(url)
        claim(*args)

    claim = Location.claim
    monkeypatch.setattr(Location, "claim", slow_claim)
    with pytest.raises(StoreError, match="already exists"):
        day(2).to_zarr(url)
    assert ties(opened(url)) == days(1)


def test_many_writers_at_once_all_get_through(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        batches = [day(name) for name in (*range(12), 3, 11)]
        list(pool.map(lambda batch: batch.to_zarr(tmp_path / "net", append=True), batches))
    assert ties(opened(tmp_path / "net")) == days(*range(12))


def test_s3_from_workers_keeps_the_secret(bucket, client, caplog):  # noqa: F811
    url, options = f"{bucket.url}/net[1].zarr", {"storage_options": bucket.options}
    day(7).to_zarr(f"{bucket.url}/net1.zarr", **options)
    caplog.set_level(logging.INFO)
    lazy = partial(with_recipes, recipe=lambda block: lambda: block)
    day(0).to_zarr(url, **options)
    lazy(day(1)).to_zarr(url, overwrite=True, **options)
    stored = lazy(day(2)).to_zarr(url, append=True, **options)
    assert is_store(url, bucket.options) and not is_store(bucket.url, bucket.options)
    assert ties(stored) == days(1, 2)
    assert ties(opened(f"{bucket.url}/net1.zarr", bucket.options)) == days(7)

    s3 = fsspec.filesystem("s3", **bucket.options)
    s3.invalidate_cache()
    keys = s3.find(url)
    assert not [key for key in keys if "0000000001" in key or "parcels" in key]
    assert SECRET.encode() not in b"".join(map(s3.cat_file, keys))
    s3.rm_file(next(key for key in keys if key.endswith("index-0/c.0")))
    with pytest.raises(StoreError, match=r"index-0/c\.0 is missing") as caught:
        stored.layer(0)
    logs = caplog.text, json.dumps(client.get_worker_logs()), repr(stored.contents)
    assert SECRET not in "".join([*logs, *traceback.format_exception(caught.value)])


def test_s3_objects_that_are_not_a_store_are_left_alone(bucket):  # noqa: F811
    fsspec.filesystem("s3", **bucket.options).pipe_file(f"{bucket.url}/data/edges.csv", b"a,b")
    for path in ("data", "data/edges.csv"):
        with pytest.raises(StoreError, match="not a dmlsbm store"):
            day(1).to_zarr(f"{bucket.url}/{path}", overwrite=True)
    with pytest.raises(StoreError, match="bucket does not exist"):
        day(1).to_zarr(f"{bucket.url}-missing/net.zarr")


def test_errors_show_no_credentials(monkeypatch):
    url, options = "memory://ana:first/word@host/net.zarr?token=second", {"password": "third"}

    def refuse(*_):
        raise PermissionError(f"{url} refused {options}")

    monkeypatch.setattr(fsspec.get_filesystem_class("memory"), "cat_ranges", refuse)
    with pytest.raises(StoreError, match=r"memory://host/net\.zarr") as caught:
        opened(url, options)
    shown = "".join(traceback.format_exception(caught.value))
    assert not any(secret in shown for secret in ("first", "second", "third"))
