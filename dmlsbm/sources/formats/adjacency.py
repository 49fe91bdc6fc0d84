"""Adjacency matrices as tables, with the nodes' names along the top and down the side."""

import io
from itertools import islice

import numpy as np
import scipy.sparse as sp

from dmlsbm.errors import InputError
from dmlsbm.sources.files import File, reading
from dmlsbm.sources.formats import grids
from dmlsbm.sources.formats.layers import Layer
from dmlsbm.sources.matrices import name_array
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import dialect
from dmlsbm.sources.tables.text import MAX_LINE


def is_adjacency(file: File, options: ReadOptions) -> bool:
    """Whether most of the first rows are named like columns, as in no edge table."""
    try:
        lines = _top(file, options)
        layout = grids.find_layout(lines, file.origin, options)
    except Exception:  # the reader of edge tables will say what is wrong
        return False
    if layout is None or not layout.header or grids.is_number(layout.header[0]):
        return False
    names = set(layout.header[1:]) - {""}
    rows = [dialect.split(line, layout.separator) for line in lines[layout.preamble :]]
    rows = [row for row in rows if len(row) == layout.width and any(row)]
    named = {row[0] for row in rows} & names
    cells = [cell for row in rows[:3] for cell in row[1:100] if cell]
    mostly_numbers = 2 * sum(map(grids.is_number, cells)) > len(cells) or not cells
    return (
        len(named) > 1 and len(rows) <= len(names) and 2 * len(named) > len(rows) and mostly_numbers
    )


def _top(file: File, options: ReadOptions) -> list[str]:
    with reading(file.origin), file.open() as stream:
        if file.suffix not in grids.WORKBOOKS:
            text = io.TextIOWrapper(stream, options.encoding)
            lines = (text.readline(MAX_LINE) for _ in range(grids.TOP_LINES))
            return [line.strip("\ufeff\n") for line in lines]
        import openpyxl

        workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheet = workbook[options.sheet] if options.sheet else workbook.worksheets[0]
        rows = list(islice(sheet.values, grids.TOP_LINES))
        first = min(at for row in rows for at, cell in enumerate(row) if cell is not None)
        return [
            "\t".join("" if cell is None else str(cell) for cell in row[first:]) for row in rows
        ]


def read_tables(file: File, options: ReadOptions) -> list[Layer]:
    """One layer, or one for each sheet. Columns may come in any order; an empty cell is no tie."""
    layers = []
    for title, (text, settings) in grids.text_tables(file, options).items():
        _, columns, rows, values = grids.read_grid(text, settings, blank="0")
        if unmatched := set(rows) ^ set(columns):
            raise InputError(
                f"In {text.origin}, {min(unmatched)!r} names a row or a column, but not both. An "
                "adjacency table has the same names along the top and down the side."
            )
        for names in rows, columns:
            name_array(names, len(names), "node")
        position = {name: at for at, name in enumerate(columns)}
        values = values[:, [position[row] for row in rows]]
        np.fill_diagonal(values, np.nan_to_num(values.diagonal()))  # often NA, and never used
        layers.append(Layer(title, sp.csr_array(values), rows))
    return layers
