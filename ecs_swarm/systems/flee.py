import numpy as np

from ecs_swarm.components.particle import Influence, Velocity
from ecs_swarm.core.arrays import unit
from ecs_swarm.core.settings import HUGE, setting
from ecs_swarm.simulation.perception import neighbors
from ecs_swarm.simulation.swarm import Swarm
from ecs_swarm.simulation.system import SwarmName, System
from ecs_swarm.simulation.world import World


class Flee(System):
    """Prey turn from the nearest predator of each kind, the harder the closer, and speed up."""

    bursts = True

    predators: list[SwarmName] = setting(min_length=1, about="The swarms that are feared.")
    radius: float = setting(3, gt=0, le=HUGE, unit="quadrants", about="How far fear reaches.")
    strength: float = setting(
        3, ge=0, le=HUGE, unit="weight", about="The push beside a predator. It is 0 at `radius`."
    )
    speed: float = setting(
        0.2, ge=0, le=HUGE, unit="quadrants/tick", about="The burst, if above the cruising speed."
    )

    def takes(self, swarm: Swarm) -> bool:
        """By default, every swarm but the predators."""
        return swarm.name not in self.predators if self.swarms is None else super().takes(swarm)

    def process(self, world: World) -> None:
        for swarm, influence, velocity in self.query(world, Influence, Velocity):
            for predators in map(world.swarm, self.predators):
                pairs = neighbors(swarm, among=predators, k=1, radius=self.radius)
                fear = 1 - pairs.distances[:, None] / self.radius
                influence[pairs.rows] -= self.strength * fear * unit(pairs.offsets)
                velocity[pairs.rows] = np.maximum(velocity[pairs.rows], self.speed)
