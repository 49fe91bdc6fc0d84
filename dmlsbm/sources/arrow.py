"""Between Arrow, NumPy and lists.

pyarrow's own `array`, `scalar` and `to_numpy` import pandas, which takes longer than clustering
a small network.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

TEXT = pa.large_string()


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """`column` in one piece."""
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays([pa.nulls(0, column.type), *column.chunks])


def to_numpy(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Numbers or truth values without nulls, which must not be written to."""
    if column.type == pa.bool_():
        return to_numpy(column.cast(pa.uint8())).view(bool)
    return np.from_dlpack(whole(column))


def from_numpy(values: np.ndarray) -> pa.Array:
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, buffers)


def to_bytes(texts: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets and bytes, such that text i is `data[offsets[i] : offsets[i + 1]]`."""
    texts = whole(texts.cast(TEXT))
    _, offsets, data = texts.buffers()
    return (
        np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset),
        np.frombuffer(data or b"", np.uint8),
    )


def from_bytes(offsets: np.ndarray, data: np.ndarray | bytes) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT, offsets.size - 1, buffers)


def from_texts(texts: Iterable[object]) -> pa.Array:
    encoded = [str(text).encode() for text in texts]
    return from_bytes(np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded))


def scalar(text: str) -> pa.Scalar:
    return from_texts([text])[0]


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), TEXT, pa.string_view())
