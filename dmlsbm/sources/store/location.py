"""A store's files, on this machine or behind an fsspec URL."""

import errno
import glob
import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from dmlsbm.engine.threads import thread_map
from dmlsbm.errors import StoreError, cause_of
from dmlsbm.urls import shown

PARTIAL_FILE = re.compile(r".+\.[0-9a-f]{32}\.partial")  # a local one, until it is whole
_REMOVALS = 3  # tries, as a task may be adding its last file to the folder

Url = str | os.PathLike[str]
Bytes = bytes | np.ndarray


class Location:
    """The files under one root, by key. It shows no credential, even in its errors."""

    def __init__(self, url: Url, storage_options: Mapping[str, Any] | None = None) -> None:
        url = os.fspath(url)
        self._options = dict(storage_options or {})
        self._name = shown(url)
        self._fs = None
        self._root = os.path.abspath(os.path.expanduser(url))  # workers have other working folders
        if "://" in url:
            import fsspec

            with self._explained("open"):
                filesystem, root = fsspec.url_to_fs(url, **self._options)
            self._root = root.rstrip("/")
            self._fs = None if "file" in np.atleast_1d(filesystem.protocol) else filesystem

    def __repr__(self) -> str:
        return self._name

    @property
    def is_local(self) -> bool:
        return self._fs is None

    def list(self, key: str = "") -> list[str]:
        """The names in a folder; none if it does not exist."""
        path = self._path(key)
        with self._explained("list"), suppress(FileNotFoundError, NotADirectoryError):
            if self._fs is None:
                return sorted(os.listdir(path))
            self._fs.invalidate_cache()
            found = [name.rstrip("/") for name in self._fs.ls(path, detail=False)]
            return sorted(posixpath.basename(name) for name in found if name != path)
        return []

    def is_file(self) -> bool:
        with self._explained("list"):
            return os.path.isfile(self._root) if self._fs is None else self._fs.isfile(self._root)

    def read(self, key: str) -> bytes | None:
        """A file, or None if it does not exist."""
        (data,) = self.read_many([key])
        return None if data is None else bytes(data)

    def read_many(
        self, keys: Sequence[str], spans: Sequence[tuple[int, int]] | None = None
    ) -> Sequence[Bytes | None]:
        """Files, or a span of each, with all requests under way at once."""
        paths = [self._path(key) for key in keys]
        starts, ends = zip(*spans, strict=True) if spans else ([None] * len(keys),) * 2
        with self._explained("read"):
            if self._fs is None:
                return list(map(_read_local, paths, starts, ends, strict=True))
            results = self._fs.cat_ranges(paths, list(starts), list(ends)) if paths else []
            for result in results:
                if isinstance(result, Exception) and not isinstance(result, FileNotFoundError):
                    raise result
            return [None if isinstance(result, Exception) else result for result in results]

    def write(self, key: str, data: bytes) -> None:
        """Write a file whole or not at all, so that a task can safely run twice."""
        path = self._path(key)
        with self._explained("write to"):
            if self._fs is not None:
                return self._upload(path, data, "overwrite")
            partial = Path(f"{path}.{uuid.uuid4().hex}.partial")
            # One level only, lest a late task bring back the folders of a write that has failed.
            partial.parent.mkdir(parents="/" not in key, exist_ok=True)
            try:
                partial.write_bytes(data)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def claim(self, key: str, data: bytes, scratch: str) -> None:
        """Write the only file of a new folder, unless someone else has. No lock is held."""
        path = self._path(key)
        with self._explained("write to"), suppress(FileExistsError):
            if self._fs is not None:
                return self._upload(path, data, "create")
            draft = posixpath.join(scratch, uuid.uuid4().hex)
            self.write(posixpath.join(draft, posixpath.basename(key)), data)
            self.flush(draft)
            try:
                os.rename(self._path(draft), os.path.dirname(path))  # fails onto a full folder
            except OSError as error:
                if error.errno != errno.ENOTEMPTY:
                    raise

    def flush(self, key: str) -> None:
        """Make the files under `key` outlast a power cut, as an object store does unasked."""
        if self._fs is None:
            with self._explained("write to"):
                for path in filter(Path.is_file, Path(self._path(key)).rglob("*")):
                    with path.open("rb+") as file:
                        os.fsync(file.fileno())

    def remove(self, key: str) -> None:
        """Delete a file or folder as far as possible; what stays is swept up by a later write."""
        path = self._path(key)
        with suppress(Exception):
            if self._fs is None and os.path.isdir(path):
                for _ in range(_REMOVALS):
                    shutil.rmtree(path, ignore_errors=True)
            elif self._fs is None:
                os.unlink(path)
            elif glob.has_magic(path):  # `rm` would take it for a pattern
                thread_map(self._fs.rm_file, self._fs.find(path))
            else:
                self._fs.rm(path, recursive=True)

    def remove_if_empty(self, key: str) -> None:
        if self._fs is None:
            with suppress(OSError):
                os.rmdir(self._path(key))

    def _path(self, key: str) -> str:
        return posixpath.join(self._root, key) if key else self._root

    def _upload(self, path: str, data: bytes, mode: str) -> None:
        assert self._fs is not None
        if not self._fs.async_impl:  # object stores have no folders, and would make a bucket
            self._fs.makedirs(posixpath.dirname(path), exist_ok=True)
        self._fs.pipe_file(path, data, mode=mode)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:  # each fsspec backend has exceptions of its own
            cause = cause_of(error)
            for secret in _texts(self._options):
                cause = cause.replace(secret, "***")
            full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            fix = "Nothing was lost; free some space" if full else "Check the path and your access"
            raise StoreError(
                f"Cannot {action} the store {self}: {cause}. {fix}."
            ) from None  # the original may quote credentials


def _read_local(path: str, start: int | None, end: int | None) -> np.ndarray | None:
    with suppress(FileNotFoundError, NotADirectoryError), open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size if end is None else end
        data = np.empty(size - file.seek(start or 0), np.uint8)  # gets huge pages, unlike bytes
        filled = 0
        while filled < data.size and (count := file.readinto(data[filled:].data)):
            filled += count
        return data[:filled]
    return None


def _texts(options: Mapping[str, Any]) -> Iterator[str]:
    for value in options.values():
        if isinstance(value, Mapping):
            yield from _texts(value)
        elif isinstance(value, str) and value:
            yield value
