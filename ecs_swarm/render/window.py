"""The window: it takes frames from the driver, and draws whenever something has changed."""

import sys
from collections import deque
from collections.abc import Callable
from time import perf_counter

import arcade
import numpy as np
from PIL import Image

from ecs_swarm.render.camera import Camera
from ecs_swarm.render.cards import ACCENT
from ecs_swarm.render.controls import Controls
from ecs_swarm.render.driver import Driver, Source
from ecs_swarm.render.layout import Layout
from ecs_swarm.render.painter import Lines, Painter
from ecs_swarm.render.scenery import ring_lines
from ecs_swarm.render.startup import needing_opengl


class Window(arcade.Window):
    """`on_tick` is called with each tick on show. With one, no tick is skipped."""

    def __init__(self, source: Source, on_tick: Callable[[], None] | None = None) -> None:
        self._scene, self._on_tick = source.scene, on_tick
        self._needs_frame = self._needs_cards = True
        view = source.scene.view.model_copy(deep=True)
        with needing_opengl():
            title = f"ecs_swarm: {source.scene._name}"
            super().__init__(*view.size, title, resizable=True, antialiasing=False, vsync=True)
        self.driver = Driver(source, view, every_frame=on_tick is not None)
        self.painter = Painter(self.ctx, view)
        self.camera = Camera(view.camera, source.world.grid, view.size)
        self._controls = Controls(self)  # pyglet holds handlers weakly
        self.layout = Layout(self.painter, self._controls.help)
        self.push_handlers(self._controls)
        self._status = self.driver.status
        self._drawn: deque[float] = deque(maxlen=30)

    def show(self) -> None:
        """Run until it is closed. If the simulation failed, raise that."""
        patience = sys.getswitchinterval()
        # Each OpenGL call lets go of the GIL, and would wait 5 ms for a busy plugin to return it.
        sys.setswitchinterval(1e-4)
        try:
            self.driver.redraw()
            self._take_frame()
            self.draw(0)
            self.driver.start()  # only now, since importing numba would hold up the first frame
            arcade.run()
            self.set_visible(False)
            self.driver.stop()
            if self.driver.failure:
                raise self.driver.failure
            self._take_frame()
            self.driver.redraw()  # the last ticks may have run with no frame
            self._take_frame()
        finally:
            self.driver.stop()
            self.driver.release_world()
            sys.setswitchinterval(patience)

    def photograph(self) -> Image.Image:
        """The frame on show, at the scene's size and without the read-outs."""
        return self.painter.photograph(self.camera, self.driver.view.size)

    def invalidate(self, cards: bool = False) -> None:
        self._needs_frame = True
        self._needs_cards |= cards

    def reset_camera(self) -> None:
        self.camera = Camera(self._scene.view.camera, self._scene.grid, self.get_size())
        self.driver.send()

    def on_close(self) -> None:
        arcade.exit()  # the context stays, for a last picture

    def on_resize(self, width: int, height: int) -> None:
        super().on_resize(width, height)
        self.invalidate(cards=True)

    def on_expose(self) -> None:
        self.invalidate()

    def on_update(self, delta_time: float) -> None:
        if self.driver.ended:
            self.on_close()
        if self.driver.source.scene is not self._scene:
            self._adopt_scene()
        self._take_frame()
        if self.driver.status is not self._status:
            self._status = self.driver.status
            self.invalidate(cards=True)

    def draw(self, dt: float) -> None:
        if self._needs_frame:
            self._needs_frame = False
            super().draw(dt)

    def on_draw(self) -> None:
        size, pixels, now = self.get_size(), self.get_framebuffer_size(), perf_counter()
        if not min(*size, *pixels):
            return  # minimised
        self._drawn.append(now)
        if self._needs_cards:
            self._needs_cards, driver = False, self.driver
            recent = [moment for moment in self._drawn if now - moment < 2]
            fps = (len(recent) - 1) / max(now - recent[0], 1e-3)
            pace = "paused" if driver.paused else f"×{driver.pace:g}" * (driver.pace != 1)
            self.layout.arrange(self._status, fps, pace, size, pixels[0] / size[0])
        # Antialiasing would more than halve a software rasteriser's frame rate.
        smooth = not self.painter.is_software
        self.painter.paint(self.ctx.screen, pixels, self.camera, smooth, self._markers())
        self.layout.paint(size)

    def _take_frame(self) -> None:
        frame, driver = self.driver.frame, self.driver
        if frame is None:
            return
        self.switch_to()
        self.camera.track(frame)
        self.painter.load(frame)
        self.painter.overlay = driver.overlay
        if self._on_tick and driver.frame_is_new_tick:
            self._on_tick()
        driver.release_frame()
        self.invalidate()

    def _adopt_scene(self) -> None:
        """Take what changed in a reloaded scene's view, and leave the rest as the user has it."""
        old, self._scene = self._scene, self.driver.source.scene
        for name, value in self._scene.view:
            if value != getattr(old.view, name) and name != "size":
                setattr(self.driver.view, name, value)
        if (old.view.camera, old.grid) != (self._scene.view.camera, self._scene.grid):
            self.reset_camera()
        self.driver.send()

    def _markers(self) -> list[Lines]:
        camera = self.camera
        rings = [
            (np.array(lure.position), lure.radius) for lure in self.driver.lures if lure.enabled
        ]
        if camera.follows_particle is not None:
            rings.append((camera.target, 0.02 * camera.distance))
        return [(ring_lines(at, camera.axes(), radius), (*ACCENT, 1)) for at, radius in rings]
