"""Steering around convex solids, and never passing into them.

A solid is a row of `Shape.row`: its centre, the axes along which it is round, its half-size along
the others, and its radius. That one form is a sphere, a cylinder, a box or a floor. The work is
done in float64, so that a floor can be a vast box.
"""

import numpy as np

from ecs_swarm.core.arrays import Array
from ecs_swarm.kernels.jit import f32, inline, kernel
from ecs_swarm.kernels.random import draw, gaussian
from ecs_swarm.kernels.space import (
    FREE,
    HIGH,
    LOW,
    PER_PERIOD,
    PERIOD,
    confined,
    shortest,
    sideways,
)
from ecs_swarm.kernels.vectors import (
    Vec,
    add,
    clamp,
    dot,
    load,
    mul,
    read,
    reject,
    scale,
    store,
    sub,
    unit_or,
)

#: Particles stop this far from a surface, which is more than float32 can round away.
SKIN = 2e-3
NOWHERE, UP = (0.0, 0.0, 0.0), (0.0, 1.0, 0.0)


@inline
def wide(v: Vec) -> Vec:
    return np.float64(v[0]), np.float64(v[1]), np.float64(v[2])


@inline
def surface(p: Vec, solids: Array, index: int) -> tuple[float, Vec]:
    """The signed distance to a solid, and the outward normal of its nearest point."""
    offset, half = sub(p, read(solids, index)), read(solids, index, 6)
    radial = mul(offset, read(solids, index, 3))
    gap, normal = np.sqrt(dot(radial, radial)) - solids[index, 9], unit_or(radial, NOWHERE)
    outside = scale(normal, max(gap, 0.0))
    for axis in range(3):
        side = 1.0 if offset[axis] >= 0 else -1.0
        face = (side * (axis == 0), side * (axis == 1), side * (axis == 2))
        beyond = abs(offset[axis]) - half[axis]
        outside = add(outside, scale(face, max(beyond, 0.0)))
        if beyond > gap:
            gap, normal = beyond, face
    if gap > 0:
        return np.sqrt(dot(outside, outside)), unit_or(outside, normal)
    return gap, unit_or(normal, UP)


@inline
def nearest_surface(p: Vec, solids: Array) -> tuple[float, Vec]:
    least, normal = np.inf, UP
    for index in range(len(solids)):
        distance, outward = surface(p, solids, index)
        if distance < least:
            least, normal = distance, outward
    return least, normal


@kernel
def avoid(
    influence: Array, position: Array, solids: Array, space: Array, ahead: float, strength: float
) -> None:
    """Bend wanted headings along, and then away from, each surface that is near."""
    wanted, points, free = influence.reshape(-1), position.reshape(-1), load(space, FREE)
    for i in range(len(position)):
        for index in range(len(solids)):
            distance, outward = surface(wide(load(points, i)), solids, index)
            if distance >= ahead:
                continue
            closeness = 1 - max(distance, 0.0) / ahead
            normal = unit_or(mul(outward, free), NOWHERE)
            heading = unit_or(wide(load(wanted, i)), NOWHERE)
            if dot(heading, normal) < 0:
                along = unit_or(reject(heading, normal), wide(sideways(normal, free)))
                heading = add(heading, scale(sub(along, heading), min(1, strength * closeness)))
            store(wanted, i, add(heading, scale(normal, strength * closeness**3)))


@kernel
def slide(p: Vec, move: Vec, solids: Array, free: Vec) -> Vec:
    """Where a move ends, if it slides along what it meets.

    A convex solid lies wholly behind the tangent plane at its nearest point, so a step up to
    the first such plane is safe at any speed and for any thickness.
    """
    for _ in range(16):
        share, touching = 1.0, NOWHERE
        for index in range(len(solids)):
            distance, normal = surface(p, solids, index)
            approach, room = -dot(move, normal), max(distance - SKIN, 0.0)
            if approach > 1e-9 and room < share * approach:
                share, touching = room / approach, normal if room < SKIN else NOWHERE
        p = add(p, scale(move, share))
        if share == 1:
            break
        move = reject(scale(move, 1 - share), unit_or(mul(touching, free), NOWHERE))
    return p


@inline
def stored(p: Vec, space: Array) -> Vec:
    """`p` as it would be kept: in the grid, and rounded to float32."""
    low, high = load(space, LOW), load(space, HIGH)
    narrow = (f32(p[0]), f32(p[1]), f32(p[2]))
    return wide(confined(narrow, low, high, load(space, PERIOD), load(space, PER_PERIOD)))


@kernel
def way_out(p: Vec, solids: Array, space: Array, key: int) -> Vec:
    """A free spot for a particle that began inside: the nearest surface, or else further off."""
    free, trial = load(space, FREE), p
    for attempt in range(400):
        depth, normal = nearest_surface(trial, solids)
        if depth > 0:
            return trial
        if attempt % 4 == 3:
            trial = add(p, scale(mul(wide(gaussian(draw(key, attempt))), free), 1.03**attempt))
        else:
            trial = add(trial, scale(mul(normal, free), SKIN - depth))
        trial = stored(trial, space)
    return p


@kernel
def keep_out(
    position: Array,
    last_position: Array,
    direction: Array,
    velocity: Array,
    ids: Array,
    solids: Array,
    space: Array,
) -> None:
    """Redo the tick's move with the solids in the way. A last position of NaN means no move."""
    points, last_points, free = position.reshape(-1), last_position.reshape(-1), load(space, FREE)
    period, per_period = load(space, PERIOD), load(space, PER_PERIOD)
    for i in range(len(position)):
        end, start = wide(load(points, i)), wide(load(last_points, i))
        move = NOWHERE
        if np.isnan(start[0]):
            start = end
        else:  # of all the ways round from start to end, the one closest to the heading
            swum = scale(mul(wide(read(direction, i)), free), velocity[i])
            move = add(swum, shortest(sub(sub(end, start), swum), period, per_period))
        clearance = nearest_surface(start, solids)[0]
        if clearance > np.sqrt(dot(move, move)) + SKIN and period[0] == 0:
            continue
        if period[0] > 0:  # `solids` holds the copies one lap away, and no farther ones
            x, y, z = period
            move = (clamp(move[0], -x, x), clamp(move[1], -y, y), clamp(move[2], -z, z))
        if clearance <= 0:
            start, move = way_out(start, solids, space, draw(0, ids[i])), NOWHERE
        end = stored(slide(start, move, solids, free), space)
        store(points, i, end if nearest_surface(end, solids)[0] > 0 else start)
