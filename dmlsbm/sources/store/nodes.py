"""Node names in a store. They stay in Arrow's buffers, as millions of `str` would fill memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.sources.store import arrays
from dmlsbm.sources.store.arrays import TEXT, Array
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.manifest import Segment

_NAMES_HASHED_AT_ONCE = 2**21

Names = Any  # a NumPy array of integers, or an Arrow array of text


def name_arrays(segments: Sequence[Segment]) -> list[Array]:
    return [segment["nodes"] for segment in segments if segment["nodes"]]


def read_names(location: Location, records: Sequence[Array]) -> np.ndarray:
    """Integers if all the names are, else objects."""
    chunks = list(arrays.read_chunks(location, records))
    if any(record["dtype"] == TEXT for record in records):
        chunks = [c if c.dtype == object else c.astype(str).astype(object) for c in chunks]
    return np.concatenate(chunks)


def read_compactly(location: Location, records: Sequence[Array]) -> Names:
    if all(record["dtype"] != TEXT for record in records):
        return read_names(location, records)
    import pyarrow as pa

    return pa.chunked_array(map(_as_text, arrays.read_chunks(location, records)))


def names_of(contents: Contents) -> Names:
    """The names to store: any that are neither all integers nor text become text."""
    names = contents.node_names()
    if names.dtype.kind == "i":
        return names.astype(np.int64, copy=False)
    if any(type(name) is not str for name in names):
        names = np.array(distinct_texts(names, "node"), object)
    try:
        return _as_text(names)
    except UnicodeError as error:
        raise InputError(f"A node's name is not valid Unicode ({error}). Rename it.") from error


def distinct_texts(names: Any, what: str) -> list[str]:
    first: dict[str, Any] = {}
    for name in names:
        if (other := first.setdefault(str(name), name)) is not name:
            raise InputError(
                f"The {what}s {other!r} and {name!r} would have the same name in a store. "
                "Rename one."
            )
    return list(first)


def match(names: Names, known: Names) -> tuple[np.ndarray, Names]:
    """Each name's number among `known`, or after them if it is new; and the new names."""
    import pyarrow as pa
    import pyarrow.compute as pc

    both_numbers = isinstance(names, np.ndarray) and isinstance(known, np.ndarray)
    wanted, known = map(pa.array if both_numbers else _as_text, (names, known))
    numbers = np.full(len(names), -1, np.int32)
    for first in range(0, len(names), _NAMES_HASHED_AT_ONCE):
        places = pc.index_in(known, wanted[first : first + _NAMES_HASHED_AT_ONCE])
        numbers[first + np.asarray(places.drop_null())] = np.flatnonzero(places.is_valid())
    new = np.flatnonzero(numbers < 0)
    numbers[new] = np.arange(len(known), len(known) + new.size)
    return numbers.view(np.uint32), names.take(new)


def _as_text(names: Any) -> Any:
    import pyarrow as pa

    return (pa.array(names) if isinstance(names, np.ndarray) else names).cast(pa.large_string())
