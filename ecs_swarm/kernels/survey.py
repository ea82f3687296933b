"""Sums over each particle's neighbours, found and added up without ever listing the pairs."""

from typing import NamedTuple

import numpy as np

from ecs_swarm.core.arrays import Array
from ecs_swarm.kernels.cells import Candidates, Cells, gather, room_for_candidates, triple
from ecs_swarm.kernels.jit import f32, i32, kernel, summing
from ecs_swarm.kernels.space import PER_PERIOD, PERIOD, shortest
from ecs_swarm.kernels.tree import Tree, room_for_best, search, seeker
from ecs_swarm.kernels.vectors import INFINITY, ONE, TINY, ZERO, Vec, dot, load, read, sub


class Sight(NamedTuple):
    """Who counts as a neighbour. All float32."""

    beyond_squared: float  # negative to include coincident points
    reach_squared: float
    cosine: float  # of half the field of view
    falloff: float  # 1 to divide each bearing by the distance, else 0


@summing
def add_up(
    found: Candidates,
    used: int,
    own_row: int,
    p: Vec,
    heading: Vec,
    sight: Sight,
    space: Array,
    wraps: bool,
    sums: Array,
) -> None:
    """Write (Σ offset, Σ heading, Σ bearing, count) over the candidates that are in sight.

    Weights of 0 and 1 stand in for branches, so the loop handles eight candidates at a time.
    """
    period, per_period = load(space, PERIOD), load(space, PER_PERIOD)
    ox = oy = oz = hx = hy = hz = bx = by = bz = count = ZERO
    for j in range(used):
        offset = sub(triple(found.state, 0, j), p)
        if wraps:
            offset = shortest(offset, period, per_period)
        square = dot(offset, offset)
        nearness = ONE / np.sqrt(max(square, TINY))
        seen = (found.rows[j] != own_row) & (found.rows[j] >= i32(0))
        seen &= (square > sight.beyond_squared) & (square <= sight.reach_squared)
        seen &= (dot(offset, heading) * nearness >= sight.cosine) | (square <= TINY)
        weight = ONE if seen else ZERO
        pull = weight * nearness * (nearness if sight.falloff > ZERO else ONE)
        other = triple(found.state, 3, j)
        ox, oy, oz = ox + weight * offset[0], oy + weight * offset[1], oz + weight * offset[2]
        hx, hy, hz = hx + weight * other[0], hy + weight * other[1], hz + weight * other[2]
        bx, by, bz = bx + pull * offset[0], by + pull * offset[1], bz + pull * offset[2]
        count += weight
    for column, total in enumerate((ox, oy, oz, hx, hy, hz, bx, by, bz, count)):
        sums[column] = total


@kernel
def within(
    start: int,
    stop: int,
    seekers: Cells,
    targets: Cells,
    same: bool,
    sight: Sight,
    space: Array,
    sums: Array,
) -> None:
    found, used, state = room_for_candidates(targets), 0, seekers.state
    wraps = load(space, PERIOD)[0] > ZERO
    for i in range(start, stop):
        if i == start or seekers.keys[i] != seekers.keys[i - 1]:
            used = gather(targets, seekers.keys[i], found)
        row, p, heading = seekers.rows[i], read(state, i), read(state, i, 3)
        own = i32(row if same else -1)
        if wraps:  # two copies of the loop, so that the usual one pays nothing for wrapping
            add_up(found, used, own, p, heading, sight, space, True, sums[row])
        else:
            add_up(found, used, own, p, heading, sight, space, False, sums[row])


@kernel
def nearest(
    start: int,
    stop: int,
    position: Array,
    direction: Array,
    tree: Tree,
    their_direction: Array,
    same: bool,
    k: int,
    sight: Sight,
    space: Array,
    sums: Array,
) -> None:
    best = room_for_best(k)
    found = Candidates(np.empty((6, k), np.float32), np.empty(k, np.int32), np.empty(0, np.int64))
    limit = f32(np.nextafter(sight.reach_squared, INFINITY))
    for i in range(start, stop):
        row, p, own = seeker(i, position, tree, same)
        used = search(tree, p, own, limit, space, best)
        for j in range(used):
            place = best.places[j]
            found.rows[j] = tree.rows[place]
            for axis in range(3):
                found.state[axis, j] = tree.points[3 * place + axis]
                found.state[3 + axis, j] = their_direction[found.rows[j], axis]
        heading = read(direction, row)
        add_up(found, used, i32(-1), p, heading, sight, space, True, sums[row])
