"""A component of its own, with births and deaths."""

from pydantic import Field

from ecs_swarm import Component, Direction, Phase, Position, Swarm, System, World


class Energy(Component):
    default = 1.0


class Grazing(System):
    """Each quadrant's food is shared. A particle starves at energy 0, and may split above 2."""

    phase = Phase.MOVE
    adds = (Energy,)

    food: float = Field(0.02, ge=0, le=1, description="What a quadrant offers per tick.")
    cost: float = Field(0.006, ge=0, le=1, description="What living takes per tick.")
    fertility: float = Field(0.05, ge=0, le=1, description="The chance to split, per tick.")

    def process(self, world: World) -> None:
        for swarm, position, direction, energy in self.query(world, Position, Direction, Energy):
            crowd = swarm.quadrants.counts[swarm.quadrants.slot]
            energy += self.food / crowd - self.cost

            parents = (energy >= 2) & (world.rng.random(len(swarm)) < self.fertility)
            energy[parents] /= 2
            swarm.spawn(
                Position(position[parents]), Direction(direction[parents]), Energy(energy[parents])
            )
            swarm.despawn(energy <= 0)

    def metrics(self, swarm: Swarm) -> dict[str, float]:
        return {"total_energy": swarm[Energy].sum()}
