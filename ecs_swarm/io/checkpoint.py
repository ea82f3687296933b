"""A world's whole state as an `.npz` archive: a JSON header and plain arrays, with no pickle."""

import json
import logging
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ecs_swarm.components.grid import Grid
from ecs_swarm.components.particle import Influence, Velocity
from ecs_swarm.core.arrays import Array
from ecs_swarm.core.component import Component, placeholder
from ecs_swarm.core.errors import InputError
from ecs_swarm.io.files import atomically
from ecs_swarm.scene.loading import Classes, PathLike, pack, unpack
from ecs_swarm.scene.scene import Scene
from ecs_swarm.simulation.processors import PlainProcessor
from ecs_swarm.simulation.swarm import Swarm
from ecs_swarm.simulation.world import World

FORMAT, VERSION = "ecs_swarm checkpoint", 1


def save_checkpoint(world: World, path: PathLike) -> None:
    """Save the world, with its parameters as they are now. An old file is replaced atomically."""
    for system in world.systems:
        if isinstance(system, PlainProcessor) and system._has_hidden_arguments:
            raise InputError(
                f"{path}: a checkpoint cannot hold the arguments that {type(system).__name__} was "
                "made with: make it a System, or name it in a scene"
            )
    arrays: dict[str, Any] = {}
    swarms = []
    for number, swarm in enumerate(world.swarms):
        swarm.column(Influence)._rejoin()
        # A column that merely follows another has nothing of its own to save.
        columns = [column for column in swarm._table.columns() if column._leader is None]
        swarms.append([type(column).__name__ for column in columns])
        arrays[f"{number}/ids"] = swarm.ids
        for place, column in enumerate(columns):
            arrays[f"{number}/{place}"] = column.values
            arrays[f"{number}/{place}/default"] = np.asarray(column.default, column.dtype)
    header = {"format": FORMAT, "version": VERSION, "tick": world.tick, "next_id": world._next_id}
    header |= {"columns": swarms, **pack(Scene.of(world))}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with atomically(Path(path)) as draft, draft.open("wb") as stream:
        np.savez(stream, **arrays)


def load_checkpoint(
    path: PathLike, overrides: Mapping[str, Any] | None = None, *, systems: Classes = ()
) -> World:
    """The world as it was saved. This runs the plugin code that the checkpoint carries.

    `overrides` and `systems` are as for `load_scene`.
    """
    try:
        with Path(path).open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError
            if header["version"] > VERSION:
                raise InputError(
                    f"{path}: checkpoint version {header['version']} is newer than this "
                    "program: upgrade ecs_swarm"
                )
            names = [name for columns in header["columns"] for name in columns]
            scene = unpack(header, str(path), overrides, systems, names)
            return _restored(scene, header, archive, str(path))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}") from None
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"{path}: it is damaged, truncated or not an ecs_swarm checkpoint: "
            "give a file that --checkpoint wrote"
        ) from None


def _restored(
    scene: Scene, header: dict[str, Any], archive: Mapping[str, Array], path: str
) -> World:
    saved = header["scene"]["swarms"]
    populations = [(entry.name, entry.count) for entry in scene.swarms]
    same_grid = scene.grid == Grid(**header["scene"]["grid"])
    if not same_grid or populations != [(entry["name"], entry["count"]) for entry in saved]:
        raise InputError(f"{path}: a resumed run keeps its grid, swarms and counts: start afresh")
    for plugin, file in scene._catalog.files.items():
        if not file.matches_disk():
            logging.getLogger("ecs_swarm").info(
                f"{plugin} has changed since the checkpoint, whose own copy runs. "
                f"For the new one, add --set plugins.{scene.plugins.index(plugin)}={file.path}"
            )
    world = scene.build_empty()
    world.tick, world._next_id = int(header["tick"]), int(header["next_id"])
    for number, (swarm, columns) in enumerate(zip(world.swarms, header["columns"], strict=True)):
        stored = [
            (name, archive[f"{number}/{place}/default"], archive[f"{number}/{place}"])
            for place, name in enumerate(columns)
        ]
        _fill(swarm, archive[f"{number}/ids"].astype(np.int64), stored, path)
        if swarm.traits.speed != saved[number]["speed"]:
            swarm[Velocity] = swarm.traits.speed
    return world


def _fill(swarm: Swarm, ids: Array, stored: list[tuple[str, Any, Array]], path: str) -> None:
    """Match stored columns to the swarm's by name. Any others wait for their class to appear."""
    unfilled = [type(column) for column in swarm._table.columns()]
    rows: dict[type[Component], Array] = {}
    for name, default, values in stored:
        kind = next((kind for kind in unfilled if kind.__name__ == name), None)
        if kind is None:
            kind = placeholder(name, values, default)
            swarm._table.put(kind(values[:0]))
        else:
            unfilled.remove(kind)
        if len(values) != len(ids):
            raise ValueError(name)
        if values.shape[1:] != kind.shape:
            raise InputError(
                f"{path}: {name} was saved with shape {values.shape[1:]}, not {kind.shape}: "
                "resume with the plugin that saved it"
            )
        rows[kind] = kind(values).values
    if Influence in rows:
        swarm.column(Influence).overwrite()
    swarm._table.insert(ids, rows)
    swarm._commit()
