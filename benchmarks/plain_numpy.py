"""The quadrant tick in NumPy with `bincount`, twice: as first written, and then tuned."""

import numpy as np

from ecs_swarm import Direction, Position, Velocity, World


class PlainTick:
    """The formula line by line, on float32 state. It copies a world's swarm, in a closed cube."""

    def __init__(self, world: World, openness: float) -> None:
        swarm = world.swarms[0]
        self.position, self.direction = swarm[Position].copy(), swarm[Direction].copy()
        self.velocity = swarm[Velocity].copy()
        self.size, self.openness = world.grid.size[0], np.float32(openness)

    def __call__(self) -> None:
        half = self.size // 2
        q = np.clip(np.floor(self.position), -half, half)
        mean, r = self.mean_heading((q + half).astype(np.int64)), self.rim_share(q, half)
        pull = np.where(r >= 1, np.float32(1), r / self.openness)[:, None]
        effective = self.unit(-q, np.float32(0)) * pull + (1 - pull) * mean
        self.direction = self.unit(effective, self.direction).astype(np.float32, copy=False)
        across = self.direction[:, [0, 2, 1]] * np.float32([0, -1, 1])
        self.normal = self.unit(across, np.float32([0, 1, 0]))
        self.position += self.direction * self.velocity[:, None]
        np.clip(self.position, -half, np.float32(half + 0.9999), out=self.position)

    def unit(self, vectors: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        length = self.lengths(vectors)[:, None]
        return np.where(length > 1e-6, vectors / np.maximum(length, 1e-6), fallback)

    def lengths(self, vectors: np.ndarray) -> np.ndarray:
        return np.linalg.norm(vectors, axis=1)

    def rim_share(self, q: np.ndarray, half: int) -> np.ndarray:
        return np.abs(q).max(axis=1) / half

    def mean_heading(self, index: np.ndarray) -> np.ndarray:
        cell = np.ravel_multi_index(index.T, (self.size,) * 3)
        sums = np.stack([np.bincount(cell, column) for column in self.direction.T], axis=1)
        return sums[cell] / np.bincount(cell)[cell, None]


class TunedTick(PlainTick):
    """The same, without NumPy's slow reductions over three columns, and without float64."""

    def lengths(self, vectors: np.ndarray) -> np.ndarray:
        return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))

    def rim_share(self, q: np.ndarray, half: int) -> np.ndarray:
        far = np.abs(q)
        return np.maximum(np.maximum(far[:, 0], far[:, 1]), far[:, 2]) / half

    def mean_heading(self, index: np.ndarray) -> np.ndarray:
        cell = (index[:, 0] * self.size + index[:, 1]) * self.size + index[:, 2]
        counts = np.maximum(np.bincount(cell), 1)
        means = np.stack([np.bincount(cell, column) / counts for column in self.direction.T], 1)
        return means.astype(np.float32).take(cell, axis=0)
