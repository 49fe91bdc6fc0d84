"""From what a user names to the reader for it: a store, one of the field's formats, or tables."""

import glob
import os
import re
from typing import Any

from dmlsbm.blocks.contents import Contents
from dmlsbm.errors import InputError
from dmlsbm.sources import formats, store, tables
from dmlsbm.sources.files import is_path, locate, reading
from dmlsbm.sources.options import ReadOptions
from dmlsbm.urls import shown

# Hidden files, Spark's markers, Excel's locks, and notes to the reader.
_NOT_DATA = re.compile(
    r"(?i)[._][^=]*|~\$.*|(readme|licen[sc]e)\b.*|.*\.md|thumbs\.db|desktop\.ini"
)
_HARMLESS_FOR_A_STORE = {"scratch", "storage_options", "directed"}


def read_inputs(inputs: Any, options: ReadOptions) -> Contents:
    listed = list(inputs) if hasattr(inputs, "__iter__") and not is_path(inputs) else [inputs]
    if not listed or hasattr(inputs, "columns") or not all(map(is_path, listed)):
        raise InputError(
            "Give one or more files, folders, globs or URLs. For a frame, use Network.from_edges; "
            "for matrices, Network.from_layers."
        )
    urls = list(map(os.fspath, listed))
    files = {url: expand(url, options) for url in urls}
    if stores := [url for url in urls if files[url] is None]:
        if len(urls) > 1:
            raise InputError(
                f"{shown(stores[0])} is a store, which is read alone. Add to it with convert "
                "--append."
            )
        return _open_store(urls[0], options)
    # A file that two patterns match is read once.
    paths = {_identity(path): path for found in files.values() for path in found or ()}
    if is_path(options.node_list) and len(paths) > 1:
        paths.pop(_identity(os.fspath(options.node_list)), None)
    contents = formats.read_format(list(paths.values()), options)
    return contents or tables.from_files(list(paths.values()), options)


def _identity(path: str) -> str:
    return path if "://" in path else os.path.abspath(path)


def _open_store(url: str, options: ReadOptions) -> Contents:
    contents = store.open_store(url, options.storage_options)
    unusable = options.stated(besides=_HARMLESS_FOR_A_STORE)
    unusable += ["directed"] * (options.directed not in (None, contents.blocks.directed))
    if unusable:
        raise InputError(
            f"{shown(url)} is a store, so {', '.join(unusable)} cannot apply. Give that when "
            "converting the edges."
        )
    return contents


def expand(url: str, options: ReadOptions) -> list[str] | None:
    """The files that `url` stands for, or None if it is a store."""
    remote = "://" in url
    with reading(shown(url)):
        filesystem, path = locate(url, options)
        if filesystem.isfile(path):
            return [url]
        if store.is_store(url, options.storage_options):
            return None
        if filesystem.isdir(path):
            found = [f"{url.rstrip('/')}/{name}" for name in _walk(filesystem, path)]
        elif not glob.has_magic(path):
            raise FileNotFoundError
        else:
            if remote:
                matches = list(map(filesystem.unstrip_protocol, filesystem.glob(path)))
            else:
                matches = glob.glob(os.path.expanduser(url), recursive=True)
            found = []
            for match in sorted(matches):
                if filesystem.isdir(match):
                    found += [f"{match.rstrip('/')}/{name}" for name in _walk(filesystem, match)]
                elif not _NOT_DATA.fullmatch(os.path.basename(match)):
                    found.append(match)
    if not found:
        raise InputError(f"There are no files in {shown(url)}. Check the name.")
    return found


def _walk(filesystem: Any, folder: str) -> list[str]:
    """A folder's data files, and those of its `key=value` folders; failing both, of all folders."""
    kinds = {
        os.path.basename(entry["name"].rstrip("/")): entry
        for entry in filesystem.ls(folder, detail=True)
    }
    names = sorted(name for name in kinds if not _NOT_DATA.fullmatch(name))
    folders = [name for name in names if kinds[name]["type"] == "directory"]
    files = [name for name in names if kinds[name]["type"] != "directory"]
    partitions = [name for name in folders if "=" in name]
    for name in partitions if files or partitions else folders:
        files += [f"{name}/{inner}" for inner in _walk(filesystem, f"{folder}/{name}")]
    return files
