"""Notices when a scene or one of its plugins is saved."""

import threading
from collections.abc import Callable
from pathlib import Path

from ecs_swarm.core.errors import InputError
from ecs_swarm.scene.loading import load_scene
from ecs_swarm.scene.reading import read_json
from ecs_swarm.scene.scene import Scene


def reload(scene: Scene) -> Scene:
    """Read a scene's file again, with the same overrides."""
    assert scene._path is not None
    return load_scene(scene._path, scene._overrides, systems=scene._catalog.given)


class Watcher:
    """Calls `on_save` from a thread of its own.

    It watches folders and not files, since many editors save by renaming a new file into place.
    """

    def __init__(self, scene: Scene, on_save: Callable[[], None]) -> None:
        self._scene, self._on_save = scene, on_save
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="watcher", daemon=True)
        self._seen = self._contents()
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _contents(self) -> dict[Path, bytes | None]:
        """The scene, and the plugins that it names now, even if they fail to load."""
        scene, catalog = self._scene._path, self._scene._catalog
        assert scene is not None
        try:
            plugins = [*self._scene.plugins, *read_json(scene)["plugins"]]
            files = [catalog.path_of(name) for name in plugins if name.endswith(".py")]
        except (InputError, LookupError, TypeError, AttributeError, ValueError):
            files = [Path(file.path) for file in catalog.files.values()]
        return {file: _content(file) for file in (scene.resolve(), *files)}

    def _watch(self) -> None:
        self._stop.wait(0.5)  # the first frame goes first
        import watchfiles

        while not self._stop.is_set():
            folders = self._folders()
            if not folders:
                self._stop.wait(0.5)
            # The timeout catches a save that came before the watch began, or that no event told of.
            for _ in folders and watchfiles.watch(
                *folders,
                watch_filter=lambda _, path: Path(path) in self._seen,
                stop_event=self._stop,
                rust_timeout=1000,
                yield_on_timeout=True,
                recursive=False,
                raise_interrupt=False,
            ):
                if (contents := self._contents()) != self._seen:
                    self._seen = contents
                    self._on_save()
                if self._folders() != folders:
                    break

    def _folders(self) -> set[Path]:
        return {file.parent for file in self._seen if file.parent.is_dir()}


def _content(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except OSError:
        return None
