"""One swarm's buffers on the graphics card, and its one draw call."""

from typing import Any

import numpy as np
from arcade.gl import Buffer, BufferDescription, Geometry
from pyglet import gl

from ecs_swarm.components.bodies import DETAILS, body
from ecs_swarm.components.mesh import Mesh
from ecs_swarm.core.arrays import Array
from ecs_swarm.render.programs import Programs

FLOATS = {"position": 3, "heading": 3, "across": 3, "value": 1, "seed": 1}


class Instances:
    def __init__(self, programs: Programs, mesh: Mesh) -> None:
        self._programs, self._ctx = programs, programs.ctx
        self._buffers = {name: self._ctx.buffer(reserve=16, usage="stream") for name in FLOATS}
        self._geometries: dict[tuple[str, int], Geometry] = {}
        self._capacity = 0
        self._ids: Array | None = None
        self.count, self.traits, self.has_value = 0, mesh.traits, False

    def upload(self, mesh: Mesh, with_heading: bool) -> None:
        self.count, self.traits, self.has_value = len(mesh.ids), mesh.traits, mesh.value is not None
        if not self.count:
            return
        if self.count > self._capacity:
            self._capacity = self.count + self.count // 8
            for name, buffer in self._buffers.items():
                buffer.orphan(size=4 * FLOATS[name] * self._capacity)
        is_body = mesh.traits.shape != "point"
        columns = {"position": mesh.position, "value": mesh.value}
        columns["heading"] = mesh.heading if is_body or with_heading else None
        columns["across"] = mesh.across if is_body else None
        if is_body and mesh.ids is not self._ids:  # so that each keeps its own beat for life
            self._ids, columns["seed"] = mesh.ids, (mesh.ids * 0.618033988749 % 1).astype("f4")
        for name, column in columns.items():
            if column is not None:
                self._buffers[name].write(column.data)

    def draw(self, most_triangles: int, pixels_per_unit: float, **uniforms: Any) -> None:
        if not self.count:
            return
        shape, length = self.traits.shape, self.traits.length
        # Small animals beat fast and large ones slowly, within what a frame a tick can show.
        beat = float(
            np.clip((5 if shape == "bird" else 3.5) * self.traits.speed / length, 0.1, 0.9)
        )
        program = self._programs.use("swarm", shape.upper(), length=length, beat=beat, **uniforms)
        if shape == "point":
            gl.glDepthMask(bool(length * pixels_per_unit >= 1))  # faint points hide no others
            with self._ctx.enabled(self._ctx.BLEND, gl.GL_PROGRAM_POINT_SIZE):
                self._geometry(shape, 0).render(program, vertices=self.count)
            gl.glDepthMask(True)
        else:
            fits = (
                d for d in DETAILS if self.count * len(body(shape, d).triangles) <= most_triangles
            )
            self._geometry(shape, next(fits, 0)).render(program, instances=self.count)

    def _geometry(self, shape: str, detail: int) -> Geometry:
        if (shape, detail) not in self._geometries:
            content = [
                BufferDescription(
                    buffer, f"{FLOATS[name]}f", [f"in_{name}"], instanced=shape != "point"
                )
                for name, buffer in self._buffers.items()
            ]
            if shape == "point":
                geometry = self._ctx.geometry(content, mode=self._ctx.POINTS)
            else:
                geometry = surface_geometry(self._programs, body(shape, detail), content)
            self._geometries[shape, detail] = geometry
        return self._geometries[shape, detail]


def surface_geometry(
    programs: Programs, surface: tuple[Array, Array, Array], more: list[BufferDescription]
) -> Geometry:
    buffers: list[Buffer] = [programs.ctx.buffer(data=array.data) for array in surface]
    content = [
        BufferDescription(buffers[0], "3f", ["in_vertex"]),
        BufferDescription(buffers[1], "3f", ["in_normal"]),
    ]
    return programs.ctx.geometry(content + more, index_buffer=buffers[2])
