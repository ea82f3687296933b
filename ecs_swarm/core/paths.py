"""Names for files that must replace nothing."""

from itertools import count
from pathlib import Path


def free_name(wanted: Path) -> Path:
    """`wanted` if nothing has that name, and otherwise the first of `wanted-2`, `wanted-3`, ..."""
    names = (wanted.with_stem(f"{wanted.stem}-{n}") if n > 1 else wanted for n in count(1))
    return next(name for name in names if not name.exists())
