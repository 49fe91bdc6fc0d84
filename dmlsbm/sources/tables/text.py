"""Delimited text. Arrow parses it; this module cuts it up and removes what is not a row."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import File, bare
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import dialect
from dmlsbm.sources.tables.parts import SAMPLE_ROWS, Part, Table

_CHUNK_BYTES = 2**24
_PACKING = 6  # bytes of text in a compressed byte, to err on the high side


class TextTable(Table):
    def __init__(self, file: File, options: ReadOptions) -> None:
        self.origin, self._file, self._encoding = file.origin, file, options.encoding
        with file.lines(options.encoding, whole=True) as whole:
            top = list(_top(whole))
        lines = list(map(bare, top))
        self._dialect = layout = dialect.sniff(lines, file.origin, options)
        if layout is None:
            self.header, self.sample = None, []
            return
        self.header, self.separator = layout.header, layout.separator
        rows = (dialect.split(line, layout.separator) for line in lines[layout.preamble :])
        self.sample = [row for row in rows if len(row) == layout.width and any(row)]
        self._line_bytes = sum(map(len, top)) / len(top)
        self._preamble_bytes = len("".join(top[: layout.preamble]).encode())
        # Workers can start in the middle only where each byte 10 ends a row.
        self._splits = (
            not file.compressed
            and file.size > _CHUNK_BYTES
            and codecs.lookup(options.encoding).name == "utf-8"
            and all(line.endswith("\n") and line.count('"') % 2 == 0 for line in top)
        )

    def parts(self, positions: Mapping[str, int]) -> list[Part]:
        if self._dialect is None:
            return []
        file, reader = self._file, RowReader(self._file, self._dialect, positions)
        if not self._splits:
            rows = file.size * (_PACKING if file.compressed else 1) / self._line_bytes
            return [Part(self.origin, partial(reader.stream, self._encoding), int(rows))]
        count = -(-file.size // _CHUNK_BYTES)
        cuts = np.linspace(self._preamble_bytes, file.size, count + 1).astype(int).tolist()
        return [
            Part(
                self.origin,
                partial(reader.between, begin, end),
                int((end - begin) / self._line_bytes),
                partial(reader.between, cuts[0], begin),
            )
            for begin, end in pairwise(cuts)
        ]

    def columns(self, positions: Mapping[str, int]) -> pa.Table:
        """All rows, with each position's cells under its key."""
        return _stacked(chain(*(part.batches() for part in self.parts(positions))), positions)


def _stacked(batches: Iterable[pa.Table], names: Iterable[str]) -> pa.Table:
    return pa.concat_tables([pa.table(dict.fromkeys(names, arrow.from_texts([]))), *batches])


def _top(lines: Iterator[str]) -> Iterator[str]:
    """Lines until a sample's worth are not comments."""
    filled = 0
    while filled < SAMPLE_ROWS and (line := next(lines, "")):
        yield line
        filled += not dialect.is_filler(line)


