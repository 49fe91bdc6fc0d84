"""Counts, lists and lengths of time in messages, and NumPy's values in JSON."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any

_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


def counted(count: int, things: str) -> str:
    """
    >>> counted(1200, "row{} merged")
    '1,200 rows merged'
    """
    return f"{count:,} {things.format('' if count == 1 else 's')}"


def first_few(items: Iterable[Any], most: int = 12) -> str:
    """
    >>> first_few(range(100), 3)
    '0, 1, 2, ...'
    """
    texts = [str(item) for item in islice(items, most + 1)]
    return ", ".join(texts[:most] + ["..."] * (len(texts) > most))


def bin_length(every: str) -> str:
    """
    >>> bin_length("1209600s"), bin_length("1mo"), bin_length("0.5s"), bin_length("3600")
    ('2 weeks', '1 month', '0.5s', '3600')
    """
    if every.endswith("mo"):
        return counted(int(every[:-2]), "month{}")
    if not (every.endswith("s") and every[:-1].isdecimal()):
        return every
    seconds = int(every[:-1])
    unit = next(unit for unit, size in _SECONDS.items() if seconds % size == 0)
    return counted(seconds // _SECONDS[unit], unit + "{}")


def to_json(value: Any) -> str:
    import numpy as np

    return json.dumps(value, default=lambda other: np.asarray(other).tolist())
