"""URLs as they may be shown."""

import os
import re
from typing import Any

_LOGIN = re.compile(r"(?<=://)(?:[^/\s]*:\S*|[^/\s]*)@")  # a key may hold slashes
_QUERY = re.compile(r"(://[^\n?]*)\?[^\s'\"]*")


def shown(text: Any) -> str:
    """A path, a URL, or a message that quotes some, without the parts that can hold credentials.

    >>> shown("Cannot reach https://me:key@host/a.csv?token=1 today")
    'Cannot reach https://host/a.csv today'
    """
    return _QUERY.sub(r"\1", _LOGIN.sub("", os.fspath(text)))
