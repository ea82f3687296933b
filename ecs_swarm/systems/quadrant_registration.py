from ecs_swarm.components.particle import Position
from ecs_swarm.simulation.system import CoreSystem, Phase
from ecs_swarm.simulation.world import World


class QuadrantRegistration(CoreSystem):
    """Bins every particle into the quadrant q = floor(Position).

    Systems read the result as `swarm.quadrants`.
    """

    phase = Phase.REGISTER

    def process(self, world: World) -> None:
        for swarm, position in self.query(world, Position):
            swarm.register(position)
