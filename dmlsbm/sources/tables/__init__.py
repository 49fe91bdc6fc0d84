"""Edge tables, from files or frames to a network.

`conversion` finds the columns and cuts the tables into parts. `scan` reads each part once and
numbers its names, and `assemble` sorts the numbered rows into blocks.
"""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from dmlsbm.blocks.contents import Contents
from dmlsbm.engine.threads import thread_map
from dmlsbm.errors import InputError
from dmlsbm.sources.files import PARQUET, WORKBOOKS, File
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import typed, workbooks
from dmlsbm.sources.tables.columns import names_columns
from dmlsbm.sources.tables.conversion import convert
from dmlsbm.sources.tables.dialect import MOST_TITLE_LINES
from dmlsbm.sources.tables.layers import Member
from dmlsbm.sources.tables.parts import ArrowTable
from dmlsbm.sources.tables.text import TextTable

logger = logging.getLogger(__name__)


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
    if file.suffix in WORKBOOKS:
        return _open_workbook(file, options)
    if file.suffix in ("xls", "ods", "rdata", "rds", "pkl", "pickle", "json", "xml", "graphml"):
        raise InputError(
            f"Cannot read .{file.suffix} files such as {file.origin}. Save the edges as CSV, "
            "Parquet or xlsx."
        )
    with file.open() as stream:
        is_parquet = file.suffix in PARQUET or stream.read(5) == b"PAR1\x15"
    return [Member(typed.ParquetTable(file) if is_parquet else TextTable(file, options), file.stem)]


def _open_workbook(file: File, options: ReadOptions) -> list[Member]:
    """The sheets that name a source and a target; if none does, all sheets."""
    sheets = workbooks.sheets(file, options)
    if not sheets:
        raise InputError(f"There are no edges in {file.origin}. Check the input.")
    named = {title: sheet for title, sheet in sheets.items() if _has_header(sheet, options)}
    if named and (others := [title for title in sheets if title not in named]):
        logger.warning(
            "Skipped sheets of %s that name no source and target: %s", file.origin, others
        )
    chosen, as_text = named or sheets, workbooks.text_options(options)
    return [
        Member(TextTable(sheet, as_text), file.stem + f"/{title}" * (len(chosen) > 1))
        for title, sheet in chosen.items()
    ]


def _has_header(sheet: File, options: ReadOptions) -> bool:
    with sheet.open() as stream:
        top = islice(stream, MOST_TITLE_LINES)
        return any(names_columns(line.decode().split("\t"), options) for line in top)
