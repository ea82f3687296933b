from functools import partial
from typing import Self

import numpy as np
from pydantic import model_validator

from ecs_swarm.components.particle import Direction, Influence
from ecs_swarm.core.arrays import unit
from ecs_swarm.core.settings import HUGE, setting
from ecs_swarm.simulation.perception import survey
from ecs_swarm.simulation.system import Phase, System
from ecs_swarm.simulation.world import World


class Couzin(System):
    """Couzin's three zones, which give a swarm, a torus or a parallel school.

    With anyone in the repulsion zone, a particle heads away from them. Otherwise it adds the unit
    sum of the headings in the orientation zone, its own included, to the unit sum of the bearings
    in the attraction zone. Those two zones are limited to its field of view.
    """

    phase = Phase.INFLUENCE

    repulsion: float = setting(1, ge=0, le=HUGE, unit="quadrants", about="The inner zone's radius.")
    orientation: float = setting(
        2, ge=0, le=HUGE, unit="quadrants", about="The middle zone's outer radius."
    )
    attraction: float = setting(
        15, ge=0, le=HUGE, unit="quadrants", about="The outer zone's outer radius."
    )
    field_of_view_deg: float = setting(
        270, gt=0, le=360, unit="degrees", about="The cone of the two outer zones."
    )
    sigma: float = setting(
        0.05, ge=0, le=HUGE, unit="heading lengths", about="Gaussian noise on each axis."
    )

    @model_validator(mode="after")
    def _zones_nest(self) -> Self:
        if not self.repulsion <= self.orientation <= self.attraction:
            raise ValueError("these are outer radii: keep repulsion ≤ orientation ≤ attraction")
        return self

    def process(self, world: World) -> None:
        for swarm, direction in self.query(world, Direction):
            in_view = partial(survey, swarm, field_of_view_deg=self.field_of_view_deg)
            near = survey(swarm, radius=self.repulsion)
            middle = in_view(radius=self.orientation, beyond=self.repulsion)
            far = in_view(radius=self.attraction, beyond=self.orientation)
            aligned = unit(middle.headings + direction) * (middle.counts[:, None] > 0)
            wanted = np.where(
                near.counts[:, None] > 0, -near.bearings, aligned + unit(far.bearings)
            )
            wanted = np.where(wanted.any(axis=1, keepdims=True), unit(wanted), direction)
            noise = world.rng.standard_normal(wanted.shape, np.float32) * world.grid.free
            swarm[Influence] = wanted + self.sigma * noise
