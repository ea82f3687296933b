"""Finds system classes: built in, in plugin files and modules, and behind entry points."""

import linecache
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from hashlib import blake2b
from importlib import import_module
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import esper

from ecs_swarm import systems
from ecs_swarm.core.errors import InputError, suggest
from ecs_swarm.simulation.processors import system_class
from ecs_swarm.simulation.system import System

ENTRY_POINTS = "ecs_swarm.systems"
BUILT_IN: dict[str, type[System]] = {name: getattr(systems, name) for name in systems.__all__}


class PluginFile(NamedTuple):
    """A plugin's text, which travels in checkpoints and to sweep workers."""

    path: str
    source: str

    def matches_disk(self) -> bool:
        """False only if the file is there, and says something else."""
        try:
            return decode_source(Path(self.path).read_bytes()) == self.source
        except (OSError, SyntaxError, ValueError):
            return not Path(self.path).is_file()


class Catalog:
    """The systems that one scene may name."""

    def __init__(
        self, folder: Path | None = None, carried: Mapping[str, PluginFile] | None = None
    ) -> None:
        self.folder = folder or Path.cwd()
        self.systems = dict(BUILT_IN)
        self.origins = dict.fromkeys(BUILT_IN, "built in")
        #: By the name that the scene gives them. Those carried here need not be on disk.
        self.files: dict[str, PluginFile] = {}
        #: Classes that came straight from Python.
        self.given: list[type[esper.Processor]] = []
        self._carried = carried or {}
        self._broken_packages: list[str] | None = None

    def add(self, kind: type[esper.Processor], origin: str, name: str | None = None) -> None:
        name, system = name or kind.__name__, system_class(kind)  # type: ignore[arg-type]
        if self.systems.setdefault(name, system) is not system:
            raise InputError(
                f"two systems are named {name} ({self.origins[name]}, and {origin}): rename one"
            )
        self.origins.setdefault(name, origin)

    def load(self, plugin: str) -> None:
        """Run a plugin, which is a `.py` path or a module name, and add its systems."""
        is_file = plugin.lower().endswith(".py")
        if is_file:
            self.files[plugin] = self._carried.get(plugin) or self._read(plugin)
        elif not all(part.isidentifier() for part in plugin.split(".")):
            raise InputError(f"{plugin!r} is neither a module name nor a path that ends in .py")
        try:
            if is_file:
                module = _run(self.files[plugin])
            else:
                with _importing_from(self.folder, Path.cwd()):
                    module = import_module(plugin)
            for kind in _processors_in(module):
                self.add(kind, f"in {plugin}")
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(_describe(plugin, error, self.files.get(plugin))) from error

    def load_installed(self) -> list[str]:
        """Add the systems of installed packages, and describe the packages that failed."""
        from importlib.metadata import entry_points  # slow, and most scenes never need it

        if self._broken_packages is None:
            self._broken_packages = []
            for entry in entry_points(group=ENTRY_POINTS):
                try:
                    found, origin = entry.load(), f"installed as {entry.value}"
                    for kind in _processors_in(found) if isinstance(found, ModuleType) else [found]:
                        self.add(kind, origin)
                    if not isinstance(found, ModuleType):
                        self.add(found, origin, entry.name)
                except InputError:
                    raise
                except Exception as error:
                    self._broken_packages.append(_describe(entry.value, error, None))
        return self._broken_packages

    def find(self, name: str) -> type[System]:
        broken = [] if name in BUILT_IN else self.load_installed()
        if name not in self.systems:
            advice = "; ".join([suggest(name, self.systems), *broken])
            raise InputError(f"no system is named {name!r}; {advice}")
        return self.systems[name]

    def path_of(self, plugin: str) -> Path:
        return (self.folder / plugin.replace("\\", "/")).resolve()

    def _read(self, plugin: str) -> PluginFile:
        try:
            path = self.path_of(plugin)
            return PluginFile(str(path), decode_source(path.read_bytes()))
        except FileNotFoundError:
            raise InputError(
                f"there is no file {path}: give a path relative to the scene file"
            ) from None
        except (SyntaxError, UnicodeError):
            raise InputError(f"{plugin} is not UTF-8 text: save it as UTF-8") from None
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {plugin}: {error}") from None


@cache
def _run(file: PluginFile) -> ModuleType:
    """Execute a plugin as a module of its own, once for each version of its text."""
    path, digest = Path(file.path), blake2b(repr(file).encode(), digest_size=6).hexdigest()
    module = ModuleType(f"plugin_{digest}")
    module.__file__ = file.path
    sys.modules[module.__name__] = module  # pydantic and dataclasses look classes up there
    lines = file.source.splitlines(keepends=True)
    linecache.cache[file.path] = (len(file.source), None, lines, file.path)  # for tracebacks
    with _importing_from(path.parent), _own_helpers(path.parent):
        exec(compile(file.source, file.path, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _importing_from(*folders: Path) -> Iterator[None]:
    sys.path.extend(map(str, folders))
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(str(folder))


#: The modules that plugins have imported from their own folders: each one's file and its age.
_helpers: dict[str, tuple[Path, int]] = {}


@contextmanager
def _own_helpers(folder: Path) -> Iterator[None]:
    """Keep a plugin from getting another folder's `helper.py`, or its own as it was before."""
    for name, (file, age) in list(_helpers.items()):
        if not (file.parent == folder and file.exists() and file.stat().st_mtime_ns == age):
            del _helpers[name]
            sys.modules.pop(name, None)
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            if (file := folder / f"{name}.py").is_file():
                _helpers[name] = file, file.stat().st_mtime_ns


def _processors_in(module: ModuleType) -> Iterable[type[esper.Processor]]:
    """The public ones that it defines, as opposed to those that it imports."""
    return [
        value
        for name, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, esper.Processor)
        and f"{value.__module__}.".startswith(f"{module.__name__}.")
        and not name.startswith("_")
    ]


def _describe(plugin: str, error: BaseException, file: PluginFile | None) -> str:
    if isinstance(error, SyntaxError):
        return f"{plugin}, line {error.lineno}: syntax error: {error.msg}"
    if isinstance(error, ModuleNotFoundError) and f"{plugin}.".startswith(f"{error.name}."):
        return f"there is no module {plugin!r}: install it, or give a path that ends in .py"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if file and frame.filename == file.path]
    return f"{plugin}{''.join(lines[-1:])}: failed to load: {type(error).__name__}: {error}"
