"""Runs the spans that have unfinished frames, side by side, and saves as it goes.

The order of the steps follows from what is finished and from nothing else. Objects steer each other, so that
is what makes resumed tracking equal to an unbroken run. Steps from one frame know nothing of each other, so
other threads work on them ahead of their turn.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import heapq
import logging
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np

import napari_fgbg
from core_jax import Correction, Lookahead, Outline, Reason, Result, Span, SpanRun, Tracker, cores
from napari_fgbg.project.parts import Parts
from napari_fgbg.project.plan import Plan, PlannedSpan
from napari_fgbg.project.request import Request
from napari_fgbg.project.results import Packed
from napari_fgbg.project.runs import NO_ENTRY
from napari_fgbg.project.shots import Progress
from napari_fgbg.project.snapshot import Snapshot
from napari_fgbg.project.tables import CHECKPOINTS, Key

log = logging.getLogger(__name__)

MAX_RUNNING = 256
"""Objects whose state, about a megabyte each, is in memory at once. Others wait for another sweep."""
SAVE_SECONDS = 2.0
SAVING_SHARE = 0.02
"""Saving is put off so that it takes no more than this share of the time."""
LONGEST_UNSAVED_SECONDS = 60.0
"""...but never for longer than this, or unsaved results would pile up on a slow disk."""
STRIP = 128
"""Pixels. Objects take their turns along strips this high, so that neighbours share the network's work."""
MOST_THREADS = 4
STEPS_A_THREAD = 3
"""So many steps wait for each thread, so that a long one leaves none idle."""

Step = tuple[SpanRun, list[Result]]
OnResult = Callable[[int, Result], None]
Wanted = Callable[[Snapshot], dict[int, range]]
"""Gives, for each object, the frames that must be finished."""


@dataclasses.dataclass
class _Job:
    """Take a span from frame `at` to `goal`, telling the tracker that it ends on `last`.

    `run` is its state on `at`, once it is under way. `place` is the row and column where the object was last
    seen. `standing` has the results of the layers below that the present step has asked for.
    `ahead` may have its next step under way.
    """

    span: PlannedSpan
    at: int
    goal: int
    last: int
    run: SpanRun | None = None
    sweep: int = 0
    place: tuple[int, int] = (0, 0)
    standing: dict[int, tuple[Result, np.void]] = dataclasses.field(default_factory=dict)
    ahead: Future[Step] | None = None

    @property
    def turn(self) -> tuple[int, ...]:
        """Forward spans, then backward; the one furthest behind first, so that they share caches."""
        step, (row, column) = self.span.step, self.place
        return self.sweep, -step, step * self.at, row // STRIP, column, self.span.number

    @property
    def is_independent(self) -> bool:
        """Whether its next step reads only what is finished on frame `at`."""
        span = self.span
        return span.anchor is not None and not span.depth and (self.run is not None or span.hidden is None)

    @property
    def tag(self) -> str:
        """What a checkpoint must have been made for, besides the span."""
        return f"{napari_fgbg.__version__} to {self.last}"

    def __lt__(self, other: _Job) -> bool:
        return self.turn < other.turn

    def within_goal(self, frame: int) -> bool:
        return (self.goal - frame) * self.span.step >= 0


def tracking(
    parts: Parts, request: Request, on_result: OnResult | None, *, again: bool
) -> Generator[Progress, None, None]:
    """Check the footage and the inputs now, and give the steps that carry out a request."""
    parts.check_footage()
    whole = again and request.numbers is None and request.frames is None and request.direction == "both"
    if (
        settled := parts.trackers.weights is not None
        or parts.trackers.shape is not None
        or (again and not whole)
    ):
        parts.trackers.settle(anew=whole)
    now = parts.document.now
    for number, wanted in request.wanted(now).items() if again else ():
        parts.forget([number], range(now.length) if whole else wanted)
    return Driver(parts, request.wanted, on_result, settled=settled).run()


