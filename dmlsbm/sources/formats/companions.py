"""What the readers of files share: telling their files from others, and naming layers."""

import io
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.sources import arrow
from dmlsbm.sources.files import File, reading
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables.dialect import Dialect
from dmlsbm.sources.tables.layers import order_layers
from dmlsbm.sources.tables.text import MAX_LINE, RowReader, TextTable
from dmlsbm.sources.urls import shown

_EXTENSION = re.compile(r"\.(\w+?)(\.(gz|bz2|zst|lz4|xz|zip))?$")
_SIDE_FILE = re.compile(r"(?i)(\.ids|\.communities|(layers|nodes|layout|config)\.txt)$")
_FOR_ANY_FORMAT = {"directed", "node_list", "encoding", "scratch", "storage_options"}


def extension(url: str) -> str:
    """The extension, under any of compression.

    >>> extension("Layers/advice.MTX.gz")
    'mtx'
    """
    found = _EXTENSION.search(shown(url).lower())
    return found[1] if found else ""


def without_side_files(urls: Sequence[str], options: ReadOptions) -> list[str]:
    listing = options.node_list
    listed = os.path.abspath(listing) if isinstance(listing, str | os.PathLike) else None
    return [
        url for url in urls if not _SIDE_FILE.search(shown(url)) and os.path.abspath(url) != listed
    ]


def check_alone(own: Sequence[str], urls: Sequence[str], options: ReadOptions) -> None:
    """Refuse files beside a format's `own` that would otherwise go unread."""
    if strays := set(without_side_files(urls, options)) - set(own):
        raise InputError(
            f"Cannot read {shown(min(strays))} together with {shown(own[0])}. Name only the files "
            "of one network, in one format."
        )


def check_options(options: ReadOptions, origin: str, *usable: str) -> None:
    """Refuse options that would otherwise be ignored."""
    if unusable := [name for name in options.stated() if name not in {*_FOR_ANY_FORMAT, *usable}]:
        raise InputError(
            f"The format of {origin} leaves no use for {', '.join(unusable)}. Leave that out, or "
            "save the network as an edge table."
        )


def named_in_order(files: Sequence[File]) -> dict[str, File]:
    """The files by layer name, which is their own. Numbered or dated names are sorted."""
    names = [posixpath.basename(file.stem) for file in files]
    if len(set(names)) < len(names):
        paths = [posixpath.abspath(file.origin) for file in files]
        shared = posixpath.commonpath(paths)
        names = [posixpath.relpath(path, shared) for path in paths]
    by_name = dict(zip(names, files, strict=True))
    return {name: by_name[name] for name in order_layers((), names)}


@contextmanager
def lines_of(file: File, options: ReadOptions) -> Iterator[Iterator[str]]:
    """The file's lines, without their endings."""

    def lines(text: io.TextIOWrapper) -> Iterator[str]:
        while line := text.readline(MAX_LINE + 1):
            if "\0" in line:
                raise UnicodeError
            if len(line) > MAX_LINE:
                raise ValueError(f"it has a line of over {MAX_LINE:,} characters, the limit")
            yield line.strip("\ufeff\n\x1a")

    with reading(file.origin), file.open() as stream:
        yield lines(io.TextIOWrapper(stream, options.encoding))


def rows_of(
    file: File, layout: Dialect, positions: Mapping[str, int], options: ReadOptions
) -> pa.Table:
    """All rows of a text table whose layout is known, with each position's cells under its key."""
    return _joined(RowReader(file, layout, positions).stream(options.encoding), positions)


def columns_of(table: TextTable, positions: Mapping[str, int]) -> pa.Table:
    return _joined(chain(*(part.batches() for part in table.parts(positions))), positions)


def _joined(batches: Iterable[pa.Table], names: Iterable[str]) -> pa.Table:
    return pa.concat_tables([pa.table(dict.fromkeys(names, arrow.from_texts([]))), *batches])


def noting_dropped(contents: Contents, between_layers: int) -> Contents:
    """The model has no edges between layers, so the notes say how many were left out."""
    if not between_layers:
        return contents
    return replace(contents, notes={**contents.notes, "interlayer_dropped": between_layers})
