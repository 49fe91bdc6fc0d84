"""Parts: the stretches of a table that can be read apart from each other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, SupportsInt

import pyarrow as pa

BATCH_ROWS = 2**20
SAMPLE_ROWS = 200

# Batches of rows, whose columns are named for their roles: source, target, layer, weight, time.
Batches = Callable[[], Iterator[pa.Table]]


@dataclass(frozen=True)
class Part:
    """A small picklable recipe for some rows."""

    origin: str  # for messages
    batches: Batches
    rows: int  # an estimate
    before: int | Batches = 0  # the rows of `origin` that precede these
    constants: Mapping[str, str] = field(default_factory=dict)  # by role

    def locate(self, row: int) -> str:
        before = self.before
        skipped = before if isinstance(before, int) else sum(map(len, before()))
        return f"Row {skipped + row + 1:,} of {self.origin}"


class BadValue(Exception):
    """A fault in one row of a batch. Whoever knows the part makes an `InputError` of it."""

    def __init__(self, row: SupportsInt, problem: str) -> None:
        self.row, self.problem = int(row), problem


class Table(ABC):
    """A file, sheet or frame, of which only the top has been read."""

    origin: str
    header: Sequence[str] | None
    sample: Sequence[Sequence[Any]]  # the first rows
    separator: str | None = None  # if it is text

    @abstractmethod
    def parts(self, positions: Mapping[str, int]) -> list[Part]:
        """Recipes for all rows, with the column at each of `positions` named for its role."""


class ArrowTable(Table):
    def __init__(self, table: pa.Table) -> None:
        self.origin, self.header, self.sample = "the table", table.column_names, first_rows(table)
        self._table = table

    def parts(self, positions: Mapping[str, int]) -> list[Part]:
        table = pa.table({role: self._table.column(at) for role, at in positions.items()})
        slices = {at: table.slice(at, BATCH_ROWS) for at in range(0, len(table), BATCH_ROWS)}
        return [
            Part(self.origin, partial(iter, [rows]), len(rows), at) for at, rows in slices.items()
        ]


def first_rows(table: pa.Table | pa.RecordBatch) -> list[tuple[Any, ...]]:
    """The sample of a typed table. Only its text needs looking at."""
    columns = [
        column.to_pylist() if "string" in str(column.type) else [None] * len(column)
        for column in table.slice(0, SAMPLE_ROWS).columns
    ]
    return list(zip(*columns, strict=True))
