"""Geometry for what isn't a particle: solids, outlines and markers."""

from itertools import product

import numpy as np

from ecs_swarm.components.bodies import Surface, fan, joined, spindle
from ecs_swarm.components.shapes import Floor, Shape
from ecs_swarm.core.arrays import Array, unit

_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = np.array(
    [(a, b) for a, b in product(_CORNERS, _CORNERS) if (b - a).min() == 0 and (b - a).sum() == 1]
)


def box_lines(low: Array, size: Array | float) -> Array:
    """The ends of the twelve edges of a box, or of a box at each of many corners."""
    lines: Array = np.reshape(low, (-1, 1, 3)) + _EDGES.reshape(-1, 3) * size
    return lines.reshape(-1, 3)


def ring_lines(center: Array, axes: Array, radius: float) -> Array:
    angles = np.repeat(np.linspace(0, 2 * np.pi, 41), 2)[1:-1]
    ring: Array = center + radius * np.stack([np.cos(angles), np.sin(angles)], axis=1) @ axes[:2]
    return ring


def surface_of(solid: Shape, horizon: float) -> Surface:
    """A solid's skin. A floor reaches as far as `horizon`."""
    if isinstance(solid, Floor):
        corners = ((-1, -1), (-1, 1), (1, 1), (1, -1))
        return joined(fan(*[(x * horizon, solid.height, z * horizon) for x, z in corners]))
    center, half, is_round = solid.outline()
    if is_round.all():
        angles = np.linspace(0, np.pi, 20)
        skin = spindle(list(zip(np.cos(angles), np.sin(angles))), 36, 1)
    elif is_round.any():
        rim = [(1, 0), (0.9999, 0.98), (0.9998, 0.99), (0.99, 1), (0.98, 1)]
        skin = spindle([*rim, *[(-x, radius) for x, radius in reversed(rim)]], 36, 1)
        skin = _turned(skin, int(is_round.argmin()))
    else:
        faces = [fan((x, -x, -1), (x, x, -1), (x, x, 1), (x, -x, 1)) for x in (1, -1)]
        skin = joined(*[_turned(face, axis) for face in faces for axis in range(3)])
    return joined(Surface(center + skin.vertices * half, unit(skin.normals), skin.triangles))


def _turned(surface: Surface, axis: int) -> Surface:
    """With its x along another axis."""
    vertices, normals = (np.roll(array, axis, axis=1) for array in surface[:2])
    return Surface(vertices, normals, surface.triangles)
