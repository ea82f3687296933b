"""The quadrant tick as one would write it in NumPy: float32, vectorised, with `bincount`."""

import numpy as np

from ecs_swarm import Direction, Position, Velocity, World


def unit(vectors: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    length = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.where(length > 1e-6, vectors / np.maximum(length, 1e-6), fallback)


class PlainTick:
    """Starts from a copy of a world's first swarm, in a containing cube."""

    def __init__(self, world: World, openness: float) -> None:
        swarm = world.swarms[0]
        self.position, self.direction = swarm[Position].copy(), swarm[Direction].copy()
        self.velocity = swarm[Velocity].copy()
        self.size, self.openness = world.grid.size[0], np.float32(openness)

    def __call__(self) -> None:
        size, half = self.size, self.size // 2
        q = np.clip(np.floor(self.position), -half, half)
        index = (q + half).astype(np.int64)
        cell = (index[:, 0] * size + index[:, 1]) * size + index[:, 2]
        counts = np.maximum(np.bincount(cell), 1)
        means = np.stack([np.bincount(cell, column) / counts for column in self.direction.T], 1)
        far = np.abs(q)
        r = np.maximum(np.maximum(far[:, 0], far[:, 1]), far[:, 2]) / np.float32(half)
        pull = np.where(r >= 1, np.float32(1), r / self.openness)[:, None]
        mean = means.astype(np.float32).take(cell, axis=0)
        self.direction = unit(unit(-q, np.float32(0)) * pull + (1 - pull) * mean, self.direction)
        across = self.direction[:, [0, 2, 1]] * np.float32([0, -1, 1])
        self.normal = unit(across, np.float32([0, 1, 0]))
        self.position += self.direction * self.velocity[:, None]
        np.clip(self.position, -half, np.float32(half + 0.9999), out=self.position)
