from ecs_swarm import kernels
from ecs_swarm.components.particle import Direction, Position, Velocity
from ecs_swarm.simulation.system import CoreSystem, Phase
from ecs_swarm.simulation.world import World


class Movement(CoreSystem):
    """Adds Direction · Velocity to Position, and applies the boundary."""

    phase = Phase.MOVE

    def process(self, world: World) -> None:
        for _, *columns in self.query(world, Position, Direction, Velocity):
            kernels.threads.by_rows(kernels.motion.move, tuple(columns), world.grid.geometry)

    def constrain(self, world: World) -> None:
        """The boundary also holds for other systems' moves, and walls for plugins' newborns."""
        moved = [system.phase for system in world.systems].count(Phase.MOVE) > 1
        if moved or (world.grid.boundary == "contain" and world._pipeline.has_plugins):
            for swarm in world.swarms:
                world.grid.confine(swarm[Position])
