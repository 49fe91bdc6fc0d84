"""How a write becomes visible, all at once and without a lock.

A writer that starts from version v puts its segments in folders named for v + 1, then tries to
create manifest v + 1, which only one writer can. The others start again, and the winner deletes
their folders along with those of writers that were killed.
"""

import re
import uuid
from collections.abc import Callable

from dmlsbm.errors import StoreError
from dmlsbm.sources.store import manifest as manifests
from dmlsbm.sources.store.location import PARTIAL_FILE, Location
from dmlsbm.sources.store.manifest import GROUP_FILE, ROOT, Manifest, group_file, version_name

_SEGMENT_NAME = re.compile(r"(\d{10})-[0-9a-f]{12}")
_ATTEMPTS = 20  # each failure is another writer's success
_WRITES_REMEMBERED = 32
_GROUPS = {"": ROOT, "segments/": group_file(), "versions/": group_file()}


class Transaction:
    """One attempt to write the next version."""

    def __init__(self, location: Location, keep_contents: bool) -> None:
        self.location = location
        self.base: Manifest | None = None  # what an append adds to
        if keep_contents:
            self.base_version, self.base = manifests.read_newest(location)
        else:  # even a damaged store can be overwritten
            self.base_version = manifests.newest_version(location)
        self._segments: list[str] = []

    def new_segment(self) -> str:
        """The name of a new empty segment, which is deleted unless the manifest lists it."""
        if not self._segments:
            self._begin_store()
        name = f"{version_name(self.base_version + 1)}-{uuid.uuid4().hex[:12]}"
        self._segments.append(name)
        self.location.write(f"segments/{name}/{GROUP_FILE}", group_file())
        return name

    def overtaken(self) -> bool:
        return manifests.newest_version(self.location) != self.base_version

    def prepare(self, manifest: Manifest) -> None:
        """Do the last things that can fail for want of space, short of the commit itself."""
        earlier = self.base["writes"] if self.base else []
        manifest["writes"] = [*earlier, self._segments[0]][-_WRITES_REMEMBERED:]
        self._begin_store()  # again: a rival that gave up may have cleared it away
        if self.base_version:  # what the commit replaces must not be lost to a power cut
            for name in _segment_names(manifest).intersection(self._segments):
                self.location.flush(f"segments/{name}")

    def commit(self, manifest: Manifest) -> bool:
        """Publish `manifest`; false if another writer was first."""
        version, own = self.base_version + 1, self._segments[0]
        key = manifests.version_key(version)
        try:
            self.location.claim(key, manifests.encode(manifest), f"segments/{own}")
        except StoreError:
            if not self.overtaken():
                if self.location.is_local:  # elsewhere, the request may yet arrive
                    self.abandon()
                raise
        # Only the store can tell who won: a reply may be lost, or the number long since swept.
        newest, current = manifests.read_newest(self.location)
        if current is None or own not in current["writes"]:
            self.abandon()
            return False
        if newest == version:
            self._sweep(manifest)
        return True

    def abandon(self) -> None:
        """Delete what this attempt wrote, and the store if that leaves nothing in it."""
        for name in self._segments:
            self.location.remove(f"segments/{name}")
        if self._segments and not self.base_version:
            remains = {*self.location.list("segments"), *self.location.list("versions")}
            if remains <= {GROUP_FILE}:
                for folder in reversed(_GROUPS):
                    self.location.remove(folder + GROUP_FILE)
                    self.location.remove_if_empty(folder)

    def _begin_store(self) -> None:
        if not self.base_version:
            for folder, data in _GROUPS.items():
                self.location.write(folder + GROUP_FILE, data)

    def _sweep(self, manifest: Manifest) -> None:
        """Delete older versions and unused segments, sparing those of the version appended to."""
        in_use = _segment_names(manifest) | _segment_names(self.base or manifest)
        for version in manifests.versions(self.location):
            if version <= self.base_version:
                self.location.remove(f"versions/{version_name(version)}")
        for name in self.location.list("segments"):
            ours = _SEGMENT_NAME.fullmatch(name)
            if ours and int(ours[1]) <= self.base_version + 1 and name not in in_use:
                self.location.remove(f"segments/{name}")
        for folder in _GROUPS if not self.base_version else ():
            for name in filter(PARTIAL_FILE.fullmatch, self.location.list(folder)):
                self.location.remove(folder + name)


def transact(
    location: Location, write: Callable[[Transaction], Manifest], keep_contents: bool
) -> Manifest:
    """Publish the manifest that `write` returns, calling it anew if another writer is first."""
    _refuse_foreign_files(location)
    for _ in range(_ATTEMPTS):
        transaction = Transaction(location, keep_contents)
        try:
            manifest = write(transaction)
            if manifest is transaction.base:
                return manifest
            transaction.prepare(manifest)
        except BaseException as error:
            transaction.abandon()
            if isinstance(error, StoreError) and transaction.overtaken():
                continue  # the winner deleted files that this attempt was using
            raise
        if transaction.commit(manifest):
            return manifest
    raise StoreError(
        f"The store {location} is busy: other writers finished first {_ATTEMPTS} times. Nothing "
        "was added; try again later."
    )


def _refuse_foreign_files(location: Location) -> None:
    names = [name for name in location.list() if not PARTIAL_FILE.fullmatch(name)]
    if names == ["segments"]:  # an upload can land after its write has failed and tidied up
        names = [name for name in location.list("segments") if not _SEGMENT_NAME.fullmatch(name)]
    if (names or location.is_file()) and not manifests.has_root(location):
        raise StoreError(
            f"{location} exists and is not a dmlsbm store, so it is left alone. Choose another "
            "path, or remove it yourself."
        )


def _segment_names(manifest: Manifest) -> set[str]:
    return {segment["name"] for segment in manifest["segments"]}
