"""Edge tables, from files or frames to a network.

`conversion` finds the columns and cuts the tables into parts. `scan` reads each part once and
numbers its names, and `assemble` sorts the numbered rows into blocks.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import pyarrow as pa

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.execution.threads import thread_map
from dmlsbm.sources.files import File, reading
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import typed
from dmlsbm.sources.tables.conversion import convert
from dmlsbm.sources.tables.layers import Member
from dmlsbm.sources.tables.parts import ArrowTable
from dmlsbm.sources.tables.text import TextTable


def from_files(urls: Sequence[str], options: ReadOptions) -> Contents:
    """The network in text, Parquet or xlsx edge tables."""
    opened = thread_map(lambda url: _open(File.at(url, options), options), urls)
    return convert(list(chain(*opened)), options)


def from_frame(frame: Any, options: ReadOptions) -> Contents:
    """The network in a pandas or Dask frame, an Arrow table, or a dict of columns."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return convert([Member(typed.FrameTable(frame), "edges")], options)
    try:
        table = pa.table(frame)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"Cannot take edges from this {type(frame).__name__}: {error}. Give a pandas or Dask "
            "frame, an Arrow table or a dict of columns. For a file, use dmlsbm.read."
        ) from None
    return convert([Member(ArrowTable(table), "edges")], options)


def from_table(
    table: pa.Table,
    options: ReadOptions,
    *,
    nodes: Iterable[Any] | None = None,
    layer_names: Iterable[Any] | None = None,
) -> Contents:
    """The network in the columns source, target, layer and perhaps weight, for other readers.

    `nodes` and `layer_names` come first, in their own order, and are kept even without edges.
    """
    fixed = replace(options, source="source", target="target", layer="layer", time=False)
    fixed = replace(fixed, weight=False if options.weight is False else None)
    return convert([Member(ArrowTable(table), "edges")], fixed, nodes, layer_names)


def _open(file: File, options: ReadOptions) -> list[Member]:
    if file.suffix in ("xlsx", "xlsm"):
        as_text = replace(options, encoding="utf-8", separator="\t")
        sheets = typed.sheets(file, options)
        return [
            Member(TextTable(sheet, as_text), file.stem + f"/{title}" * (len(sheets) > 1))
            for title, sheet in sheets.items()
        ]
    if file.suffix in ("xls", "ods", "rdata", "rds", "pkl", "pickle", "json", "xml", "graphml"):
        raise InputError(
            f"Cannot read .{file.suffix} files such as {file.origin}. Save the edges as CSV, "
            "Parquet or xlsx."
        )
    with reading(file.origin), file.open() as stream:
        is_parquet = file.suffix == "parquet" or stream.read(5) == b"PAR1\x15"
    return [Member(typed.ParquetTable(file) if is_parquet else TextTable(file, options), file.stem)]
