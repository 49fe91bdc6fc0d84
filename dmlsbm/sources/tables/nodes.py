"""Node lists: nodes to keep even if they have no edge."""

import csv
from os import PathLike

import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import PARQUET, File
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import dialect
from dmlsbm.sources.tables.columns import NODE_HEADERS, plain


def listed_nodes(options: ReadOptions) -> pa.Array:
    given = options.node_list
    if isinstance(given, str | PathLike):
        names = _read(File.at(given, options), options.encoding)
    else:
        names = arrow.from_texts(() if given is None else given)
    if (
        options.bipartite
        and pc.all(pc.match_substring_regex(names, "^(source|target):")).as_py() is False
    ):
        raise InputError(
            "In a bipartite network each listed node needs its kind. Write source:NAME or "
            "target:NAME."
        )
    return names


def _read(file: File, encoding: str) -> pa.Array:
    """A name a line, or a table's column with a usual name, or else its first."""
    if file.suffix in PARQUET:
        table = file.parquet()
        column = table.column(_named_column(table.column_names) or 0)
        return arrow.whole(column.drop_null().cast(arrow.TEXT))
    with file.lines(encoding) as every:
        if not (lines := [line.strip(" ") for line in every if not dialect.is_filler(line)]):
            return arrow.from_texts([])
        # A space may be part of a name, so it separates only where a header says so.
        spaced = _named_column(lines[0].split()) is not None and plain(lines[0]) not in NODE_HEADERS
        marks = "\t;," + " " * spaced
        separator = next(
            (mark for mark in marks if all(mark in line for line in lines[:100])), "\t"
        )
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        at = _named_column(rows[0])
        cells = (row[at or 0].strip() for row in rows[at is not None :])
        return arrow.from_texts(filter(None, cells))


def _named_column(header: list[str]) -> int | None:
    words = list(map(plain, header))
    return next((words.index(word) for word in NODE_HEADERS if word in words), None)