@dataclass(frozen=True)
class RowReader:
    file: File
    layout: dialect.Dialect
    positions: Mapping[str, int]

    def read(self, encoding: str) -> pa.Table:
        return _stacked(self.stream(encoding), self.positions)

    def stream(self, encoding: str) -> Iterator[pa.Table]:
        most = self.file.max_line
        with self.file.text(encoding) as text:
            for _ in range(self.layout.preamble):
                text.readline()
            while chunk := text.read(_CHUNK_BYTES):
                rest = text.readline(most + 1)
                self.file.check_length(rest)
                in_quotes = (chunk.count('"') + rest.count('"')) % 2
                while in_quotes and len(rest) < most and (line := text.readline(most)):
                    rest, in_quotes = rest + line, (in_quotes + line.count('"')) % 2
                yield self._parse((chunk + rest).encode())

    def between(self, begin: int, end: int) -> Iterator[pa.Table]:
        """The rows that start from byte `begin` to just before byte `end`."""
        with self.file.open() as stream:
            if begin:
                stream.seek(begin - 1)
                stream.readline()
            while (size := min(end - stream.tell(), _CHUNK_BYTES)) > 0:
                chunk, rest = stream.read(size - 1), stream.readline(self.file.max_line + 1)
                self.file.check_length(rest)
                if not (chunk or rest):
                    raise EOFError("it has been cut short")
                yield self._parse(chunk + rest)

    def _parse(self, chunk: bytes) -> pa.Table:
        if not chunk.isascii():
            chunk.decode()
            chunk = chunk.replace(codecs.BOM_UTF8, b"")
        chunk = _tidy(chunk, self.layout.separator)
        try:
            table = self._read_csv(chunk, lenient=False)
        except pa.ArrowInvalid:
            table = self._read_csv(chunk, lenient=True)
        if b'"' in chunk:
            self._check_quotes(chunk, table)
        return self._without_fillers(table)

    def _read_csv(self, chunk: bytes, lenient: bool) -> pa.Table:
        misfits = []

        def on_misfit(row: Any) -> str:
            if dialect.is_empty(row.text) or row.text.lstrip().startswith(dialect.COMMENT_MARKS):
                return "skip"
            misfits.append(row)
            return "error"

        wanted = [str(at) for at in self.positions.values()]
        chunk = chunk or b"\n"
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(chunk),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(chunk) + 1,
                    column_names=[str(at) for at in range(self.layout.width)],
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.layout.separator,
                    newlines_in_values=True,
                    invalid_row_handler=on_misfit if lenient else None,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(wanted, arrow.TEXT),
                    include_columns=wanted,
                ),
            ).rename_columns(list(self.positions))
        except pa.ArrowInvalid:
            if not misfits:
                raise
            raise InputError(
                f"The row {misfits[0].text[:120]!r} of {self.file.origin} has "
                f"{misfits[0].actual_columns} cells, not {self.layout.width}. Correct or remove "
                "it, and put quotes around any cell that holds the separator."
            ) from None

    def _check_quotes(self, chunk: bytes, table: pa.Table) -> None:
        """A quote that is never closed would swallow the rows after it."""
        swallowed = any(10 in arrow.to_bytes(column)[1] for column in table.columns)
        if not swallowed and chunk.count(b'"') % 2:
            start = rb"(?:^|(?<=" + re.escape(self.layout.separator.encode()) + rb"))"
            cells = re.finditer(start + rb'"(?:[^"]|"")*+(")?', chunk, re.MULTILINE)
            swallowed = any(cell[1] is None or cell[0].count(b"\n") > 20 for cell in cells)
        if swallowed:
            raise InputError(
                f"{self.file.origin} has a line break in a name, or a quote that is not closed. "
                "Correct it: names cannot span lines."
            )

    def _without_fillers(self, table: pa.Table) -> pa.Table:
        """Drop empty rows, and the repeats of the header that joining files leaves."""
        fillers = [[""] * self.layout.width, self.layout.header or ()]
        for cells in filter(None, fillers):
            tests = (
                pc.equal(table[role], arrow.scalar(cells[at]))
                for role, at in self.positions.items()
            )
            if pc.any(first := next(tests)).as_py():
                table = table.filter(pc.invert(reduce(pc.and_, tests, first)))
        return table


def _tidy(chunk: bytes, separator: str) -> bytes:
    """`chunk` without comment lines and blanks around cells. Most chunks need no change."""
    if b"#" in chunk or b"%" in chunk:
        chunk = re.sub(rb"\n[ \t]*[#%]+(?:[ \t][^\n]*|\r)?(?=\n|\Z)", b"", b"\n" + chunk)
    blanks = b" " if separator == "\t" else b" \t"
    if not any(blank in chunk for blank in blanks):
        return chunk
    codes = np.frombuffer(b"\n" + chunk + b"\n", np.uint8)
    is_blank = (codes == blanks[0]) | (codes == blanks[-1])
    is_edge = (codes == ord(separator)) | (codes == 10) | (codes == 13)
    stray = (is_blank[1:] & is_edge[:-1]) | (is_blank[:-1] & is_edge[1:])
    if not stray.any() and not (separator == " " and b"\t" in chunk):
        return chunk

    quoted = r'("[^"\n]*")'
    if separator == " ":
        steps = [
            (rf"{quoted}|[ \t]*(\r?\n)[ \t]*", r"\1\2"),
            (rf"{quoted}|[ \t]*( )[ \t]*", r"\1\2"),
        ]
        chunk = chunk.replace(b"\t", b" ")
    else:
        blank = f"[{blanks.decode()}]*"
        steps = [(rf"{quoted}|{blank}([\x{ord(separator):02x}\r\n]){blank}", r"\1\2")]
    text = arrow.from_texts([f"\n{chunk.decode()}\n"])
    for pattern, replacement in steps:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text[0].as_buffer().to_pybytes()
