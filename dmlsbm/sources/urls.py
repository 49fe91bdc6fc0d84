"""URLs as they may be shown."""

import os
import re
from typing import Any

_SECRETS = re.compile(r"(?<=://)(?:[^/\s]*:\S*|[^/\s]*)@|\?\S*")


def shown(text: Any) -> str:
    """A URL, or a message that quotes some, without the parts that can hold credentials."""
    text = os.fspath(text)
    return _SECRETS.sub("", text) if "://" in text else text
