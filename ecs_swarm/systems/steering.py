from math import cos, radians, sin

from ecs_swarm import kernels
from ecs_swarm.components.particle import Direction, Influence, Normal, Position
from ecs_swarm.simulation.system import CoreSystem, Phase
from ecs_swarm.simulation.world import World


class Steering(CoreSystem):
    """Turns Direction to unit(Influence), by at most `max_turn_deg`, and updates Normal.

    In an edge quadrant of a containing grid the new heading is unit(−q), whatever came before.
    Influence is then spent, and equals Direction again.
    """

    phase = Phase.STEER

    def process(self, world: World) -> None:
        by_rows, space = kernels.threads.by_rows, world.grid.geometry
        for swarm, *columns in self.query(world, Direction, Normal, Influence, Position):
            limit = swarm.traits.max_turn_deg
            if limit is not None and limit < 180:
                direction, _, influence, _ = columns
                turn = cos(radians(limit)), sin(radians(limit))
                by_rows(kernels.motion.limit_turn, (influence, direction), space, *turn)
            by_rows(kernels.motion.steer, tuple(columns), space)
            swarm.column(Influence).follow(swarm.column(Direction))
