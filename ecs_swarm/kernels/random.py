"""Random numbers as a hash of (key, counter), so they don't depend on who asks in what order."""

from statistics import NormalDist

import numpy as np

from ecs_swarm.kernels.jit import f32, inline, u64
from ecs_swarm.kernels.vectors import Vec

_BITS = 12
#: Evenly spaced quantiles of the normal distribution. A look-up is several times faster than a
#: logarithm; the price is that the tails end at 3.7 sigma.
_QUANTILES = np.array(
    [NormalDist().inv_cdf((level + 0.5) / 2**_BITS) for level in range(2**_BITS)], np.float32
)


@inline
def scramble(bits: int) -> int:
    """The output function of SplitMix64."""
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@inline
def draw(key: int, counter: int) -> int:
    """64 random bits."""
    return scramble(u64(key) + u64(counter) * u64(0x9E3779B97F4A7C15))


@inline
def uniform(bits: int) -> float:
    """A number in [0, 1)."""
    return f32(bits >> u64(40)) * f32(2.0**-24)


@inline
def gaussian(bits: int) -> Vec:
    """Three independent standard normal numbers."""
    mask, width = u64(2**_BITS - 1), u64(_BITS)
    return (
        _QUANTILES[bits & mask],
        _QUANTILES[(bits >> width) & mask],
        _QUANTILES[(bits >> (width + width)) & mask],
    )
