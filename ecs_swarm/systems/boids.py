from ecs_swarm import kernels
from ecs_swarm.components.particle import Direction, Influence
from ecs_swarm.core.settings import HUGE, setting
from ecs_swarm.simulation.perception import survey
from ecs_swarm.simulation.system import Phase, System
from ecs_swarm.simulation.world import World


class Boids(System):
    """Reynolds's flocking, over all neighbours within a radius or over the k nearest.

    With r the offset to a neighbour, the wanted heading lies along

        Direction − separation·Σ r/|r|² + alignment·mean(their Direction) + cohesion·mean(r)
    """

    phase = Phase.INFLUENCE

    radius: float = setting(1, gt=0, le=HUGE, unit="quadrants", about="How far a boid sees.")
    neighbors: int | None = setting(
        None,
        ge=1,
        le=1000,
        unit="particles",
        about="Heed this many nearest, at any distance, in place of `radius`.",
    )
    field_of_view_deg: float = setting(
        360, gt=0, le=360, unit="degrees", about="Neighbours outside this cone are ignored."
    )
    separation: float = setting(0.05, ge=0, le=HUGE, unit="weight", about="Keeps boids apart.")
    alignment: float = setting(0.5, ge=0, le=HUGE, unit="weight", about="Matches their headings.")
    cohesion: float = setting(0.3, ge=0, le=HUGE, unit="weight", about="Draws them together.")

    def process(self, world: World) -> None:
        weights = (self.separation, self.alignment, self.cohesion)
        for swarm, direction in self.query(world, Direction):
            seen = survey(
                swarm,
                radius=None if self.neighbors else self.radius,
                k=self.neighbors,
                field_of_view_deg=self.field_of_view_deg,
                falloff=True,
                out=swarm.scratch("survey", (len(swarm), 10)),
            )
            columns = (swarm.column(Influence).overwrite(), direction, seen.sums)
            kernels.threads.by_rows(kernels.forces.flock, columns, weights)
