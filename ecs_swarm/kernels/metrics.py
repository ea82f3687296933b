"""Sums over a whole swarm, in float64."""

import numpy as np

from ecs_swarm.core.arrays import Array
from ecs_swarm.kernels.jit import kernel
from ecs_swarm.kernels.space import PER_PERIOD, PERIOD, shortest
from ecs_swarm.kernels.vectors import Vec, add, cross, dot, load, sub, unit_or

NOTHING = (0.0, 0.0, 0.0)


@kernel
def phasors(position: Array, space: Array) -> Array:
    """Σ exp(2πi · x / size) for each axis of a wrapping grid."""
    per_period, total = load(space, PER_PERIOD), np.zeros(3, np.complex128)
    for i in range(len(position)):
        for axis in range(3):
            total[axis] += np.exp(2j * np.pi * position[i, axis] * per_period[axis])
    return total


@kernel
def moments(
    position: Array, direction: Array, about: Vec, space: Array
) -> tuple[Vec, float, Vec, Vec]:
    """With r the offset from `about`: Σ r, Σ r², Σ Direction and Σ unit(r) × Direction."""
    points, headings = position.reshape(-1), direction.reshape(-1)
    period, per_period = load(space, PERIOD), load(space, PER_PERIOD)
    offsets, squares, drift, spin = NOTHING, 0.0, NOTHING, NOTHING
    for i in range(len(position)):
        r, heading = shortest(sub(load(points, i), about), period, per_period), load(headings, i)
        offsets, squares, drift = add(offsets, r), squares + dot(r, r), add(drift, heading)
        spin = add(spin, cross(unit_or(r, NOTHING), heading))
    return offsets, squares, drift, spin
