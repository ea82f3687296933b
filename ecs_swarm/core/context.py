"""A private esper world."""

import itertools
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import esper

T = TypeVar("T")

_serial = itertools.count()
_switching = threading.RLock()  # esper's current world is global to the process


class Context:
    """Owns one of esper's named worlds, and frees it when closed or dropped."""

    def __init__(self) -> None:
        self._name = f"ecs_swarm.{next(_serial)}"
        self.close = weakref.finalize(self, esper.delete_world, self._name)
        self.close.atexit = False
        self.call(esper.clear_cache)  # esper creates a world on the first switch into it

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Call `function` with this as esper's current world."""
        if esper.current_world == self._name:
            return function(*args)
        if not self.close.alive:
            raise RuntimeError("this world is closed")
        with _switching:
            previous = esper.current_world
            esper.switch_world(self._name)
            try:
                return function(*args)
            finally:
                esper.switch_world(previous)
