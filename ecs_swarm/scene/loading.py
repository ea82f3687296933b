"""From a name or a path to a checked `Scene`."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import esper
from pydantic import ValidationError

from ecs_swarm.core.errors import InputError, suggest
from ecs_swarm.scene.overrides import override
from ecs_swarm.scene.plugins import Catalog, PluginFile
from ecs_swarm.scene.problems import Problem, explain, refuse
from ecs_swarm.scene.reading import read_json, repeated_keys
from ecs_swarm.scene.scene import Scene
from ecs_swarm.scene.swarmgl import Globals

PathLike = str | os.PathLike[str]
Classes = Iterable[type[esper.Processor]]

_PACKAGE = Path(__file__).resolve().parents[1]
#: Inside the package in a wheel, and beside it in a checkout.
BUNDLED = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent / "scenes"


def bundled_scenes() -> dict[str, Path]:
    paths = sorted(BUNDLED.glob("*.json"))
    return {path.stem: path for path in paths if not path.name.endswith(".schema.json")}


def find_scene(scene: PathLike) -> Path:
    """A path that exists, with or without its `.json`, or else a bundled scene."""
    path, bundled = Path(scene), bundled_scenes()
    for candidate in (path, Path(f"{path}.json")):
        if os.path.exists(candidate) and not os.path.isdir(candidate):  # noqa: PTH110, PTH112
            return candidate
    if str(scene) in bundled:
        return bundled[str(scene)]
    advice = suggest(path.stem, bundled)
    raise InputError(f"{scene}: there is no such scene file. For a bundled scene, {advice}")


def load_scene(
    scene: PathLike, overrides: Mapping[str, Any] | None = None, *, systems: Classes = ()
) -> Scene:
    """Read and check a scene file, SwarmGL's `Globals.json`, or a bundled scene by its name.

    This runs the code of the scene's plugins. `overrides` maps dotted paths to values, as in
    `{"swarms.0.count": 500}`. `systems` are more classes that the scene may name. An `InputError`
    lists everything that is wrong.
    """
    path = find_scene(scene)
    if command := {".gsd": "replay", ".npz": "resume"}.get(path.suffix.lower()):
        raise InputError(f"{path}: it is not a scene: open it with `ecs-swarm {command}`")
    data, catalog = read_json(path), Catalog(path.absolute().parent)
    if not isinstance(data, dict):
        raise InputError(f'{path}: a scene is an object, as in {{"swarms": [...]}}')
    problems: list[Problem] = [(at, "duplicate key: keep one") for at in repeated_keys(data)]
    if Globals.resembles(data):
        try:
            data = Globals.model_validate(data).as_scene()
        except ValidationError as failure:
            raise refuse(
                str(path), [*problems, *explain(failure, Globals, data, catalog)]
            ) from None
    loaded = _checked(data, str(path), catalog, overrides or {}, systems, problems)
    loaded._name, loaded._path, loaded._overrides = path.stem, path, dict(overrides or {})
    return loaded


def pack(scene: Scene) -> dict[str, Any]:
    """The scene and the text of its plugin files, as JSON data that needs no disk."""
    files = {plugin: list(file) for plugin, file in scene._catalog.files.items()}
    folder = str(scene._catalog.folder)  # where plugins that are modules may be
    return {"scene": scene.model_dump(mode="json"), "plugin_files": files, "folder": folder}


def unpack(
    packed: Mapping[str, Any],
    source: str,
    overrides: Mapping[str, Any] | None = None,
    systems: Classes = (),
    colorings: Iterable[str] = (),
) -> Scene:
    """The reverse of `pack`. `source` is what error messages call it.

    `colorings` are stored components that the view may name, although no system adds them.
    """
    files = {plugin: PluginFile(*file) for plugin, file in packed["plugin_files"].items()}
    data, catalog = deepcopy(packed["scene"]), Catalog(Path(packed["folder"]), files)
    scene = _checked(data, source, catalog, overrides or {}, systems, [], colorings)
    scene._name = Path(source).stem
    return scene


def _checked(
    data: dict[str, Any],
    source: str,
    catalog: Catalog,
    overrides: Mapping[str, Any],
    systems: Classes,
    problems: list[Problem],
    colorings: Iterable[str] = (),
) -> Scene:
    for path, value in overrides.items():
        try:
            override(data, path, deepcopy(value))
        except InputError as error:
            problems.append(((), str(error)))
    for kind in systems:
        catalog.add(kind, "passed from Python")
        catalog.given.append(kind)
    plugins_loaded = True
    for place, plugin in enumerate(_list_in(data, "plugins")):
        try:
            if isinstance(plugin, str):
                catalog.load(plugin)
        except InputError as error:
            plugins_loaded = False
            problems.append((("plugins", place), str(error)))

    names = [entry.get("name") for entry in _list_in(data, "swarms") if isinstance(entry, dict)]
    swarms = Counter(name for name in names if isinstance(name, str))
    context = {"catalog": catalog, "swarms": swarms, "colorings": colorings}
    try:
        scene = Scene.model_validate(data, context=context)
    except ValidationError as failure:
        found = explain(failure, Scene, data, catalog)
        # The systems of a plugin that failed to load are bound to be unknown.
        problems += [p for p in found if plugins_loaded or not p[1].startswith("no system is")]
    if problems:
        raise refuse(source, problems)
    scene._catalog = catalog
    return scene


def _list_in(data: dict[str, Any], key: str) -> list[Any]:
    value = data.get(key)
    return value if isinstance(value, list) else []
