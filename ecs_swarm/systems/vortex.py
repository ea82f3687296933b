import numpy as np

from ecs_swarm import kernels
from ecs_swarm.components.grid import MIDDLE
from ecs_swarm.components.particle import Position
from ecs_swarm.core.arrays import unit
from ecs_swarm.core.settings import HUGE, Heading, Vector, setting
from ecs_swarm.simulation.system import Phase, System
from ecs_swarm.simulation.world import World


class Vortex(System):
    """A whirl that carries particles round an axis without turning them.

    It is a Rankine vortex: the core turns as one body, and outside it the flow falls as 1 / r.
    """

    phase = Phase.MOVE

    center: Vector = setting(MIDDLE, unit="quadrants", about="A point on its axis.")
    axis: Heading = setting(
        (0.0, 1.0, 0.0), unit="direction", about="Its axis. A 2D world uses its flat axis."
    )
    radius: float = setting(4, ge=1e-3, le=HUGE, unit="quadrants", about="The core's radius.")
    speed: float = setting(
        0.05,
        ge=-HUGE,
        le=HUGE,
        unit="quadrants/tick",
        about="The flow at the core's rim: anticlockwise seen from the axis's tip, if positive.",
    )

    def process(self, world: World) -> None:
        flat = 1.0 - world.grid.free
        axis = tuple(unit(flat if flat.any() else np.array(self.axis)).tolist())
        rule = (self.center, axis, self.radius, self.speed)
        for _, position in self.query(world, Position):
            kernels.threads.by_rows(kernels.forces.swirl, (position,), world.grid.geometry, *rule)
            world.grid.confine(position)
