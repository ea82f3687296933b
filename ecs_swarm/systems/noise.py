from ecs_swarm import kernels
from ecs_swarm.components.particle import Influence
from ecs_swarm.core.settings import HUGE, setting
from ecs_swarm.simulation.system import System
from ecs_swarm.simulation.world import World


class Noise(System):
    """Shakes the wanted heading: Influence = unit(Influence) + sigma · Gaussian, on each axis."""

    sigma: float = setting(
        0.05, ge=0, le=HUGE, unit="heading lengths", about="The standard deviation."
    )

    def process(self, world: World) -> None:
        key = int(world.rng.integers(2**63))
        for swarm, influence in self.query(world, Influence):
            rule = (world.grid.geometry, self.sigma, key)
            kernels.threads.by_rows(kernels.forces.jitter, (influence, swarm.ids), *rule)
