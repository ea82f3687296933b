"""Streams frames to ffmpeg, as MP4 or GIF."""

import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from ecs_swarm.core.errors import RunError

#: A palette for each frame, since one for the whole clip would have to hold every frame back.
GIF = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=bayer"


class Encoder:
    def __init__(self, path: Path, size: tuple[int, int], rate: float) -> None:
        from imageio_ffmpeg import get_ffmpeg_exe

        if path.suffix.lower() == ".gif":
            rate, encoding = min(rate, 50), ["-filter_complex", GIF]  # players ignore a faster GIF
        else:
            # The usual 4:2:0 sampling needs even sides.
            sampling = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
            encoding = ["-c:v", "libx264", "-crf", "18", "-preset", "fast", "-pix_fmt", sampling]
        source = [
            "-f",
            "rawvideo",
            "-pix_fmt",
            "rgb24",
            "-s",
            f"{size[0]}x{size[1]}",
            "-r",
            str(rate),
        ]
        self._path, self._complaints = path, tempfile.TemporaryFile()  # noqa: SIM115
        self._ffmpeg = subprocess.Popen(
            [get_ffmpeg_exe(), "-y", "-v", "error", *source, "-i", "-", *encoding, f"file:{path}"],
            stdin=subprocess.PIPE,
            stderr=self._complaints,
            # Out of Ctrl-C's reach, so that it finishes the clip when its input ends.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def write(self, pixels: bytes) -> None:
        assert self._ffmpeg.stdin is not None
        try:
            self._ffmpeg.stdin.write(pixels)
        except OSError:
            self.close()  # which says why

    def close(self) -> None:
        if self._complaints.closed:
            return
        with suppress(OSError):
            self._ffmpeg.communicate()
        with self._complaints as log:
            if status := self._ffmpeg.wait():
                log.seek(0)
                said = log.read().decode(errors="replace").strip().partition("\n")[0]
                raise RunError(f"cannot write {self._path}: ffmpeg failed: {said or status}")
