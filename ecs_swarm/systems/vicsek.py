from math import cos, tau

import numpy as np

from ecs_swarm.components.particle import Direction, Influence
from ecs_swarm.core.arrays import unit
from ecs_swarm.core.settings import HUGE, setting
from ecs_swarm.simulation.perception import survey
from ecs_swarm.simulation.system import Phase, System
from ecs_swarm.simulation.world import World


class Vicsek(System):
    """The mean heading of all within a radius, self included, turned by a random angle.

    The angle is uniform in ±eta/2. In 3D, the heading is uniform in the cone of that half-angle.
    """

    phase = Phase.INFLUENCE

    radius: float = setting(1, gt=0, le=HUGE, unit="quadrants", about="How far a particle sees.")
    eta: float = setting(0.5, ge=0, le=tau + 1e-2, unit="radians", about="The width of the noise.")

    def process(self, world: World) -> None:
        free, rng = world.grid.free, world.rng
        for swarm, direction in self.query(world, Direction):
            total = direction + survey(swarm, radius=self.radius).headings
            mean = unit(np.where(total.any(axis=1, keepdims=True), total, direction))
            spread = rng.random((len(swarm), 1), np.float32)
            if free.all():
                angle = np.arccos(1 - spread * (1 - cos(self.eta / 2)))
            else:
                angle = spread * (self.eta / 2)
            # Any direction at right angles to the mean: in a plane, that is left or right.
            side = rng.standard_normal(mean.shape, np.float32) * free
            side = unit(side - mean * (side * mean).sum(axis=1, keepdims=True))
            swarm[Influence] = np.cos(angle) * mean + np.sin(angle) * side
