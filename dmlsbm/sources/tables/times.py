"""Timestamps, and the bins that make layers of them. Times are microseconds from 1970, in UTC."""

import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables.parts import BadValue, Part
from dmlsbm.sources.tables.values import parse_numbers

_SECOND = 10**6
_DAY = 86_400 * _SECOND
_EARLIEST = 10**8 * _SECOND  # 1973
_LATEST = 10**11 * _SECOND  # the year 5138; today's milliseconds, read as seconds, are past it
_TIME_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_LENGTHS = {
    "ms|millisecond": _SECOND // 1000,
    "s|sec|second": _SECOND,
    "m|min|minute": 60 * _SECOND,
    "h|hr|hour": 3600 * _SECOND,
    "d|day": _DAY,
    "w|wk|week": 7 * _DAY,
}
_MONTHS = {"mo|month": 1, "q|quarter": 3, "y|yr|year": 12}
_DAY_AND_MONTH = r"^(?P<first>\d\d?)[-/.] ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)"
_SHOWS_A_YEAR = r"\d{4}|^\d\d?[-/. ]+\w+[-/. ]+\d\d\b"
_NUMBER = r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?"
_WHICH_FIRST = (
    "and the dates do not show whether the day or the month comes first. Set day_first=True "
    "(--day-first) or day_first=False (--month-first)."
)


