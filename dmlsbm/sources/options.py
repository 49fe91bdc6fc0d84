"""What a user can say about an input."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import date, timedelta
from difflib import get_close_matches
from os import PathLike
from typing import Any

from dmlsbm.errors import InputError

# A name, or a position from 1. None looks for a usual name; False or "none" does without.
Column = str | int | None


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `dmlsbm.read`, which describes them. None means not stated."""

    source: Column = None
    target: Column = None
    layer: Column = None
    weight: Column = None
    time: Column = None
    every: str | float | timedelta | None = None
    start: str | float | date | None = None
    time_unit: str = "s"
    day_first: bool | None = None
    directed: bool | None = None
    bipartite: bool = False
    mirrored: bool | None = None
    node_list: str | PathLike[str] | Iterable[Any] | None = None
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    scratch: str | PathLike[str] | None = None
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> ReadOptions:
        known = [option.name for option in fields(cls)]
        for name in keywords.keys() - known:
            near = [own for own in known if own.startswith(name)] or get_close_matches(name, known)
            fix = f"Did you mean {near[0]!r}?" if near else "See help(dmlsbm.read)."
            raise TypeError(f"There is no keyword {name!r} for reading. {fix}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        for role in ("layer", "weight", "time"):
            if getattr(self, role) == "none":  # False, as a command line can say it
                object.__setattr__(self, role, False)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal (--decimal) is '.' or ',', not {self.decimal!r}.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding!r}. Give one such as cp1252 or utf-16."
            ) from None

    def stated(self, besides: Collection[str]) -> list[str]:
        """The names of the other options that differ from their defaults."""
        others = [option for option in fields(self) if option.name not in besides]
        values = {option: getattr(self, option.name) for option in others}
        return [
            option.name
            for option, value in values.items()
            if value is not None and (option.default is None or value != option.default)
        ]
