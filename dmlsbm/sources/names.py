"""The order of nodes and of layers, which depends on their names alone."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.sources import arrow

_MOST_DATES = 100_000  # dates are parsed one by one; more names than this are not layers
_DAYS = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m %d", "%Y %m", "%m %Y")
_NAMED_MONTHS = ("%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%b %y", "%b")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def name_order(names: pa.Array | pa.ChunkedArray | Iterable[Any]) -> np.ndarray:
    """The positions of distinct `names` in order: numbers and dates by value, others as text.

    >>> name_order(["week10", "week2"]).tolist()
    [1, 0]
    """
    texts = _as_text(names)
    order = value_order(texts)
    return _text_order(texts) if order is None else order


def name_values(names: pa.Array | pa.ChunkedArray | Iterable[Any]) -> np.ndarray | None:
    """Their values if the names are all numbers, all dates, or alike but for a number."""
    texts = _as_text(names)
    readings = (parse(texts) for parse in (_numbers, _numbered, _dates) if len(texts))
    return next((values for values in readings if values is not None), None)


def value_order(names: pa.Array | pa.ChunkedArray | Iterable[Any]) -> np.ndarray | None:
    """Their order by `name_values`, if they have any."""
    texts = _as_text(names)
    if (values := name_values(texts)) is None:
        return None
    order = np.argsort(values)
    if (np.diff(values[order]) == 0).any():  # such as 7 and 007
        order = _text_order(texts)
        order = order[np.argsort(values[order], kind="stable")]
    return order


def _as_text(names: pa.Array | pa.ChunkedArray | Iterable[Any]) -> pa.Array:
    if isinstance(names, pa.Array | pa.ChunkedArray):
        return arrow.whole(names.cast(arrow.TEXT))
    return arrow.from_texts(names)


def _text_order(texts: pa.Array) -> np.ndarray:
    return arrow.to_numpy(pc.sort_indices(texts)).astype(np.int64)


def _numbers(texts: pa.Array) -> np.ndarray | None:
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            texts[:100].cast(kind)  # a cast that fails is slow, since it still tries every name
            values = arrow.to_numpy(texts.cast(kind))
            return values if np.isfinite(values).all() else None
    return None


def _numbered(texts: pa.Array) -> np.ndarray | None:
    if not (parts := re.fullmatch(r"(\D*)\d+(\D*)", texts[0].as_py())):
        return None
    before, after = parts.groups()
    if not (pc.all(pc.starts_with(texts, before)).as_py()):
        return None
    if not (pc.all(pc.ends_with(texts, after)).as_py()):
        return None
    return _numbers(pc.utf8_slice_codeunits(texts, len(before), -len(after) or None))


def _dates(texts: pa.Array) -> np.ndarray | None:
    if len(texts) > _MOST_DATES:
        return None
    names = texts.to_pylist()
    with suppress(ValueError):
        return _seconds(map(datetime.fromisoformat, names))
    readings = []
    for day in (*_DAYS, *_NAMED_MONTHS):
        for clock in _CLOCKS:
            with suppress(ValueError):
                readings.append(
                    _seconds(datetime.strptime(_plain(name), day + clock) for name in names)
                )
    # Where day and month cannot be told apart, an order is known only if both readings give it.
    agree = all(np.array_equal(readings[0].argsort(), other.argsort()) for other in readings)
    return readings[0] if readings and agree else None


def _plain(date: str) -> str:
    return re.sub(r"[-/.,_ ]+", " ", re.sub(r"(?i)\b([a-z]{3})[a-z]{1,6}\b", r"\1", date))


def _seconds(moments: Iterable[datetime]) -> np.ndarray:
    return np.array([at.replace(tzinfo=at.tzinfo or UTC).timestamp() for at in moments])
