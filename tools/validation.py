"""Sweeps the bundled scenes, prints the tables in docs/validation.md and draws its plot."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ecs_swarm import load_scene, sweep

#: From independent float64 all-pairs implementations of the same rules.
VICSEK = {1: 0.95, 3: 0.61, 5: 0.12}
COUZIN = {(1, 15): (0.15, 0.15), (2, 15): (0.1, 0.89), (6, 16): (0.9, 0.03), (13, 16): (1, 0.03)}
ETA, ORIENTATION, ATTRACTION = "systems.0.eta", "systems.0.orientation", "systems.0.attraction"
ORDER = ["polarization", "milling"]


def swept(scene: str, changes: dict[str, Any], vary: dict[str, Any], burn_in: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "sweep.csv")
        sweep(load_scene(scene, changes), vary, out, replicates=8, burn_in=burn_in, every=5)
        return pd.read_csv(out)


def spread(values: pd.Series) -> str:
    return f"{values.median():.3g} ({values.min():.3g} to {values.max():.3g})"


if __name__ == "__main__":
    small = {"grid.size": [5, 5, 1], "swarms.0.count": 100, "swarms.0.speed": 0.03, "ticks": 6000}
    vicsek = swept("vicsek", small, {ETA: [0.5, 1, 2, 3, 4, 5, 6]}, 3000)
    zones = {ORIENTATION: [1, 1.5, 2, 3, 4, 6, 9, 13], ATTRACTION: [15, 16]}
    couzin = swept("torus", {}, zones, 1700)
    swarmgl = swept("swarmgl", {}, {}, 500)

    for eta, expected in VICSEK.items():
        print(f"| {eta} | {expected} | {spread(vicsek[vicsek[ETA] == eta].polarization)} |")
    for (middle, outer), pair in COUZIN.items():
        runs = couzin[(couzin[ORIENTATION] == middle) & (couzin[ATTRACTION] == outer)]
        cells = [f"{expected} | {spread(runs[name])}" for expected, name in zip(pair, ORDER)]
        print(f"| {middle} | {outer} | {' | '.join(cells)} |")
    for name in ("gyration_radius", "occupied_quadrants", "local_order"):
        print(f"| `{name}` | {spread(swarmgl[name])} |")

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    curves = [(left, vicsek, ETA, ORDER[0])] + [(right, couzin, ORIENTATION, n) for n in ORDER]
    for axes, runs, x, name in curves:
        (line,) = axes.plot(runs.groupby(x)[name].median(), label=name)
        axes.plot(runs[x], runs[name], ".", color=line.get_color(), alpha=0.3)
    left.plot(list(VICSEK), list(VICSEK.values()), "kx", ms=9, label="reference")
    middles = [middle for middle, _ in COUZIN for _ in ORDER]
    right.plot(
        middles, [v for pair in COUZIN.values() for v in pair], "kx", ms=9, label="reference"
    )
    for axes, title, x in ((left, "Vicsek", "eta"), (right, "Couzin", "orientation radius")):
        axes.set(title=title, xlabel=x, ylim=(-0.03, 1.05))
        axes.legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/images/validation.png", dpi=100)
