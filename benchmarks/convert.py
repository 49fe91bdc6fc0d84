"""Edge tables to a store, against pyarrow's time to read them and dictionary-encode their names.

python -m benchmarks.convert                                  # 20M rows in four forms
python -m benchmarks.convert --rows 2e6 --nodes 1e5 --growth  # every reader, at two sizes
python -m benchmarks.convert --rows 2e8 --nodes 1e7 --workers 2 --memory-limit 3GB
"""

import argparse
import gzip
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

import dmlsbm

LAYERS = 20
_BATCH = 2**20
_SCRAMBLE = 2_147_483_647  # a prime, so multiplying by it permutes any smaller range


def draw(rows: int, nodes: int, text: bool) -> Iterator[pa.Table]:
    """Distinct ties that touch every node, so that the right counts are known."""
    random = np.random.default_rng(0)
    turns = -(-rows // nodes)
    band = (nodes // 2 - 1) // turns  # each turn over the nodes has its own range of gaps
    for first in range(0, rows, _BATCH):
        turn, node = np.divmod(np.arange(first, min(first + _BATCH, rows)), nodes)
        source = node * _SCRAMBLE % nodes
        target = (source + 1 + turn * band + random.integers(band, size=node.size)) % nodes
        layer = random.integers(LAYERS, size=node.size)
        table = pa.table({"source": source, "target": target, "layer": layer})
        yield table.from_arrays(list(map(_named, table)), table.column_names) if text else table


def _named(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Names such as user-123-c, which sort only as text."""
    letters = pa.array(list("abcdefgh")).take(pc.bit_wise_and(numbers, 7))
    return pc.binary_join_element_wise("user", numbers.cast(pa.string()), letters, "-")


def write(path: Path, rows: int, nodes: int, text: bool) -> None:
    batches = draw(rows, nodes, text)
    first = next(batches)
    if path.suffix == ".parquet":
        writer = pyarrow.parquet.ParquetWriter(path, first.schema)
    else:
        plain = pyarrow.csv.WriteOptions(quoting_style="none")
        writer = pyarrow.csv.CSVWriter(path, first.schema, write_options=plain)
    with writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch)


def read_with_pyarrow(path: Path) -> None:
    table = (pyarrow.parquet.read_table if path.suffix == ".parquet" else pyarrow.csv.read_csv)(
        path
    )
    pa.chunked_array([*table["source"].chunks, *table["target"].chunks]).dictionary_encode()
    table["layer"].dictionary_encode()


def convert(path: Path) -> dmlsbm.Network:
    return dmlsbm.read(path).to_zarr(path.with_suffix(".zarr"), overwrite=True)


def timed(function: Callable[[Any], Any], argument: Any, repeats: int = 2) -> tuple[float, float]:
    """The least wall seconds and CPU seconds of a few calls."""
    laps = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        function(argument)
        laps.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(laps)


def race(folder: Path, rows: int, nodes: int) -> None:
    print(f"{'file':16}{'pyarrow s':>10}{'dmlsbm s':>10}{'ratio':>7}{'CPU ratio':>11}")
    for name in ("numbers.csv", "text.csv", "numbers.parquet", "text.parquet"):
        write(path := folder / name, rows, nodes, name.startswith("text"))
        (base, base_cpu), (ours, cpu) = timed(read_with_pyarrow, path), timed(convert, path)
        print(f"{name:16}{base:10.2f}{ours:10.2f}{ours / base:7.2f}{cpu / base_cpu:11.2f}")
        path.unlink()


def _inputs(folder: Path, rows: int, nodes: int) -> Iterator[tuple[str, int, Callable, Any]]:
    import dask.dataframe

    for name in ("text.csv", "text.parquet"):
        write(folder / name, rows, nodes, text=True)
        yield name, rows, dmlsbm.read, folder / name
    with (
        open(folder / "text.csv", "rb") as plain,
        gzip.open(folder / "a.csv.gz", "wb", 1) as packed,
    ):
        shutil.copyfileobj(plain, packed)
    yield "text.csv.gz", rows, dmlsbm.read, folder / "a.csv.gz"
    frame = pyarrow.parquet.read_table(folder / "text.parquet").to_pandas()
    yield "pandas", rows, dmlsbm.Network.from_edges, frame
    yield "Dask", rows, dmlsbm.Network.from_edges, dask.dataframe.from_pandas(frame, npartitions=4)
    frame.assign(time=np.arange(rows)).to_csv(folder / "log.csv", index=False)
    yield "event log", rows, lambda log: dmlsbm.read(log, every=rows // 20), folder / "log.csv"
    frame[: rows // 50].to_excel(folder / "text.xlsx", index=False)
    yield "text.xlsx", rows // 50, dmlsbm.read, folder / "text.xlsx"


def growth(folder: Path, rows: int, nodes: int) -> None:
    print(f"{'input':14}{'rows':>12}{'seconds':>9}{'CPU ns a row':>14}")
    for share in (10, 1):
        for name, count, reader, argument in _inputs(folder, rows // share, nodes // share):
            wall, cpu = timed(reader, argument)
            print(f"{name:14}{count:12,}{wall:9.2f}{1e9 * cpu / count:14.0f}")


def _peak_megabytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


def on_workers(folder: Path, rows: int, nodes: int, workers: int, memory_limit: str) -> None:
    from distributed import Client

    path = folder / "text.parquet"
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # to keep it out of our peak
        apart.submit(write, path, rows, nodes, True).result()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(
        n_workers=workers, threads_per_worker=1, memory_limit=memory_limit, **loopback
    ) as client:
        started, began = set(client.nthreads()), time.perf_counter()
        network = convert(path)
        print(f"{network} in {time.perf_counter() - began:.0f} s")
        print("counts exact:", (network.n_nodes, network.n_edges) == (nodes, rows))
        print("workers restarted:", len(started - set(client.nthreads())))
        print("peak MB, client:", _peak_megabytes())
        print("peak MB, workers:", *client.run(_peak_megabytes).values())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rows", type=float, default=2e7)
    parser.add_argument("--nodes", type=float, default=1e6)
    parser.add_argument("--growth", action="store_true")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--memory-limit", default="3GB")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        size = Path(folder), int(arguments.rows), int(arguments.nodes)
        if arguments.workers:
            on_workers(*size, arguments.workers, arguments.memory_limit)
        else:
            (growth if arguments.growth else race)(*size)


if __name__ == "__main__":
    main()
