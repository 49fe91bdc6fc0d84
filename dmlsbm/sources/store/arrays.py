"""One-dimensional Zarr arrays whose every chunk has a checksum.

Chunks are coded here, since through `zarr.Array` a missing one reads as zeros, and each array costs
about as much to open as a block does to decode.
"""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypedDict

import numpy as np
import xxhash
from numcodecs import blosc

from dmlsbm.errors import StoreError
from dmlsbm.kernels import vlen
from dmlsbm.sources import arrow
from dmlsbm.sources.store.location import Bytes, Location

TEXT = "string"
_CHUNK_ITEMS = 2**26  # Blosc takes under 2 GB
_CHUNK_TEXTS = 2**17
_LEVEL = 5

blosc.use_threads = False  # as Zarr sets it: blocks are already coded side by side


class Array(TypedDict):
    """An array's record in the manifest."""

    path: str
    dtype: str
    length: int
    checksums: list[str]  # one a chunk


def checksum(data: Bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def compress(values: Bytes) -> bytes:
    # Bit shuffle saves a tenth of the space and doubles the time to decode.
    return blosc.compress(values, b"lz4", _LEVEL, blosc.SHUFFLE)


def decompress(chunk: Bytes, dtype: Any) -> np.ndarray:
    size = int.from_bytes(bytes(chunk[4:8]), "little")  # from Blosc's header
    return blosc.decompress(chunk, np.empty(size, np.uint8)).view(dtype)


def damaged(location: Location, key: str, fault: str) -> StoreError:
    return StoreError(
        f"The store {location} is damaged: chunk {key} {fault}. Restore that file, or convert the "
        "input again. If the store was overwritten since it was opened, just open it again."
    )


def verified(location: Location, key: str, chunk: Bytes | None, expected: str) -> Bytes:
    if chunk is None:
        raise damaged(location, key, "is missing")
    if checksum(chunk) != expected:
        raise damaged(location, key, "does not match its checksum")
    return chunk


def write_array(location: Location, path: str, values: Any) -> Array:
    """Write a non-empty NumPy array of numbers, or an Arrow array of text."""
    dtype = values.dtype.name if isinstance(values, np.ndarray) else TEXT
    n_chunks = -(-len(values) // (_CHUNK_TEXTS if dtype == TEXT else _CHUNK_ITEMS))
    size = -(-len(values) // n_chunks)
    grid = {"name": "regular", "configuration": {"chunk_shape": [size]}}
    metadata = {**_metadata(dtype), "shape": [len(values)], "chunk_grid": grid}
    location.write(f"{path}/zarr.json", json.dumps(metadata).encode())
    checksums = []
    for number in range(n_chunks):
        chunk = _encode(values[number * size : (number + 1) * size], size)
        location.write(f"{path}/c.{number}", chunk)
        checksums.append(checksum(chunk))
    return Array(path=path, dtype=dtype, length=len(values), checksums=checksums)


def read_chunks(location: Location, arrays: Sequence[Array]) -> Iterator[Any]:
    """The chunks of all `arrays` in order, fetched together and decoded one by one."""
    keys = [f"{array['path']}/c.{n}" for array in arrays for n in range(len(array["checksums"]))]
    chunks = zip(keys, location.read_many(keys), strict=True)
    for array in arrays:
        left = array["length"]
        for expected, (key, chunk) in zip(array["checksums"], chunks, strict=False):
            values = _decode(verified(location, key, chunk, expected), array["dtype"])[:left]
            left -= len(values)
            yield values


def read_arrays(location: Location, arrays: Sequence[Array]) -> list[np.ndarray]:
    chunks = read_chunks(location, arrays)
    parts = [list(islice(chunks, len(array["checksums"]))) for array in arrays]
    return [part[0] if len(part) == 1 else np.concatenate(part) for part in parts]


def _encode(values: Any, size: int) -> bytes:
    """A chunk of `size` items, since Zarr's last chunk is as long as the others."""
    if not isinstance(values, np.ndarray):
        return compress(vlen.join_texts(*arrow.to_bytes(values), size))
    padding = size - values.size
    return compress(np.pad(values, (0, padding)) if padding else np.ascontiguousarray(values))


def _decode(chunk: Bytes, dtype: str) -> Any:
    if dtype == TEXT:
        return arrow.from_bytes(*vlen.split_texts(decompress(chunk, np.uint8)))
    return decompress(chunk, dtype)


@cache
def _metadata(dtype: str) -> dict[str, Any]:
    """What Zarr writes for an array of this type, coded as `compress` does it."""
    import zarr
    from zarr.codecs import BloscCodec

    files: dict[str, Any] = {}
    zarr.create_array(
        files,
        shape=(1,),
        dtype=str if dtype == TEXT else dtype,
        compressors=BloscCodec(cname="lz4", clevel=_LEVEL, shuffle="shuffle"),
        chunk_key_encoding={"name": "default", "separator": "."},
        zarr_format=3,
    )
    return json.loads(files["zarr.json"].to_bytes())
