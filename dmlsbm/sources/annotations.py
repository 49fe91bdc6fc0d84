"""What is known of the nodes, as sets of names: from GMT files, attribute tables or mappings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dmlsbm.errors import InputError
from dmlsbm.sources.files import PARQUET, File, bare, is_path
from dmlsbm.sources.formats.companions import extension
from dmlsbm.sources.formats.grids import text_tables
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import dialect
from dmlsbm.sources.tables.columns import NODE_HEADERS, plain
from dmlsbm.sources.tables.text import TextTable
from dmlsbm.wording import first_few


class Sets(NamedTuple):
    """Node `members[i]` is in set `numbers[i]`, whose name and description are in `titles`."""

    titles: list[tuple[str, str]]
    numbers: np.ndarray
    members: pd.Index


def read_sets(
    annotations: Any,
    nodes: pd.Index,
    node_column: str | None,
    columns: Sequence[str] | None,
    options: ReadOptions,
) -> Sets:
    """The sets in `annotations`. The names of the `nodes` show which column of a table has them."""
    if is_path(annotations):
        file = File.at(annotations, options)
        if extension(file.origin) == "gmt":
            return _listed(_read_gmt(file, options))
        annotations = _read_table(file, nodes, options)
    elif isinstance(annotations, Mapping | pd.Series):
        if all(pd.api.types.is_list_like(members) for _, members in annotations.items()):
            return _listed({(str(name), ""): members for name, members in annotations.items()})
        series = pd.Series(annotations)
        annotations = pd.DataFrame({"node": series.index, series.name or "": series.to_numpy()})
    elif not isinstance(annotations, pd.DataFrame):
        raise InputError(
            "Annotations are a GMT file, a table of node attributes or a dict of sets; got a "
            f"{type(annotations).__name__}."
        )
    return _by_attribute(annotations, nodes, node_column, columns)


def as_text(values: Any) -> pd.Index:
    """Cells as a file would hold them: 7.0 is "7", and a missing one is empty."""
    return pd.Index(pd.Series(values).convert_dtypes().astype("string").fillna(""))


def _listed(sets: Mapping[tuple[str, str], Iterable[Any]]) -> Sets:
    lists = [list(map(str, members)) for members in sets.values()]
    numbers = np.repeat(np.arange(len(lists)), [len(members) for members in lists])
    return Sets(list(sets), numbers, as_text([name for members in lists for name in members]))


def _read_gmt(file: File, options: ReadOptions) -> dict[tuple[str, str], list[str]]:
    """A set a line: its name, a description and its members, with tabs between."""
    sets: dict[tuple[str, str], list[str]] = {}
    with file.text(options.encoding) as text:  # a large set is longer than any line of a table
        for number, line in enumerate(map(bare, text), 1):
            if dialect.is_filler(line):
                continue
            name, *cells = map(_unquoted, line.split("\t"))
            if not cells:
                raise InputError(
                    f"Line {number} of {file.origin}, {line[:60]!r}, has no tab. In a GMT file, "
                    "tabs separate a set's name, its description and its members."
                )
            sets.setdefault((name, cells[0]), []).extend(filter(None, cells[1:]))
    return sets


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if cell[:1] == cell[-1:] == '"' else cell


def _read_table(file: File, nodes: pd.Index, options: ReadOptions) -> pd.DataFrame:
    if file.suffix in PARQUET:
        return file.parquet().to_pandas()
    sheets = text_tables(file, options)
    if len(sheets) != 1:
        raise InputError(
            f"The annotations in {file.origin} could be on any of {len(sheets)} sheets "
            f"({first_few(map(repr, sheets))}). Choose one with the sheet option of enrich "
            "(--sheet), or save it as a file of its own."
        )
    [(file, options)] = sheets.values()
    table = TextTable(file, replace(options, header=True))
    top = table.header or ()
    body = table.columns({str(at): at for at in range(len(top))}).to_pandas()
    rows = pd.concat([pd.DataFrame([top], columns=body.columns), body])
    filled = (rows != "").to_numpy()
    rows, filled = rows.loc[:, filled.any(axis=0)], filled[:, filled.any(axis=0)]
    rows = rows[filled[:, 1:].any(axis=1)]  # a lone cell is a title, or a node with no attribute
    if rows.empty:
        raise InputError(f"{file.origin} has no attributes. Give a row a node, with its name.")
    header = [name or f"column {at}" for at, name in enumerate(rows.iloc[0], 1)]
    if header[0] in nodes and plain(header[0]) not in NODE_HEADERS:  # it is a row of data
        header = [f"column {at + 1}" for at in range(len(header))]
    else:
        rows = rows.iloc[1:]
    return rows.set_axis(header, axis=1).set_axis([""] * len(rows))


def _by_attribute(
    table: pd.DataFrame, nodes: pd.Index, node_column: str | None, wanted: Sequence[str] | None
) -> Sets:
    """A set for each value of each column."""
    headers = [*map(str, table.columns), str(table.index.name or "index")]
    cells = [*(as_text(column) for _, column in table.items()), as_text(table.index)]
    key = (
        _node_position(headers, cells, nodes)
        if node_column is None
        else _position(node_column, headers)
    )
    if wanted is None:
        chosen = [at for at in range(table.shape[1]) if at != key]
    else:
        chosen = [
            _position(name, headers) for name in ([wanted] if isinstance(wanted, str) else wanted)
        ]
    titles: list[tuple[str, str]] = []
    numbers, rows = [np.empty(0, int)], [np.empty(0, int)]
    for at in chosen:
        rows.append(np.flatnonzero((cells[at] != "") & (cells[key] != "")))
        codes, values = cells[at][rows[-1]].factorize(sort=True)
        numbers.append(len(titles) + codes)
        titles += [(value, headers[at]) for value in values]
    return Sets(titles, np.concatenate(numbers), cells[key][np.concatenate(rows)])


def _position(name: str, headers: list[str]) -> int:
    for fold in (str, plain):
        if fold(name) in (folded := list(map(fold, headers))):
            return folded.index(fold(name))
    choices = ", ".join(map(repr, headers[:-1]))
    raise InputError(f"The annotations have no column {name!r}. Choose from {choices}.")


def _node_position(headers: list[str], cells: list[pd.Index], nodes: pd.Index) -> int:
    """The column that names the most nodes. One with a usual header goes before the others."""
    matches = [np.count_nonzero(nodes.get_indexer(column.unique()) >= 0) for column in cells]
    ranks = [
        (count > 0 and plain(header) in NODE_HEADERS, count)
        for header, count in zip(headers, matches, strict=True)
    ]
    best, *rivals = (at for at, rank in enumerate(ranks) if rank == max(ranks))
    for rival in rivals:
        if matches[best] and not cells[rival].equals(cells[best]):
            raise InputError(
                f"The nodes' names could be in {headers[best]!r} or {headers[rival]!r} of the "
                "annotations. Choose one with node_column."
            )
    return best
