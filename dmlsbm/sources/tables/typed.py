"""Tables whose columns have types: Parquet, and pandas or Dask frames."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from dmlsbm.sources.files import File
from dmlsbm.sources.tables.parts import BATCH_ROWS, SAMPLE_ROWS, Part, Table, first_rows

_BUFFER_BYTES = 2**22  # without one, Arrow reads a whole row group at once


class ParquetTable(Table):
    header: list[str]

    def __init__(self, file: File) -> None:
        import pyarrow.parquet

        self.origin, self._file = file.origin, file
        with file.open() as stream:
            parquet = pyarrow.parquet.ParquetFile(stream, buffer_size=2**16, pre_buffer=False)
            self.header = parquet.schema_arrow.names
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            self._before = np.cumsum([0, *(group.num_rows for group in groups)]).tolist()
            top = next(parquet.iter_batches(SAMPLE_ROWS, use_threads=False), None)
            self.sample = [] if top is None else first_rows(top)

    def parts(self, positions: Mapping[str, int]) -> list[Part]:
        names = {role: self.header[at] for role, at in positions.items()}
        before, parts = self._before, []
        for _, members in groupby(range(len(before) - 1), lambda at: before[at] // BATCH_ROWS):
            groups = list(members)
            first, last = before[groups[0]], before[groups[-1] + 1]
            batches = partial(_parquet_batches, self._file, groups, names)
            parts.append(Part(self.origin, batches, last - first, first))
        return parts


def _parquet_batches(
    file: File, groups: Sequence[int], names: Mapping[str, str]
) -> Iterator[pa.Table]:
    import pyarrow.parquet

    with file.open() as stream:
        parquet = pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        columns = list(names.values())
        for batch in parquet.iter_batches(BATCH_ROWS, groups, columns, use_threads=False):
            yield pa.table({role: batch.column(name) for role, name in names.items()})


class FrameTable(Table):
    """A pandas or Dask frame. A Dask frame's parts are lazy: their batches are Delayed."""

    origin = "the frame"

    def __init__(self, frame: Any) -> None:
        self._frame, self._lazy = frame, hasattr(frame, "to_delayed")
        self.header = [str(name) for name in frame.columns]
        top = frame.partitions[0].map_partitions(_top).compute() if self._lazy else _top(frame)
        self.sample = list(top.itertuples(index=False))

    def parts(self, positions: Mapping[str, int]) -> list[Part]:
        frame, roles = self._frame.iloc[:, list(positions.values())], list(positions)
        if not self._lazy:
            slices = {
                at: frame.iloc[at : at + BATCH_ROWS] for at in range(0, len(frame), BATCH_ROWS)
            }
            return [
                Part(self.origin, partial(_frame_batches, rows, roles), len(rows), at)
                for at, rows in slices.items()
            ]
        import dask

        sizes = frame.map_partitions(len).compute().tolist()
        before = np.cumsum([0, *sizes]).tolist()
        return [
            Part(self.origin, dask.delayed(partial)(_frame_batches, rows, roles), size, at)
            for rows, size, at in zip(frame.to_delayed(), sizes, before, strict=False)
        ]


def _top(frame: Any) -> Any:
    return frame.head(SAMPLE_ROWS)


def _frame_batches(frame: Any, roles: Sequence[str]) -> Iterator[pa.Table]:
    for first in range(0, len(frame), BATCH_ROWS):
        rows = frame.iloc[first : first + BATCH_ROWS]
        yield pa.table({role: _column(rows.iloc[:, at]) for at, role in enumerate(roles)})


def _column(series: Any) -> pa.Array:
    try:
        return pa.array(series)
    except pa.ArrowInvalid, pa.ArrowTypeError, OverflowError:  # objects of several types
        return pa.array(series.astype(object).map(str, na_action="ignore"))
