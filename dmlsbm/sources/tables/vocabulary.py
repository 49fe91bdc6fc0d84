"""Numbers for names, given out as the names stream past."""

import numpy as np
import pyarrow as pa

from dmlsbm.kernels import tabulating
from dmlsbm.sources import arrow

_STEP = 2**15  # names taken at a time; there is always room for all of them to be new
_FULLEST = 0.65
_SMALL = 2**22  # integers below this skip the hash table once they are known


class Vocabulary:
    """The distinct names met so far, numbered in that order.

    Unlike Arrow's dictionary encoding it lasts from batch to batch, so a table can stream.
    With `integers` it takes int64 names, and makes text of each only once.
    """

    def __init__(self, integers: bool = False) -> None:
        self.integers = integers
        self.size = 0
        self.counts = np.zeros(0, np.int64)  # for the caller: as long as there are names, or more
        self._by_value = np.zeros(_SMALL * integers, np.uint32)  # numbers plus 1
        self._slots = np.zeros((0, 2), np.uint64)
        self._offsets = np.zeros(0, np.int64)
        self._text = np.zeros(0, np.uint8)

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + 16 * self.size + self._text.nbytes

    def encode(self, names: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """The number of each name. None may be null."""
        if not self.integers:
            return self._intern(*arrow.to_bytes(names))
        values, numbers = arrow.to_numpy(names.cast(pa.int64())), np.empty(len(names), np.uint32)
        for first in range(0, values.size, _STEP):
            self._encode_integers(values[first : first + _STEP], numbers[first : first + _STEP])
        return numbers

    def names(self) -> pa.Array:
        """The names as text, by number."""
        if not self.size:
            return arrow.from_texts([])
        text = self._text[: self._offsets[self.size]]
        if self.integers:
            return arrow.from_numpy(text.view(np.int64)).cast(arrow.TEXT)
        return arrow.from_bytes(self._offsets[: self.size + 1], text)

    def _encode_integers(self, values: np.ndarray, numbers: np.ndarray) -> None:
        if tabulating.look_up(values, self._by_value, numbers):
            missed = np.flatnonzero(numbers >= self.size)
            new = values[missed]
            found = self._intern(np.arange(0, new.nbytes + 1, 8), new.view(np.uint8))
            small = new.view(np.uint64) < _SMALL
            numbers[missed], self._by_value[new[small]] = found, found[small] + 1

    def _intern(self, offsets: np.ndarray, text: np.ndarray) -> np.ndarray:
        offsets.flags.writeable = text.flags.writeable = False  # so one compiled kernel serves
        numbers = np.empty(offsets.size - 1, np.uint32)
        for first in range(0, numbers.size, _STEP):
            ends = offsets[first : first + _STEP + 1]
            self._make_room(ends.size - 1, ends[-1] - ends[0])
            known = self._slots, self._offsets, self._text, self.size
            self.size = tabulating.intern(ends, text, numbers[first : first + _STEP], *known)
        return numbers

    def _make_room(self, names: int, letters: int) -> None:
        most = self.size + names
        if most > _FULLEST * len(self._slots):
            self._slots = tabulating.rehash(self._slots, _power_of_two(most / _FULLEST))
        self.counts = _at_least(self.counts, most)
        self._offsets = _at_least(self._offsets, most + 1)
        self._text = _at_least(self._text, self._offsets[self.size] + letters + 4)


def _power_of_two(least: float) -> int:
    return 1 << int(least).bit_length()


def _at_least(array: np.ndarray, size: int) -> np.ndarray:
    if array.size >= size:
        return array
    larger = np.zeros(_power_of_two(size), array.dtype)
    larger[: array.size] = array
    return larger
