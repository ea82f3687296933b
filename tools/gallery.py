"""Remakes the README's clip and the gallery's pictures, in docs/images."""

import subprocess
import tempfile
from pathlib import Path

from imageio_ffmpeg import get_ffmpeg_exe

from ecs_swarm import load_scene, run

IMAGES = Path(__file__).parents[1] / "docs/images"
#: The tick at which each scene is shown.
MOMENTS = {
    "ocean": 200,
    "baitball": 500,
    "reef": 1200,
    "murmuration": 1500,
    "torus": 2000,
    "vicsek": 1500,
    "million": 400,
    "swarmgl": 1000,
    "thermocline": 600,
    "grazing": 600,
    "spacing": 600,
}
#: Every other frame, with one palette for the whole clip, keeps the GIF small.
SHRINK = "fps=15,split[a][b];[a]palettegen=64[p];[b][p]paletteuse=dither=bayer:bayer_scale=5"


def clip() -> None:
    world = run(load_scene("ocean", {"view.size": [640, 360]}), 40)
    with tempfile.TemporaryDirectory() as folder:
        run(world, 130, video=f"{folder}/ocean.mp4")
        convert = ["-y", "-v", "error", "-i", f"{folder}/ocean.mp4", "-filter_complex", SHRINK]
        subprocess.run([get_ffmpeg_exe(), *convert, IMAGES / "ocean.gif"], check=True)


if __name__ == "__main__":
    for name, tick in MOMENTS.items():
        run(load_scene(name, {"view.size": [1024, 576]}), tick, screenshot=IMAGES / f"{name}.jpg")
    clip()
