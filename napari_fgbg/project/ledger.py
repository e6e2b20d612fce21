"""The tracker's side of a project: its results and checkpoints, and which results still hold."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

import napari_fgbg
from core_jax import Box, Outline, Result, State
from napari_fgbg.project.document import Document
from napari_fgbg.project.plan import Stretch, plan
from napari_fgbg.project.store import packed, unpacked

NO_SPAN = 0
DISOWNED = -1
"""The span of results that were made from other footage."""

SUMMARY = np.dtype(
    [
        ("span", "i8"),
        ("absent", "?"),
        ("doubtful", "?"),
        ("confidence", "f4"),
        ("row", "f4"),
        ("column", "f4"),
    ]
)


class Row(NamedTuple):
    """A row of the results table."""

    number: int
    frame: int
    span: int
    state: str
    confidence: float
    centre_row: float
    centre_column: float
    window: str
    outline: bytes

    @classmethod
    def of(cls, stretch: Stretch, result: Result) -> Row:
        window = json.dumps(None if result.window is None else [float(side) for side in result.window])
        judgement = result.state.value, float(result.confidence)
        row, column = centroid(result.outline)
        return cls(
            stretch.number, result.frame, stretch.key, *judgement, row, column, window, packed(result.outline)
        )


def centroid(outline: Outline) -> tuple[float, float]:
    """The mean row and column of an outline's pixels; zeros if it has none."""
    if outline.is_empty:
        return 0.0, 0.0
    moments = cv2.moments((outline.steps > 0).view(np.uint8), binaryImage=True)
    area = max(moments["m00"], 1)
    return outline.top + moments["m01"] / area, outline.left + moments["m10"] / area


class Ledger:
    """New results can be read at once, and reach the disk at the next `flush`. Callers hold `store.guard`."""

    def __init__(self, document: Document, length: int) -> None:
        self._document, self._store, self._length = document, document.store, length
        self._summaries: dict[int, np.ndarray] = {}
        self._pending: dict[tuple[int, int], Row] = {}
        self._plans: dict[int, dict[int, Stretch]] = {}
        self._planned_at = document.revision
        self._adopted: dict[int, list[int]] = {}
        for span, other in self._store.read("SELECT * FROM adopted"):
            self._adopted.setdefault(span, []).append(other)

    def plan(self, number: int) -> Mapping[int, Stretch]:
        """An object's spans by key; none if it has been removed."""
        if self._planned_at != self._document.revision:
            self._plans, self._planned_at = {}, self._document.revision
        if number not in self._plans:
            self._plans[number] = {stretch.key: stretch for stretch in plan(self._document, number)}
        return self._plans[number]

    def summary(self, number: int) -> np.ndarray:
        """(T,) of `SUMMARY`."""
        if number not in self._summaries:
            columns = (
                "frame, span, state = 'absent', state = 'doubtful', confidence, centre_row, centre_column"
            )
            rows = self._store.read(f"SELECT {columns} FROM results WHERE number = ?", number)
            self._summaries[number] = np.zeros(self._length, SUMMARY)
            self._summaries[number][[row[0] for row in rows]] = np.array([row[1:] for row in rows], SUMMARY)
        return self._summaries[number]

    def holds(self, stretch: Stretch, frames: Sequence[int] | np.ndarray) -> np.ndarray:
        """bool: which of some frames of a span have a result that is not stale."""
        spans = self.summary(stretch.number)["span"][frames]
        others = self._adopted.get(stretch.key)
        return np.isin(spans, [stretch.key, *others]) if others else spans == stretch.key

    def fresh(self, number: int) -> np.ndarray:
        """(T,) bool: the frames in a span whose result is not stale."""
        fresh = np.zeros(self._length, bool)
        for stretch in self.plan(number).values():
            frames = indices(stretch.frames)
            fresh[frames] = self.holds(stretch, frames)
        return fresh

    def result(self, number: int, frame: int) -> Result | None:
        row = self._pending.get((number, frame))
        if row is None:
            rows = self._store.read("SELECT * FROM results WHERE number = ? AND frame = ?", number, frame)
            if not rows:
                return None
            row = Row(*rows[0])
        window = json.loads(row.window)
        return Result(frame, unpacked(row.outline), State(row.state), row.confidence, window and Box(*window))

    def add(self, row: Row) -> None:
        flags = row.state == State.ABSENT, row.state == State.DOUBTFUL
        self.summary(row.number)[row.frame] = (
            row.span,
            *flags,
            row.confidence,
            row.centre_row,
            row.centre_column,
        )
        self._pending[row.number, row.frame] = row

    def flush(self, checkpoints: Iterable[tuple[int, int, bytes]] = (), finished: Iterable[int] = ()) -> None:
        """Save new results with checkpoints (span, frame, state), and drop those of finished spans."""
        states = ((span, frame, napari_fgbg.__version__, state) for span, frame, state in checkpoints)
        self._store.write(
            ("REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", self._pending.values()),
            ("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", states),
            ("DELETE FROM checkpoints WHERE span = ?", ((span,) for span in finished)),
        )
        self._pending.clear()

    def checkpoint_frames(self) -> dict[int, int]:
        """The frame of each span's checkpoint, if this release made it."""
        return dict(
            self._store.read("SELECT span, frame FROM checkpoints WHERE version = ?", napari_fgbg.__version__)
        )

    def checkpoint(self, span: int, frame: int) -> bytes | None:
        rows = self._store.read("SELECT state FROM checkpoints WHERE span = ? AND frame = ?", span, frame)
        return rows[0][0] if rows else None

    def drop_unplanned_checkpoints(self) -> None:
        planned = {key for number in self._document.objects for key in self.plan(number)}
        saved = self._store.read("SELECT span FROM checkpoints")
        self.flush(finished=[span for (span,) in saved if span not in planned])

    def numbers(self) -> set[int]:
        """The objects that have results, removed ones too."""
        saved = self._store.read("SELECT DISTINCT number FROM results")
        return {number for (number,) in saved} | {number for number, _ in self._pending}

    def discard(self, number: int) -> None:
        self.flush()
        self._store.write(("DELETE FROM results WHERE number = ?", [(number,)]))
        self._summaries.pop(number, None)

    @contextlib.contextmanager
    def keeping_finished(self, numbers: Iterable[int]) -> Iterator[None]:
        """For an edit that redraws the spans but corrects nothing: the new spans adopt what was finished.

        They also adopt results that follow from the marks alone, as those under a lock may.
        Adoption is a fact about two keys, so undo and redo need not touch it.
        """
        sound = {number: self.fresh(number) for number in numbers}
        yield
        adopted = []
        for number, holds in sound.items():
            spans = self.summary(number)["span"]
            for stretch in plan(self._document, number, locks=False):
                frames = indices(stretch.frames)
                holds[frames] |= self.holds(stretch, frames)
            for stretch in self.plan(number).values():
                frames = indices(stretch.frames)
                others = np.unique(spans[frames[holds[frames] & ~self.holds(stretch, frames)]])
                adopted += [(stretch.key, int(other)) for other in others]
        self._store.write(("INSERT OR IGNORE INTO adopted VALUES (?, ?)", adopted))
        for span, other in adopted:
            self._adopted.setdefault(span, []).append(other)


def indices(frames: range) -> np.ndarray:
    return np.arange(frames.start, frames.stop, frames.step)
