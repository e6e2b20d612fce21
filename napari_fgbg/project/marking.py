"""The gestures that mark an object on a frame. Positions are (row, column)."""

from __future__ import annotations

import math
from collections.abc import Iterable

from core_jax import Box, Click, Outline
from napari_fgbg.errors import FgbgError
from napari_fgbg.project.document import Changes, Place, named
from napari_fgbg.project.editor import Pixels, ProjectEditor
from napari_fgbg.project.marks import Mark, clicked, overlapping
from napari_fgbg.project.plan import first_mark


class ProjectMarker(ProjectEditor):
    """A gesture adds to those already on its frame, or corrects the tracked shape there."""

    def click(self, number: int, frame: int, row: float, column: float, positive: bool = True) -> None:
        """Point at the object, or beside it."""
        self.hint(number, frame, clicks=[Click(row, column, positive)])

    def box(self, number: int, frame: int, box: Box) -> None:
        """Find the object afresh in a box. A box that sticks out of the frame is cut to it."""
        self.hint(number, frame, box=box)

    def hint(self, number: int, frame: int, *, box: Box | None = None, clicks: Iterable[Click] = ()) -> None:
        """A box and any number of clicks, as one gesture."""
        size = self.clip.frame_size
        box, clicks = self.checked_hint(box, clicks)
        with self.document.editing:
            mark = self._open(number, frame)
            if box is not None:
                mark = mark._replace(box=box, prior=Outline.empty())
            for click in clicks:
                mark = mark.with_click(click, size)
            self._segment(number, frame, mark, clicked((c for c in clicks if c.positive), size))

    def checked_hint(self, box: Box | None, clicks: Iterable[Click]) -> tuple[Box | None, tuple[Click, ...]]:
        """A box and clicks as they would be saved, or the error that `hint` would raise for them."""
        box = None if box is None else self._checked_box(Box(*map(float, box)))
        return box, tuple(map(self._checked_click, clicks))

    def stroke(self, number: int, frame: int, pixels: Pixels, inside: bool = True) -> None:
        """Put pixels into the object or out of it, along with whatever looks as if it goes with them."""
        outline = self._outline(pixels)
        with self.document.editing:
            mark = self._open(number, frame).with_stroke(outline, inside=inside)
            if not outline.is_empty:
                self._segment(number, frame, mark, outline if inside else Outline.empty())

    def paint(self, number: int, frame: int, pixels: Pixels, inside: bool = True) -> None:
        """Put exactly these pixels into the object or out of it."""
        outline = self._outline(pixels)
        with self.document.editing:
            mark = self._open(number, frame)
            says_nothing = not inside and not overlapping(outline, mark.outline)
            if outline.is_empty or (says_nothing and frame not in self.document.marks(number)):
                return
            claimed = outline if inside else Outline.empty()
            self._check_unlocked_pixels(frame, claimed)
            self._save(number, frame, mark.with_paint(outline, self.clip.frame_size, inside=inside), claimed)

    def erase(self, frame: int, pixels: Pixels) -> None:
        """Paint pixels out of every object that covers them, so that they become background."""
        outline = self._outline(pixels)
        with self.together():
            for claim in self._claims(frame):
                if overlapping(claim.outline, outline):
                    self.paint(claim.number, frame, outline, inside=False)

    def set_mask(self, number: int, frame: int, pixels: Pixels) -> None:
        """Replace the frame's marks with the object's whole shape."""
        outline = self._outline(pixels)
        if outline.is_empty:
            raise FgbgError("the mask is empty; mark some pixels, or declare the object absent")
        with self.document.editing:
            self._open(number, frame)
            others = (self.document.marks(other).get(frame) for other in self.objects if other != number)
            given = max((mark.given for mark in others if mark is not None), default=0) + 1
            self._save(number, frame, Mark(outline, outline, given=given), outline)

    def declare_absent(self, number: int, frame: int) -> None:
        """Say that the object is not on this frame. It stays absent up to the next mark that shows it."""
        with self.document.editing:
            self._open(number, frame)
            self._save(number, frame, Mark(), Outline.empty())

    def clear_marks(self, number: int, frame: int) -> None:
        """Hand a frame back to the tracker."""
        with self.document.editing:
            self._open(number, frame)
            self.document.change({Place("mark", int(number), int(frame)): None})

    def _open(self, number: int, frame: int) -> Mark:
        """The frame's mark, or a new one on the shape that stands there, if the frame may be edited."""
        self.document.store.require_writable()
        self.document.object(number)
        result = self.result(number, frame)
        if frame in self.document.locks(number):
            raise FgbgError(f"{self._where(number, frame)} is locked; unlock it first")
        standing = Outline.empty() if result is None else result.outline
        return self.marks(number, frame) or Mark(standing, standing, rough=True)

    def _segment(self, number: int, frame: int, mark: Mark, claimed: Outline) -> None:
        if not mark.suggests_object:
            raise FgbgError(
                f"there is nothing to take from {self._where(number, frame)}; mark the object first"
            )
        self._check_unlocked_pixels(frame, claimed)
        first = first_mark(self.document, number)
        guide = None if first is None or first.frame == frame else self._anchor(number, first)
        with self.tracker() as tracker:
            outline = tracker.outline(int(frame), mark.prompt, guide)
        mark = mark.obeyed(outline, self.clip.frame_size)
        if mark.absent and mark.prior.is_empty:
            raise FgbgError(f"found no shape for {self._where(number, frame)}; click on it, or draw a stroke")
        self._save(number, frame, mark, claimed)

    def _save(self, number: int, frame: int, mark: Mark, claimed: Outline) -> None:
        """Store a mark. Other objects' strokes give up the pixels that it has just `claimed`."""
        number, frame, records = int(number), int(frame), self.document.marks(number)
        last = max((record.order for record in records.values()), default=0)
        order = records[frame].order if frame in records else last + 1
        changes: Changes = {Place("mark", number, frame): mark.record(order)}
        shapes = list(mark.shapes)
        for other in self.objects:
            record = self.document.marks(other).get(frame)
            if other != number and record is not None and (record.inside or record.clicks):
                theirs = Mark.load(record, self.document.shape)
                if theirs.insists_on(claimed):
                    theirs = theirs.releasing(claimed, inside=True)
                    changes[Place("mark", other, frame)] = theirs.record(record.order)
                    shapes.append(theirs.inside)
        self.document.change(changes, named(*shapes))

    def _check_unlocked_pixels(self, frame: int, claimed: Outline) -> None:
        """A stroke must be obeyed and a lock must hold, so the two may not meet."""
        for other in self.objects:
            lock = self.document.locks(other).get(frame)
            if lock is not None and overlapping(self.document.shape(lock.outline), claimed):
                raise FgbgError(
                    f"these pixels belong to {self._where(other, frame)}, which is locked; unlock it"
                )

    def _checked_box(self, box: Box) -> Box:
        height, width = self.clip.frame_size
        name = f"the box {box.left:g},{box.top:g},{box.width:g},{box.height:g} (x, y, width, height)"
        if not all(map(math.isfinite, box)) or min(box.height, box.width) < 1:
            raise FgbgError(f"{name} must be at least one pixel wide and high")
        inside = box.intersection(Box(0, 0, height, width))
        if min(inside.height, inside.width) < 1:
            raise FgbgError(f"{name} is outside the {width}×{height} frame")
        return Box(*map(float, inside))

    def _checked_click(self, click: Click) -> Click:
        height, width = self.clip.frame_size
        row, column = float(click.row), float(click.column)
        if not (-0.5 <= row < height and -0.5 <= column < width):
            raise FgbgError(f"the point {column:g},{row:g} (x, y) is outside the {width}×{height} frame")
        return Click(
            min(max(row, 0.0), height - 1.0), min(max(column, 0.0), width - 1.0), bool(click.positive)
        )
