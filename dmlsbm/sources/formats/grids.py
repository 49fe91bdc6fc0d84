"""Tables of numbers with names along the top and down the side, as text or in a workbook."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import File
from dmlsbm.sources.formats.companions import lines_of
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import dialect, typed
from dmlsbm.sources.tables.parts import BadValue
from dmlsbm.sources.tables.text import _Reader
from dmlsbm.sources.tables.values import decimal_mark, parse_numbers

TOP_LINES = 40
WORKBOOKS = ("xlsx", "xlsm")
_MISSING = ("NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", ".")
_SAMPLE_CELLS = 2000


class Grid(NamedTuple):
    corner: str
    columns: list[str]
    rows: list[str]
    values: np.ndarray


def text_tables(file: File, options: ReadOptions) -> dict[str | None, tuple[File, ReadOptions]]:
    """A text file, or a workbook's sheets by title if it has several, and how to read each."""
    if file.suffix not in WORKBOOKS:
        return {None: (file, options)}
    as_text = replace(options, encoding="utf-8", separator="\t", decimal=options.decimal or ".")
    sheets = typed.sheets(file, options)
    return {title if len(sheets) > 1 else None: (text, as_text) for title, text in sheets.items()}


def find_layout(lines: Sequence[str], origin: str, options: ReadOptions) -> dialect.Dialect | None:
    """The header is the first line that is full, but perhaps for its corner."""
    if not (found := dialect.sniff(lines, origin, replace(options, header=False))):
        return None
    rows = {
        at: dialect.split(line, found.separator)
        for at, line in enumerate(lines)
        if not dialect.is_empty(line) and not dialect.is_comment(line)
    }
    width = max(found.width, len(rows[max(rows)])) if len(rows) == 2 else found.width
    used = max(at + 1 for row in rows.values() for at, cell in enumerate(row[:width]) if cell)
    for at, row in rows.items():
        if len(row) in (width - 1, width) and sum(map(bool, row)) >= used - 1:
            header = ("",) * (width - len(row)) + tuple(row)  # R writes no corner
            return dialect.Dialect(found.separator, width, at + 1, header)
    return None


def read_grid(file: File, options: ReadOptions, *, blank: str) -> Grid:
    """The table, with `blank` for an empty cell and NaN for one that is marked as missing."""
    with lines_of(file, options) as lines:
        layout = find_layout(list(islice(lines, TOP_LINES)), file.origin, options)
    if layout is None or not layout.header:
        raise InputError(f"{file.origin} has no row that names all of its columns. Add one on top.")
    corner, *names = layout.header
    positions = {str(at): at for at in range(layout.width)}
    empty = pa.table(dict.fromkeys(positions, arrow.from_texts([])))
    table = pa.concat_tables([empty, *_Reader(file, layout, positions).stream(options.encoding)])
    rows, *columns = table.columns
    while names and not names[-1] and not pc.max(pc.binary_length(columns[-1])).as_py():
        del names[-1], columns[-1]
    cells = arrow.whole(
        pa.chunked_array([c for column in columns for c in column.chunks], arrow.TEXT)
    )
    for marks, meaning in ([""], blank), (_MISSING, "nan"):
        cells = pc.if_else(pc.is_in(cells, arrow.from_texts(marks)), arrow.scalar(meaning), cells)
    sample = pc.unique(cells)[:_SAMPLE_CELLS] if len(cells) < 2**16 else cells[:_SAMPLE_CELLS]
    decimal = options.decimal or decimal_mark(sample.to_pylist(), layout.separator)
    try:
        values = parse_numbers(cells, decimal, "value")
    except BadValue as fault:
        column, row = divmod(fault.row, len(rows))
        raise InputError(
            f"Row {rows[row].as_py()!r}, column {names[column]!r} of {file.origin} {fault.problem} "
            "Only the first row and the first column may hold names."
        ) from None
    return Grid(corner, names, rows.to_pylist(), values.reshape(len(names), len(rows)).T)


def is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
