"""Tables of results as CSV, TSV or Parquet, and tables of labels read back."""

import gzip
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import File, reading, shown
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables.columns import plain

# What a spreadsheet would compute; -12, +3120555 and @ana it would not. Apostrophes that are
# already in front count too, so that reading can always take one off.
_FORMULA = r"'*\s*(=|[-+@].*[^\pL\pN\pM\s_.@-])"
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
    if name.endswith((".parquet", ".pq")):
        import pyarrow.parquet

        first = next(tables)
        with pyarrow.parquet.ParquetWriter(file, first.schema, use_dictionary=False) as writer:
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
            cells, counts = zip(*map(_cells, table.columns), strict=True)
            marked += sum(counts)
            offsets, data = arrow.to_bytes(_joined("", _joined(separator, *cells), "\n"))
            stream.write(data[offsets[0] : offsets[-1]].data)
    return marked


def read_labels(url: str, options: ReadOptions) -> Any:
    """A pandas frame of the columns `node` and `label`, with the names as they first were."""
    file = File.at(url, options)
    table = _read_table(file)
    names = list(map(plain, table.column_names))
    if names.count("node") != 1 or names.count("label") != 1 or not table.num_rows:
        raise InputError(
            f"{file.origin} needs a header with the columns node and label, and a row a node, as "
            "`dmlsbm cluster` writes them."
        )
    nodes, labels = (table.column(names.index(name)) for name in ("node", "label"))
    try:
        labels = pc.utf8_trim_whitespace(labels.cast(arrow.TEXT)).fill_null("").cast(pa.int64())
    except pa.ArrowException as error:
        raise InputError(f"The labels in {file.origin} must be whole numbers. {error}.") from None
    return pa.table({"node": nodes, "label": labels}).to_pandas()


def _read_table(file: File) -> pa.Table:
    import pyarrow.csv
    import pyarrow.parquet

    with reading(file.origin), file.open() as stream:
        content = stream.read()
        if content.startswith(b"PAR1"):
            return pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
        header = content[: 2**16].decode("utf-8-sig", "replace").lstrip().partition("\n")[0]
        separator = max(",\t;", key=header.count)
        as_text = {name.strip('"\r'): arrow.TEXT for name in header.split(separator)}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            parse_options=pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            convert_options=pyarrow.csv.ConvertOptions(column_types=as_text),
        )
        unmarked = [
            pc.replace_substring_regex(column, f"(?s)^'({_FORMULA})", r"\1")
            for column in table.columns
        ]
        return pa.table(unmarked, names=table.column_names)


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


def _cells(column: pa.ChunkedArray) -> tuple[pa.Array, int]:
    """A column as the cells of a text file, and how many would have been formulas."""
    cells, formulas = arrow.whole(column.cast(arrow.TEXT)), 0
    if arrow.is_text(column.type):
        formula = pc.match_substring_regex(cells, f"(?s)^{_FORMULA}")
        if formulas := formula.true_count:
            cells = pc.if_else(formula, _joined("", "'", cells), cells)
        special = pc.match_substring_regex(cells, '[,;"\t\r\n]')
        if special.true_count:
            quoted = _joined("", '"', pc.replace_substring(cells, '"', '""'), '"')
            cells = pc.if_else(special, quoted, cells)
    return cells, formulas


def _joined(separator: str, *parts: pa.Array | str) -> pa.Array:
    texts = (arrow.scalar(part) if isinstance(part, str) else part for part in (*parts, separator))
    return pc.binary_join_element_wise(*texts, null_handling="replace")
