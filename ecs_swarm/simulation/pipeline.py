"""Puts systems in order, runs them through esper, and says who is to blame."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

import esper
import numpy as np

from ecs_swarm.core.errors import RunError
from ecs_swarm.simulation.system import CoreSystem, Phase, System

if TYPE_CHECKING:
    from ecs_swarm.simulation.world import World


def is_built_in(system: System) -> bool:
    return type(system).__module__.startswith("ecs_swarm.")


def blame(system: System, tick: int, error: BaseException) -> RunError:
    name = type(system).__name__
    return RunError(f"{name} failed at tick {tick}: {type(error).__name__}: {error}")


class Stage(esper.Processor):
    """One method of one system, with its random stream, its timing and its checks."""

    def __init__(self, system: System, method: str, occurrence: int) -> None:
        self.system = system
        self.name = type(system).__name__
        self.label = f"{self.name}.{method}.{occurrence}"
        self.seconds = 0.0
        self._action: Callable[[World], None] = getattr(system, method)
        self._trusted = is_built_in(system)

    def process(self, world: World) -> None:
        if not self.system.enabled:
            self.seconds = 0.0
            return
        start = perf_counter()
        world._drawer, world._rng = self.label, None
        try:
            self._action(world)
        except (MemoryError, RunError):
            raise
        except (Exception, SystemExit) as error:
            raise blame(self.system, world.tick, error) from error
        if not self._trusted:
            self._check_columns(world)
        self.seconds = perf_counter() - start

    def _check_columns(self, world: World) -> None:
        for swarm in world.swarms:
            swarm._table.known.clear()
            for column in swarm._table.columns():
                if column._values.shape != (len(swarm), *column.shape):
                    raise RunError(
                        f"{self.name} left {type(column).__name__} of swarm {swarm.name!r} without "
                        f"a row for each particle at tick {world.tick}: use spawn and despawn"
                    )
                if not column.is_finite():
                    what = "NaN" if np.isnan(column.values).any() else "infinity"
                    raise RunError(
                        f"{self.name} wrote {what} to {type(column).__name__} of swarm "
                        f"{swarm.name!r} at tick {world.tick}"
                    )


class Commit(esper.Processor):
    """The tick's one point of structural change."""

    def process(self, world: World) -> None:
        world._commit()


class Pipeline:
    """A world's systems, as esper processors. Call `install` and `remove` in its context."""

    def __init__(self, listed: Sequence[System], tools: Sequence[System]) -> None:
        self.listed, self.tools = list(listed), list(tools)
        self.systems = sorted(listed, key=self._rank)
        everything = sorted([*self.systems, *tools], key=lambda system: system.phase)
        self.adding = [system for system in everything if system.adds]
        self.bursting = [system for system in everything if system.bursts]
        self.has_plugins = not all(map(is_built_in, listed))
        self.rivals = {
            id(core): [other for other in listed if other is not core and core.yields_to(other)]
            for core in listed
            if isinstance(core, CoreSystem)
        }
        seen: Counter[tuple[str, str]] = Counter()

        def stage(system: System, method: str) -> Stage:
            key = (type(system).__name__, method)
            seen[key] += 1
            # esper removes processors by class, so each needs a class of its own.
            own_class: Any = type(key[0], (Stage,), {})
            return own_class(system, method, seen[key])  # type: ignore[no-any-return]

        self.stages = [stage(system, "process") for system in everything]
        self.constraints = [
            stage(system, "constrain")
            for system in everything
            if type(system).constrain is not System.constrain
        ]
        changing = sum(system.phase < Phase.OBSERVE for system in everything)
        self._order = [
            *self.stages[:changing],
            Commit(),
            *self.constraints,
            *self.stages[changing:],
        ]

    @staticmethod
    def _rank(system: System) -> tuple[Phase, bool]:
        return system.phase, not (isinstance(system, CoreSystem) or system.replaces)

    def install(self) -> None:
        for place, processor in enumerate(self._order):
            esper.add_processor(processor, priority=-place)

    def remove(self) -> None:
        for processor in self._order:
            esper.remove_processor(type(processor))
