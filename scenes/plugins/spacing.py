"""An observer: it measures, and changes nothing about how the swarm moves."""

from ecs_swarm import Component, Phase, Swarm, System, World, neighbors


class Gap(Component):
    """The distance to the nearest neighbour."""


class Spacing(System):
    """Measures each particle's distance to its nearest neighbour."""

    phase = Phase.OBSERVE
    adds = (Gap,)

    def process(self, world: World) -> None:
        for swarm, gap in self.query(world, Gap):
            nearest = neighbors(swarm, k=1)
            gap[:] = nearest.mean(nearest.distances)

    def metrics(self, swarm: Swarm) -> dict[str, float]:
        return {"mean_gap": swarm[Gap].sum() / max(len(swarm), 1)}
