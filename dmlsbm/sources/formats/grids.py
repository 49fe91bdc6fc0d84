"""Tables of numbers with names along the top and down the side, as text or in a workbook."""

import re
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import WORKBOOKS, File
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import dialect, workbooks
from dmlsbm.sources.tables.parts import BadValue
from dmlsbm.sources.tables.text import RowReader
from dmlsbm.sources.tables.values import decimal_mark, parse_numbers

TOP_LINES = 40
_TELLING_LINES = 6  # the last of those: below any title, and few, since they may be very long
_MISSING = ("NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-", ".")
_NUMBER = re.compile(r"(?i)[-+\u2212]?([.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?|inf(inity)?|nan)")
_TOTALS = ("total", "totals", "grand total", "sum")
_SAMPLE_CELLS = 2000
_MAX_LINE = 2**22  # characters: a row may have a number for every gene


class Grid(NamedTuple):
    corner: str
    columns: list[str]
    rows: list[str]
    values: np.ndarray


class Top(NamedTuple):
    layout: dialect.Dialect
    used: list[int]  # the columns that are not empty; the first names the rows
    rows: list[list[str]]  # the first few

    @property
    def header(self) -> tuple[str, ...]:
        return self.layout.header or ()

    def value_columns(self) -> list[int]:
        """Those that are not remarks, such as genes' symbols beside their ids."""
        if not self._is_text(self.used[0]):  # then a column of text may hold the real names
            return self.used[1:]
        return [at for at in self.used[1:] if not self._is_text(at)]

    def _is_text(self, at: int) -> bool:
        cells = [row[at] for row in self.rows if row[at] not in ("", *_MISSING)]
        return len(cells) > 1 and not any(map(is_number, cells))


def text_tables(
    file: File, options: ReadOptions, most_rows: int | None = None
) -> dict[str | None, tuple[File, ReadOptions]]:
    """A text file, or a workbook's sheets by title if it has several, and how to read each."""
    if file.suffix not in WORKBOOKS:
        return {None: (file, options)}
    as_text = replace(workbooks.text_options(options), decimal=options.decimal or ".")
    sheets = workbooks.sheets(file, options, most_rows)
    return {title if len(sheets) > 1 else None: (text, as_text) for title, text in sheets.items()}


def find_top(file: File, options: ReadOptions) -> Top | None:
    """The header is the first line that is full, but perhaps for its corner."""
    with _wide(file).lines(options.encoding) as every:  # which also explains a fault in splitting
        return _find_top(list(islice(every, TOP_LINES)), file.origin, options)


def _wide(file: File) -> File:
    return replace(file, max_line=_MAX_LINE)


def _find_top(lines: list[str], origin: str, options: ReadOptions) -> Top | None:
    filled = {at: line for at, line in enumerate(lines) if not dialect.is_filler(line)}
    last = list(filled.values())[-_TELLING_LINES:]
    if not (found := dialect.sniff(last, origin, replace(options, header=False))):
        return None
    rows = {at: dialect.split(line, found.separator) for at, line in filled.items()}
    width = found.width
    rows = {at: [""] * (width - len(row)) + row for at, row in rows.items()}  # R writes no corner
    rows = {at: row for at, row in rows.items() if len(row) == width}
    used = [at for at, cells in enumerate(zip(*rows.values(), strict=True)) if any(cells)]
    for at, row in rows.items():
        if len(used) > 1 and all(row[column] for column in used[1:]):
            layout = dialect.Dialect(found.separator, width, at + 1, tuple(row))
            return Top(layout, used, [rows[later] for later in rows if later > at])
    return None


def read_grid(file: File, options: ReadOptions, *, blank: str) -> Grid:
    """The table, with `blank` for an empty cell and NaN for one that is marked as missing."""
    if (top := find_top(file, options)) is None:
        raise InputError(f"{file.origin} has no row that names all of its columns. Add one on top.")
    used = top.used[:1] + top.value_columns()
    corner, *names = (top.header[at] for at in used)
    reader = RowReader(_wide(file), top.layout, {str(at): at for at in used})
    side, *columns = reader.read(options.encoding).columns
    rows = side.to_pylist()
    if totals := [name for name in names[-1:] + rows[-1:] if name.casefold() in _TOTALS]:
        raise InputError(f"{file.origin} ends in a row or column {totals[0]!r}. Remove the totals.")

    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks], arrow.TEXT)
    for marks, meaning in ([""], blank), (_MISSING, "nan"):
        cells = pc.if_else(pc.is_in(cells, arrow.from_texts(marks)), arrow.scalar(meaning), cells)
    numbers = (row[at] for row in top.rows for at in used[1:] if is_number(row[at]))
    sample = islice(numbers, _SAMPLE_CELLS)
    decimal = options.decimal or decimal_mark(sample, top.layout.separator)
    try:
        values = parse_numbers(arrow.whole(cells), decimal, "value")
    except BadValue as fault:
        column, row = divmod(fault.row, len(rows))
        place = f"Row {rows[row]!r}, column {names[column]!r} of {file.origin}"
        raise InputError(f"{place} {fault.problem}") from None
    values = values.reshape(len(names), len(rows)).T
    if "" in rows:
        named = np.array(rows, object) != ""
        if np.nan_to_num(values[~named]).any():
            raise InputError(f"A row of {file.origin} has values but no name. Name or remove it.")
        rows, values = list(filter(None, rows)), values[named]
    return Grid(corner, names, rows, values)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None
