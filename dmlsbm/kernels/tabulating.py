"""Loops over the rows of an edge table: numbering its names, and dealing its edges to blocks."""

from typing import Any

import numpy as np

from dmlsbm.compiler import kernel, subroutine
from dmlsbm.kernels.hashing import draw
from dmlsbm.kernels.lanes import prefetch

STRIDE = 128  # names whose cache misses overlap
_WORD = 8  # a name of up to this many bytes is its own key, so its text is never compared
_HALF = np.uint64(32)


@subroutine
def _key(text: np.ndarray, begin: Any, end: Any) -> Any:
    key = np.uint64(0)
    while end - begin > _WORD:
        word = np.uint64(0)
        for byte in range(_WORD):
            word |= np.uint64(text[np.uint64(begin + byte)]) << np.uint64(8 * byte)
        key = draw(key ^ word, 0)
        begin += _WORD
    for byte in range(end - begin):
        key ^= np.uint64(text[np.uint64(begin + byte)]) << np.uint64(8 * byte)
    return key


@subroutine
def _home(key: Any, n_slots: int) -> Any:
    return ((draw(key, 0) >> _HALF) * np.uint64(n_slots)) >> _HALF


@kernel
def intern(
    offsets: np.ndarray,
    text: np.ndarray,
    numbers: np.ndarray,
    slots: np.ndarray,
    known_offsets: np.ndarray,
    known_text: np.ndarray,
    n_known: int,
) -> int:
    """Set each name's number, adding new names to the known ones; return how many are known.

    `slots` is a hash table with linear probing. A slot holds a key, then the name's length plus
    1 and its number, or 0 if it is free. The caller leaves room for every name to be new.
    """
    mask = np.uint64(len(slots) - 1)
    slot_lines = slots.reshape(-1).view(np.float32)
    offset_lines, text_lines = known_offsets.view(np.float32), known_text.view(np.float32)
    keys, homes = np.empty(STRIDE, np.uint64), np.empty(STRIDE, np.uint64)
    for first in range(0, numbers.size, STRIDE):
        ends = offsets[first : first + STRIDE + 1]
        count, longest = ends.size - 1, 0
        for index in range(count):
            keys[index] = _key(text, ends[index], ends[index + 1])
            homes[index] = _home(keys[index], len(slots))
            longest = max(longest, ends[index + 1] - ends[index])
            prefetch(slot_lines, np.int64(homes[index]) // 4)
        if longest > _WORD:
            for index in range(count):
                prefetch(offset_lines, np.int64(np.uint32(slots[homes[index], 1])) // 8)
            for index in range(count):
                prefetch(text_lines, known_offsets[np.uint32(slots[homes[index], 1])] // 64)

        for index in range(count):
            begin, length, at = ends[index], ends[index + 1] - ends[index], homes[index]
            size = np.uint64(length + 1)
            while slots[at, 1]:
                if slots[at, 0] == keys[index] and slots[at, 1] >> _HALF == size:
                    if length <= _WORD:
                        break
                    known, differs = known_offsets[np.uint32(slots[at, 1])], 0
                    for byte in range(length):
                        differs |= (
                            text[np.uint64(begin + byte)] ^ known_text[np.uint64(known + byte)]
                        )
                    if not differs:
                        break
                at = (at + np.uint64(1)) & mask
            if not slots[at, 1]:
                slots[at, 0], slots[at, 1] = keys[index], size << _HALF | np.uint64(n_known)
                known = known_offsets[n_known]
                for byte in range(length):
                    known_text[np.uint64(known + byte)] = text[np.uint64(begin + byte)]
                n_known += 1
                known_offsets[n_known] = known + length
            numbers[first + index] = slots[at, 1]  # its lower half
    return n_known


@kernel
def rehash(slots: np.ndarray, n_slots: int) -> np.ndarray:
    larger = np.zeros((n_slots, 2), np.uint64)
    for old in range(len(slots)):
        if slots[old, 1]:
            at = _home(slots[old, 0], n_slots)
            while larger[at, 1]:
                at = (at + np.uint64(1)) & np.uint64(n_slots - 1)
            larger[at, 0], larger[at, 1] = slots[old, 0], slots[old, 1]
    return larger


@kernel
def tally(numbers: np.ndarray, counts: np.ndarray) -> None:
    for number in numbers:
        counts[number] += 1


@kernel
def look_up(values: np.ndarray, table: np.ndarray, numbers: np.ndarray) -> bool:
    """Set `numbers` to `table[values] - 1`; return whether any is -1 or beyond the table."""
    missed = False
    for index in range(values.size):
        value = np.uint64(values[index])
        entry = table[value] if value < np.uint64(table.size) else np.uint32(0)
        numbers[index] = entry - np.uint32(1)
        missed |= entry == 0
    return missed


@kernel
def deal(
    rows: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    layers: np.ndarray,
    n_blocks: int,
    directed: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int]:
    """Both entries of each edge, grouped by block. Loops and weights of 0 are left out.

    `rows` is 3 x m: sources, targets and layers. `places[source]` is the node and its block, and
    `layers[layer]` the layer's position. Returns the entries (channel, row, column), their
    weights, where each block starts, the number of loops, and a hash that sums to 0 modulo 2⁶⁴
    over rows that mirror each other.
    """
    sources, targets, weighted = rows[0], rows[1], weights.size > 0
    sizes, loops = np.zeros(n_blocks, np.int64), 0
    for index in range(sources.size):
        if weighted and weights[index] == 0:
            continue
        if sources[index] == targets[index]:
            loops += 1
        else:
            sizes[places[sources[index], 1]] += 1
            sizes[places[targets[index], 1]] += 1
    starts = np.zeros(sizes.size + 1, np.int64)
    for at in range(sizes.size):
        starts[at + 1] = starts[at] + sizes[at]

    entries = np.empty((starts[-1], 3), np.uint32)
    entry_weights = np.empty(starts[-1] if weighted else 0)
    cursor, bits, balance = starts.astype(np.uint64), weights.view(np.uint64), np.uint64(0)
    for index in range(sources.size):
        one, other = sources[index], targets[index]
        if one == other or (weighted and weights[index] == 0):
            continue
        source, target, layer = places[one, 0], places[other, 0], layers[rows[2, index]]
        sent = cursor[places[one, 1]]
        cursor[places[one, 1]] += np.uint64(1)
        received = cursor[places[other, 1]]
        cursor[places[other, 1]] += np.uint64(1)
        channel = layer << directed
        entries[sent, 0], entries[received, 0] = channel, channel + directed
        entries[sent, 1], entries[received, 1] = source, target
        entries[sent, 2], entries[received, 2] = target, source
        if weighted:
            entry_weights[sent] = entry_weights[received] = weights[index]
            pair = np.uint64(min(source, target)) << _HALF | np.uint64(max(source, target))
            mark = draw(draw(pair, layer) ^ bits[index], 0)
            balance += mark if source < target else np.uint64(0) - mark
    return entries, entry_weights, starts, loops, balance  # type: ignore[return-value]


@kernel
def add_hashes(slots: np.ndarray, values: np.ndarray, totals: np.ndarray) -> None:
    """totals[slots] += a hash of each integer value, so that their order does not matter."""
    for index in range(slots.size):
        totals[slots[index]] += draw(0, values[index])
