import numpy as np

from ecs_swarm.components.particle import Position
from ecs_swarm.core.settings import Vector, setting
from ecs_swarm.simulation.system import Phase, System
from ecs_swarm.simulation.world import World


class Current(System):
    """A uniform flow that carries particles along without turning them."""

    phase = Phase.MOVE

    velocity: Vector = setting((0.02, 0.0, 0.0), unit="quadrants/tick", about="The drift.")

    def process(self, world: World) -> None:
        drift = np.array(self.velocity, np.float32) * world.grid.free
        for _, position in self.query(world, Position):
            position += drift
            world.grid.confine(position)
