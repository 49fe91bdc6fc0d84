"""Numbers as people write them."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.sources import arrow
from dmlsbm.sources.tables.parts import BadValue

_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # about 1, or about 1000
_GROUPING = "'\u2019 \u00a0\u202f"


def decimal_mark(cells: Iterable[object], separator: str | None) -> str | None:
    """The decimal mark that a sample of numbers shows, or None if it could be either."""
    marks, doubtful = set(), set()
    for cell in cells:
        if not isinstance(cell, str) or not (found := re.findall("[.,]", cell)):
            continue
        if _EITHER_MARK.fullmatch(cell):
            doubtful.add(found[0])
        else:  # the last mark is the decimal one, unless it repeats
            marks.add(found[-1] if found.count(found[-1]) == 1 else _other(found[-1]))
    if marks:
        return marks.pop() if len(marks) == 1 else None
    # Semicolons are what spreadsheets use where the comma is the decimal mark.
    return None if "," in doubtful or separator == ";" else "."


def parse_weights(column: pa.Array, decimal: str | None) -> np.ndarray:
    weights = parse_numbers(column, decimal, "weight")
    if not (finite := np.isfinite(weights)).all():
        raise BadValue(
            finite.argmin(),
            f"has the weight {weights[finite.argmin()]}. Replace it with a finite number, or 0 "
            "for no tie.",
        )
    return weights


def parse_numbers(column: pa.Array, decimal: str | None, role: str) -> np.ndarray:
    """The column as floats. Without a `decimal` mark, each cell must show its own."""
    if not arrow.is_text(column.type):
        return np.array(arrow.to_numpy(column.cast(pa.float64(), safe=False)))
    if decimal == "." or not pc.any(pc.match_substring(column, ".")).as_py():
        with suppress(pa.ArrowInvalid):
            column[:100].cast(pa.float64())  # a cast that fails is slow
            return np.array(arrow.to_numpy(column.cast(pa.float64())))

    coded = column.dictionary_encode()
    codes = arrow.to_numpy(coded.indices)
    values = np.empty(len(coded.dictionary))
    for code, cell in enumerate(coded.dictionary.to_pylist()):
        try:
            values[code] = _number(cell.strip().replace("\u2212", "-"), decimal)
        except ValueError as error:
            raise BadValue((codes == code).argmax(), f"has the {role} {cell!r}, {error}") from None
    return values[codes]


def _number(cell: str, decimal: str | None) -> float:
    if decimal is None and (doubtful := _EITHER_MARK.fullmatch(cell)):
        raise ValueError(
            f"in which {doubtful[1]!r} could mark decimals or thousands. Set decimal (--decimal) "
            "to '.' or ','."
        )
    mark = decimal or decimal_mark([cell], None) or "."
    grouping = f"[{_other(mark)}{_GROUPING}]"
    if grouped := re.match(rf"[-+]?[1-9]\d{{0,2}}({grouping}\d{{3}})+(?!\d)", cell):
        cell = re.sub(grouping, "", grouped[0]) + cell[grouped.end() :]
    with suppress(ValueError):
        if _other(mark) not in cell and "_" not in cell:
            return float(cell.replace(",", "."))
    raise ValueError(f"which is not a number with {mark!r} as its decimal mark. Correct it.")


def _other(mark: str) -> str:
    return "," if mark == "." else "."
