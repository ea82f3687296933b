"""Plots a tick's cost against the number of particles, at 4.4 particles per quadrant.

python benchmarks/scaling.py      writes docs/images/scaling.png
"""

from pathlib import Path

from common import BARE, machine, medians, world_of
from matplotlib.figure import Figure
from plain_numpy import PlainTick

SIDES = (5, 7, 13, 21, 29, 45, 61, 91, 131)
MODELS = {
    "Quadrant model": BARE,
    "Quadrant model in plain NumPy": BARE,
    "Boids, radius 1": [{"type": "Boids"}],
    "Boids, 7 nearest": [{"type": "Boids", "neighbors": 7}],
}

if __name__ == "__main__":
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel="particles", ylabel="ms per tick", title=machine())
    for name, systems in MODELS.items():
        counts, times = [], []
        for side in SIDES if name == "Quadrant model" else SIDES[:-2]:
            counts.append(round(4.4 * side**3))
            world = world_of(counts[-1], side, systems, speed=0.01)
            tick = PlainTick(world, openness=8) if "NumPy" in name else world.step
            times.append(1e3 * medians((tick, 2))[0])
        axes.loglog(counts, times, "o-", ms=4, label=name)
    axes.axhline(1000 / 60, color="grey", ls=":", label="60 ticks a second")
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/images/scaling.png", dpi=100)
