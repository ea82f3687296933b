"""Loads the shaders, and sets their uniforms."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from arcade.gl import BufferDescription, Context, Geometry, Program

SHADERS = Path(__file__).with_name("shaders")


class Programs:
    """Each shader is one file, compiled on first use: once with VERTEX defined, once without."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        #: Uniforms that every program is given: the camera and the theme.
        self.shared: dict[str, Any] = {}
        self._compiled: dict[tuple[str, str], Program] = {}
        corners = ctx.buffer(data=np.array([0, 0, 1, 0, 0, 1, 1, 1], np.float32).data)
        self.square: Geometry = ctx.geometry(
            [BufferDescription(corners, "2f", ["in_corner"])], mode=ctx.TRIANGLE_STRIP
        )

    def use(self, name: str, variant: str = "PLAIN", **uniforms: Any) -> Program:
        if (name, variant) not in self._compiled:
            head = f"#version 330 core\n#define {variant}\n"
            text = "".join((SHADERS / f"{f}.glsl").read_text("utf-8") for f in ("common", name))
            self._compiled[name, variant] = self.ctx.program(
                vertex_shader=f"{head}#define VERTEX\n{text}", fragment_shader=head + text
            )
        program = self._compiled[name, variant]
        _set(program, self.shared | uniforms)
        return program


def _set(program: Program, uniforms: Mapping[str, Any]) -> None:
    for name, value in uniforms.items():
        if isinstance(value, np.ndarray | list):
            value = np.ravel(value).tolist()
        program.set_uniform_safe(f"u_{name}", value)  # the compiler drops those that are unused
