"""How a text table is laid out, as far as its first lines show."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dmlsbm.errors import InputError
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables.columns import is_usual, names_columns

SEPARATORS = "\t;,| "  # where two fit equally well, the earlier is less likely to be in a name
COMMENT_MARKS = ("#", "%", "//")
MOST_TITLE_LINES = 20
_SPACED_DECIMAL = re.compile(r'(?:[^,"\s]+\s+){2,}-?\d+,\d+')  # as in: ana bo 0,5


@dataclass(frozen=True)
class Dialect:
    separator: str  # a space stands for any run of spaces and tabs
    width: int
    preamble: int  # lines before the first row of data
    header: tuple[str, ...] | None


def sniff(lines: Sequence[str], origin: str, options: ReadOptions) -> Dialect | None:
    """The layout of a file that starts with `lines`, or None if they hold no table."""
    stated = {"\\t": "\t", "tab": "\t", "space": " "}.get(
        options.separator or "", options.separator
    )
    if stated is not None and (len(stated) != 1 or not stated.isascii() or stated in '"\r\n'):
        raise InputError(f"separator (--separator) is one character, not {stated!r}.")
    filled = {at: line for at, line in enumerate(lines) if not is_empty(line)}
    if not (body := {at: line for at, line in filled.items() if not is_comment(line)}):
        return None
    plain = [line for line in body.values() if not line.startswith(COMMENT_MARKS)]
    separator, width = _separator(plain or list(body.values()), stated, options)
    if width < 2:
        raise InputError(
            f"{origin} has one column: it starts {next(iter(body.values()))[:80]!r}. An edge table "
            "needs a source and a target. Give the separator (--separator) if it is unusual."
        )

    rows = {at: split(line, separator) for at, line in body.items()}
    fitting = [at for at, row in rows.items() if len(row) == width]
    first, first_row = fitting[0], rows[fitting[0]]
    if options.header is not False:
        full = [at for at in fitting if all(rows[at])]
        latest = full[2] if len(full) > 2 else len(lines)  # few titles look like whole rows
        for at in [at for at in rows if at <= latest][:MOST_TITLE_LINES]:
            if len(rows[at]) >= width - 1 and names_columns(rows[at], options):
                others = [rows[other] for other in fitting if rows[other] != rows[at]]
                if options.header or not _resembles(rows[at], others):
                    return _with_header(rows[at], at, separator, width)
                if at == first and "0" not in map(_shape, first_row):
                    raise _header_unclear(first_row, origin)
        above = [line for at, line in filled.items() if at < first and is_comment(line)]
        for line in above[-1:]:  # as in SNAP's "# FromNodeId ToNodeId"
            row = split(line.lstrip("#%/ \t"), separator)
            if len(row) == width and names_columns(row, options):
                return Dialect(separator, width, first, tuple(row))

    later = [rows[at] for at in fitting[1:]]
    if options.header or (options.header is None and _is_header(first_row, later, origin)):
        return _with_header(first_row, first, separator, width)
    # Without a header nothing marks a line as a title, so only comments may be skipped.
    start = next(at for at in rows if at == first or not body[at].startswith(COMMENT_MARKS))
    return Dialect(separator, width, start, None)


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def is_empty(line: str) -> bool:
    return not line.strip(SEPARATORS + '"\r\n\x1a\xa0')


def is_comment(line: str) -> bool:
    """Whether `line` is surely a comment. One that starts "#tag" may be a row."""
    return re.match(r"\s*([#%]+|//)(\s|$)", line) is not None


def is_filler(line: str) -> bool:
    return is_empty(line) or is_comment(line)


def _separator(lines: Sequence[str], stated: str | None, options: ReadOptions) -> tuple[str, int]:
    fits = {}
    used, commas = set("".join(lines)), [line for line in lines if "," in line]
    for separator in stated or [mark for mark in SEPARATORS if mark in used] or ",":
        if (
            separator == ","
            and not stated
            and commas
            and all(map(_SPACED_DECIMAL.fullmatch, commas))
        ):
            continue
        rows = [split(line, separator) for line in lines]
        widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
        width, count = widths.most_common(1)[0] if widths else (1, 0)
        named = any(len(row) == width and names_columns(row, options) for row in rows[:20])
        # Titles and names have spaces, so spaces separate only where little else could.
        score = count * (0.6 if separator == " " else 1) + named * len(lines) * (separator != " ")
        fits[separator, width] = score
    return max(fits, key=lambda fit: fits[fit])


def _with_header(row: Sequence[str], at: int, separator: str, width: int) -> Dialect:
    # R leaves its column of row names without a name.
    names = ("", *row) if len(row) == width - 1 else tuple(row)
    return Dialect(separator, len(names), at + 1, names)


def _shape(cell: str) -> str:
    return "0" if re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell) else re.sub(r"\d+", "0", cell)


def _resembles(row: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Whether `row` has a number, or else all its cells recur, digits aside, as no header's do."""
    shapes = set(map(_shape, row))
    return "0" in shapes or shapes <= {_shape(cell) for other in others for cell in other}


def _is_header(row: Sequence[str], later: Sequence[Sequence[str]], origin: str) -> bool:
    """Whether a first row without usual names for the two ends is a header all the same."""
    if _resembles(row, later):
        return False
    columns = [set(map(_shape, column)) for column in zip(*later, strict=True)]
    recurs = [any(_shape(cell) in kinds for kinds in columns) for cell in row]
    if any(is_usual(cell) and not known for cell, known in zip(row, recurs, strict=True)):
        return True
    if {"0"} in columns and (len(later) > 2 or not any(recurs)):  # text above numbers
        return True
    if any(recurs):
        return False
    if len(later) > 2 and all(len(kinds) == 1 for kinds in columns):
        return True
    raise _header_unclear(row, origin)


def _header_unclear(row: Sequence[str], origin: str) -> InputError:
    return InputError(
        f"Cannot tell whether the first row of {origin}, {' | '.join(row)[:80]!r}, names the "
        "columns or is an edge. Set header=True (--header) or header=False (--no-header)."
    )
