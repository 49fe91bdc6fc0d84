"""Tables of results as CSV, TSV or Parquet, and tables of labels read back."""

import gzip
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import PARQUET, File
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables.columns import plain
from dmlsbm.sources.tables.text import TextTable
from dmlsbm.urls import shown

# What a spreadsheet would compute; -12, +3120555 and @ana it would not. Apostrophes that are
# already in front count too, so that reading can always take one off.
_FORMULA = r"'*\s*(=|[-+@].*[^\pL\pN\pM\s_.@-])"
_NEEDS_QUOTES = r'[,;"\t\r\n]|^[ #%/]| $'  # or a reader could split, skip or trim it
_ROWS_AT_ONCE = 2**18
_NOT_WRITTEN = re.compile(r"\.(xlsx?|ods|json|zarr|zip|bz2|xz|zst|lz4|npy|npz|html?)$")

Columns = Mapping[str, Any]  # NumPy or Arrow arrays of one length


def check_format(url: str) -> None:
    if found := _NOT_WRITTEN.search(shown(url).lower()):
        raise InputError(
            f"Cannot write a table as {found[0]}. End the name {url} with .csv, .tsv or .parquet; "
            "text may end with .gz as well."
        )


def write_table(file: IO[bytes], url: str, pieces: Iterable[Columns]) -> int:
    """Write pieces one below the other; return how many cells were marked as text."""
    name = shown(url).lower()
    tables = _batches(pieces)
    if name.rpartition(".")[2] in PARQUET:
        from pyarrow.parquet import ParquetWriter

        first = next(tables)
        with ParquetWriter(file, first.schema, use_dictionary=False) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        return 0
    separator = "\t" if name.removesuffix(".gz").endswith((".tsv", ".tab")) else ","
    packed = name.endswith(".gz")
    marked = 0
    with gzip.GzipFile("", "wb", 1, file, mtime=0) if packed else nullcontext(file) as stream:
        for number, table in enumerate(tables):
            if not number:
                stream.write(f"{separator.join(table.column_names)}\n".encode())
            cells, counts = zip(*map(_defused, table.columns), strict=True)
            marked += sum(counts)
            # Arrow quotes either all text or none.
            quoting = "needed" if any(map(_needs_quotes, cells)) else "none"
            style = pyarrow.csv.WriteOptions(
                include_header=False, delimiter=separator, quoting_style=quoting
            )
            pyarrow.csv.write_csv(pa.table(list(cells), table.column_names), stream, style)
    return marked


def label_columns(nodes: Any, layers: Sequence[Any], labels: np.ndarray) -> Iterator[Columns]:
    """The columns `node,label`, or for L x n labels `node,layer,label`, in pieces."""
    if labels.ndim == 1:
        yield {"node": nodes, "label": labels}
        return
    nodes, names = _as_arrow(nodes), _as_arrow(layers)
    for start in range(0, labels.size, _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, labels.size))
        node, layer = np.divmod(rows, len(names))
        yield {
            "node": nodes.take(arrow.from_numpy(node)),
            "layer": names.take(arrow.from_numpy(layer)),
            "label": labels[layer, node].astype(np.int64),
        }


def read_labels(url: str, options: ReadOptions) -> Any:
    """A pandas frame of `node`, `label` and perhaps `layer`, with the names as they first were."""
    file = File.at(url, options)
    if file.suffix in PARQUET:
        table = file.parquet()
        positions = _positions(table.column_names, file)
        columns = {name: table[at].cast(arrow.TEXT) for name, at in positions.items()}
    else:
        text = TextTable(file, ReadOptions(source="node", target="label", header=True))
        table = text.columns(_positions(text.header or (), file))
        columns = {
            name: pc.replace_substring_regex(table[name], f"^'({_FORMULA})", r"\1")
            for name in table.column_names
        }
    if not table.num_rows:
        raise InputError(f"There are no labels in {file.origin}. Check the file.")
    with suppress(pa.ArrowInvalid):  # groups may have names
        columns["label"] = columns["label"].cast(pa.float64()).cast(pa.int64())
    return pa.table(columns).to_pandas()


def _positions(header: Sequence[str], file: File) -> dict[str, int]:
    names = list(map(plain, header))
    if not {"node", "label"} <= set(names):
        raise InputError(
            f"{file.origin} needs a header with the columns node and label, as `dmlsbm cluster` "
            "writes it."
        )
    return {name: names.index(name) for name in ("node", "label", "layer") if name in names}


def _batches(pieces: Iterable[Columns]) -> Iterator[pa.Table]:
    for piece in pieces:
        table = pa.Table.from_arrays(list(map(_as_arrow, piece.values())), list(piece))
        for start in range(0, max(table.num_rows, 1), _ROWS_AT_ONCE):
            yield table.slice(start, _ROWS_AT_ONCE)


def _as_arrow(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    values = np.asarray(values)
    return arrow.from_numpy(values) if values.dtype.kind in "biuf" else arrow.from_texts(values)


def _defused(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, int]:
    """`column` with an apostrophe before each would-be formula, and how many those are."""
    if not arrow.is_text(column.type):
        return column, 0
    if count := arrow.whole(pc.match_substring_regex(column, f"(?s)^{_FORMULA}")).true_count:
        column = pc.replace_substring_regex(column, f"(?s)^({_FORMULA})", r"'\1")
    return column, count


def _needs_quotes(column: pa.ChunkedArray) -> bool:
    text = arrow.is_text(column.type)
    return text and pc.any(pc.match_substring_regex(column, _NEEDS_QUOTES)).as_py()
