"""Spreadsheets, turned into text so that they are read by the same rules."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from dmlsbm.errors import InputError
from dmlsbm.sources.files import File
from dmlsbm.sources.options import ReadOptions


class _Saved:
    """Just enough of a file system to open one sheet's text."""

    def __init__(self, text: bytes) -> None:
        self._text = text

    def open(self, *_: Any, **__: Any) -> io.BytesIO:
        return io.BytesIO(self._text)


def text_options(options: ReadOptions) -> ReadOptions:
    """How to read what `sheets` returns."""
    return replace(options, encoding="utf-8", separator="\t")


def sheets(file: File, options: ReadOptions, most_rows: int | None = None) -> dict[str, File]:
    """A workbook's visible sheets that are not empty, each as tab-separated text."""
    found = {}
    with _workbook(file) as workbook:
        if options.sheet is None:
            chosen = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        elif options.sheet in workbook.sheetnames:
            chosen = [workbook[options.sheet]]
        else:
            names = ", ".join(map(repr, workbook.sheetnames))
            raise InputError(f"{file.origin} has no sheet {options.sheet!r}. Choose from {names}.")
        for sheet in chosen:
            sheet.reset_dimensions()  # what a file declares may be wrong, or enormous
            if text := _as_text(islice(sheet.values, most_rows)):
                origin = f"sheet {sheet.title!r} of {file.origin}"
                found[sheet.title] = File(origin, _Saved(text), "", len(text))
    return found


@contextmanager
def _workbook(file: File) -> Iterator[Any]:
    try:
        import openpyxl
    except ImportError:
        raise InputError(
            f"Reading {file.origin} needs openpyxl. Install dmlsbm[formats], or save it as CSV."
        ) from None
    with file.open() as stream:
        yield openpyxl.load_workbook(stream, read_only=True, data_only=True)


def _as_text(values: Iterable[tuple[Any, ...]]) -> bytes:
    rows = [row for row in values if any(cell is not None for cell in row)]
    used = sorted({at for row in rows for at, cell in enumerate(row) if cell is not None})
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        [_cell(row[at]) if at < len(row) else "" for at in used] for row in rows
    )
    return text.getvalue().encode()


def _cell(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return str(value).removesuffix(" 00:00:00") if hasattr(value, "year") else value
