"""What the readers of files share: telling their files from others, and naming layers."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.sources.files import File, is_path
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.tables.layers import order_layers
from dmlsbm.urls import shown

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
    listed = os.path.abspath(listing) if is_path(listing) else None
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
    if unusable := options.stated(besides={*_FOR_ANY_FORMAT, *usable}):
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


def noting_dropped(contents: Contents, between_layers: int) -> Contents:
    """The model has no edges between layers, so the notes say how many were left out."""
    if not between_layers:
        return contents
    return replace(contents, notes={**contents.notes, "interlayer_dropped": between_layers})
