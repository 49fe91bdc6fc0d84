"""What a killed job leaves for its next run: the solver's latest block, and the latest labels."""

import hashlib
import io
import operator
import os
import uuid
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from dmlsbm._version import __version__
from dmlsbm.engine.job import Job
from dmlsbm.engine.tall import Rows, Tall
from dmlsbm.errors import StoreError, cause_of
from dmlsbm.kernels.layout import Block
from dmlsbm.wording import to_json

_DIGEST_BYTES = 32


class Checkpoint:
    """Files in a folder named after the data and settings, so no other job can take them up.

    Each file ends in its own checksum. One that is torn or missing counts as never saved.
    """

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder
        self._in_use: set[int] = set()  # loaded parts stay, since a worker's death reads them again

    @classmethod
    def open(cls, url: Any, job: Job, settings: Any) -> Checkpoint:
        if url is None:
            return cls()
        from fsspec.core import url_to_fs

        described = to_json([__version__, job.blocks.n_layers, job.blocks.directed, settings])
        name = hashlib.sha256(b"".join([described.encode(), *job.map("fingerprint", _digest)]))
        files, path = url_to_fs(os.fspath(url))  # makes the path absolute, for the workers' sake
        return cls(files.unstrip_protocol(f"{path}/{name.hexdigest()[:32]}"))

    @property
    def enabled(self) -> bool:
        return self.folder is not None

    def save(self, name: str, array: np.ndarray) -> None:
        if self.enabled:
            _write(f"{self.folder}/{name}", array)

    def load(self, name: str) -> np.ndarray | None:
        return _read(f"{self.folder}/{name}") if self.enabled else None

    def save_tall(self, name: str, tall: Tall) -> None:
        """The workers write their parts; the index is written last, and older parts then go."""
        older, tag = self.load(name), uuid.uuid4().int >> 65
        tall.rows.collect(
            "save-checkpoint", _write_part, f"{self.folder}/{name}-{tag}", tall.rows, tall
        )
        self.save(name, np.array([tag, tall.width, *tall.rows.bounds]))
        if older is not None and older[0] not in self._in_use:
            _remove(f"{self.folder}/{name}-{older[0]}")

    def load_tall(self, name: str, rows: Rows) -> Tall | None:
        """A saved matrix, however its rows were divided then."""
        if (index := self.load(name)) is None:
            return None
        tag, width, *bounds = index.tolist()
        tall = rows.make(
            "load-checkpoint", width, _read_rows, f"{self.folder}/{name}-{tag}", rows, bounds
        )
        if any(rows.collect("load-checkpoint", operator.is_, tall, None)):
            return None
        self._in_use.add(tag)
        return tall

    def clear(self) -> None:
        if self.folder is not None:
            _remove(self.folder)


def _digest(block: Block) -> bytes:
    digest = hashlib.sha256(repr([*block[:2], *map(len, block[2:])]).encode())
    for array in block[2:]:
        digest.update(array.data)
    return digest.digest()


def _write(url: str, array: np.ndarray) -> None:
    import fsspec

    buffer = io.BytesIO()
    np.save(buffer, array)
    try:
        with fsspec.open(url, "wb") as file:
            file.write(buffer.getbuffer())
            file.write(hashlib.sha256(buffer.getbuffer()).digest())
    except OSError as error:
        raise StoreError(
            f"Cannot write the checkpoint: {cause_of(error)}. Give a place with free space "
            "that every worker can write to."
        ) from error


def _read(url: str) -> np.ndarray | None:
    import fsspec

    try:
        with fsspec.open(url, "rb") as file:
            content = memoryview(file.read())
    except FileNotFoundError, NotADirectoryError:
        return None
    whole = hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]
    return np.load(io.BytesIO(content)) if whole else None


def _write_part(url: str, span: slice, part: np.ndarray) -> None:
    _write(f"{url}/{span.start}", part)


def _read_rows(url: str, span: slice, bounds: list[int]) -> np.ndarray | None:
    pieces = []
    for first, end in pairwise(bounds):
        if first < span.stop and span.start < end:
            if (part := _read(f"{url}/{first}")) is None:
                return None
            pieces.append(part[max(span.start - first, 0) : span.stop - first])
    return np.concatenate(pieces)


def _remove(url: str) -> None:
    from fsspec.core import url_to_fs

    files, path = url_to_fs(url)
    with suppress(FileNotFoundError):
        files.rm(path, recursive=True)
