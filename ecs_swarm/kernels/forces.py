"""Per-particle rules that write `Influence`, `Velocity` or a drift."""

from ecs_swarm.core.arrays import Array
from ecs_swarm.kernels.jit import f32, inline, kernel, u64
from ecs_swarm.kernels.random import draw, gaussian, uniform
from ecs_swarm.kernels.space import FREE, PER_PERIOD, PERIOD, shortest
from ecs_swarm.kernels.vectors import (
    ONE,
    ORIGIN,
    TINY,
    ZERO,
    Vec,
    add,
    cross,
    length,
    load,
    mul,
    reject,
    scale,
    store,
    sub,
    unit_or,
)


@inline
def vector(values: Vec) -> Vec:
    return f32(values[0]), f32(values[1]), f32(values[2])


@kernel
def jitter(influence: Array, ids: Array, space: Array, sigma: float, key: int) -> None:
    wanted, spread = influence.reshape(-1), scale(load(space, FREE), f32(sigma))
    for i in range(len(ids)):
        noise = mul(gaussian(draw(key, ids[i])), spread)
        store(wanted, i, add(unit_or(load(wanted, i), ORIGIN), noise))


@kernel
def panic(
    influence: Array,
    velocity: Array,
    direction: Array,
    last_velocity: Array,
    slot: Array,
    ids: Array,
    is_crowded: Array,
    space: Array,
    probability: float,
    speeds: tuple[float, float],
    coast: bool,
    keys: tuple[int, int],
) -> None:
    """`is_crowded` is per quadrant; `speeds` is (cruising, panic)."""
    wanted, headings, free = influence.reshape(-1), direction.reshape(-1), load(space, FREE)
    for i in range(len(slot)):
        if not is_crowded[u64(slot[i])]:
            continue
        if uniform(draw(keys[0], slot[i])) < probability:
            heading = unit_or(mul(gaussian(draw(keys[1], ids[i])), free), ORIGIN)
            speed = f32(speeds[1])
        elif coast:
            heading, speed = load(headings, i), last_velocity[i]
        else:
            continue
        store(wanted, i, heading)
        bursting = velocity[i] > f32(speeds[0])
        velocity[i] = max(velocity[i], speed) if bursting else speed


@kernel
def flock(influence: Array, direction: Array, sums: Array, weights: Vec) -> None:
    """`sums` is a survey; `weights` is (separation, alignment, cohesion)."""
    wanted, headings = influence.reshape(-1), direction.reshape(-1)
    separation, alignment, cohesion = vector(weights)
    for i in range(len(sums)):
        seen, heading = sums[i], load(headings, i)
        social = add(scale(load(seen, 0), cohesion), scale(load(seen, 1), alignment))
        change = sub(scale(social, ONE / max(seen[9], ONE)), scale(load(seen, 2), separation))
        store(wanted, i, unit_or(add(heading, change), heading))


@kernel
def attract(
    influence: Array,
    position: Array,
    space: Array,
    point: Vec,
    strength: float,
    ramp: tuple[float, float],
) -> None:
    """Add a pull toward `point` that grows from nothing at `ramp[0]` to all at `ramp[1]`."""
    wanted, points, free = influence.reshape(-1), position.reshape(-1), load(space, FREE)
    period, per_period = load(space, PERIOD), load(space, PER_PERIOD)
    target, nothing, slope = vector(point), f32(ramp[0]), f32(1 / (ramp[1] - ramp[0]))
    for i in range(len(position)):
        offset = mul(shortest(sub(target, load(points, i)), period, per_period), free)
        share = min(max((length(offset) - nothing) * slope, ZERO), ONE)
        store(
            wanted, i, add(load(wanted, i), scale(unit_or(offset, ORIGIN), share * f32(strength)))
        )


@kernel
def swirl(position: Array, space: Array, center: Vec, axis: Vec, core: float, speed: float) -> None:
    """Turn points about a unit axis. A rotation, unlike a step along the tangent, keeps radii."""
    points, free = position.reshape(-1), load(space, FREE)
    period, per_period = load(space, PERIOD), load(space, PER_PERIOD)
    for i in range(len(position)):
        p = load(points, i)
        out = reject(shortest(sub(p, vector(center)), period, per_period), vector(axis))
        half = f32(0.5 * speed * core) / max(max(length(out), f32(core)) ** 2, TINY)
        # The rational form of a rotation, with `half` for the tangent of half the angle.
        step = sub(cross(vector(axis), out), scale(out, half))
        store(points, i, add(p, mul(scale(step, (half + half) / (ONE + half * half)), free)))
