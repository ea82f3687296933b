"""Converts a recording for other programs, a frame at a time."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ecs_swarm.core.arrays import Array
from ecs_swarm.io import quaternions
from ecs_swarm.io.files import atomically, check_outputs, check_suffix, require
from ecs_swarm.io.recording import Recording, Snapshot
from ecs_swarm.io.tables import as_cell
from ecs_swarm.scene.loading import PathLike

Frames = Iterable[tuple[int, list[Snapshot]]]
#: Rows converted at a time, which bounds the memory that a large frame needs.
BATCH = 200_000


def export(recording: PathLike, out: PathLike, *, force: bool = False) -> None:
    """Write a recording as .parquet, .csv, or .usd, .usdc or .usda, by the extension of `out`."""
    source, out = Path(recording), Path(out)
    suffix = check_suffix(out, ".parquet", ".csv", ".usd", ".usdc", ".usda")
    if suffix != ".csv":
        require("pyarrow" if suffix == ".parquet" else "pxr", f"Exporting to {suffix}")
    check_outputs([out], [], [source], force)
    with Recording(source) as frames, atomically(out) as draft:
        if suffix == ".csv":
            _write_csv(frames, draft)
        elif suffix == ".parquet":
            _write_parquet(frames, draft)
        else:
            from ecs_swarm.io.usd import write_usd

            write_usd(frames, draft)


def _batches(frames: Frames) -> Iterator[dict[str, Array]]:
    """The long table, with a row for each tick and particle."""
    for tick, swarms in frames:
        for swarm in swarms:
            count, heading = len(swarm.ids), quaternions.to_headings(swarm.orientation)
            columns = {"tick": np.full(count, tick), "swarm": np.full(count, swarm.name, object)}
            columns["id"] = swarm.ids
            for prefix, vectors in (("", swarm.position), ("d", heading), ("v", swarm.velocity)):
                columns |= {prefix + axis: vectors[:, n] for n, axis in enumerate("xyz")}
            columns |= {n + "_" * (n in columns): values for n, values in swarm.scalars.items()}
            for start in range(0, max(count, 1), BATCH):
                yield {name: values[start : start + BATCH] for name, values in columns.items()}


def _write_csv(frames: Frames, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        for number, batch in enumerate(_batches(frames)):
            if number == 0:
                writer.writerow(map(as_cell, batch))
            # NumPy prints a float32 with the fewest digits that read back the same.
            cells = [
                map(as_cell, values) if name == "swarm" else values.astype(str).tolist()
                for name, values in batch.items()
            ]
            writer.writerows(zip(*cells))


def _write_parquet(frames: Frames, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (
        pa.table(batch | {"swarm": pa.array(batch["swarm"], pa.string())})
        for batch in _batches(frames)
    )
    waiting = [next(tables)]
    rows = len(waiting[0])
    with path.open("wb") as stream, pq.ParquetWriter(stream, waiting[0].schema) as writer:
        for table in tables:
            if rows >= BATCH:  # small frames share a row group
                writer.write_table(pa.concat_tables(waiting))
                waiting, rows = [], 0
            waiting.append(table)
            rows += len(table)
        writer.write_table(pa.concat_tables(waiting))
