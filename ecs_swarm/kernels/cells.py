"""Search by radius: points sorted by cell, in a lattice of cells at least one radius wide.

Only the sorted keys are stored, never the lattice, so empty space costs nothing. Cell numbers
always fold round. That is the geometry of a wrapping grid; elsewhere it merely offers some far
candidates, which the distance test rejects.
"""

from typing import NamedTuple

import numpy as np

from ecs_swarm.core.arrays import Array
from ecs_swarm.kernels.jit import inline, kernel, u64
from ecs_swarm.kernels.space import PER_PERIOD, PERIOD, shortest
from ecs_swarm.kernels.vectors import INFINITY, Vec, clamp, dot, load, read, sub

#: Cells per axis at most, so that a key fits in 60 bits.
MOST_CELLS = 2**20
#: Candidates come in multiples of this, which spares SIMD loops a scalar tail.
LANES = 16


class Cells(NamedTuple):
    """Particles in the order of their cells."""

    counts: Array  # cells per axis, fewest first, so that neighbouring cells make few, long runs
    keys: Array  # each particle's cell, ascending
    rows: Array  # each particle's row in its swarm
    state: Array  # each particle's position and heading, (n, 6)


class Candidates(NamedTuple):
    """Whoever is in the 27 cells around one cell, laid out for SIMD."""

    state: Array  # (6, capacity)
    rows: Array  # -1 for padding
    cursors: Array  # where each of the nine runs of cells began last time


@kernel
def extent(points: Array, other_points: Array) -> Array:
    """The size of the box around both sets."""
    low, high = np.full(3, INFINITY), np.full(3, -INFINITY)
    for group in (points, other_points):
        for i in range(len(group)):
            for axis in range(3):
                if group[i, axis] < low[axis]:
                    low[axis] = group[i, axis]
                if group[i, axis] > high[axis]:
                    high[axis] = group[i, axis]
    size: Array = high - low
    return size


@kernel
def assign_keys(keys: Array, position: Array, per_side: Array, counts: Array, axes: Array) -> None:
    """`per_side` and `counts` are in the order of `axes`."""
    points = position.reshape(-1)
    keys[:] = 0
    for place in range(3):
        axis, count = axes[place], counts[place]
        for i in range(len(keys)):
            cell = clamp(np.floor(points[u64(3 * i + axis)] * per_side[place]), -(2.0**52), 2.0**52)
            keys[i] = keys[i] * count + int(cell - count * np.floor(cell / count))  # a faster %


@kernel
def sort(cells: Cells, spare_keys: Array, spare_rows: Array, key_bits: int) -> None:
    """Radix-sort `cells.keys`, and fill `cells.rows` with where each came from."""
    n = len(cells.keys)
    widest = min(16, max(8, int(np.log2(n + 1)) + 1))  # a histogram no larger than the input
    passes = max(1, -(-key_bits // widest))
    width = -(-key_bits // passes)
    mask, starts = (1 << width) - 1, np.empty((1 << width) + 1, np.int32)
    keys, rows = cells.keys, cells.rows
    for i in range(n):
        rows[i] = i
    for digit in range(passes):
        shift = digit * width
        starts[:] = 0
        for i in range(n):
            starts[u64((keys[i] >> shift & mask) + 1)] += 1
        for bucket in range(mask):
            starts[bucket + 1] += starts[bucket]
        for i in range(n):
            own = u64(keys[i] >> shift & mask)
            to = u64(starts[own])
            spare_keys[to], spare_rows[to] = keys[i], rows[i]
            starts[own] += 1
        for i in range(n):
            keys[i], rows[i] = spare_keys[i], spare_rows[i]


@kernel
def arrange(state: Array, rows: Array, position: Array, direction: Array) -> None:
    for i in range(len(rows)):
        for axis in range(3):
            state[i, axis] = position[u64(rows[i]), axis]
            state[i, 3 + axis] = direction[u64(rows[i]), axis]


@kernel
def room_for_candidates(targets: Cells) -> Candidates:
    """Enough for the worst case. Pages that are never touched take no memory."""
    capacity = len(targets.keys) + LANES
    state = np.empty((6, capacity), np.float32)
    return Candidates(state, np.empty(capacity, np.int32), np.zeros(9, np.int64))


@inline
def seek(keys: Array, key: int, hint: int) -> int:
    """The first index whose key is at least `key`. It usually lies just after `hint`."""
    low, high = 0, len(keys)
    if hint + 16 <= high and keys[u64(hint)] < key <= keys[u64(hint + 15)]:
        found = hint
        for step in range(16):
            found += keys[u64(hint + step)] < key
        return found
    while low < high:
        middle = (low + high) >> 1
        below = keys[u64(middle)] < key
        low, high = (middle + 1 if below else low), (high if below else middle)
    return low


@inline
def around(cell: int, step: int, count: int) -> int:
    """The cell before, at or after `cell`, for a step of 0, 1 or 2."""
    near = cell + step - 1
    return near + count if near < 0 else near - count if near >= count else near


@inline
def copy_run(targets: Cells, start: int, last_key: int, found: Candidates, used: int) -> int:
    keys, state = targets.keys, targets.state
    while start < len(keys) and keys[u64(start)] <= last_key:
        for column in range(6):
            found.state[column, u64(used)] = state[u64(start), column]
        found.rows[u64(used)] = targets.rows[u64(start)]
        start += 1
        used += 1
    return used


@inline
def gather(targets: Cells, key: int, found: Candidates) -> int:
    """Fill `found` from the cells around `key`, each once, and say how many it now holds."""
    nx, ny, nz = targets.counts[0], targets.counts[1], targets.counts[2]
    column, z = divmod(key, nz)
    x, y = divmod(column, ny)
    first, last = (z - 1, z + 1) if nz > 3 else (0, nz - 1)
    used = 0
    for i in range(min(3, nx)):
        for j in range(min(3, ny)):
            base = (around(x, i, nx) * ny + around(y, j, ny)) * nz
            start = seek(targets.keys, base + max(first, 0), found.cursors[3 * i + j])
            found.cursors[3 * i + j] = max(start - 1, 0)
            used = copy_run(targets, start, base + min(last, nz - 1), found, used)
            if first < 0 or last >= nz:
                folded = base + (nz - 1 if first < 0 else 0)
                used = copy_run(targets, seek(targets.keys, folded, start), folded, found, used)
    while used % LANES:
        for axis in range(6):
            found.state[axis, used] = 0
        found.rows[used] = -1
        used += 1
    return used


@inline
def triple(state: Array, first: int, j: int) -> Vec:
    return state[first, j], state[first + 1, j], state[first + 2, j]


@kernel
def list_pairs(
    start: int,
    stop: int,
    seekers: Cells,
    targets: Cells,
    same: bool,
    reach_squared: float,
    space: Array,
    ends: Array,
    others: Array,
) -> None:
    """Advance each seeker's entry in `ends` by its neighbours, writing them to `others`.

    Call it first with an empty `others` to count, and then to fill.
    """
    period, per_period = load(space, PERIOD), load(space, PER_PERIOD)
    found, used = room_for_candidates(targets), 0
    for i in range(start, stop):
        if i == start or seekers.keys[i] != seekers.keys[i - 1]:
            used = gather(targets, seekers.keys[i], found)
        row, p = seekers.rows[i], read(seekers.state, i)
        for j in range(used):
            offset = shortest(sub(triple(found.state, 0, j), p), period, per_period)
            other = found.rows[j]
            if dot(offset, offset) <= reach_squared and other >= 0 and not (same and other == row):
                if len(others):
                    others[ends[row]] = other
                ends[row] += 1
