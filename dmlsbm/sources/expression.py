"""Expression tables: from files, frames or arrays to genes x samples values, a layer each."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dmlsbm.blocks.names import name_array
from dmlsbm.errors import InputError
from dmlsbm.sources.files import PARQUET, File, is_path
from dmlsbm.sources.formats import grids
from dmlsbm.sources.formats.companions import named_in_order
from dmlsbm.sources.names import name_order
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.reading import expand
from dmlsbm.sources.tables.columns import plain
from dmlsbm.sources.tables.text import TextTable

LEAST_SAMPLES = 3  # any two points lie on a line


class Expression(NamedTuple):
    values: np.ndarray  # genes x samples, NaN where missing
    nodes: np.ndarray  # each gene's number in the network


class _Table(NamedTuple):
    values: np.ndarray
    rows: Sequence[Any] | None
    columns: Sequence[Any] | None


def read_expression(
    tables: Any,
    genes: str,
    samples: Any,
    layer: str | None,
    names: Iterable[Any] | None,
    options: ReadOptions,
) -> tuple[np.ndarray, dict[Any, Expression]]:
    """The names of all genes, in order of appearance, and the layers by name."""
    if genes not in ("rows", "columns"):
        raise InputError(f"genes (--genes) must be 'rows' or 'columns', not {genes!r}.")
    found = _tables(tables, options)
    if genes == "columns":
        found = {name: _Table(t.values.T, t.columns, t.rows) for name, t in found.items()}
    if samples is not None:
        found = _split(list(found.values()), _sheet(samples, options), layer)
    elif layer is not None:
        raise InputError("layer (--layer) names a column of the sample sheet. Give that too.")
    if names is not None:
        found = dict(
            zip(name_array(names, len(found), "layer").tolist(), found.values(), strict=True)
        )

    unnamed = [table for table in found.values() if table.rows is None]
    if unnamed and (len(unnamed) < len(found) or len({len(t.values) for t in unnamed}) > 1):
        raise InputError(
            "Tables whose genes have no names must all have the same genes. Name them, or check "
            f"that they are the {genes}."
        )
    numbers: dict[Any, int] = {}
    layers = {}
    for name, table in found.items():
        own = name_array(table.rows, len(table.values), "gene").tolist()
        _check(table.values, own, name, genes)
        known = len(numbers)
        nodes = np.array([numbers.setdefault(gene, len(numbers)) for gene in own], np.int32)
        if known and nodes.min() >= known:
            raise InputError(
                f"Layer {name!r} shares no gene with those before it; its first is {own[0]!r}. "
                f"Check that genes are the {genes}, and are named alike in every table."
            )
        layers[name] = Expression(table.values, nodes)
    return name_array(numbers, len(numbers), "gene"), layers


def _check(values: np.ndarray, names: list[Any], layer: Any, genes: str) -> None:
    if len(values) < 2 or values.shape[1] < LEAST_SAMPLES:
        raise InputError(
            f"Layer {layer!r} has {len(values)} genes and {values.shape[1]} samples, but needs 2 "
            f"and {LEAST_SAMPLES}. Leave it out, or check that genes are the {genes}."
        )
    if (infinite := np.isinf(values).any(axis=1)).any():
        raise InputError(
            f"Gene {names[infinite.argmax()]!r} has an infinite value in layer {layer!r}. Make it "
            "missing, or take logarithms of counts plus one."
        )


def _tables(tables: Any, options: ReadOptions) -> dict[Any, _Table]:
    if is_path(tables) or getattr(tables, "ndim", None) == 2 or not isinstance(tables, Iterable):
        tables = [tables]
    named = tables if isinstance(tables, Mapping) else dict(enumerate(tables))
    if not named:
        raise InputError("There are no expression tables. Give at least one.")
    if named is not tables and all(map(is_path, named.values())):
        urls = [url for given in named.values() for url in expand(os.fspath(given), options) or ()]
        named = named_in_order([File.at(url, options) for url in dict.fromkeys(urls)])
    found = {}
    for name, table in named.items():
        table = File.at(table, options) if is_path(table) else table
        sheets = _read(table, options) if isinstance(table, File) else {None: _held(table, name)}
        for title, sheet in sheets.items():
            found[name if title is None else f"{name}/{title}" if len(named) > 1 else title] = sheet
    return found


def _read(file: File, options: ReadOptions) -> dict[str | None, _Table]:
    if file.suffix in PARQUET:
        return {None: _held(file.parquet().to_pandas(), file.origin)}
    return {
        title: _labelled(grids.read_grid(text, settings, blank="nan"), text.origin)
        for title, (text, settings) in grids.text_tables(file, options).items()
    }


def _labelled(grid: grids.Grid, origin: str) -> _Table:
    """Refuse a table whose first row or column is data, which would be lost as names."""
    suspect = _look_like_values(grid.rows, r"[-.,]") or _look_like_values(
        grid.columns, r"-|[.,]\d\d"
    )
    if grids.is_number(grid.corner) or (grid.corner and suspect):
        raise InputError(
            f"The first row and the first column of {origin} must hold distinct names, but one of "
            "them looks like values. Add the names of the genes and of the samples."
        )
    return _Table(grid.values, grid.rows, grid.columns)


def _look_like_values(names: list[str], signs: str) -> bool:
    """Numbers may be names, but not if they repeat or have the `signs` of a measurement."""
    measured = any(re.search(signs, name) for name in names)
    return all(map(grids.is_number, names)) and (measured or len(set(names)) < len(names))


def _held(table: Any, name: Any) -> _Table:
    table = table.compute() if hasattr(table, "__dask_graph__") else table
    table = table.toarray() if hasattr(table, "toarray") else table
    try:
        if not hasattr(table, "iloc"):
            found = _Table(np.ma.filled(np.ma.asarray(table, float), np.nan), None, None)
        else:
            if (
                table.shape[1]
                and table.dtypes.iloc[0].kind == "O"
                and table.index.dtype.kind == "i"
            ):
                table = table.set_index(table.columns[0])  # the names are still a column
            values = table.to_numpy(float, na_value=np.nan)
            found = _Table(values, table.index.tolist(), table.columns.tolist())
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"Table {name!r} must hold only numbers, with any names in its index: {error}."
        ) from None
    if found.values.ndim != 2:
        raise InputError(f"Table {name!r} has shape {found.values.shape}. Give genes and samples.")
    return found


def _sheet(samples: Any, options: ReadOptions) -> dict[str, list[Any]]:
    """The columns of the sample sheet, with None for an empty cell."""
    if is_path(samples):
        texts = grids.text_tables(File.at(samples, options), replace(options, sheet=None))
        file, options = next(iter(texts.values()), (File.at(samples, options), options))
        table = TextTable(file, replace(options, header=True))
        positions = {name: at for at, name in enumerate(table.header or ())}
        columns = table.columns(positions).to_pydict()
        return {name: [cell or None for cell in cells] for name, cells in columns.items()}
    if isinstance(samples, Mapping):
        import pandas as pd

        samples = pd.Series(samples, dtype=object)
    if not hasattr(samples, "iloc"):
        raise InputError("samples must be a file, a frame, or a dict from samples to layers.")
    frame = samples.to_frame("layer") if samples.ndim == 1 else samples
    if frame.shape[1] == 1 or frame.index.dtype.kind != "i":
        frame = frame.reset_index()
    cells = frame.astype(object).where(frame.notna(), None)
    return {str(name): cells[name].tolist() for name in cells}


def _split(
    tables: list[_Table], sheet: dict[str, list[Any]], layer: str | None
) -> dict[Any, _Table]:
    if len(tables) != 1:
        raise InputError(
            f"A sample sheet splits one table, not {len(tables)}. Give one or the other."
        )
    values, genes, columns = tables[0]
    samples = list(map(str, range(values.shape[1]) if columns is None else columns))
    key = max(sheet, key=lambda name: len(set(samples) & set(map(str, sheet[name]))), default="")
    listed = list(map(str, sheet.get(key, ())))
    if absent := sorted(set(samples) - set(listed)):
        raise InputError(
            f"The sample sheet lacks {len(absent)} of the samples, such as {absent[0]!r}. Add "
            "them, with an empty layer to leave one out, or check which way the genes run."
        )
    others = [name for name in sheet if name != key]
    chosen = [name for name in others if plain(name) == plain(layer or "layer")]
    chosen = others if layer is None and len(others) == 1 else chosen
    if not chosen:
        raise InputError(
            "Say which column of the sample sheet names the layers with layer (--layer): "
            f"{', '.join(map(repr, others)) or 'it has none but the samples'}."
        )
    layer_of = dict(zip(name_array(listed, len(listed), "sample"), sheet[chosen[0]], strict=True))
    members: dict[Any, list[int]] = {}
    for at, sample in enumerate(samples):
        if layer_of[sample] is not None:
            members.setdefault(layer_of[sample], []).append(at)
    if not (names := list(members)):
        raise InputError(f"Column {chosen[0]!r} of the sample sheet is empty. Fill in the layers.")
    return {
        names[at]: _Table(values[:, members[names[at]]], genes, None) for at in name_order(names)
    }
