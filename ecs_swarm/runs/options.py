"""What a run writes. These fields are both the Python keywords and the command's flags."""

from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt, ValidationError

from ecs_swarm.core.errors import InputError
from ecs_swarm.core.settings import Settings
from ecs_swarm.io.files import check_outputs, check_suffix, require
from ecs_swarm.io.tables import check_table_name
from ecs_swarm.scene.plugins import Catalog
from ecs_swarm.scene.problems import explain, refuse


class Options(Settings):
    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            raise refuse("option", list(explain(failure, cls, values, Catalog()))) from None


class Pictures(Options):
    screenshot: Path | None = None
    video: Path | None = None
    orbit: float = 0

    @property
    def pictures(self) -> list[Path]:
        return [path for path in (self.screenshot, self.video) if path]

    def check_pictures(self, frames: int | None) -> None:
        if self.screenshot:
            check_suffix(self.screenshot, ".png", ".jpg", ".jpeg")
        if self.video:
            check_suffix(self.video, ".mp4", ".gif")
            require("imageio_ffmpeg", "Filming")
            if frames == 0:
                raise InputError(f"{self.video}: a film needs at least one tick: raise --ticks")


class Outputs(Pictures):
    metrics: Path | None = None
    record: Path | None = None
    every: PositiveInt = 1
    checkpoint: Path | None = None
    checkpoint_every: PositiveInt | None = None
    force: bool = False

    @property
    def data(self) -> list[Path]:
        return [path for path in (self.metrics, self.record, self.checkpoint) if path]

    def check(self, inputs: list[Path], ticks: int | None) -> None:
        self.check_pictures(ticks)
        if self.checkpoint_every and not self.checkpoint:
            raise InputError("--checkpoint-every needs a file to write: add --checkpoint F.npz")
        check_outputs(self.data, self.pictures, inputs, self.force)
        check_table_name(self.metrics)
