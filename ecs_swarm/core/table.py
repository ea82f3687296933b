"""Particles stored as the rows of one esper entity."""

from typing import Any, TypeVar

import esper
import numpy as np

from ecs_swarm.core.arrays import Array
from ecs_swarm.core.component import Component, defaults, stands_for
from ecs_swarm.core.context import Context

T = TypeVar("T")
Rows = dict[type[Component], Array]


class Table:
    """An esper entity whose `Component`s are columns of equal length, with an id for each row.

    Ids ascend, so an id is found by bisection. Insertions and removals wait for `commit`.
    """

    def __init__(self, context: Context, *attachments: object) -> None:
        self._call = context.call
        self.entity: int = self._call(esper.create_entity, *attachments)
        self.ids: Array = np.empty(0, np.int64)
        self._arriving: list[tuple[Array, Rows]] = []
        self._leaving: list[Array] = []
        #: What esper answered for each class. Clear it after code that may have used esper itself.
        self.known: dict[Any, Any] = {}

    def get(self, kind: type[T]) -> T | None:
        """The entity's esper component of exactly this class: a column or an attachment."""
        if kind not in self.known:
            self.known[kind] = self._call(esper.try_component, self.entity, kind)
        return self.known[kind]  # type: ignore[no-any-return]

    def put(self, component: object) -> None:
        self._call(esper.add_component, self.entity, component)
        self.known.clear()

    def columns(self) -> list[Component]:
        everything: tuple[Any, ...] = self._call(esper.components_for_entity, self.entity)
        return [component for component in everything if isinstance(component, Component)]

    def column(self, kind: type[Component] | str) -> Component | None:
        if not isinstance(kind, str) and (exact := self.get(kind)) is not None:
            return exact
        return next((found for found in self.columns() if stands_for(type(found), kind)), None)

    def add_column(self, kind: type[Component]) -> None:
        """Make sure of a column. A reloaded class inherits its predecessor's values."""
        old = self.column(kind)
        if type(old) is kind:
            return
        if old is not None:
            self.drop_column(type(old))
        fits = old is not None and old.shape == kind.shape
        self.put(kind(old if old is not None and fits else defaults(kind, len(self.ids))))

    def drop_column(self, kind: type[Component]) -> None:
        self._call(esper.remove_component, self.entity, kind)
        self.known.clear()

    def rows_of(self, ids: Array) -> Array:
        """The row of each id, or -1."""
        rows = np.searchsorted(self.ids, ids)
        found = rows < len(self.ids)
        found[found] = self.ids[rows[found]] == ids[found]
        return np.where(found, rows, -1)

    def insert(self, ids: Array, rows: Rows) -> None:
        """Queue new rows. The table keeps the arrays; columns left out get their defaults."""
        own: Rows = {}
        for kind, values in rows.items():
            if self.column(kind) is None:
                self.add_column(kind)
            column = self.column(kind)
            own[kind if column is None else type(column)] = values
        if len(ids):
            self._arriving.append((ids, own))

    def remove(self, rows: Array) -> None:
        """Queue rows, by index, for removal."""
        if len(rows):
            self._leaving.append(rows)

    @property
    def has_changes(self) -> bool:
        return bool(self._arriving or self._leaving)

    def forget_changes(self) -> None:
        self._arriving.clear()
        self._leaving.clear()

    def commit(self) -> None:
        staying = np.ones(len(self.ids), bool)
        for rows in self._leaving:
            staying[rows] = False

        def rebuilt(old: Array, new: list[Array]) -> Array:
            kept = old.compress(staying, axis=0) if self._leaving else old
            parts = [part for part in (kept, *new) if len(part)] or [kept]
            return parts[0] if len(parts) == 1 else np.concatenate(parts)

        for column in self.columns():
            kind = type(column)
            new = [
                rows[kind] if kind in rows else defaults(kind, len(ids))
                for ids, rows in self._arriving
            ]
            column._values = rebuilt(column._values, new)
        self.ids = rebuilt(self.ids, [ids for ids, _ in self._arriving])
        self.ids.flags.writeable = False
        self.forget_changes()
