"""How kernels are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

# Casts that mypy takes for Python numbers. Float literals are float64 and would widen a float32
# loop, and a signed index costs a check for wraparound.
f32 = cast(Callable[[Any], float], np.float32)
i32 = cast(Callable[[Any], int], np.int32)
u64 = cast(Callable[[Any], int], np.uint64)


@cache
def _announce() -> None:
    logging.getLogger("ecs_swarm").info("Compiling kernels. Later runs reuse them.")


def kernel(function: F) -> F:
    """Compile on first call, keep the result on disk, and run without the GIL.

    Never with full fastmath: it would assume away the NaN checks that guard indices.
    """
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", fastmath=False)
    with suppress(RuntimeError):  # no folder is writable, so compile on every run
        dispatcher.enable_caching()
    return cast(F, dispatcher)


def inline(function: F, fastmath: set[str] | bool = False) -> F:
    """A helper that melts into its callers, so that their loops still vectorise.

    `fastmath` is spelled out, or the helper would inherit it from whoever called it first.
    """
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    helper = numba.njit(function, error_model="numpy", fastmath=fastmath, forceinline=True, **bare)
    return cast(F, helper)


def summing(function: F) -> F:
    """An inline helper that may add in SIMD lanes. The order is fixed when it is compiled."""
    return inline(function, {"reassoc", "contract", "nsz"})


class _Announcer(numba.core.event.Listener):  # type: ignore[misc]
    def on_start(self, event: Any) -> None:
        _announce()

    def on_end(self, event: Any) -> None:
        pass


numba.core.event.register("numba:compile", _Announcer())
