from typing import Literal

import numpy as np

from ecs_swarm import kernels
from ecs_swarm.components.particle import Direction, Influence
from ecs_swarm.components.quadrants import Quadrants
from ecs_swarm.core.arrays import Array
from ecs_swarm.core.settings import HUGE, setting
from ecs_swarm.simulation.system import CoreSystem, Phase, System
from ecs_swarm.simulation.world import World


class InfluenceCompute(CoreSystem):
    """Gives all particles in a quadrant one heading: their mean, bent toward the middle.

        E = Qd·I + (1 − I)·mean(Direction)        Qd = unit(−q)        I = r^falloff / openness

    r runs from 0 in the middle to 1 at the rim, and I is 1 in an edge quadrant. By default it
    takes each swarm that no other INFLUENCE system takes.
    """

    phase = Phase.INFLUENCE

    shape: Literal["box", "round"] = setting("box", about="How the distance r is measured.")
    openness: float = setting(
        1, ge=1, le=HUGE, unit="ratio", about="Divides the pull toward the middle."
    )
    falloff: float = setting(
        1, gt=0, le=100, unit="exponent", about="Above 1, the pull keeps to the rim."
    )

    def yields_to(self, other: System) -> bool:
        return other.phase is Phase.INFLUENCE or super().yields_to(other)

    def process(self, world: World) -> None:
        threads, model = kernels.threads, kernels.quadrants
        for swarm, direction in self.query(world, Direction):
            quadrants = swarm.quadrants
            slot, sums, pull = quadrants.slot, quadrants.table("sums", (4,)), self._pull(quadrants)
            influence = swarm.column(Influence).overwrite()
            if len(slot) < threads.WORTH_SPLITTING:
                model.sum_headings(slot, direction, sums)
                model.steer_particles(influence, slot, direction, sums, pull)
            else:
                # Always two halves, so that the sums round alike with any number of threads.
                tables = sums, quadrants.table("more sums", (4,))
                halves = zip(np.array_split(slot, 2), np.array_split(direction, 2), tables)
                threads.each(model.sum_headings, list(halves))
                threads.by_rows(model.steer_quadrants, (*tables, pull))
                threads.by_rows(model.hand_out, (influence, slot, direction), sums)

    def _pull(self, quadrants: Quadrants) -> Array:
        """Each quadrant's (Qd·I, 1 − I), kept for as long as the list of quadrants is."""
        rule = (self.shape == "round", self.falloff, self.openness)
        pull = quadrants.table("pull", (4,))
        if quadrants.notes.get("pull") != rule:
            columns, space = (pull, quadrants.cells), quadrants.grid.geometry
            kernels.threads.by_rows(kernels.quadrants.pull_to_middle, columns, space, *rule)
            quadrants.notes["pull"] = rule
        return pull
