"""Node names in a store: NumPy integers, or Arrow text, as millions of `str` would fill memory."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dmlsbm.blocks.contents import Contents, Names
from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.store import arrays
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.manifest import Segment

_NAMES_HASHED_AT_ONCE = 2**21


def name_arrays(segments: Sequence[Segment]) -> list[arrays.Array]:
    return [segment["nodes"] for segment in segments if segment["nodes"]]


def read_names(location: Location, records: Sequence[arrays.Array]) -> Names:
    """Integers if all the names are, else text."""
    chunks = arrays.read_chunks(location, records)
    if any(record["dtype"] == arrays.TEXT for record in records):
        return pa.chunked_array(map(_as_text, chunks))
    return np.concatenate([np.empty(0, np.int64), *chunks])


def names_of(contents: Contents) -> Names:
    """The names to store. Unless all are integers, they become text."""
    names = contents.compact_names()
    if not isinstance(names, np.ndarray):
        return names
    if names.dtype.kind == "i":
        return names.astype(np.int64, copy=False)
    return arrow.from_texts(distinct_texts(names, "node"))


def distinct_texts(names: Iterable[Any], what: str) -> list[str]:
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
    import pyarrow.compute as pc

    both_numbers = isinstance(names, np.ndarray) and isinstance(known, np.ndarray)
    wanted, present = map(arrow.from_numpy if both_numbers else _as_text, (names, known))
    numbers = np.full(len(names), -1, np.int32)
    for first in range(0, len(names), _NAMES_HASHED_AT_ONCE):
        places = pc.index_in(present, wanted[first : first + _NAMES_HASHED_AT_ONCE])
        found = np.flatnonzero(arrow.to_numpy(places.is_valid()))
        numbers[first + arrow.to_numpy(places.drop_null())] = found
    new = numbers < 0
    numbers[new] = np.arange(len(known), len(known) + np.count_nonzero(new))
    new_names = names[new] if isinstance(names, np.ndarray) else names.filter(arrow.from_numpy(new))
    return numbers.view(np.uint32), new_names


def _as_text(names: Names) -> pa.Array | pa.ChunkedArray:
    return (arrow.from_numpy(names) if isinstance(names, np.ndarray) else names).cast(arrow.TEXT)
