from typing import Literal

from ecs_swarm import kernels
from ecs_swarm.components.particle import Direction, Influence, LastVelocity, Velocity
from ecs_swarm.core.settings import HUGE, setting
from ecs_swarm.simulation.system import System
from ecs_swarm.simulation.world import World


class Panic(System):
    """Now and then scatters a crowded quadrant, which keeps a school from merging into dots.

    Each particle of a panicking quadrant takes its own random heading and the panic speed. It
    never slows a particle that another system has sped up.
    """

    bursts = True

    threshold: int = setting(
        60, ge=1, le=10**9, unit="particles", about="A quadrant with this many is crowded."
    )
    probability: float = setting(
        0.05, ge=0, le=1, unit="per tick", about="The chance that a crowded quadrant panics."
    )
    speed: float = setting(0.15, ge=0, le=HUGE, unit="quadrants/tick", about="The panic speed.")
    crowded: Literal["steer", "coast"] = setting(
        "steer", about="Whether a calm crowd steers as usual, or keeps its headings and speeds."
    )

    def process(self, world: World) -> None:
        for swarm, *state in self.query(world, Influence, Velocity, Direction, LastVelocity):
            quadrants = swarm.quadrants
            kernels.threads.by_rows(
                kernels.forces.panic,
                (*state, quadrants.slot, swarm.ids),
                quadrants.counts >= self.threshold,
                world.grid.geometry,
                self.probability,
                (swarm.traits.speed, self.speed),
                self.crowded == "coast",
                tuple(world.rng.integers(2**63, size=2).tolist()),
            )
