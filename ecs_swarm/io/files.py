"""The rules that all outputs follow, so that nothing is lost."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from ecs_swarm.core.errors import InputError, RunError

#: Which extra brings each optional module.
EXTRAS = {
    "imageio_ffmpeg": "video",
    "matplotlib": "analysis",
    "pyarrow": "analysis",
    "pxr": "usd",
    "distributed": "cluster",
}


def require(module: str, purpose: str) -> None:
    if find_spec(module) is None:
        extra = EXTRAS[module]
        raise InputError(
            f"{purpose} needs the {extra!r} extra: in the ecs_swarm checkout, run "
            f'pip install ".[{extra}]"'
        )


def check_suffix(path: Path, *allowed: str) -> str:
    if path.suffix.lower() not in allowed:
        raise InputError(f"{path}: unknown format: end the name in {' or '.join(allowed)}")
    return path.suffix.lower()


def check_outputs(
    data: Iterable[Path], pictures: Iterable[Path], inputs: Iterable[Path], force: bool
) -> None:
    """Refuse, before any work, what can't or shouldn't be written.

    Pictures can be made again, so only data needs `force` to be replaced.
    """
    data, taken = list(data), dict.fromkeys(inputs, "one of this command's inputs")
    for path in (*data, *pictures):
        try:
            for other, role in taken.items():
                linked = path.exists() and other.exists() and path.samefile(other)
                if linked or path.resolve() == other.resolve():
                    raise InputError(f"{path} is {role}: choose another name")
            taken[path] = "named for two outputs"
            if path.exists() and not path.is_file():
                raise InputError(f"{path} is a folder or a device: name a file")
            if path.exists() and path in data and not force:
                raise InputError(f"{path} exists: choose another name, or pass --force")
            if not path.resolve().parent.is_dir():
                raise InputError(f"cannot write {path}: there is no folder {path.parent}; make it")
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
            if path.exists():
                path.open("ab").close()
        except OSError as error:
            raise InputError(
                f"cannot write {path}: {error.strerror}; choose another place"
            ) from None


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a full disk, or the like, in one line."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise RunError(
            f"cannot write {path}: {cause}. Free some space, or write elsewhere"
        ) from None


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which replaces `path` only once it is whole."""
    final = path.resolve()
    draft = final.with_name(f".{final.stem[:40]}.{os.getpid()}.part{final.suffix}")
    try:
        with writing(path):
            yield draft
            with draft.open("ab") as stream:
                os.fsync(stream.fileno())
            draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)
