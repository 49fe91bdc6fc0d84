"""Node names in a store: NumPy integers, or Arrow text, as millions of `str` would fill memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from dmlsbm.blocks.contents import MAX_NODES
from dmlsbm.blocks.names import Names
from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.store import arrays
from dmlsbm.sources.store.location import Location
from dmlsbm.sources.store.manifest import Segment

_NAMES_HASHED_AT_ONCE = 2**20

type NameSource = Names | Callable[[], Names]


def name_arrays(segments: Sequence[Segment]) -> list[arrays.Array]:
    return [segment["nodes"] for segment in segments if segment["nodes"]]


def read_names(location: Location, records: Sequence[arrays.Array]) -> Names:
    """Integers if all the names are, else text."""
    chunks = arrays.read_chunks(location, records)
    if _any_text(records):
        return pa.chunked_array(map(_as_text, chunks))
    return np.concatenate([np.empty(0, np.int64), *chunks])


def storable(source: NameSource) -> Names:
    """Unless all the names are integers, they become text."""
    names = source() if callable(source) else source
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


def match(
    source: NameSource, location: Location, records: Sequence[arrays.Array]
) -> tuple[np.ndarray, Names]:
    """Each name's number among those stored, or after them if it is new; and the new names."""
    import pyarrow.compute as pc

    names = storable(source)
    integers = isinstance(names, np.ndarray) and not _any_text(records)
    as_arrow = arrow.from_numpy if integers else _as_text
    wanted, numbers, n_known = as_arrow(names), np.full(len(names), -1, np.int32), 0
    for known in _in_batches(map(as_arrow, arrays.read_chunks(location, records))):
        places = pc.index_in(wanted, known)
        numbers[arrow.to_numpy(places.is_valid())] = n_known + arrow.to_numpy(places.drop_null())
        n_known += len(known)
    new = numbers < 0
    if (n_nodes := n_known + int(new.sum())) > MAX_NODES:
        raise InputError(f"A network has at most {MAX_NODES:,} nodes; this makes {n_nodes:,}.")
    numbers[new] = np.arange(n_known, n_nodes)
    new_names = names[new] if isinstance(names, np.ndarray) else names.filter(arrow.from_numpy(new))
    return numbers.view(np.uint32), new_names


def _in_batches(chunks: Iterable[pa.Array]) -> Iterator[pa.ChunkedArray]:
    """Few enough names at a time for a hash table of them to be small."""
    batch: list[pa.Array] = []
    for chunk in chunks:
        if sum(map(len, batch)) >= _NAMES_HASHED_AT_ONCE:
            yield pa.chunked_array(batch)
            batch = []
        batch.append(chunk)
    yield pa.chunked_array(batch)


def _any_text(records: Sequence[arrays.Array]) -> bool:
    return any(record["dtype"] == arrays.TEXT for record in records)


def _as_text(names: Names) -> pa.Array | pa.ChunkedArray:
    return (arrow.from_numpy(names) if isinstance(names, np.ndarray) else names).cast(arrow.TEXT)
