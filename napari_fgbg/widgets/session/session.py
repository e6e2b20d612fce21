"""An open project as the widgets see it: where the user is, and the work that they have asked for."""

from __future__ import annotations

import contextlib
import gc
import math
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.utils.notifications import show_info
from qtpy.QtCore import QObject, Signal

from core_jax import Result
from napari_fgbg.errors import FgbgError
from napari_fgbg.project import Direction, Progress, Project, Timeline
from napari_fgbg.widgets.session import review
from napari_fgbg.widgets.session.download import DOWNLOAD
from napari_fgbg.widgets.session.jobs import JobQueue, timer

TICK_MS = 250
"""How often results are shown while tracking. Each showing takes time from the tracker."""
FOLLOW_PATIENCE = 2.0
"""Seconds without a result next to the playhead before it jumps to where the tracker is."""
SEARCHED_ON_OPENING = 500_000_000
"""Footage of up to this many pixels, ten seconds of 1080p, is searched for cuts as soon as it is open."""
FOLLOWING_NOTE = "following"

Steps = Callable[[], Generator[Progress, None, None]]


class Session(QObject):
    """Edits run in order on one thread and tracking on another, so only `close` makes the window wait.

    `current` is the object that marks go to; it joins the project with its first mark.
    `picked` are the selected objects, the current one among them, and `order` is that of the lists.
    `following` names what Track looks for besides the objects.
    `background` is the file that the cut-out was last seen over.
    `selection` is a range of frames, or None.
    `searched` is the progress of the search for cuts while there is one, and otherwise None.
    """

    changed = Signal()
    """The project, the current object or the selection may have changed."""
    progressed = Signal(bool)
    """Work has begun or moved on. True if the frame on show has a new result."""
    asked = Signal()
    """The user has asked for an edit or for tracking."""
    moved = Signal()
    held = Signal()
    """The user has taken hold of the frame on show, so nothing should move the playhead."""
    failed = Signal(object)
    found = Signal(int, object)
    """An object's number and its new `Result`, emitted on the tracking thread."""
    closing = Signal()

    def __init__(self, project: Project) -> None:
        super().__init__()
        self.project = project
        self.frame = project.frames.start
        self.current = min(project.objects, default=1)
        self.selection: range | None = None
        self.progress = Progress(0, 0)
        self.searched: Progress | None = None
        self.exporting = False
        self.closed = False
        self._highest = max(project.objects, default=0)
        self._known = set(project.objects)
        self._also: set[int] = set()
        self._timelines: dict[int, Timeline] | None = None
        self.by_doubt = False
        self.background: Path | None = None
        self.following = frozenset((project.note(FOLLOWING_NOTE) or "").split())
        self._first_progress: tuple[float, int] | None = None
        self._edits, self._tracking, self._setup = JobQueue("edits"), JobQueue("tracking"), JobQueue("setup")
        self._search = JobQueue("shots")
        self._stop = threading.Event()
        self._arrived: list[tuple[int, int]] = []
        self._following, self._followed_at = False, 0.0
        self._ticker = timer(self, self._tick, TICK_MS, once=False)
        for queue in (self._edits, self._tracking, self._setup, self._search):
            queue.failed.connect(self.failed)
            queue.settled.connect(self.announce)

    @property
    def is_editing(self) -> bool:
        return self._edits.pending + self._setup.pending > 0

    @property
    def is_tracking(self) -> bool:
        return self._tracking.pending > 0

    @property
    def is_busy(self) -> bool:
        return self.is_editing or self.is_tracking or self._search.pending > 0

    @property
    def seconds_left(self) -> float | None:
        """Of the tracking under way, at its pace since the first results, which wait for compilation."""
        (done, total), first = self.progress, self._first_progress
        if first is None or done <= first[1]:
            return None
        return (total - done) * (time.monotonic() - first[0]) / (done - first[1])

    @property
    def selection_text(self) -> str:
        """The selection in source frame numbers, after a space; or nothing."""
        numbers, frames = self.project.clip.numbers, self.selection
        return f" {numbers[frames[0]]}–{numbers[frames[-1]]}" if frames else ""

    @property
    def picked(self) -> list[int]:
        return sorted({self.current, *self._also}.intersection(self.project.objects))

    @property
    def timelines(self) -> dict[int, Timeline]:
        """Those of all objects, as of the last `announce`. The widgets share them."""
        if self._timelines is None:
            self._timelines = self.project.timelines()
        return self._timelines

    @property
    def order(self) -> list[int]:
        numbers = list(self.project.objects)
        if self.by_doubt:
            doubts = {number: int(timeline.doubtful.sum()) for number, timeline in self.timelines.items()}
            numbers.sort(key=lambda number: -doubts.get(number, 0))
        return numbers

    @property
    def frames_in_hand(self) -> range:
        """The selected frames, or else the one on show."""
        return self.selection or range(self.frame, self.frame + 1)

    @property
    def loop(self) -> range:
        """The frames that are played."""
        return self.selection or self.project.frames

    def go(self, frame: int) -> None:
        """Show a frame, by index. The playhead then stays there, even while tracking."""
        frame = min(max(frame, 0), len(self.project.clip) - 1)
        if frame != self.frame and not self.closed:
            self.frame, self._following = frame, False
            self.moved.emit()

    def hold(self) -> None:
        """Stop the playhead following the tracker, or playing."""
        self._following = False
        self.held.emit()

    def choose(self, number: int, also: Iterable[int] = ()) -> None:
        """Make an object the current one, and select it with some others."""
        if (number, others := set(also) - {number}) != (self.current, self._also) and not self.closed:
            self.current, self._also = number, others
            self.changed.emit()

    def toggle(self, number: int) -> None:
        """Add an object to those that are selected, or take it from them."""
        if number not in self.picked:
            self.choose(number, self.picked)
        elif rest := [other for other in self.picked if other != number]:
            self.choose(rest[-1], rest)

    def sort(self, by_doubt: bool) -> None:
        self.by_doubt = by_doubt
        self.changed.emit()

    def select(self, frames: range | None) -> None:
        self.selection = frames
        self.changed.emit()

    def edit(
        self,
        work: Callable[[], Any],
        then: Callable[[Any], object] | None = None,
        always: Callable[[], object] | None = None,
    ) -> None:
        """Queue a call on the project. See `JobQueue.submit`."""
        if self.closed:
            return
        self._edits.submit(_refuse_during_export if self.exporting else work, then, always)
        self.asked.emit()
        self.progressed.emit(False)

    def set_up(self, work: Callable[[], Any]) -> None:
        """An edit of the method or its weights. It overtakes marks that wait for a download, to free them."""
        if DOWNLOAD.progress is None or self.exporting:
            self.edit(work)
        else:
            self._setup.submit(work)
            self.edit(self._setup.drain)

    def read(self, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        """Queue something slow that changes nothing. It sees the edits before it."""
        self._edits.submit(work, lambda answer: self.closed or then(answer))

    def mark(
        self,
        gesture: Callable[[int, int], Any],
        always: Callable[[], object] | None = None,
        *,
        segments: bool = False,
    ) -> None:
        """Queue a gesture, to be called with the object and the frame that are current now.

        One that `segments` runs the method, and first waits for its weights.
        """
        number, frame, stop = self.current, self.frame, self._stop
        self._highest = max(self._highest, number)

        def work() -> None:
            if segments:
                DOWNLOAD.wait(self.project, stop)
            with self.project.together():
                self.ensure_objects([number])
                if not self.project.objects[number].visible:
                    self.project.update_object(number, visible=True)
                gesture(number, frame)

        self.hold()
        self.edit(work, always=always)
        self._ticker.start()

    def ensure_objects(self, numbers: Iterable[int]) -> None:
        """For use within an edit."""
        for number in set(numbers).difference(self.project.objects):
            self.project.add_object(number=number)

    def add_object(self) -> None:
        """Marks go to the new object from now on, even before it has been saved."""
        self._highest = self.current = number = self._highest + 1
        self._also = set()
        self.edit(lambda: self.ensure_objects([number]))

    def use_labels(
        self, read: Callable[[], np.ndarray], soft: Callable[[np.ndarray], np.ndarray | None] | None = None
    ) -> None:
        """Take each non-zero value of an (H, W) label image as that object's shape on this frame.

        `soft` may give the alpha that a lone object's labels were cut from, which is then kept.
        """
        frame = self.frame

        def work() -> list[int]:
            labels = read()
            numbers = np.unique(labels[labels != 0]).astype(int).tolist()
            if not numbers:
                raise FgbgError("those labels are empty on this frame; paint the object, or go to its frame")
            alpha = soft((labels != 0).view(np.uint8)) if soft and len(numbers) == 1 else None
            with self.project.together():
                self.ensure_objects(numbers)
                for number in numbers:
                    if alpha is None:
                        self.project.set_mask(number, frame, labels == number)
                    else:
                        self.project.set_matte(number, frame, alpha)
            return numbers

        self.edit(work, lambda numbers: self.choose(self.current if self.current in numbers else numbers[0]))

    def toggle_lock(self) -> None:
        """Lock the selected frames, or the one on show; unlock them if all that can be are locked."""
        frames = self.frames_in_hand

        def gesture(number: int, _frame: int) -> None:
            locked = review.is_locked(self.project, number, frames)
            (self.project.unlock if locked else self.project.lock)(number, frames)

        self.mark(gesture)
        self.select(None)

    def toggle_cut(self) -> None:
        """Add a cut before the frame on show, or remove the one there. Cuts not yet found are found first."""
        project, frame = self.project, self.frame
        if project.shots is None:
            self.find_shots()
        else:
            self.edit(
                lambda: (project.remove_cut if review.starts_shot(project, frame) else project.add_cut)(frame)
            )

    def find_shots(self) -> None:
        """Search the footage for cuts in the background. Tracking does so too, if it has not been done."""
        self._search.submit(partial(self._find_shots, self._stop), always=self._tick)
        self._ticker.start()

    def find_shots_if_quick(self) -> None:
        """A long search would compete with the user for the decoder, and a lazy array may be slow to read."""
        clip = self.project.clip
        at_hand = clip.path is not None or isinstance(clip.array, np.ndarray)
        if at_hand and len(self.project.frames) * math.prod(clip.frame_size) <= SEARCHED_ON_OPENING:
            self.find_shots()

    def undo(self) -> None:
        self.edit(self.project.undo, self._visit)

    def redo(self) -> None:
        self.edit(self.project.redo, self._visit)

    def next_doubtful(self, step: int = 1) -> bool:
        """Go to a visible object's next doubtful frame, round the clip's end. False if there is none."""
        if found := review.next_doubtful(self.project, self.current, self.frame, step):
            self.choose(found[0])
            self.go(found[1])
        return found is not None

    def track(self, direction: Direction = "both") -> None:
        """Finish the untracked and stale frames: all of them, or one way from here, within any selection."""
        where = {"both": "", "forward": " from here on", "backward": " up to here"}[direction]
        note = f"Nothing to track: frames{self.selection_text}{where} are up to date."
        if self.following and direction == "both" and self.selection is None:
            self.run(partial(_following, self.project, self.following), note)
        else:
            self.run(self._tracker(start=self.frame, direction=direction, frames=self.selection), note)

    def look_for(self, name: str, wanted: bool = True) -> None:
        """Have Track look for "newcomers" or "divisions", or not. The project remembers it."""
        self.following = self.following | {name} if wanted else self.following - {name}
        self.edit(partial(self.project.set_note, FOLLOWING_NOTE, " ".join(sorted(self.following))))

    def track_again(self) -> None:
        """Track the current object's finished frames afresh: the selected ones, or all."""
        self.edit(partial(self.project.retrack, [self.current], self.selection))
        self.track()

    def track_one(self, step: int) -> None:
        """Go to the next frame, or the one before, and track it."""
        self.go(self.frame + step)
        self.run(self._tracker(frames=range(self.frame, self.frame + 1)), follow=False)

    def stop(self) -> None:
        self._stop.set()
        self._stop = threading.Event()

    def close(self) -> None:
        """Finish the queued edits, stop tracking, and let go of the project."""
        self.closing.emit()
        self.closed = True
        self.stop()
        self._ticker.stop()
        self._edits.drain()
        self._search.drain()
        self._tracking.drain()
        self.project.close()

    def announce(self) -> None:
        """Have the widgets show the project as it is now."""
        if self.closed:
            return
        objects, self._timelines = self.project.objects, None
        self._highest = max([self._highest, *objects])
        if not self.is_editing:
            if objects and self.current in self._known.difference(objects):
                self.current, self._also = max(objects), set()
            self._known = set(objects)
        self.changed.emit()

    def _tracker(self, **options: Any) -> Steps:
        return partial(self.project.tracking, on_result=self._note, **options)

    def run(self, begin: Steps, needless: str = "", *, follow: bool = True, segments: bool = True) -> None:
        """Queue long work that Stop can end. One that `segments` waits for the method's weights.

        `needless` is what to say if there turns out to be nothing to do.
        """
        stop = self._stop

        def work() -> bool:
            self._edits.drain()
            self._search.drain()
            self._find_shots(stop)
            self._first_progress = None
            steps = begin()
            with _brief_collections(), contextlib.closing(steps):
                self.progress = next(steps)
                if (needed := self.progress.total > 0) and segments:
                    DOWNLOAD.wait(self.project, stop)
                while not stop.is_set() and (progress := next(steps, None)) is not None:
                    self.progress, needed = progress, needed or progress.total > 0
                    if self._first_progress is None and progress.done:
                        self._first_progress = time.monotonic(), progress.done
                    self._edits.drain()
            return needed

        def tell(needed: bool) -> None:
            if needless and not needed and not self.closed:
                show_info(needless)

        self.hold()
        if not self.is_tracking:
            self.progress, self._first_progress = Progress(0, 0), None
        self._following, self._followed_at = follow, 0.0
        self._tracking.submit(_refuse_during_export if self.exporting else work, tell, self._tick)
        self._ticker.start()
        self.asked.emit()
        self.progressed.emit(False)

    def _find_shots(self, stop: threading.Event) -> None:
        try:
            with contextlib.closing(self.project.finding_shots()) as steps:
                while not stop.is_set() and (progress := next(steps, None)) is not None:
                    self.searched = progress
        finally:
            self.searched = None

    def _note(self, number: int, result: Result) -> None:
        self.found.emit(number, result)
        self._arrived.append((number, result.frame))

    def _tick(self) -> None:
        if not self.is_busy:
            self._ticker.stop()
        arrived = self._arrived[:]
        del self._arrived[: len(arrived)]
        if self.closed:
            return
        shown = self.frame
        if self._following:
            self._follow([frame for number, frame in arrived if number == self.current])
        self.progressed.emit(self.frame == shown and any(frame == shown for _, frame in arrived))

    def _follow(self, frames: list[int]) -> None:
        """Keep with one run of consecutive results, so that the picture does not leap between spans."""
        target, now = self.frame, time.monotonic()
        for frame in frames:
            if abs(frame - target) <= 1 or now - self._followed_at > FOLLOW_PATIENCE:
                target, self._followed_at = frame, now
        self.go(target)
        self._following = True

    def _visit(self, frame: int | None) -> None:
        if frame is not None:
            self.go(frame)


@contextlib.contextmanager
def _brief_collections() -> Iterator[None]:
    """Keep the garbage collector to new objects: a pass over napari and JAX stops the window for 0.3 s."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _following(project: Project, sought: frozenset[str]) -> Generator[Progress, None, None]:
    from napari_fgbg import finding

    return finding.following(project, newcomers="newcomers" in sought, divisions="divisions" in sought)


def _refuse_during_export() -> None:
    raise FgbgError("an export is reading the project; wait for it, or cancel it")
