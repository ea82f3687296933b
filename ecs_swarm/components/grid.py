"""The world's cuboid of unit quadrants."""

from functools import lru_cache
from math import prod
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, Field, field_validator

from ecs_swarm import kernels
from ecs_swarm.core.arrays import Array
from ecs_swarm.core.settings import Settings, setting

MOST_QUADRANTS = 2**26
#: Beyond this, float32 positions are too coarse for a slow particle to move at all.
LONGEST_SIDE = 100_001
#: The middle of quadrant (0, 0, 0).
MIDDLE = (0.5, 0.5, 0.5)
#: An open world ends here, so that squared distances still fit in float32.
FARTHEST = 1e18

Side = Annotated[int, Field(ge=1, le=LONGEST_SIDE)]


def checked_size(size: tuple[int, int, int]) -> tuple[int, int, int]:
    if even := next((side for side in size if side % 2 == 0), None):
        raise ValueError(f"must be odd, to have a middle: use {even - 1} or {even + 1}")
    if prod(size) > MOST_QUADRANTS:
        raise ValueError(
            f"{prod(size):,} quadrants is over the limit of {MOST_QUADRANTS:,}: "
            "use a smaller grid, such as 405 a side"
        )
    if prod(size) == 1:
        raise ValueError("every axis is flat, so nothing could move: use 3 or more on one")
    return size


class Grid(Settings):
    """A cuboid of unit quadrants. With h = size // 2, it covers [-h, h + 1) on each axis."""

    model_config = ConfigDict(frozen=True)

    size: tuple[Side, Side, Side] = setting(
        (21, 21, 21),
        unit="quadrants",
        about="One odd number, or one for each of x, y and z. An axis of 1 is flat.",
    )
    boundary: Literal["contain", "wrap", "open"] = setting(
        "contain", about="Whether particles stay inside, come back in opposite, or may leave."
    )

    @field_validator("size", mode="wrap", json_schema_input_type=Side | tuple[Side, Side, Side])
    @classmethod
    def _is_odd_and_fits(cls, size: Any, validate: Any) -> Any:
        return checked_size(validate((size,) * 3 if isinstance(size, int | float) else size))

    @property
    def low(self) -> Array:
        """The lowest corner."""
        return np.array([-(side // 2) for side in self.size], float)

    @property
    def high(self) -> Array:
        """The corner opposite `low`, which is just outside."""
        return np.array([side // 2 + 1 for side in self.size], float)

    @property
    def free(self) -> Array:
        """1 for each axis that particles move along, and 0 for a flat one."""
        return np.array([side > 1 for side in self.size], np.float32)

    @property
    def geometry(self) -> Array:
        """The grid for kernels; `kernels.space` names its rows."""
        return _geometry(self.size, self.boundary)

    def offset(self, start: ArrayLike, end: ArrayLike) -> Array:
        """`end - start`, the shortest way round in a wrapping grid."""
        offset: Array = np.subtract(end, start, dtype=np.float32)
        if self.boundary == "wrap":
            size = np.array(self.size, np.float32)
            offset -= size * np.rint(offset / size)
        return offset

    def confine(self, position: Array) -> None:
        """Apply the boundary to a float32 column of positions, in place."""
        kernels.threads.by_rows(kernels.motion.confine, (position,), self.geometry)


@lru_cache(maxsize=64)
def _geometry(sides: tuple[int, int, int], boundary: Any) -> Array:
    grid = Grid(size=sides, boundary=boundary)
    size, half = np.array(grid.size), -grid.low
    edge = np.where((size > 1) & (grid.boundary == "contain"), half, np.inf)
    low, high = grid.low, np.nextafter(grid.high.astype(np.float32), np.float32(0))
    if grid.boundary == "open":
        low, high = np.full(3, -FARTHEST), np.full(3, FARTHEST)
    wraps = grid.boundary == "wrap"
    rows = (half, grid.free, edge, low, high, wraps * size, wraps / size)
    return np.concatenate(rows).astype(np.float32)
