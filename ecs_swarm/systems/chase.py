import numpy as np

from ecs_swarm.components.particle import Influence, Velocity
from ecs_swarm.core.arrays import Array, unit
from ecs_swarm.core.component import Component
from ecs_swarm.core.settings import HUGE, setting
from ecs_swarm.simulation.perception import neighbors
from ecs_swarm.simulation.swarm import Swarm
from ecs_swarm.simulation.system import SwarmName, System
from ecs_swarm.simulation.world import World


class Catches(Component):
    """How many prey a predator has caught."""

    dtype = np.int32


class Digesting(Component):
    """Ticks until a predator hunts again."""

    dtype = np.int32


class Chase(System):
    """Predators turn toward their nearest prey, sprint when close, and may catch it."""

    adds = (Catches, Digesting)
    bursts = True

    prey: list[SwarmName] = setting(min_length=1, about="The swarms that are hunted.")
    radius: float = setting(20, gt=0, le=HUGE, unit="quadrants", about="How far a predator sees.")
    strength: float = setting(1, ge=0, le=HUGE, unit="weight", about="How hard it turns to prey.")
    speed: float = setting(
        0, ge=0, le=HUGE, unit="quadrants/tick", about="Its sprint, if above its cruising speed."
    )
    sprint_radius: float = setting(
        3, ge=0, le=HUGE, unit="quadrants", about="It sprints at prey this close."
    )
    catch_radius: float = setting(
        0, ge=0, le=HUGE, unit="quadrants", about="Prey this close is despawned. 0 catches nothing."
    )
    rest: int = setting(0, ge=0, le=10**9, unit="ticks", about="Its pause after a catch.")

    def takes(self, swarm: Swarm) -> bool:
        """By default, every swarm but the prey."""
        return swarm.name not in self.prey if self.swarms is None else super().takes(swarm)

    def process(self, world: World) -> None:
        taken = np.empty(0, np.int64)
        for swarm, influence, velocity, catches, digesting in self.query(
            world, Influence, Velocity, Catches, Digesting
        ):
            victim, offset, distance = self._nearest_prey(swarm)
            hunting = (victim >= 0) & (digesting == 0)
            digesting -= digesting > 0
            influence[hunting] += self.strength * unit(offset[hunting])
            sprinting = hunting & (distance <= self.sprint_radius)
            velocity[sprinting] = np.maximum(velocity[sprinting], self.speed)

            close = np.flatnonzero(hunting & (distance < self.catch_radius))
            if len(close):
                close = close[~np.isin(victim[close], taken)]
                eaten, first = np.unique(victim[close], return_index=True)  # one predator each
                catches[close[first]] += 1
                digesting[close[first]] = self.rest
                taken = np.append(taken, eaten)
        for prey in map(world.swarm, self.prey if len(taken) else ()):
            prey.despawn(np.isin(prey.ids, taken))

    def metrics(self, swarm: Swarm) -> dict[str, float]:
        return {"catches": swarm[Catches].sum()} if self.catch_radius else {}

    def _nearest_prey(self, swarm: Swarm) -> tuple[Array, Array, Array]:
        """For each predator, its prey's id (-1 for none), offset and distance."""
        victim, offset = np.full(len(swarm), -1), np.zeros((len(swarm), 3), np.float32)
        distance = np.full(len(swarm), np.inf)
        for prey in map(swarm.world.swarm, self.prey):
            pairs = neighbors(swarm, among=prey, k=1, radius=self.radius)
            nearer = pairs.distances < distance[pairs.rows]
            rows = pairs.rows[nearer]
            victim[rows], offset[rows] = prey.ids[pairs.others[nearer]], pairs.offsets[nearer]
            distance[rows] = pairs.distances[nearer]
        return victim, offset, distance
