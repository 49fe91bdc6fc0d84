"""Matrix Market files, and .mtx files that keep only its size line above a list of edges."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import File
from dmlsbm.sources.formats.companions import check_alone, check_options, extension, named_in_order
from dmlsbm.sources.formats.layers import Layer, check_declared
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables import dialect, from_table
from dmlsbm.sources.tables.text import RowReader

_BANNER = re.compile(r"(?i)\s*%+\s*MatrixMarket\s+(.*)")
_SIZE_LINE = re.compile(r"\s*([0-9]{1,18})\s+\1\s+([0-9]{1,18})\s*")
_COLUMNS = {"source": 0, "target": 1, "weight": 2}
_BYTES_A_NAME = 200
_INTEGER, _REAL = r"[-+]?\d+", r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf(inity)?))"
_VALUES = {"pattern": [], "integer": [_INTEGER], "real": [_REAL], "double": [_REAL]}


def read_matrix(file: File, options: ReadOptions) -> list[Layer]:
    import scipy.io

    with file.text(options.encoding) as text:
        first, _, body = text.read().lstrip("\ufeff \n").partition("\n")
        if not (banner := _BANNER.fullmatch(first)):
            raise InputError(
                f"{file.origin} starts with neither %%MatrixMarket nor the line 'nodes nodes "
                "entries'. Add that; for an edge list, give its columns (--source, --target)."
            )
        head = f"%%MatrixMarket {banner[1].strip().lower()}\n"
        rows = _rows(body)
        head += "".join(rows[:1].to_pylist()) + "\n"
        n_rows, n_columns, count, layout, kind, _ = scipy.io.mminfo(io.BytesIO(head.encode()))
        check_declared(file.origin, nodes=max(n_rows, n_columns), n_bytes=16 * count)
        if n_rows != n_columns or not n_rows or kind not in _VALUES:
            raise InputError(
                f"{file.origin} holds a {n_rows} x {n_columns} {kind} matrix, but a layer is a "
                "square matrix of real numbers. Save anything else as an edge table."
            )
        entries = _checked(rows[1:], [r"\d+"] * 2 * (layout == "coordinate") + _VALUES[kind], file)
        matrix = scipy.io.mmread(io.BytesIO(head.encode() + entries), spmatrix=False)
    return [Layer(None, matrix.astype(bool) if kind == "pattern" else matrix)]


def _rows(body: str) -> pa.Array:
    lines = pc.split_pattern(arrow.from_texts([body]), "\n").flatten()
    lines = pc.ascii_trim(lines, " \t\x1a")
    return lines.filter(pc.match_substring_regex(lines, "^[^%#]"))


def _checked(rows: pa.Array, cells: list[str], file: File) -> bytes:
    """The rows as text. SciPy stops at what it does not expect, so it would read 1,5 as 1."""
    fits = arrow.to_numpy(pc.match_substring_regex(rows, "^" + r"[ \t]+".join(cells) + "$"))
    if not fits.all():
        raise InputError(
            f"The line {rows[fits.argmin()].as_py()[:80]!r} of {file.origin} does not fit its "
            f"banner, which asks for {len(cells)} plain numbers with spaces between. Correct one "
            "or the other."
        )
    ended = pc.binary_join_element_wise(rows, arrow.scalar(""), arrow.scalar("\n"))
    offsets, data = arrow.to_bytes(ended)
    return data[: offsets[-1]].tobytes()


def has_banner(file: File, options: ReadOptions) -> bool:
    return _BANNER.fullmatch(_top(file, options)[0][1]) is not None


def _top(file: File, options: ReadOptions) -> list[tuple[int, str]]:
    """The first two lines that say something, each with its number."""
    with file.lines(options.encoding) as lines:
        filled = (
            (number, line)
            for number, line in enumerate(lines, 1)
            if not dialect.is_empty(line) and (line[0] not in "%#" or _BANNER.match(line))
        )
        return [next(filled, (0, "")) for _ in range(2)]


def read_bare(urls: Sequence[str], options: ReadOptions) -> Contents | None:
    """Files with no banner, whose rows may hold any names where the indices belong."""
    own = [url for url in urls if extension(url) == "mtx"]
    if not own or not _SIZE_LINE.fullmatch(_top(first := File.at(own[0], options), options)[0][1]):
        return None
    check_alone(own, urls, options)
    restated: dict[str, Any] = {
        role: None for role, at in _COLUMNS.items() if str(getattr(options, role)) == str(at + 1)
    }
    options = replace(options, **restated)
    check_options(options, first.origin, "weight", "mirrored", "bipartite", "decimal")
    if ids := [url for url in urls if extension(url) == "ids" and options.node_list is None]:
        options = replace(options, node_list=ids[0])

    files = named_in_order([File.at(url, options) for url in own])
    sizes, tables = zip(*(_bare(file, name, options) for name, file in files.items()), strict=True)
    check_declared(first.origin, nodes=max(sizes), n_bytes=_BYTES_A_NAME * max(sizes))
    if len({rows.num_columns for rows in tables if len(rows)}) > 1:
        raise InputError(f"Only some files beside {first.origin} have weights. Save them alike.")
    table = pa.concat_tables(tables, promote_options="default")
    return from_table(table, options, nodes=_indices(table, max(sizes)), layer_names=files)


def _bare(file: File, layer: str, options: ReadOptions) -> tuple[int, pa.Table]:
    (preamble, line), (_, first_row) = _top(file, options)
    if not (size := _SIZE_LINE.fullmatch(line)):
        raise InputError(
            f"{file.origin} does not start with the line 'nodes nodes entries', as the first file "
            "does. Save all layers alike."
        )
    width = 3 if len(first_row.split()) > 2 else 2
    positions = dict(list(_COLUMNS.items())[:width])
    layout = dialect.Dialect(" ", width, preamble, None)
    rows = RowReader(file, layout, positions).read(options.encoding)
    if len(rows) != int(size[2]):
        raise InputError(
            f"The size line of {file.origin} declares {int(size[2]):,} entries, but {len(rows):,} "
            "follow. Correct it; if that line is an edge, rename the file to .txt."
        )
    return int(size[1]), rows.append_column("layer", pa.repeat(arrow.scalar(layer), len(rows)))


def _indices(table: pa.Table, size: int) -> range | None:
    """All nodes, those with no edge too, if the names are indices from 1 or from 0."""
    ends = pc.unique(pa.chunked_array(table["source"].chunks + table["target"].chunks, arrow.TEXT))
    if pc.all(pc.match_substring_regex(ends, r"^(0|[1-9]\d{0,17})$")).as_py() is False:
        return None
    numbers = arrow.to_numpy(ends.cast(pa.int64()))
    first = int(numbers.min(initial=1))
    return range(first, first + size) if numbers.max(initial=0) < first + size else None
