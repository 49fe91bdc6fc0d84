"""Output files: checked before the work starts, and put in place only once all are whole."""

import os
import posixpath
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

import fsspec

from dmlsbm.errors import DmlsbmError, InputError, StoreError, cause_of
from dmlsbm.sources import store
from dmlsbm.sources.options import ReadOptions
from dmlsbm.sources.reading import expand

STDOUT = "-"


class Output:
    """A local file, a URL or standard output. Until `publish`, its bytes wait in a draft."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._draft: str | None = None
        self._filesystem: Any = None  # of a remote file
        self._path = os.path.expanduser(url)
        with _explained(url):
            if "://" in url:
                filesystem, self._path = fsspec.url_to_fs(url)
                self._filesystem = None if "local" in filesystem.protocol else filesystem

    def __str__(self) -> str:
        return "standard output" if self.url == STDOUT else self.url

    @property
    def _is_stream(self) -> bool:
        """Pipes and devices cannot be replaced, only written to."""
        if self._filesystem:
            return False
        special = os.path.exists(self._path) and not os.path.isfile(self._path)
        return special or self.url == STDOUT or self._path.startswith(("/dev/std", "/dev/fd/"))

    def check(self) -> None:
        with _explained(self.url):
            is_folder = (self._filesystem or os.path).isdir(self._path)
            if is_folder or not os.path.basename(self.url):
                raise InputError(f"The output {self.url!r} is a folder. Name a file.")
            if self._filesystem:
                probe = f"{self._path}.{uuid.uuid4().hex}.probe"
                self._filesystem.pipe_file(probe, b"")
                with suppress(PermissionError):
                    self._filesystem.rm_file(probe)
            elif not self._is_stream:
                tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(self._path))).close()
                if os.path.exists(self._path):
                    open(self._path, "ab").close()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        folder, mode = os.path.dirname(os.path.realpath(self._path)), 0o666
        if self._filesystem or self._is_stream:
            folder, mode = tempfile.gettempdir(), 0o600
        elif os.path.exists(self._path):
            mode = os.stat(self._path).st_mode & 0o777
        self._draft = os.path.join(folder, f".dmlsbm-{uuid.uuid4().hex}.partial")
        with (
            _explained(self.url),
            open(self._draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file,
        ):
            yield file
            if not file.closed:
                file.flush()
                os.fsync(file.fileno())

    def publish(self) -> None:
        if self._draft is None:
            return
        with _explained(str(self)), open(self._draft, "rb") as draft:
            if self._filesystem:
                self._filesystem.put_file(self._draft, self._path)
            elif self.url == STDOUT:
                shutil.copyfileobj(draft, sys.stdout.buffer)
                sys.stdout.flush()
            elif self._is_stream:
                with open(self._path, "ab") as stream:
                    shutil.copyfileobj(draft, stream)
            else:
                draft.close()
                os.replace(self._draft, os.path.realpath(self._path))

    def discard(self) -> None:
        if self._draft is not None:
            with suppress(FileNotFoundError):
                os.unlink(self._draft)


def check_store(url: str, may_exist: bool, remedy: str) -> None:
    """Refuse now what the store would refuse only after the inputs were read."""
    if url == STDOUT:
        raise InputError("A store cannot go to standard output. Name a folder, such as net.zarr.")
    if "://" not in url:
        nearest = os.path.abspath(os.path.expanduser(url))
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest)
        with _explained(url):
            tempfile.TemporaryFile(dir=nearest).close()
    if may_exist:
        return
    try:
        store.open_store(url)
    except StoreError:
        return
    raise StoreError(f"The store {url} already exists. Give {remedy}, or another name.")


def check_apart(
    files: Sequence[str], stores: Sequence[str], inputs: Iterable[str], options: ReadOptions
) -> None:
    """Refuse outputs that would land on an input or on each other."""
    places = [(_identity(url), url) for url in (*files, *stores) if url != os.devnull]
    for at, (place, url) in enumerate(places):
        for other, other_url in places[:at]:
            if _holds(place, other) or _holds(other, place):
                raise InputError(f"The outputs {other_url} and {url} collide. Name them apart.")
    for given in inputs:
        expanded = list(map(_identity, expand(given, options) or [given]))
        for place, url in places:
            if url == STDOUT:
                continue
            if any(_holds(read, place) or _holds(place, read) for read in expanded):
                raise InputError(
                    f"The output {url} would overwrite the input {given}. Give it another name."
                )
            if url in files and posixpath.dirname(place) == _identity(given):
                raise InputError(
                    f"The output {url} would lie among the inputs in {given}, and be read as one "
                    "the next time. Put it elsewhere."
                )


def _identity(url: str) -> str:
    if "://" in url:
        with _explained(url):
            filesystem, path = fsspec.url_to_fs(url)
        if "local" not in filesystem.protocol:
            return filesystem.unstrip_protocol(path)
        url = path
    return os.path.realpath(os.path.expanduser(url)).replace(os.sep, "/")


def _holds(outer: str, inner: str) -> bool:
    with suppress(OSError):
        if os.path.samefile(outer, inner):  # as where letter case does not count
            return True
    return f"{inner}/".startswith(f"{outer}/")


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except DmlsbmError, BrokenPipeError, MemoryError:
        raise
    except Exception as error:  # each file system has errors of its own
        raise StoreError(
            f"Cannot write {url}: {cause_of(error)}. Check that its folder exists, may be "
            "written to, and has room."
        ) from error
