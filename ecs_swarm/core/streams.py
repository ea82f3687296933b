"""Independent random streams from one seed."""

from hashlib import blake2b

import numpy as np


def stream(*labels: int | str) -> np.random.Generator:
    """A generator that depends on its labels and on nothing that was drawn before."""
    digest = blake2b(repr(labels).encode(), digest_size=16).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))
