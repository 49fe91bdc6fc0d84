"""Counts and lists in messages, and NumPy's values in JSON."""

import json
from collections.abc import Iterable
from itertools import islice
from typing import Any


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


def to_json(value: Any) -> str:
    import numpy as np

    return json.dumps(value, default=lambda other: np.asarray(other).tolist())
