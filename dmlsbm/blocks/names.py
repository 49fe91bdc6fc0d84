"""The names of nodes and layers: how they are held, and how users pick layers by them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from dmlsbm.errors import InputError
from dmlsbm.wording import first_few

if TYPE_CHECKING:
    import pyarrow as pa

# NumPy integers or objects, or Arrow text, which spares making a Python string of each name.
type Names = np.ndarray | pa.Array | pa.ChunkedArray


def as_numpy(names: Names) -> np.ndarray:
    return names if isinstance(names, np.ndarray) else np.array(names.to_pylist(), object)


def name_array(names: Iterable[Any] | None, count: int, what: str) -> np.ndarray:
    """`count` distinct names as integers or objects; by default 0, 1, 2, ..."""
    if names is None:
        return np.arange(count)
    listed = [name.item() if isinstance(name, np.number | np.str_) else name for name in names]
    if len(listed) != count:
        raise InputError(f"Got {len(listed)} {what} names for {count} {what}s. Give one each.")
    if len(set(listed)) != count:
        repeated = Counter(listed).most_common(1)[0][0]
        raise InputError(f"The {what} name {repeated!r} occurs twice. Names must be distinct.")
    whole = all(type(name) is int and abs(name) < 2**63 for name in listed)
    return np.fromiter(listed, np.int64 if whole else object, count)


def layer_positions(names: Sequence[Any], layers: Any) -> np.ndarray:
    """Where `layers` are among `names`: one layer, a list, a slice, a mask, or None for all.

    An integer is a position if it can be; all else is a name.

    >>> layer_positions([2020, 2021, 2022], [-1, 2020, "2021"])
    array([2, 0, 1])
    """
    count = len(names)
    by_name = {str(name): at for at, name in enumerate(names)}
    try:
        if layers is None or isinstance(layers, slice):
            return np.arange(count)[layers or slice(None)]
        is_lone = isinstance(layers, str | Integral) or str(layers) in by_name
        listed = [layers] if is_lone else list(layers)
    except TypeError as error:
        raise InputError(f"layers must be positions, names or a slice; got {layers!r}.") from error
    if any(isinstance(layer, bool | np.bool_) for layer in listed):
        if len(listed) != count:
            raise InputError(f"A mask of layers needs {count} values; got {len(listed)}.")
        return np.flatnonzero(np.array(listed))

    def position(layer: Any) -> int:
        if isinstance(layer, Integral) and -count <= int(layer) < count:
            return int(layer) % count
        if str(layer) not in by_name:
            raise InputError(
                f"There is no layer {layer!r}. The {count:,} layers are "
                f"{first_few(map(repr, names), 8)}."
            )
        return by_name[str(layer)]

    return np.array([position(layer) for layer in listed], int)
