"""Charts a metrics file over time, or a sweep against what it varied."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ecs_swarm.core.errors import InputError, suggest
from ecs_swarm.io.files import atomically, check_outputs, check_suffix, require
from ecs_swarm.io.tables import Row, read_rows
from ecs_swarm.scene.loading import PathLike

#: Left out unless they are asked for.
UNCHARTED = ("centroid_x", "centroid_y", "centroid_z")


def plot(
    table: PathLike, out: PathLike | None = None, *, y: Sequence[str] = (), x: str | None = None
) -> Path:
    """Draw a panel for each metric in `y`, and return the picture's path.

    A sweep is drawn against the varied field `x` (by default the first), as the mean over its
    replicates with a band of one standard deviation. `out` defaults to the table's name as .png.
    """
    require("matplotlib", "Plotting")
    source = Path(table)
    rows = read_rows(source)
    out = Path(out) if out else source.with_suffix(".png")
    check_suffix(out, ".png", ".svg", ".pdf")
    check_outputs([], [out], [source], force=False)
    columns = list(rows[0]) if rows else []
    is_sweep = "sweep" in columns and "every" in columns
    if "swarm" not in columns or not (is_sweep or "tick" in columns):
        raise InputError(f"{source}: it has no rows from --metrics or sweep, separated by commas")
    labels, metrics = columns[: columns.index("swarm")], columns[columns.index("swarm") + 1 :]
    varied = labels[labels.index("every") + 1 :] if is_sweep else []
    x = x or (varied[0] if varied else "replicate" if is_sweep else "tick")
    chosen = [y] if isinstance(y, str) else list(y) or [m for m in metrics if m not in UNCHARTED]
    for name, known in ((x, labels), *((name, metrics) for name in chosen)):
        if name not in known:
            raise InputError(f"{source}: there is no column {name!r}; {suggest(name, known)}")
    try:
        curves = {name: curves_of(rows, x, name, [v for v in varied if v != x]) for name in chosen}
    except ValueError as error:
        raise InputError(f"{source}: a metric is not a number ({error})") from None
    with atomically(out) as draft:
        _draw(curves, x, is_sweep, draft)
    return out


Curve = tuple[list[Any], Any, Any]


def curves_of(rows: Sequence[Row], x: str, metric: str, others: list[str]) -> dict[str, Curve]:
    """For each swarm and setting of `others`: the x values, means and standard deviations."""
    try:
        places: list[Any] = [float(row[x]) for row in rows]
    except ValueError:
        places = [str(row[x]) for row in rows]
    samples: dict[str, dict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row, place in zip(rows, places):
        if row[metric] != "":
            label = ", ".join([row["swarm"], *(f"{name}={row[name]}" for name in others)])
            samples[label][place].append(float(row[metric]))
    curves = {}
    for label, at in samples.items():
        xs = sorted(at)
        means = [sum(at[place]) / len(at[place]) for place in xs]
        spreads = [np.std(at[place], ddof=1) if len(at[place]) > 1 else 0 for place in xs]
        curves[label] = (xs, np.array(means), np.array(spreads))
    return curves


def _draw(panels: dict[str, dict[str, Curve]], x: str, with_dots: bool, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    labels = list(dict.fromkeys(label for curves in panels.values() for label in curves))
    across = min(len(panels), 3)
    down = -(-len(panels) // across)
    with matplotlib.rc_context({"text.parse_math": False}):  # a name with $ in it is only text
        figure = Figure(figsize=(max(4.2 * across, 6), max(2.8 * down, 4)), layout="constrained")
        lines = {}
        for place, (metric, curves) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, place, xlabel=x, ylabel=metric)
            axes.grid(alpha=0.25)
            for label, (xs, mean, spread) in curves.items():
                color = f"C{labels.index(label) % 10}"
                (lines[label],) = axes.plot(xs, mean, "o-" if with_dots else "-", color=color, ms=4)
                axes.fill_between(xs, mean - spread, mean + spread, color=color, alpha=0.2, lw=0)
        figure.legend(
            lines.values(), lines, loc="outside upper center", ncols=across + 1, frameon=False
        )
        figure.savefig(path, dpi=120)