@dataclass(frozen=True)
class Clock:
    """How times are read and binned."""

    step: int  # microseconds, or months if `monthly`
    monthly: bool
    dated: bool  # whether bins are named by date, and not by seconds
    unit: float  # microseconds in a bare number
    day_first: bool | None
    decimal: str | None
    expects_dates: bool  # so that small numbers are days or 20240131, and not seconds
    origin: int = 0

    @classmethod
    def of(cls, options: ReadOptions, column: str | int, decimal: str | None) -> Clock:
        if options.time_unit not in _TIME_UNITS:
            raise InputError(f"time_unit (--time-unit) is one of {', '.join(_TIME_UNITS)}.")
        step, monthly, dated = _parse_every(options.every)
        unit, expects_dates = (
            _TIME_UNITS[options.time_unit],
            dated and "date" in str(column).lower(),
        )
        clock = cls(step, monthly, dated, unit, options.day_first, decimal, expects_dates)
        if options.start is None:
            return clock
        try:
            origin = int(clock.times(arrow.from_texts([options.start]))[0])
        except BadValue as fault:
            raise InputError(f"start (--start) {fault.problem}") from None
        if clock.monthly and _moments(origin) != _moments(origin).astype("M8[M]"):
            raise InputError("Months start on their first day, at 00:00. Change start (--start).")
        return replace(clock, origin=origin)

    def notes(self) -> dict[str, Any]:
        """`every` and `start`, the same for all settings that make the same layers."""
        if self.monthly:
            month = _moments(self.origin).astype("M8[M]").astype(np.int64) % self.step
            return {"every": f"{self.step}mo", "start": str(np.datetime64(int(month), "M"))}
        every = _seconds(self.step) + "s" * self.dated
        return {"every": every, "start": self.names(np.array([self.origin % self.step]))[0]}

    def bins(self, times: np.ndarray) -> np.ndarray:
        """The start of each time's bin."""
        if not self.monthly:
            return (times - self.origin) // self.step * self.step + self.origin
        months = _moments(times).astype("M8[M]")
        past = (months - _moments(self.origin).astype("M8[M]")).astype(np.int64) % self.step
        return (months - past.astype("m8[M]")).astype("M8[us]").astype(np.int64)

    def names(self, starts: np.ndarray) -> list[str]:
        if not self.dated:
            return [_seconds(start) for start in starts.tolist()]
        grain = np.gcd(self.step, self.origin)
        unit = "D" if grain % _DAY == 0 else "s" if grain % _SECOND == 0 else "us"
        return (
            _moments(starts).astype("M8[M]" if self.monthly else f"M8[{unit}]").astype(str).tolist()
        )

    def check_spread(self, layers: Sequence[str], sample: Iterable[Any]) -> None:
        """Refuse a spreadsheet's day numbers, which as seconds all fall on the first day."""
        cells = list(map(str, sample))
        serials = cells and all(re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", cell) for cell in cells)
        if serials and self.dated and len(layers) == 1 and (self.monthly or self.step >= _DAY):
            raise InputError(
                f"Times such as {min(cells)} look like a spreadsheet's day numbers, but bare "
                "numbers are seconds. Format them as dates, or give every (--every) as a bare "
                "number."
            )

    def times(self, column: pa.Array) -> np.ndarray:
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return _microseconds(column)
        if arrow.is_text(column.type) and not re.fullmatch(_NUMBER, column[0].as_py()):
            return self._dates(column)
        if pa.types.is_temporal(column.type):
            raise BadValue(0, f"has a time of type {column.type}. Give dates, or seconds.")
        numbers = parse_numbers(column, self.decimal, "time")
        if not (near := np.abs(numbers * self.unit) < _LATEST).all():
            raise BadValue(
                near.argmin(),
                f"has the time {numbers[near.argmin()]:.0f}, which is thousands of years away. "
                "Bare numbers are seconds, unless time_unit (--time-unit) is ms, us or ns.",
            )
        if self.expects_dates and (early := abs(numbers * self.unit) < _EARLIEST).any():
            raise BadValue(
                early.argmax(),
                f"has the date {numbers[early.argmax()]:.0f}, but bare numbers are seconds. Write "
                "dates like 2024-01-31, or give every (--every) as a bare number.",
            )
        return np.rint(numbers * self.unit).astype(np.int64)

    def _dates(self, column: pa.Array) -> np.ndarray:
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                column[:100].cast(pa.timestamp("us", zone))  # a cast that fails is slow
                return _microseconds(column.cast(pa.timestamp("us", zone)))
        import pandas as pd

        coded = column.dictionary_encode()
        codes, texts = arrow.to_numpy(coded.indices), pc.utf8_trim_whitespace(coded.dictionary)

        def refuse(faulty: np.ndarray, problem: str) -> None:
            if faulty.any():
                row = int(faulty[codes].argmax())
                raise BadValue(row, f"has the time {column[row].as_py()!r}, {problem}")

        if self.day_first is None:
            refuse(_matches(texts, _DAY_AND_MONTH), _WHICH_FIRST)
        unreadable = "which is not a date. Write it like 2024-01-31 14:30:00."
        refuse(~_matches(texts, _SHOWS_A_YEAR), unreadable)
        with warnings.catch_warnings(action="ignore"):
            dates = pd.to_datetime(
                _year_first(texts, self.day_first).to_pandas(),
                errors="coerce",
                format="mixed",
                utc=True,
            )
        refuse(dates.isna().to_numpy(), unreadable)
        return _microseconds(pa.array(dates))[codes]


def leaves_order_open(sample: Iterable[Any]) -> bool:
    """Whether these times are written like 01/02/2024."""
    return any(isinstance(cell, str) and re.match(_DAY_AND_MONTH, cell) for cell in sample)


def days_seen(parts: Sequence[Part]) -> set[str]:
    """Which of the "first" and "second" numbers of a date is ever too large for a month."""
    seen = set()
    for batch in (batch for part in parts for batch in part.batches()):
        dates = arrow.whole(pc.extract_regex(batch["time"].cast(arrow.TEXT), _DAY_AND_MONTH))
        first, second, years = (
            arrow.to_numpy(field.cast(pa.int64())) for field in dates.drop_null().flatten()
        )
        # 24/01/15 could start with its year, unless the number is too large for that reading.
        if ((first > 12) & (years > 31)).any():
            seen.add("first")
        if (second > 12).any():
            seen.add("second")
        if seen:
            break
    return seen


def _year_first(texts: pa.Array, day_first: bool | None) -> pa.Array:
    start = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?"
    month_and_day = r"\2-\1" if day_first else r"\1-\2"
    for year, century in ((r"(\d{4})", ""), (r"([7-9]\d)\b", "19"), (r"([0-6]\d)\b", "20")):
        texts = pc.replace_substring_regex(texts, start + year, rf"{century}\3-{month_and_day}")
    return texts


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return arrow.to_numpy(pc.match_substring_regex(texts, pattern))


def _microseconds(moments: pa.Array) -> np.ndarray:
    zone = getattr(moments.type, "tz", None)
    return arrow.to_numpy(moments.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()))


def _moments(times: Any) -> np.ndarray:
    return np.asarray(times).astype("M8[us]")


def _seconds(microseconds: int) -> str:
    return f"{(Decimal(microseconds) / _SECOND).normalize():f}"


def _parse_every(every: Any) -> tuple[int, bool, bool]:
    """The step, whether it counts months, and whether it was given with a unit."""
    text = f"{every.total_seconds():f}s" if isinstance(every, timedelta) else str(every).strip()
    parts = re.fullmatch(r"(\d*\.?\d+)? *([a-zA-Z]*)", text)
    if text and parts and parts[2] not in ("M", "MS"):  # which pandas takes for months
        count, unit = Decimal(parts[1] or 1), parts[2].lower() or "s"
        for spellings, size in (*_LENGTHS.items(), *_MONTHS.items()):
            step = count * size
            if re.fullmatch(f"({spellings})s?", unit) and 0 < step < _LATEST and step % 1 == 0:
                return int(step), spellings in _MONTHS, bool(parts[2])
    raise InputError(
        f"Cannot read every={every!r}. Give seconds, or a length such as 30min, 1h, 1d, 2w, 1mo "
        "or 1y."
    )
