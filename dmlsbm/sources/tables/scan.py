"""The one pass over a table, which turns its rows into numbers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.errors import InputError
from dmlsbm.kernels import tabulating
from dmlsbm.sources import arrow
from dmlsbm.sources.tables.parts import BadValue, Part
from dmlsbm.sources.tables.scratch import Kept, Scratch
from dmlsbm.sources.tables.times import Clock
from dmlsbm.sources.tables.values import parse_weights
from dmlsbm.sources.tables.vocabulary import Vocabulary

MAX_LAYERS = 100_000


@dataclass(frozen=True)
class Meaning:
    """What it takes to read a row, beyond its columns' roles."""

    decimal: str | None = "."
    clock: Clock | None = None
    bipartite: bool = False


class Piece(NamedTuple):
    rows: Kept  # 3 x m: sources, targets and layers
    weights: Kept


class Names(NamedTuple):
    offsets: Kept
    text: Kept
    counts: Kept  # how many rows each occurs in

    def load(self) -> pa.Array:
        return arrow.from_bytes(self.offsets[:], self.text[:])


class Run(NamedTuple):
    """Rows that number their nodes and layers alike."""

    pieces: list[Piece]
    nodes: Names
    layers: list[str]
    stamps: np.ndarray  # for each layer, a hash of its events' times


@dataclass
class _OpenRun:
    nodes: Vocabulary
    layers: Vocabulary = field(default_factory=Vocabulary)
    pieces: list[Piece] = field(default_factory=list)
    stamps: np.ndarray = field(default_factory=lambda: np.zeros(MAX_LAYERS, np.uint64))

    def close(self, scratch: Scratch) -> Run:
        arrays = *arrow.to_bytes(self.nodes.names()), self.nodes.counts[: self.nodes.size]
        nodes = Names(*(scratch.keep("names", array) for array in arrays))
        layers = self.layers.names().to_pylist()
        return Run(self.pieces, nodes, layers, self.stamps[: len(layers)].copy())


def scan(parts: Sequence[Part], meaning: Meaning, scratch: Scratch, name_bytes: int) -> list[Run]:
    """Number the rows of `parts`. A new run starts when the names outgrow `name_bytes`."""
    runs: list[Run] = []
    run: _OpenRun | None = None
    for part in parts:
        done = 0
        for batch in filter(len, part.batches()):
            batch = _completed(batch, part)
            integers = not meaning.bipartite and all(
                _fits_int64(batch[role].type) for role in ("source", "target")
            )
            if run and (run.nodes.integers != integers or run.nodes.nbytes > name_bytes):
                runs.append(run.close(scratch))
                run = None
            run = run or _OpenRun(Vocabulary(integers))
            try:
                rows, weights = _number(batch, meaning, run)
            except BadValue as fault:
                place = f"{part.locate(done + fault.row)} ({_describe(batch, fault.row)})"
                raise InputError(f"{place} {fault.problem}") from None
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(
                    f"Cannot use a column of {part.origin}: {error}. Names must be text, numbers "
                    "or dates, weights numbers, and times numbers or dates."
                ) from None
            run.pieces.append(Piece(scratch.keep("rows", rows), scratch.keep("rows", weights)))
            done += len(batch)
    return [*runs, run.close(scratch)] if run else runs


def check_layer_count(count: int) -> None:
    if count > MAX_LAYERS:
        raise InputError(
            f"The input has over {MAX_LAYERS:,} layers, which is the limit. If the layer column "
            "holds timestamps, give it as time (--time) and bin it with every (--every). If it "
            "is binned already, use a longer every."
        )


def _completed(batch: pa.Table, part: Part) -> pa.Table:
    columns = {
        role: column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
        for role, column in zip(batch.column_names, batch.columns, strict=True)
    }
    for role in columns.keys() & {"source", "target", "layer"}:
        if pa.types.is_floating(columns[role].type):
            with suppress(pa.ArrowInvalid):  # ids that pandas has made floats of
                columns[role] = columns[role].cast(pa.int64())
    for role, value in part.constants.items():
        columns[role] = pa.repeat(arrow.scalar(value), len(batch))
    return pa.table(columns)


def _fits_int64(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) and kind != pa.uint64()


def _number(batch: pa.Table, meaning: Meaning, run: _OpenRun) -> tuple[np.ndarray, np.ndarray]:
    ends = []
    for role in ("source", "target"):
        names = _present(batch, role)
        if meaning.bipartite:
            names = _joined(arrow.scalar(role), names.cast(arrow.TEXT), ":")
        ends.append(run.nodes.encode(names))
        tabulating.tally(ends[-1], run.nodes.counts)
    if meaning.clock is None:
        layers = _number_layers(batch, run.layers)
        check_layer_count(run.layers.size)
    else:
        times = meaning.clock.times(_present(batch, "time"))
        layers = _number_bins(batch, times, meaning.clock, run.layers)
        check_layer_count(run.layers.size)
        tabulating.add_hashes(layers, times, run.stamps)
    weights = np.empty(0)
    if "weight" in batch.column_names:
        weights = parse_weights(_present(batch, "weight"), meaning.decimal)
    return np.stack([*ends, layers]), weights


def _number_layers(batch: pa.Table, known: Vocabulary) -> np.ndarray:
    layers = _present(batch, "layer")
    if arrow.is_text(layers.type):
        return known.encode(layers)
    coded = layers.dictionary_encode()
    return known.encode(coded.dictionary)[arrow.to_numpy(coded.indices)]


def _number_bins(batch: pa.Table, times: np.ndarray, clock: Clock, known: Vocabulary) -> np.ndarray:
    coded = arrow.from_numpy(clock.bins(times)).dictionary_encode()
    check_layer_count(len(coded.dictionary))
    names = arrow.from_texts(clock.names(arrow.to_numpy(coded.dictionary)))
    if "layer" in batch.column_names:
        kinds = _present(batch, "layer").cast(arrow.TEXT)
        return known.encode(_joined(names.take(coded.indices), kinds, " "))
    return known.encode(names)[arrow.to_numpy(coded.indices)]


def _joined(left: pa.Array | pa.Scalar, right: pa.Array, between: str) -> pa.Array:
    return pc.binary_join_element_wise(left, right, arrow.scalar(between))


def _present(batch: pa.Table, role: str) -> pa.Array:
    """The column, none of whose cells may be empty."""
    column = arrow.whole(batch[role])
    if arrow.is_text(column.type):
        column = column.cast(arrow.TEXT)
    if column.null_count or pa.types.is_floating(column.type):
        missing = arrow.to_numpy(column.is_null(nan_is_null=role != "weight"))
    elif column.type == arrow.TEXT:
        offsets, _ = arrow.to_bytes(column)
        missing = offsets[1:] == offsets[:-1]
    else:
        return column
    if missing.any():
        what = "weight (it is empty or NaN)" if role == "weight" else role
        raise BadValue(missing.argmax(), f"has no {what}. Fill it in, or remove the row.")
    return column


def _describe(batch: pa.Table, row: int) -> str:
    cells = batch.slice(row, 1).to_pylist()[0]
    shown = [role for role in ("source", "target", "layer") if cells.get(role) not in (None, "")]
    return ", ".join(f"{role} {str(cells[role])[:60]!r}" for role in shown) or "no names"
