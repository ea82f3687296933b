"""What a run writes. These fields are both the Python keywords and the command's flags."""

from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from ecs_swarm.core.errors import InputError
from ecs_swarm.core.settings import Settings, setting
from ecs_swarm.io.files import check_outputs, check_suffix, require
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
    screenshot: Path | None = setting(None, about="Save the last frame as a .png or .jpg.")
    video: Path | None = setting(None, about="Film one frame per tick, as an .mp4 or .gif.")
    orbit: float = setting(0, about="Turn the camera by this many degrees over the film.")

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
    metrics: Path | None = setting(None, about="Stream a .csv with a row for each tick and swarm.")
    record: Path | None = setting(None, about="Stream the trajectories to a .gsd.")
    every: int = setting(1, ge=1, about="Ticks between metrics rows and recorded frames.")
    checkpoint: Path | None = setting(None, about="Save the whole state to an .npz, to resume.")
    checkpoint_every: int | None = setting(
        None, ge=1, about="Ticks between checkpoints. Default: one every 30 seconds."
    )
    force: bool = setting(False, about="Replace data files that exist.")

    def check(self, inputs: list[Path], ticks: int | None) -> None:
        self.check_pictures(ticks)
        if self.checkpoint_every and not self.checkpoint:
            raise InputError("--checkpoint-every needs a file to write: add --checkpoint F.npz")
        data = [path for path in (self.metrics, self.record, self.checkpoint) if path]
        check_outputs(data, self.pictures, inputs, self.force)
