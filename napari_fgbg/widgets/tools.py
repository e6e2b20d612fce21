"""Marking with the mouse, and showing the marks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap
from qtpy.QtCore import QObject, Signal

from core_jax import Box, Outline
from napari_fgbg.errors import FgbgError
from napari_fgbg.widgets.display import Display

OWN_TOOLS = ("click", "box", "stroke_in", "stroke_out", "garbage")
NAPARI_MODES = {"brush": "paint", "erase": "erase", "polygon": "polygon", "pan": "pan_zoom"}
CLICK_SLOP = 4
"""Screen pixels that the mouse may travel during a click."""
LEFT, RIGHT = 1, 2

INSIDE, OUTSIDE, BOX, GARBAGE, RIM = range(1, 6)
INKS = [(0, 0, 0, 0), (0.2, 1, 0.4, 1), (1, 0.2, 0.25, 1), (1, 0.9, 0.2, 1), (1, 0.2, 0.9, 0.7), (1, 1, 1, 1)]


@dataclass(eq=False)
class Gesture:
    """A press, drag and release. `points` are (row, column); the right button makes it not `positive`."""

    tool: str
    frame: int
    positive: bool
    width: int
    points: list[np.ndarray]

    @property
    def box(self) -> Box:
        """Positions are pixel centres, and boxes run between pixel edges."""
        ends = np.array([self.points[0], self.points[-1]])
        return Box(*(ends.min(axis=0) + 0.5), *np.ptp(ends, axis=0))

    def pixels(self, size: tuple[int, int]) -> Outline:
        mask = np.zeros(size, np.uint8)
        if self.tool == "garbage":
            cv2.fillPoly(mask, [self._path], 1)
        else:
            cv2.polylines(mask, [self._path], False, 1, self.width)
        return Outline.from_mask(mask.view(bool))

    def draw(self, sheet: np.ndarray) -> None:
        if self.tool == "click":
            _draw_click(sheet, *self.points[0], self.positive)
        elif self.tool == "box":
            _draw_box(sheet, self.box)
        elif self.tool == "garbage":
            cv2.polylines(sheet, [self._path], True, GARBAGE, _pen(sheet))
        else:
            cv2.polylines(sheet, [self._path], False, INSIDE if self.positive else OUTSIDE, self.width)

    @property
    def _path(self) -> np.ndarray:
        """OpenCV's x, y. The last point is doubled so that a lone one draws a dot."""
        return np.rint([*self.points, self.points[-1]])[:, ::-1].astype(np.int32)


