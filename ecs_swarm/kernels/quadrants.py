"""The quadrant model.

A *cell* is a quadrant's index in the whole grid, in C order. A *slot* is its row in the
per-quadrant tables; see `Quadrants`. Those tables have four columns, so a row is 16 bytes.
"""

from ecs_swarm.core.arrays import Array
from ecs_swarm.kernels.jit import f32, i32, inline, kernel, u64
from ecs_swarm.kernels.prefetch import prefetch
from ecs_swarm.kernels.random import scramble
from ecs_swarm.kernels.space import EDGE, HALF, is_edge, quadrant_of
from ecs_swarm.kernels.vectors import (
    ONE,
    ORIGIN,
    ZERO,
    Vec,
    add,
    has_direction,
    length,
    load,
    mul,
    scale,
    store,
    sub,
    unit_or,
)


@inline
def load4(flat: Array, row: int) -> tuple[Vec, float]:
    at = 4 * row
    return (flat[u64(at)], flat[u64(at + 1)], flat[u64(at + 2)]), flat[u64(at + 3)]


@inline
def store4(flat: Array, row: int, v: Vec, w: float) -> None:
    at = 4 * row
    flat[u64(at)], flat[u64(at + 1)], flat[u64(at + 2)] = v
    flat[u64(at + 3)] = w


@inline
def fetch_ahead(table: Array, slot: Array, i: int) -> None:
    """Rows are visited at random, so ask for one well before its particle's turn."""
    prefetch(table, 4 * slot[u64(min(i + 160, len(slot) - 1))])


@kernel
def locate(cell: Array, position: Array, space: Array) -> None:
    points, half = position.reshape(-1), load(space, HALF)
    ny, nz = i32(2 * half[1] + 1), i32(2 * half[2] + 1)
    for i in range(len(cell)):
        q = quadrant_of(load(points, i), half)
        x, y, z = i32(q[0]) + i32(half[0]), i32(q[1]) + i32(half[1]), i32(q[2]) + i32(half[2])
        cell[i] = (x * ny + y) * nz + z


@kernel
def compact(slot: Array, cells: Array, table: Array) -> int:
    """Turn the cells in `slot` into slots, list each once in `cells`, and say how many there are.

    `table` is room for an open-addressed hash table: a power of two, longer than `slot`.
    """
    table[:] = -1
    mask, used = u64(len(table) - 1), 0
    for i in range(len(slot)):
        cell = slot[i]
        at = scramble(u64(cell)) & mask
        while table[at] >= 0 and cells[table[at]] != cell:
            at = (at + u64(1)) & mask
        if table[at] < 0:
            table[at], cells[used] = used, cell
            used += 1
        slot[i] = table[at]
    return used


@kernel
def tally(slot: Array, counts: Array) -> None:
    counts[:] = 0
    for i in range(len(slot)):
        counts[u64(slot[i])] += 1


@kernel
def sum_headings(slot: Array, direction: Array, sums: Array) -> None:
    """Fill `sums` with each quadrant's (ΣDirection, n)."""
    headings, table = direction.reshape(-1), sums.reshape(-1)
    table[:] = 0
    for i in range(len(slot)):
        fetch_ahead(table, slot, i)
        row = slot[i]
        total, n = load4(table, row)
        store4(table, row, add(total, load(headings, i)), n + ONE)


@kernel
def pull_to_middle(
    pull: Array, cells: Array, space: Array, is_round: bool, falloff: float, openness: float
) -> None:
    """Fill `pull` with each quadrant's (Qd·I, 1 − I)."""
    table, half, edge = pull.reshape(-1), load(space, HALF), load(space, EDGE)
    hx, hy, hz = int(half[0]), int(half[1]), int(half[2])
    per_half = (ONE / max(half[0], ONE), ONE / max(half[1], ONE), ONE / max(half[2], ONE))
    for row in range(len(cells)):
        column, z = divmod(cells[row], 2 * hz + 1)
        x, y = divmod(column, 2 * hy + 1)
        q = (f32(x - hx), f32(y - hy), f32(z - hz))
        v = mul(q, per_half)
        r = min(ONE, length(v)) if is_round else max(abs(v[0]), abs(v[1]), abs(v[2]))
        strength = ONE if is_edge(q, edge) else r ** f32(falloff) / f32(openness)
        store4(table, row, scale(unit_or(sub(ORIGIN, q), ORIGIN), strength), ONE - strength)


@inline
def effective(total: Vec, n: float, pulls: Array, row: int) -> Vec:
    """n·E, which points the same way as E and needs no division."""
    inward, rest = load4(pulls, row)
    return add(scale(inward, n), scale(total, rest))


@kernel
def steer_quadrants(sums: Array, more_sums: Array, pull: Array) -> None:
    """Overwrite `sums` with each quadrant's (unit(E), 1), or with zeros where E is zero."""
    table, more, pulls = sums.reshape(-1), more_sums.reshape(-1), pull.reshape(-1)
    for row in range(len(sums)):
        total, n = load4(table, row)
        more_total, more_n = load4(more, row)
        e = effective(add(total, more_total), n + more_n, pulls, row)
        store4(table, row, unit_or(e, ORIGIN), f32(has_direction(e)))


@kernel
def hand_out(influence: Array, slot: Array, direction: Array, steered: Array) -> None:
    """Give each particle its quadrant's vector, or its own heading if that vector is zero."""
    wanted, headings, table = influence.reshape(-1), direction.reshape(-1), steered.reshape(-1)
    for i in range(len(slot)):
        fetch_ahead(table, slot, i)
        v, has_heading = load4(table, slot[i])
        if has_heading == ZERO:
            v = load(headings, i)
        store(wanted, i, v)


@kernel
def steer_particles(
    influence: Array, slot: Array, direction: Array, sums: Array, pull: Array
) -> None:
    """The last two in one, with E worked out per particle. It never visits an empty quadrant."""
    wanted, headings = influence.reshape(-1), direction.reshape(-1)
    table, pulls = sums.reshape(-1), pull.reshape(-1)
    for i in range(len(slot)):
        total, n = load4(table, slot[i])
        store(wanted, i, unit_or(effective(total, n, pulls, slot[i]), load(headings, i)))
