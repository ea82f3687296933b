import numpy as np

from ecs_swarm import kernels
from ecs_swarm.components.grid import MIDDLE
from ecs_swarm.components.particle import Influence, Position
from ecs_swarm.core.settings import HUGE, Vector, setting
from ecs_swarm.simulation.system import System
from ecs_swarm.simulation.world import World


class Lure(System):
    """A point that particles turn toward or away from. It stays put, or loops along a path."""

    position: Vector = setting(MIDDLE, unit="quadrants", about="Where it is, if it has no path.")
    path: list[Vector] | None = setting(
        None, min_length=1, unit="quadrants", about="The corners of a loop that it follows."
    )
    period: float = setting(600, ge=1, le=1e9, unit="ticks", about="The time for one loop.")
    strength: float = setting(0.2, ge=0, le=HUGE, unit="weight", about="Its full force.")

    def place(self, tick: int) -> Vector:
        """Where it is at a tick. It travels its path at a steady speed."""
        if not self.path:
            return self.position
        corners = np.array([*self.path, self.path[0]], float)
        along = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
        x, y, z = (np.interp(tick / self.period % 1 * along[-1], along, c) for c in corners.T)
        return float(x), float(y), float(z)

    def _pull(self, world: World, strength: float, none_at: float, full_at: float) -> None:
        rule = (self.place(world.tick), float(strength), (float(none_at), float(full_at)))
        for _, *columns in self.query(world, Influence, Position):
            space = world.grid.geometry
            kernels.threads.by_rows(kernels.forces.attract, tuple(columns), space, *rule)


class Goal(Lure):
    """Draws particles toward a point, from any distance."""

    radius: float = setting(
        0,
        ge=0,
        le=HUGE,
        unit="quadrants",
        about="It leaves particles free within this radius, and pulls in full from twice as far.",
    )

    def process(self, world: World) -> None:
        self._pull(world, self.strength, none_at=self.radius, full_at=2 * self.radius + 1e-6)


class Repeller(Lure):
    """Drives particles away from a point, the harder the closer."""

    strength: float = setting(2, ge=0, le=HUGE, unit="weight", about="Its full force.")
    radius: float = setting(4, ge=1e-6, le=HUGE, unit="quadrants", about="How far it reaches.")

    def process(self, world: World) -> None:
        self._pull(world, -self.strength, none_at=self.radius, full_at=0)
