"""Adjacency matrices as tables, with the nodes' names along the top and down the side."""

import numpy as np
import scipy.sparse as sp

from dmlsbm.errors import InputError
from dmlsbm.sources.files import File
from dmlsbm.sources.formats import grids
from dmlsbm.sources.formats.layers import Layer, by_row_names
from dmlsbm.sources.options import ReadOptions


def is_adjacency(file: File, options: ReadOptions) -> bool:
    """Whether most of the first rows are named like columns, as in no edge table."""
    try:
        tables = grids.text_tables(file, options, grids.TOP_LINES).values()
        top = next((grids.find_top(*table) for table in tables), None)
    except InputError:  # the reader of edge tables will say what is wrong
        return False
    if top is None or grids.is_number(top.header[top.used[0]]):
        return False
    names = {top.header[at] for at in top.value_columns()}
    named = names & {row[top.used[0]] for row in top.rows}
    if len(top.rows) > len(names) and all(map(grids.is_number, names)):
        return False  # pandas numbers both the rows and the columns of an unnamed edge table
    return 2 * len(named) > max(2, len(top.rows))


def read_tables(file: File, options: ReadOptions) -> list[Layer]:
    """One layer, or one for each sheet. Columns may come in any order; an empty cell is no tie."""
    layers = []
    for title, (text, settings) in grids.text_tables(file, options).items():
        _, columns, rows, values = grids.read_grid(text, settings, blank="0")
        values = by_row_names(values, rows, columns, text.origin)
        np.fill_diagonal(values, np.nan_to_num(values.diagonal()))  # often NA, and never used
        layers.append(Layer(title, sp.csr_array(values), rows))
    return layers
