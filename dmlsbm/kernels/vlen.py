"""Between Arrow's texts and Zarr's `vlen-utf8`: a count, then each text after its length.

numcodecs would make a Python string of every name, each time that a store is read or appended to.
"""

import numpy as np

from dmlsbm.compiler import kernel


@kernel
def join_texts(offsets: np.ndarray, data: np.ndarray, count: int) -> np.ndarray:
    """A chunk of `count` texts, of which those that `offsets` lacks are empty."""
    chunk = np.zeros(4 + 4 * count + offsets[-1] - offsets[0], np.uint8)
    for byte in range(4):
        chunk[byte] = count >> 8 * byte
    at = 4
    for text in range(offsets.size - 1):
        first, size = offsets[text], offsets[text + 1] - offsets[text]
        for byte in range(4):
            chunk[at + byte] = size >> 8 * byte
        for byte in range(size):
            chunk[at + 4 + byte] = data[first + byte]
        at += 4 + size
    return chunk


@kernel
def split_texts(chunk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and bytes of a chunk's texts, as far as they lie inside it."""
    offsets, data = np.zeros(chunk.size // 4 + 1, np.int64), np.empty(chunk.size, np.uint8)
    at, count = 4, 0
    while at + 4 <= chunk.size:
        size = 0
        for byte in range(4):
            size |= np.int64(chunk[at + byte]) << 8 * byte  # type: ignore[assignment]
        if at + 4 + size > chunk.size:
            break
        for byte in range(size):
            data[offsets[count] + byte] = chunk[at + 4 + byte]
        offsets[count + 1] = offsets[count] + size
        at, count = at + 4 + size, count + 1
    return offsets[: count + 1].copy(), data[: offsets[count]].copy()
