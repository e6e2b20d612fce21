"""Runs the spans that have unfinished frames, side by side, and saves as it goes."""

from __future__ import annotations

import copy
import dataclasses
import heapq
import time
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from core_jax import Outline, Result, SpanRun, State
from napari_fgbg.project.ledger import Row, indices
from napari_fgbg.project.plan import Stretch
from napari_fgbg.project.view import ProjectView

MAX_RUNNING = 256
"""Spans whose state, about a megabyte each, is in memory at once. Others wait for another sweep."""
SAVE_SECONDS = 2.0
SAVING_SHARE = 0.02
"""Saving is put off so that it takes no more than this share of the time."""
LONGEST_UNSAVED_SECONDS = 60.0
"""...but never for longer than this, or unsaved results would pile up on a slow disk."""
STRIP = 128
"""Pixels. Objects take their turns along strips this high, so that neighbours share the network's work."""

OnResult = Callable[[int, Result], None]


class Progress(NamedTuple):
    """Frames finished and frames to finish, summed over objects. An edit on the way may change `total`."""

    done: int
    total: int


@dataclasses.dataclass
class _Job:
    """Take a span from frame `at` to `goal`. `run` is its state on `at`, once it is under way.

    `place` is the row and column where the object was last seen.
    """

    stretch: Stretch
    at: int
    goal: int
    run: SpanRun | None = None
    sweep: int = 0
    place: tuple[int, int] = (0, 0)

    @property
    def turn(self) -> tuple[int, ...]:
        """Forward spans, then backward; the one furthest behind first, so that they share caches."""
        step, (row, column) = self.stretch.frames.step, self.place
        return self.sweep, -step, step * self.at, row // STRIP, column, self.stretch.number

    def __lt__(self, other: _Job) -> bool:
        return self.turn < other.turn

    def within_goal(self, frame: int) -> bool:
        return (self.goal - frame) * self.stretch.frames.step >= 0


class Driver:
    """`wanted` gives, for each object, the frames that must be finished."""

    def __init__(
        self, project: ProjectView, wanted: Callable[[], dict[int, range]], on_result: OnResult | None
    ) -> None:
        self._project, self._wanted, self._on_result = project, wanted, on_result
        self._store, self._ledger = project.document.store, project.ledger
        self._queue: list[_Job] = []
        self._running: dict[int, _Job] = {}
        self._unsaved: dict[int, SpanRun] = {}
        self._finished: list[int] = []
        self._revision = -1
        self._done = self._total = 0
        self._save_at = time.monotonic() + SAVE_SECONDS

    def run(self) -> Generator[Progress, None, None]:
        self._replan()
        try:
            yield Progress(self._done, self._total)
            while True:
                if self._revision != self._project.revision:
                    self._replan()
                if not self._queue:
                    break
                job = heapq.heappop(self._queue)
                if job.run is None and len(self._running) >= MAX_RUNNING:
                    job.sweep += 1
                    heapq.heappush(self._queue, job)
                    continue
                self._advance(job)
                if time.monotonic() >= self._save_at:
                    self._save()
                yield Progress(self._done, self._total)
        finally:
            if not self._store.closed:
                self._save()

    def _replan(self) -> None:
        """Queue what is unfinished now, keeping the state of spans that an edit left alone."""
        with self._store.guard:
            self._revision = self._project.revision
            self._ledger.drop_unplanned_checkpoints()
            checkpoints = self._ledger.checkpoint_frames()
            self._queue, self._total = [], self._done
            for number, wanted in self._wanted().items():
                for stretch in self._ledger.plan(number).values():
                    self._enqueue(stretch, wanted, checkpoints.get(stretch.key))
        self._running = {job.stretch.key: job for job in self._queue if job.run is not None}
        heapq.heapify(self._queue)

    def _enqueue(self, stretch: Stretch, wanted: range, checkpoint: int | None) -> None:
        frames = indices(stretch.frames)
        missing = frames[~self._ledger.holds(stretch, frames)]
        (asked,) = np.nonzero((missing >= wanted.start) & (missing < wanted.stop))
        if not asked.size:
            return
        # The way to a wanted frame leads from the anchor, so the frames before it are tracked too.
        missing = missing[0 if stretch.anchor else asked[0] : asked[-1] + 1]
        step, begin = stretch.frames.step, int(missing[0])
        job = _Job(stretch, stretch.anchor.frame if stretch.anchor else begin - step, int(missing[-1]))
        if stretch.anchor is not None:
            job.place = _place(self._project.document.shape(stretch.anchor.outline))
        live = self._running.get(stretch.key)
        if live is not None and (begin - live.at) * step > 0:
            job.at, job.run, job.place = live.at, live.run, live.place
        elif checkpoint is not None and (begin - checkpoint) * step > 0:
            job.at = checkpoint
        self._queue.append(job)
        self._total += missing.size

    def _advance(self, job: _Job) -> None:
        stretch, step = job.stretch, job.stretch.frames.step
        if stretch.anchor is None:
            frames = range(job.at + step, job.goal + step, step)
            self._keep(stretch, [Result(frame, Outline.empty(), State.ABSENT, 1.0) for frame in frames])
            return
        with self._project.tracker() as tracker:
            if job.run is None:
                with self._store.guard:
                    if self._revision != self._project.revision:
                        return
                    span, checkpoint = (
                        self._project.span(stretch),
                        self._ledger.checkpoint(stretch.key, job.at),
                    )
                job.run = SpanRun(tracker, span, checkpoint)
            run = copy.copy(job.run)
            results = run.advance()
        self._running.pop(stretch.key, None)
        if not self._keep(stretch, [result for result in results if job.within_goal(result.frame)]):
            return
        # A step that went past the goal is not kept: it is done again when its other frames are wanted.
        if job.within_goal(run.frame):
            job.at, job.run = run.frame, run
            if results and not results[-1].outline.is_empty:
                job.place = _place(results[-1].outline)
            self._unsaved[stretch.key] = run
            if run.done:
                del self._unsaved[stretch.key]
                self._finished.append(stretch.key)
            elif job.at != job.goal:
                self._running[stretch.key] = job
                heapq.heappush(self._queue, job)
        if len(self._unsaved) > MAX_RUNNING:
            self._save()

    def _keep(self, stretch: Stretch, results: list[Result]) -> bool:
        """Add the results that are still needed. False if an edit has done away with their span."""
        results = [result for result in results if result.frame in stretch.frames]
        rows = [Row.of(stretch, result) for result in results]
        with self._store.guard:
            if stretch.key not in self._ledger.plan(stretch.number):
                return False
            (new,) = np.nonzero(~self._ledger.holds(stretch, [row.frame for row in rows]))
            for index in new:
                self._ledger.add(rows[index])
        self._done += new.size
        if self._on_result is not None:
            for index in new:
                self._on_result(stretch.number, results[index])
        return True

    def _save(self) -> None:
        began = time.monotonic()
        states = [(key, run.frame, run.checkpoint()) for key, run in self._unsaved.items()]
        with self._store.guard:
            self._ledger.flush(states, self._finished)
        self._unsaved, self._finished = {}, []
        now = time.monotonic()
        self._save_at = now + min(max(SAVE_SECONDS, (now - began) / SAVING_SHARE), LONGEST_UNSAVED_SECONDS)


def _place(outline: Outline) -> tuple[int, int]:
    row, column = outline.crop.centre
    return round(row), round(column)