class Tools(QObject):
    """One tool is in hand: one of `OWN_TOOLS`, or a mode of napari's on the objects' layer."""

    changed = Signal()

    def __init__(self, display: Display) -> None:
        super().__init__()
        self.display, self.session, self.viewer = display, display.session, display.viewer
        self._own: str | None = None
        self._panning = False
        self._gestures: list[Gesture] = []
        self._double_clicks: list[Any] = []
        self._marks: Labels | None = None
        self.viewer.mouse_drag_callbacks.append(self._drag)
        display.objects.events.mode.connect(self._mode_changed)
        display.objects.bind_key("Space", lambda _layer: (yield from self._pan_while_held()))
        self.session.changed.connect(self._redraw)
        self.pick("click")

    @property
    def tool(self) -> str | None:
        modes = {mode: tool for tool, mode in NAPARI_MODES.items()}
        return self._own or modes.get(self.display.objects.mode)

    def pick(self, tool: str) -> None:
        objects = self.display.objects
        if tool in OWN_TOOLS and not self.display.shows(self._marks):
            self._marks = self.display.add(self._marks_layer())
        objects.visible = True
        self.viewer.layers.selection.active = objects
        objects.mode = NAPARI_MODES.get(tool, "pan_zoom")
        self._take(tool if tool in OWN_TOOLS else None)

    def close(self) -> None:
        self._take(None)
        self.viewer.mouse_drag_callbacks.remove(self._drag)

    def _take(self, tool: str | None) -> None:
        """Two quick clicks are two marks, so napari's double-click zoom rests while a tool is in hand."""
        callbacks = self.viewer.mouse_double_click_callbacks
        if tool and not self._own:
            self._double_clicks, callbacks[:] = callbacks[:], [self._double_click]
        elif self._own and not tool:
            callbacks[:] = self._double_clicks + [c for c in callbacks if c != self._double_click]
        self._own = tool
        self.display.objects.cursor = "cross" if tool else self.display.objects.cursor
        self.changed.emit()

    def _mode_changed(self) -> None:
        self._take(self._own if self.display.objects.mode == "pan_zoom" else None)

    def _pan_while_held(self) -> Iterator[None]:
        objects = self.display.objects
        mode, objects.mode, self._panning = objects.mode, "pan_zoom", True
        yield
        objects.mode, self._panning = mode, False

    def _begin(self, event: Any) -> Gesture | None:
        active = self.viewer.layers.selection.active
        taken = active is not None and active.mode != "pan_zoom"
        if (
            self._own is None
            or self._panning
            or taken
            or event.modifiers
            or event.button not in (LEFT, RIGHT)
        ):
            return None
        if (point := self.display.pixel_at(event.position)) is None:
            self.session.failed.emit(
                FgbgError("the project tracks another plane; move the slider back to it")
            )
            return None
        self.session.hold()
        positive = event.button == LEFT and self._own != "stroke_out"
        return Gesture(self._own, self.session.frame, positive, self.display.objects.brush_size, [point])

    def _double_click(self, _viewer: Any, event: Any) -> None:
        if self._own == "click" and (gesture := self._begin(event)):
            self._finish(gesture)

    def _drag(self, _viewer: Any, event: Any) -> Iterator[None]:
        if (gesture := self._begin(event)) is None:
            return
        pressed, travel = np.array(event.pos), 0.0
        camera = self.viewer.scene.camera
        moves = camera.mouse_pan, camera.mouse_zoom
        if gesture.tool != "click":
            camera.mouse_pan = camera.mouse_zoom = False
            self._gestures.append(gesture)
        try:
            yield
            while True:
                travel = max(travel, np.abs(event.pos - pressed).max())
                if gesture.tool != "click":
                    gesture.points.append(self.display.objects.world_to_data(event.position)[-2:])
                    self._redraw()
                if event.type != "mouse_move":
                    break
                yield
        finally:
            camera.mouse_pan, camera.mouse_zoom = moves
            self._forget(gesture)
        dragged = travel > CLICK_SLOP
        if gesture.tool.startswith("stroke") or dragged != (gesture.tool == "click"):
            self._finish(gesture)
        else:
            self._redraw()

    def _finish(self, gesture: Gesture) -> None:
        size = self.session.project.clip.frame_size
        on_picture = all(-0.5 <= at < side - 0.5 for at, side in zip(gesture.points[0], size, strict=True))
        if self.session.closed or (gesture.tool == "click" and not on_picture):
            return
        self._gestures.append(gesture)
        self._redraw()
        self.session.mark(partial(self._apply, gesture), always=partial(self._forget, gesture))

    def _apply(self, gesture: Gesture, number: int, _frame: int) -> None:
        project, frame = self.session.project, gesture.frame
        if gesture.tool == "click":
            project.click(number, frame, *gesture.points[0], gesture.positive)
        elif gesture.tool == "box":
            project.box(number, frame, gesture.box)
        elif gesture.tool == "garbage":
            region, pixels = project.garbage(number), gesture.pixels(project.clip.frame_size)
            project.set_garbage(number, region.joined(pixels) if gesture.positive else region.without(pixels))
        else:
            project.stroke(number, frame, gesture.pixels(project.clip.frame_size), gesture.positive)

    def _forget(self, gesture: Gesture) -> None:
        if gesture in self._gestures:
            self._gestures.remove(gesture)

    def _redraw(self) -> None:
        if self._marks is not None and self.display.shows(self._marks):
            self._marks.refresh(extent=False, thumbnail=False)

    def _marks_layer(self) -> Labels:
        data, inks = self.display.stack(self._sheet, np.uint8), CyclicLabelColormap(colors=np.array(INKS))
        layer = Labels(data, name="marks", colormap=inks, opacity=0.85, **self.display.place())
        layer.undo, layer.redo = self.display.undo, self.display.redo
        return layer

    def _sheet(self, frame: int) -> np.ndarray:
        """The current object's marks on a frame, and the gestures that have not been saved yet."""
        project, number = self.session.project, self.session.current
        sheet = np.zeros(project.clip.frame_size, np.uint8)
        if number in project.objects:
            _draw_garbage(sheet, project.garbage(number))
            if (mark := project.marks(number, frame)) is not None:
                for pixels, ink in ((mark.inside, INSIDE), (mark.outside, OUTSIDE)):
                    _draw_edge(sheet, pixels, ink)
                if mark.box is not None:
                    _draw_box(sheet, mark.box)
                for click in mark.clicks:
                    _draw_click(sheet, *click)
        for gesture in self._gestures:
            if gesture.frame == frame:
                gesture.draw(sheet)
        return sheet


def _pen(sheet: np.ndarray) -> int:
    """A line width that still shows when the whole frame is on screen."""
    return max(1, round(max(sheet.shape) / 450))


def _draw_click(sheet: np.ndarray, row: float, column: float, positive: bool) -> None:
    for radius, ink in ((3.5, RIM), (2.5, INSIDE if positive else OUTSIDE)):
        cv2.circle(sheet, (round(column), round(row)), round(radius * _pen(sheet)), ink, cv2.FILLED)


def _draw_box(sheet: np.ndarray, box: Box) -> None:
    corners = (round(box.left), round(box.top)), (round(box.right) - 1, round(box.bottom) - 1)
    cv2.rectangle(sheet, *corners, BOX, _pen(sheet))


def _draw_edge(sheet: np.ndarray, pixels: Outline, ink: int) -> None:
    """Only the rim is drawn, so that the mask under a stroke or a painted area can be seen."""
    rim = (pixels.steps > 0) & (pixels.distance(pixels.crop) < _pen(sheet))
    sheet[pixels.crop.slices()][rim] = ink


def _draw_garbage(sheet: np.ndarray, region: Outline) -> None:
    pen = _pen(sheet)
    hatch = np.zeros_like(region.steps, np.uint8)
    for start in range(0, sum(hatch.shape), 10 * pen):
        cv2.line(hatch, (start, 0), (0, start), GARBAGE, max(1, pen // 2))
    np.copyto(sheet[region.crop.slices()], hatch, where=region.steps > 0)
    _draw_edge(sheet, region, GARBAGE)
