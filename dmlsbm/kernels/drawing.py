"""Drawing the edges of a block model, one tile of the adjacency matrix at a time.

A tile is a pair of node ranges in one layer, with a random stream of its own. The blocks on both
sides of a tile draw it and get the same edges, so blocks never have to talk to each other.
"""

from typing import NamedTuple

import numpy as np

from dmlsbm.compiler import kernel, subroutine
from dmlsbm.kernels.hashing import draw, uniform

_DENSE = 0.7  # expected hits a pair, above which trying each pair is cheaper
_CERTAIN = 1e300  # stands for the infinite rate of a probability of 1


class Cells(NamedTuple):
    """The nodes sorted by (range, group). Cell c is members[starts[c]:starts[c + 1]]."""

    members: np.ndarray
    starts: np.ndarray
    reach: np.ndarray  # the members' activity, summed from the first; one longer than members
    guide: np.ndarray  # where to start looking in `reach`; empty if all are equally active


@kernel
def guide_table(starts: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """For a cell of m members, the member found at each m-th of its activity."""
    guide = np.empty(reach.size - 1, np.uint32)
    for cell in range(starts.size - 1):
        first, last = starts[cell], starts[cell + 1]
        member = first
        for slot in range(first, last):
            point = reach[first] + (reach[last] - reach[first]) * (slot - first) / (last - first)
            while member + 1 < last and reach[member + 1] <= point:
                member += 1
            guide[slot] = member
    return guide


@subroutine
def _find(reach: np.ndarray, guide: np.ndarray, first: int, last: int, where: float) -> int:
    member = np.int64(guide[first + int(where * (last - first))])
    point = reach[first] + (reach[last] - reach[first]) * where
    while member + 1 < last and reach[member + 1] <= point:
        member += 1
    return member  # type: ignore[return-value]


@kernel
def draw_edges(
    stream: int,
    probabilities: np.ndarray,
    cells: Cells,
    own: int,
    directed: bool,
    incoming: bool,
    rows: np.ndarray,
    columns: np.ndarray,
    count: int,
) -> int:
    """Append one channel's entries in node range `own` after `count`; return the new count.

    A pair is hit a Poisson number of times, at the rate that gives its probability, so entries
    may repeat. Entries past the end of the arrays are counted but not written.
    """
    members, starts, reach, guide = cells
    k = probabilities.shape[0]
    n_ranges = (starts.size - 1) // k
    rates = np.minimum(-np.log1p(-probabilities), _CERTAIN)
    for other in range(n_ranges):
        flipped = incoming if directed else other < own
        sender, receiver = (other, own) if flipped else (own, other)
        mirrored = not directed and other == own
        tile = draw(stream, sender * n_ranges + receiver)
        for a in range(k):
            for b in range(a if mirrored else 0, k):
                a0, a1 = starts[sender * k + a], starts[sender * k + a + 1]
                b0, b1 = starts[receiver * k + b], starts[receiver * k + b + 1]
                triangle = mirrored and a == b
                hits = rates[a, b] * (reach[a1] - reach[a0]) * (reach[b1] - reach[b0])
                pairs = (a1 - a0) * (b1 - b0)
                if hits <= 0:
                    continue
                cell = draw(tile, a * k + b)
                dense = hits > _DENSE * pairs
                if not dense:
                    pairs = _poisson(hits / 2 if triangle else hits, draw(cell, 2**62))
                for step in range(pairs):
                    if dense:
                        i, j = a0 + step // (b1 - b0), b0 + step % (b1 - b0)
                        rate = rates[a, b] * (reach[i + 1] - reach[i]) * (reach[j + 1] - reach[j])
                        if (triangle and i >= j) or uniform(cell, step) < np.exp(-rate):
                            continue
                    elif guide.size:
                        i = _find(reach, guide, a0, a1, uniform(cell, 2 * step))
                        j = _find(reach, guide, b0, b1, uniform(cell, 2 * step + 1))
                    else:
                        i = a0 + int(uniform(cell, 2 * step) * (a1 - a0))
                        j = b0 + int(uniform(cell, 2 * step + 1) * (b1 - b0))
                    near, far = (members[j], members[i]) if flipped else (members[i], members[j])
                    if count + 1 < rows.size:
                        rows[count], columns[count] = near, far
                        rows[count + 1], columns[count + 1] = far, near
                    count += 2 if mirrored else 1
    return count


@subroutine
def _poisson(mean: float, stream: int) -> int:
    """A Poisson draw by inversion, in pieces small enough for exp(-piece) not to underflow."""
    total = piece_number = 0
    while mean > 0:
        piece = min(mean, 500.0)
        left, term, count = uniform(stream, piece_number), np.exp(-piece), 0
        while left > term > 0:
            left -= term
            count += 1
            term *= piece / count
        total, mean, piece_number = total + count, mean - piece, piece_number + 1
    return total
