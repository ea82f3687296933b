"""The panel of sliders and switches."""

from dataclasses import replace
from typing import Any

from ecs_swarm.render.cards import ACCENT, MARGIN, Card
from ecs_swarm.render.knobs import Knob
from ecs_swarm.render.themes import Theme

WIDTH, ROW = 240, 30
TRACK = WIDTH - 2 * MARGIN - 6


class Panel:
    """Knobs in rows that scroll. Coordinates are in points from its top left corner."""

    def __init__(self) -> None:
        self.knobs: list[Knob] = []
        self.held: Knob | None = None
        self._scroll = 0.0

    def scroll(self, rows: float) -> None:
        self._scroll += ROW * rows

    def press(self, x: float, y: float) -> tuple[Knob, Any] | None:
        """The knob under the pointer, and its new value."""
        row = int((y + self._scroll - 4) // ROW)
        if not 0 <= row < len(self.knobs):
            return None
        knob = self.knobs[row]
        if knob.options:
            following = (knob.options.index(knob.value) + 1) % len(knob.options)
            return knob, knob.options[following]
        self.held = knob if knob.span else None
        return self.drag(x)

    def drag(self, x: float) -> tuple[Knob, Any] | None:
        if self.held is None:
            return None
        self.held = replace(self.held, value=self.held.at((x - MARGIN) / TRACK))
        return self.held, self.held.value

    def card(self, room: float, theme: Theme, scale: float) -> Card:
        full = ROW * len(self.knobs) + 10
        card = Card(WIDTH, min(full, room), theme, scale)
        self._scroll = min(max(self._scroll, 0), full - card.height)
        for row, knob in enumerate(self.knobs):
            y = 4 + ROW * row - self._scroll
            if -ROW < y < card.height:
                # A held slider follows the pointer at once, even while a slow tick runs.
                if self.held and (self.held.owner, self.held.label) == (knob.owner, knob.label):
                    knob = self.held
                _draw(card, knob, y)
        if full > card.height:
            share = card.height / full
            card.box(WIDTH - 5, self._scroll * share, 3, card.height * share, card.faded(0.5), 1)
        return card


def _draw(card: Card, knob: Knob, y: float) -> None:
    if knob.is_heading:
        card.box(MARGIN, y + 2, TRACK, 0.4, card.faded(0.25))
        card.text(MARGIN, y + 9, knob.label, bold=True, room=TRACK - 36)
    if isinstance(knob.value, bool):
        if not knob.is_heading:
            card.row(y + 9, knob.label, "")
        left = MARGIN + TRACK - 28
        card.box(left, y + 10, 28, 14, ACCENT if knob.value else card.faded(0.3), 7)
        card.box(left + (16 if knob.value else 2), y + 12, 10, 10, card.theme.ink, 5)
    elif knob.options:
        card.row(y + 8, knob.label, f"‹ {getattr(knob.value, 'value', knob.value)} › ")
    elif knob.span:
        low, high = knob.span
        card.row(y + 1, knob.label, "none " if knob.value is None else f"{knob.value:.4g} ")
        done = TRACK if knob.value is None else TRACK * (knob.value - low) / ((high - low) or 1)
        card.box(MARGIN, y + 21, TRACK, 3, card.faded(0.3), 1)
        card.box(MARGIN, y + 21, done, 3, ACCENT, 1)
        card.box(MARGIN + done - 4, y + 18, 9, 9, card.theme.ink, 4)
