"""Input files, wherever they are and however they are compressed."""

import io
import lzma
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any, TypeGuard

import fsspec
import pyarrow as pa

from dmlsbm.errors import DmlsbmError, InputError, cause_of
from dmlsbm.sources.options import ReadOptions
from dmlsbm.urls import shown

PARQUET = "parquet", "pq"
WORKBOOKS = "xlsx", "xlsm"
_ARROW_CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4"}
_COMPRESSED = {*_ARROW_CODECS, "xz", "zip"}


@contextmanager
def reading(origin: str) -> Iterator[None]:
    """Make an `InputError` of any failure: each file system and codec has errors of its own."""
    try:
        yield
    except DmlsbmError, MemoryError:
        raise
    except UnicodeError:
        raise InputError(
            f"Cannot decode {origin} as text. Give its encoding (--encoding), such as cp1252 for "
            "Windows or utf-16 for Excel's Unicode text."
        ) from None
    except FileNotFoundError:
        raise InputError(
            f"Cannot find {origin}. Check the name; on a cluster, every worker must reach it."
        ) from None
    except Exception as error:
        raise InputError(
            f"Cannot read {origin}: {cause_of(error)}. Check that it is whole, "
            "readable, and of the kind that its name says."
        ) from None


@dataclass(frozen=True)
class File:
    origin: str  # for messages
    filesystem: Any = field(repr=False)
    path: str = field(repr=False)
    size: int
    max_line: int = 2**17 - 1  # characters; the csv module takes no longer cell

    @classmethod
    def at(cls, url: Any, options: ReadOptions) -> File:
        with reading(shown(url)):
            filesystem, path = locate(url, options)
            return cls(shown(url), filesystem, path, filesystem.size(path) or 0)

    @property
    def suffix(self) -> str:
        return self.origin.rpartition(".")[2].lower()

    @property
    def compressed(self) -> bool:
        return self.suffix in _COMPRESSED

    @property
    def stem(self) -> str:
        """The origin without its extensions."""
        name = self.origin.rpartition(".")[0] if self.compressed else self.origin
        return re.sub(r"(\.snappy)?\.[A-Za-z]\w*$", "", name)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed. Whatever fails meanwhile is put down to the file."""
        with reading(self.origin), self.filesystem.open(self.path, "rb") as file:
            if codec := _ARROW_CODECS.get(self.suffix):
                yield io.BufferedReader(pa.CompressedInputStream(file, codec))
            elif self.suffix == "xz":
                yield lzma.open(file)  # noqa: SIM115 (it holds only `file`)
            elif self.suffix == "zip":
                yield self._only_member(zipfile.ZipFile(file))
            else:
                yield io.BufferedReader(file)  # a remote file's own `readline` takes no limit

    @contextmanager
    def text(self, encoding: str, newline: str | None = None) -> Iterator[IO[str]]:
        with self.open() as stream, io.TextIOWrapper(stream, encoding, newline=newline) as text:
            yield text

    @contextmanager
    def lines(self, encoding: str, *, whole: bool = False) -> Iterator[Iterator[str]]:
        """The lines, with their endings and any byte order mark only if `whole`."""

        def checked(text: IO[str]) -> Iterator[str]:
            while line := text.readline(self.max_line + 1):
                if "\0" in line:
                    raise UnicodeError
                self.check_length(line)
                yield line if whole else bare(line)

        with self.text(encoding, newline="") as text:
            yield checked(text)

    def check_length(self, line: str | bytes) -> None:
        if len(line) > self.max_line:
            raise InputError(
                f"{self.origin} has a line of over {self.max_line:,} characters, the limit. "
                "Check that it is of the kind that its name says, and that its quotes are closed."
            )

    def parquet(self) -> pa.Table:
        import pyarrow.parquet

        with self.open() as stream:
            return pyarrow.parquet.ParquetFile(stream).read()

    def _only_member(self, archive: zipfile.ZipFile) -> IO[bytes]:
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if len(names) != 1:
            raise InputError(f"{self.origin} holds {len(names)} files, not one. Unpack it first.")
        return archive.open(names[0])


def bare(line: str) -> str:
    return line.strip("\ufeff\r\n\x1a")


def is_path(value: Any) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(value, str | os.PathLike)


def locate(url: Any, options: ReadOptions) -> tuple[Any, str]:
    """The file system and the path of `url`."""
    remote = "://" in os.fspath(url)
    return fsspec.url_to_fs(os.fspath(url), **(options.storage_options or {} if remote else {}))
