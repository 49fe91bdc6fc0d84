"""Random numbers addressed by counter, so that they do not depend on who draws them."""

from typing import Any

import numpy as np

from dmlsbm.compiler import kernel, subroutine


@kernel
def draw(stream: Any, counter: Any) -> Any:
    """The `counter`-th 64 bits of `stream` (SplitMix64). The result can name a new stream."""
    bits = np.uint64(stream) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@subroutine
def uniform(stream: Any, counter: Any) -> float:
    """A number strictly between 0 and 1."""
    return (np.int64(draw(stream, counter) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel
def noise(stream: int, start: int, stop: int, width: int) -> np.ndarray:
    """Rows `start` to `stop` of an endless matrix of mean 0 and variance 1; `width` is even."""
    values = np.empty((stop - start) * width, np.float32)
    scale = np.float32(np.sqrt(12) * 2.0**-32)
    for pair in range(values.size // 2):
        bits = draw(stream, start * (width // 2) + pair)
        values[2 * pair] = np.float32(np.int32(bits)) * scale
        values[2 * pair + 1] = np.float32(np.int32(bits >> np.uint64(32))) * scale
    return values.reshape(stop - start, width)


@kernel
def pair_uniforms(stream: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A number between 0 and 1 for each pair of nodes, the same in either order."""
    values = np.empty(rows.size, np.float32)
    for index in range(rows.size):
        low, high = min(rows[index], columns[index]), max(rows[index], columns[index])
        values[index] = uniform(draw(stream, low), high)
    return values


@kernel
def node_uniforms(stream: int, nodes: np.ndarray) -> np.ndarray:
    """A number between 0 and 1 for each node."""
    values = np.empty(nodes.size, np.float32)
    for index in range(nodes.size):
        values[index] = uniform(stream, nodes[index]) * (1 - 2.0**-23)
    return values
