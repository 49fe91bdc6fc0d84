"""Where arrays wait between the steps of a conversion: in memory, or in files."""

import math
import os
import tempfile
import uuid
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from dmlsbm.engine.executor import Executor
from dmlsbm.errors import ResourceError, cause_of


class Memory:
    def keep(self, step: str, array: np.ndarray) -> Kept:
        return array

    def clear(self, step: str) -> None:
        """Nothing to do: an array goes with its last reference."""


class Folder:
    """A new folder, removed once the process that made it no longer refers to it."""

    def __init__(self, parent: Any, storage_options: Mapping[str, Any] | None) -> None:
        import fsspec

        options = dict(storage_options or {}) if parent else {}
        self.filesystem, root = fsspec.url_to_fs(
            os.fspath(parent or tempfile.gettempdir()), **options
        )
        self.path = f"{root.rstrip('/')}/dmlsbm-{uuid.uuid4().hex}"
        with self._explained():
            if "local" in self.filesystem.protocol:
                os.makedirs(self.path, mode=0o700)  # the temporary folder is open to all users
        weakref.finalize(self, _remove, self.filesystem, self.path, os.getpid())
        _OWNED[self.path] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self.filesystem, self.path)

    def check_reach(self, executor: Executor) -> None:
        probe = self.keep("probe", np.ones(1))
        executor.gather(executor.map("probe", _fetch, [(probe,)] * len(executor.workers())))
        self.clear("probe")

    def keep(self, step: str, array: np.ndarray) -> Kept:
        """Write an array. Each file is new, so a task that runs twice harms nothing."""
        if not array.size:
            return array
        path = f"{self.path}/{step}/{uuid.uuid4().hex}"
        with self._explained():
            if "local" in self.filesystem.protocol:
                with suppress(FileExistsError):
                    os.mkdir(f"{self.path}/{step}")
            with self.filesystem.open(path, "wb") as file:
                file.write(array.data.cast("B"))
        return Spilled(self, path, array.dtype, array.shape)

    def read(self, path: str, begin: int, end: int) -> bytes:
        with self._explained():
            data = self.filesystem.cat_file(path, start=begin, end=end)
            if len(data) != end - begin:
                raise OSError(f"{path} has been cut short")
            return data

    def clear(self, step: str) -> None:
        _remove(self.filesystem, f"{self.path}/{step}", os.getpid())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ResourceError(
                f"Cannot use the scratch folder {self.path}: {cause_of(error)}. This "
                "table is too large for memory, so set scratch (--scratch) to a folder or URL "
                "that has room and that every worker can reach."
            ) from error


@dataclass(frozen=True)
class Spilled:
    """An array in a file, read by slices."""

    folder: Folder
    path: str
    dtype: np.dtype
    shape: tuple[int, ...]

    def __getitem__(self, span: slice) -> np.ndarray:
        begin, end, _ = span.indices(self.shape[0])
        width = self.dtype.itemsize * math.prod(self.shape[1:])
        data = self.folder.read(self.path, begin * width, end * width) if end > begin else b""
        values = np.frombuffer(bytearray(data), self.dtype)  # writable, as the kernels expect
        return values.reshape(-1, *self.shape[1:])


Scratch = Memory | Folder
Kept = np.ndarray | Spilled  # either way, `kept[a:b]` is an array


_OWNED: weakref.WeakValueDictionary[str, Folder] = weakref.WeakValueDictionary()


def _revive(filesystem: Any, path: str) -> Folder:
    """Back in its own process a folder is itself, so that what workers return keeps it alive."""
    folder = _OWNED.get(path) or Folder.__new__(Folder)
    folder.filesystem, folder.path = filesystem, path
    return folder


def _fetch(kept: Kept) -> np.ndarray:
    return kept[:]


def _remove(filesystem: Any, path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        with suppress(OSError):
            filesystem.invalidate_cache(path)
            filesystem.rm(path, recursive=True)
