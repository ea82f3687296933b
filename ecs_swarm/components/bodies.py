"""The triangles that make up each kind of body: length 1, nose along +x, back along +y."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ecs_swarm.core.arrays import Array, unit

#: Each level of detail, finest first.
DETAILS = (2, 1, 0)


class Surface(NamedTuple):
    vertices: Array
    normals: Array
    triangles: Array


def joined(*parts: Surface) -> Surface:
    firsts = np.cumsum([0] + [len(part.vertices) for part in parts])
    return Surface(
        np.concatenate([part.vertices for part in parts]).astype(np.float32),
        np.concatenate([part.normals for part in parts]).astype(np.float32),
        np.concatenate([part.triangles + n for part, n in zip(parts, firsts)]).astype(np.int32),
    )


def fan(*outline: tuple[float, float, float]) -> Surface:
    """A flat sheet, such as a fin or a wing, that spreads from its first corner."""
    corners = np.array(outline, float)
    normal = unit(np.cross(corners[1] - corners[0], corners[2] - corners[0]))
    triangles = [(0, n, n + 1) for n in range(1, len(corners) - 1)]
    return Surface(corners, np.tile(normal, (len(corners), 1)), np.array(triangles))


def spindle(profile: list[tuple[float, float]], sides: int, width: float) -> Surface:
    """A smooth hull through rings of (x, radius), which ends in a point fore and aft."""
    xs, radii = np.array(profile).T
    angles = np.arange(sides) * 2 * np.pi / sides
    circle = np.stack([0 * angles, np.cos(angles), np.sin(angles)], axis=1)
    rings = [(x, 0, 0) + r * circle * (1, 1, width) for x, r in zip(xs[1:-1], radii[1:-1])]
    slopes = np.gradient(radii, xs)[1:-1]
    normals = [unit(circle / (1, 1, width) - (slope, 0, 0)) for slope in slopes]
    index = 1 + np.arange(len(rings) * sides).reshape(-1, sides)
    index = np.vstack([np.zeros(sides, int), index, np.full(sides, index.size + 1)])
    following = np.roll(index, -1, axis=1)
    fore = np.stack([following[:-2], index[1:-1], following[1:-1]], axis=2)
    aft = np.stack([index[1:-1], index[2:], following[1:-1]], axis=2)
    return Surface(
        np.vstack([(xs[0], 0, 0), *rings, (xs[-1], 0, 0)]),
        np.vstack([(1, 0, 0), *normals, (-1, 0, 0)]),
        np.vstack([fore.reshape(-1, 3), aft.reshape(-1, 3)]),
    )


def _mirrored(*outline: tuple[float, float, float]) -> list[Surface]:
    return [fan(*outline), fan(*[(x, y, -z) for x, y, z in outline])]


def _fish(detail: int) -> list[Surface]:
    if detail == 0:
        hull = spindle([(0.5, 0), (0.17, 0.115), (-0.38, 0)], 3, 0.7)
        return [hull, fan((-0.27, 0, 0), (-0.5, 0.12, 0), (-0.5, -0.12, 0))]
    tail = fan((-0.29, 0, 0), (-0.52, 0.15, 0), (-0.43, 0, 0), (-0.5, -0.12, 0))
    if detail == 1:
        return [spindle([(0.5, 0), (0.32, 0.085), (0.02, 0.1), (-0.38, 0)], 4, 0.6), tail]
    profile = [(0.5, 0), (0.46, 0.03), (0.37, 0.065), (0.22, 0.092), (0.06, 0.096)]
    profile += [(-0.1, 0.075), (-0.23, 0.045), (-0.33, 0.02), (-0.4, 0)]
    return [
        spindle(profile, 10, 0.7),
        tail,
        fan((0.16, 0.08, 0), (0.06, 0.17, 0), (-0.02, 0.2, 0), (-0.02, 0.07, 0)),
        fan((-0.14, -0.05, 0), (-0.24, -0.1, 0), (-0.23, -0.03, 0)),
        *_mirrored((0.26, -0.04, 0.05), (0.07, -0.12, 0.2), (0.14, -0.05, 0.05)),
    ]


def _bird(detail: int) -> list[Surface]:
    if detail == 0:
        keel = fan((0.5, 0, 0), (0.1, -0.16, 0), (-0.5, 0, 0))
        return [keel, *_mirrored((0.34, 0, 0), (-0.15, 0, 0.9), (-0.2, 0, 0))]
    profile = [(0.5, 0), (0.36, 0.07), (0.08, 0.11), (-0.4, 0)]
    return [
        spindle(profile, 4 * detail, 1),
        fan((-0.15, 0, 0), (-0.52, 0, 0.13), (-0.52, 0, -0.13)),
        *_mirrored((-0.1, 0, 0), (0.25, 0, 0), (0.3, 0, 0.4), (-0.12, 0, 0.95), (-0.07, 0, 0.4)),
    ]


@cache
def body(shape: str, detail: int) -> Surface:
    """A point, which has no body, is given the model's triangle."""
    if shape == "fish":
        return joined(*_fish(detail))
    if shape == "bird":
        return joined(*_bird(detail))
    return joined(fan((0, 0.5, 0), (0, -0.5, 0), (1, 0, 0)))