class Driver:
    """Works through the layers from the bottom up, and plans again whenever the project changes."""

    def __init__(self, parts: Parts, wanted: Wanted, on_result: OnResult | None, *, settled: bool) -> None:
        """`settled` says that the recipe has just been checked against the present inputs."""
        self._document, self._results, self._neighbours = parts.document, parts.results, parts.neighbours
        self._shots, self._trackers, self._pictures = parts.shots, parts.trackers, parts.footage.clip.picture
        self._wanted, self._on_result, self._store = wanted, on_result, self._document.store
        self._snapshot, self._epoch = self._document.now, self._results.epoch
        self._settled_for = self._trackers.inputs(self._snapshot) if settled else None
        self._queue: list[_Job] = []
        self._running: dict[int, _Job] = {}
        self._unsaved: dict[int, _Job] = {}
        self._checkpoints: dict[int, Key] = {}
        self._done = self._total = 0
        self._threads = min(cores(), MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "fgbg-ahead")
        self._save_at = time.monotonic() + SAVE_SECONDS

    def run(self) -> Generator[Progress, None, None]:
        self._replan()
        try:
            yield Progress(self._done, self._total)
            while True:
                if self._is_outdated or not self._queue:
                    self._replan()
                if not self._queue:
                    break
                if not self._is_ready:
                    yield from self._getting_ready()
                    continue
                self._advance(heapq.heappop(self._queue))
                if time.monotonic() >= self._save_at or len(self._unsaved) > MAX_RUNNING:
                    self._save()
                yield Progress(self._done, self._total)
            with self._document.editing() as now:
                self._results.prune(now, for_undo=True)
                self._neighbours.forget()
        finally:
            # The save does not wait for steps that are under way, whose results are dropped.
            self._pool.shutdown(wait=False, cancel_futures=True)
            with self._pool:
                if not self._store.closed:
                    self._save()

    @property
    def _is_outdated(self) -> bool:
        return self._snapshot is not self._document.now or self._epoch != self._results.epoch

    @property
    def _is_ready(self) -> bool:
        return self._has_shots and self._settled_for == self._trackers.inputs(self._snapshot)

    def _getting_ready(self) -> Generator[Progress, None, None]:
        inputs = self._trackers.inputs(self._snapshot)
        if self._settled_for != inputs:
            self._trackers.settle()
            self._settled_for = inputs
        with contextlib.closing(self._shots.finding()) as steps:
            for _ in steps:
                yield Progress(self._done, self._total)
        self._replan()

    def _replan(self) -> None:
        """Queue the lowest layer that is unfinished, keeping the state of spans that an edit left alone."""
        for job in self._queue:
            if job.ahead is not None:
                job.ahead.cancel()
        if self._epoch != self._results.epoch:
            self._running, self._unsaved = {}, {}
        self._epoch, self._snapshot = self._results.epoch, self._document.now
        self._has_shots = self._shots.are_found(self._snapshot)
        self._checkpoints = {}
        for key in self._store.keys(CHECKPOINTS):
            if key[1] in self._results.plan(self._snapshot, key[0]).keys:
                self._checkpoints[key[1]] = key
            else:
                self._store.stage({(CHECKPOINTS, key): None})
        work = [item for pair in self._wanted(self._snapshot).items() for item in self._unfinished(*pair)]
        self._total = self._done + sum(missing.size for _, missing in work)
        depth, sweeps = min((span.depth for span, _ in work), default=0), self._sweeps()
        self._queue = [self._job(span, missing) for span, missing in work if span.depth == depth]
        for job in self._queue:
            job.sweep = sweeps.get(job.span.number, 0)
        self._running = {job.span.key: job for job in self._queue if job.run is not None}
        heapq.heapify(self._queue)
        if work:
            log.debug(
                "%d frames to finish; %d spans in layer %d", self._total - self._done, len(self._queue), depth
            )

    def _unfinished(self, number: int, wanted: range) -> list[tuple[PlannedSpan, np.ndarray]]:
        """The spans that have to run, each with the frames that it has to finish."""
        asked = np.zeros(self._snapshot.length, bool)
        asked[wanted.start : wanted.stop] = True
        work = []
        for span in reversed(self._results.plan(self._snapshot, number).spans):
            lacking = self._results.entries(span)["stamp"] == 0
            (needed,) = np.nonzero(lacking & asked[span.frames])
            if needed.size and span.anchor is None:
                work.append((span, span.frames[needed]))
            elif needed.size:
                # The way to a wanted frame leads from the anchor, and over finished layers.
                way = span.frames[: needed[-1] + 1]
                asked[way] = True
                work.append((span, way[lacking[: way.size]]))
        return work

    def _sweeps(self) -> dict[int, int]:
        """Which pass each object belongs to. Neighbours go together, so that they steer each other."""
        numbers = self._snapshot.marked_objects
        if len(numbers) <= MAX_RUNNING:
            return {}

        def place(number: int) -> tuple[int, int]:
            settled = self._snapshot.settled(number)
            row, column = _place(self._document.shape(settled[min(settled)].outline))
            return row // STRIP, column

        return {number: rank // MAX_RUNNING for rank, number in enumerate(sorted(numbers, key=place))}

    def _job(self, span: PlannedSpan, missing: np.ndarray) -> _Job:
        begin, goal = int(missing[0]), int(missing[-1])
        if span.anchor is None:
            return _Job(span, begin - span.step, goal, goal)
        job = _Job(span, span.anchor.frame, goal, self._last(span, goal))
        job.place = _place(self._document.shape(span.anchor.outline))
        live, saved = self._running.get(span.key), self._checkpoints.get(span.key)
        if live is not None and live.last == job.last and (begin - live.at) * span.step > 0:
            job.at, job.run, job.place, job.standing = live.at, live.run, live.place, live.standing
        elif saved is not None and saved[3] == job.tag and (begin - saved[2]) * span.step > 0:
            job.at = saved[2]
        return job

    def _last(self, span: PlannedSpan, goal: int) -> int:
        """How far the tracker may look: over the frames in use, as far as the layers below are finished."""
        in_use = self._snapshot.frames
        usable = span.frames < in_use.stop if span.step > 0 else span.frames >= in_use.start
        if span.depth:
            below = [other for other in self._plan(span).spans if other.depth < span.depth]
            usable &= self._results.showing(span.number, below).fresh[span.frames]
        usable = np.logical_and.accumulate(usable) | ((goal - span.frames) * span.step >= 0)
        return int(span.frames[usable][-1])

    def _plan(self, span: PlannedSpan) -> Plan:
        return self._results.plan(self._snapshot, span.number)

    def _advance(self, job: _Job) -> None:
        span = job.span
        if span.anchor is None:
            frames = span.frames[(span.frames - job.at) * (job.goal + span.step - span.frames) > 0]
            self._keep(job, [Result.absent(frame, span.reason) for frame in frames.tolist()])
            return
        with self._trackers.using(self._snapshot) as tracker:
            level = self._level_with(job)
            for each in level if len(level) > 1 else ():
                each.ahead = each.ahead or self._pool.submit(self._step(each, tracker))
            ahead, job.ahead = job.ahead, None
            run, results = ahead.result() if ahead else self._step(job, tracker)()
        self._running.pop(span.key, None)
        shot, start = self._plan(span).shots.shot, int(span.frames[0])
        own = (r for r in results if shot[r.frame] == shot[start] and (r.frame - start) * span.step >= 0)
        # A step that went past the goal is not kept: it is done again when its other frames are wanted.
        if self._keep(job, [r for r in own if job.within_goal(r.frame)]) and job.within_goal(run.frame):
            job.at, job.run = run.frame, run
            if results and not results[-1].outline.is_empty:
                job.place = _place(results[-1].outline)
            self._unsaved[span.key] = job
            if job.at != job.goal:
                self._running[span.key] = job
                heapq.heappush(self._queue, job)
            elif run.done:
                del self._unsaved[span.key]
                self._stage_checkpoint(span.key, None)

    def _level_with(self, job: _Job) -> list[_Job]:
        """A job and the next few in turn whose steps may be taken at the same time as its own."""
        # A user's shape stack may not be safe to read from threads.
        if self._threads == 1 or not job.is_independent or self._trackers.shape is not None:
            return [job]
        following = heapq.nsmallest(STEPS_A_THREAD * self._threads, self._queue)
        return [job, *(each for each in following if each.turn[:3] == job.turn[:3] and each.is_independent)]

    def _step(self, job: _Job, tracker: Tracker) -> Callable[[], Step]:
        """What takes a job's next step, on any thread."""
        run = partial(copy.copy, job.run) if job.run else self._starting(job, tracker)

        def step() -> Step:
            return (going := run()), going.advance()

        return step

    def _starting(self, job: _Job, tracker: Tracker) -> Callable[[], SpanRun]:
        planned, snapshot = job.span, self._snapshot
        anchor, far, first = (
            mark and self._trackers.anchor(snapshot, planned.number, mark)
            for mark in (planned.anchor, planned.far, planned.first)
        )
        assert anchor is not None
        span = Span(
            anchor,
            job.last,
            seed=planned.number,
            far=far,
            first=first,
            garbage=self._document.garbage(snapshot, planned.number),
            hidden=planned.hidden,
            shots=self._plan(planned).shots,
            others=self._neighbours.others(planned.number),
            lookahead=Lookahead(self._pool),
        )
        if planned.depth:
            from core_jax.fused import CorrectionTracker

            tracker = CorrectionTracker(self._pictures, tracker)
            prior = self._document.shape(planned.corrects)
            span = span._replace(correction=Correction(prior, self._standing(job)))
        saved = self._checkpoints.get(planned.key)
        state = self._store.get(CHECKPOINTS, *saved) if saved and job.at != anchor.frame else None
        log.info(
            "object %d: %s from frame %d to %d%s",
            *(planned.number, "correcting" if planned.depth else "tracking", anchor.frame, job.goal),
            f", resumed on {job.at}" if state else "",
        )
        return partial(SpanRun, tracker, span, state[0] if state else None)

    def _standing(self, job: _Job) -> Callable[[int], Result]:
        span, plan, asked = job.span, self._plan(job.span), job.standing

        def standing(frame: int) -> Result:
            if frame not in asked:
                below = [other for other in plan.over(frame) if other.depth < span.depth]
                entry, _ = self._results.highest(below, frame)
                if not entry["stamp"]:
                    return Result.absent(frame, Reason.NONE)
                asked[frame] = self._results.result(span.number, frame, entry["stamp"]), entry
            return asked[frame][0]

        return standing

    def _keep(self, job: _Job, results: list[Result]) -> bool:
        """Add the results that are still needed. False if an edit has done away with their span."""
        span, new = job.span, []
        for result in results:
            if not self._results.runs.entry(span.number, span.key, result.frame)["stamp"]:
                below, entry = job.standing.get(result.frame, (None, NO_ENTRY))
                unchanged = result is below
                new.append(
                    (result, Packed(result.frame, entry, {}) if unchanged else Packed.of(span.number, result))
                )
        job.standing.clear()
        if span.key not in self._results.plan(self._document.now, span.number).keys:
            return False
        if not self._neighbours.add(span, [(each, result.outline) for result, each in new], self._epoch):
            return False
        self._done += len(new)
        for result, _ in new:
            if result.needs_look:
                log.debug("object %d, frame %d: doubtful: %s", span.number, result.frame, result.reason.text)
            if self._on_result is not None:
                self._on_result(span.number, result)
        return True

    def _stage_checkpoint(self, key: int, job: _Job | None) -> None:
        if (old := self._checkpoints.pop(key, None)) is not None:
            self._store.stage({(CHECKPOINTS, old): None})
        if job is not None and job.run is not None:
            self._checkpoints[key] = name = job.span.number, key, int(job.at), job.tag
            self._store.stage({(CHECKPOINTS, name): (job.run.checkpoint(),)})

    def _save(self) -> None:
        began, unsaved = time.monotonic(), self._unsaved
        self._unsaved = {}
        for key, job in unsaved.items():
            if self._epoch == self._results.epoch:
                self._stage_checkpoint(key, job)
        self._store.save()
        now = time.monotonic()
        self._save_at = now + min(max(SAVE_SECONDS, (now - began) / SAVING_SHARE), LONGEST_UNSAVED_SECONDS)


def _place(outline: Outline) -> tuple[int, int]:
    row, column = outline.crop.centre
    return round(row), round(column)
