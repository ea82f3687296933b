"""A force: it reads positions, and adds to the heading that particles want."""

import numpy as np
from pydantic import Field

from ecs_swarm import Influence, Position, System, World


class Thermocline(System):
    """Fish turn up out of the cold water below a depth, the harder the deeper they are."""

    height: float = Field(0, ge=-20, le=20, description="The y where the cold water begins.")
    strength: float = Field(0.3, ge=0, le=2, description="The push for each quadrant below it.")

    def process(self, world: World) -> None:
        for _swarm, position, influence in self.query(world, Position, Influence):
            depth = np.maximum(self.height - position[:, 1], 0)
            influence[:, 1] += self.strength * depth
