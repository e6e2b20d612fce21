"""The contract between a tracker and whatever drives it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from core_jax.contracts.lookahead import Lookahead
from core_jax.contracts.prompt import Prompt
from core_jax.contracts.result import Reason, Result
from core_jax.contracts.shots import Shots
from core_jax.image.outline import Outline
from core_jax.image.window import Box, Patch

Frames = Callable[[int], np.ndarray]
"""Frame index to (H, W, 3) uint8 RGB, under one mapping for the whole clip. Safe to call from threads."""

GLIMPSE = 0.3
"""A mark under this share of the first mark's area may show only a sliver of the object."""


class Anchor(NamedTuple):
    """A frame on which the object's shape is settled and not empty, with the user's box if one was drawn."""

    frame: int
    outline: Outline
    box: Box | None = None


class Correction(NamedTuple):
    """What a local correction is measured against.

    `prior` is the shape that stood on the corrected frame, and `standing` gives the result that stands on
    any frame of the span.
    """

    prior: Outline
    standing: Callable[[int], Result]


def _nobody(frame: int, near: Box) -> Sequence[Outline]:
    return ()


class Span(NamedTuple):
    """One object, followed from an anchor up to and including frame `last`, forward or backward.

    The frames between two anchors are two spans that meet, each knowing the other's
    anchor as `far`. `first` is the object's first mark, where that is not `anchor` itself.
    `seed` is the object's number. The object never enters `garbage`. `hidden` is a frame on the way that does
    not show the object: only later frames are wanted, so a tracker may begin there with the object lost.

    With `shots`, a tracker works only on the new pictures of the anchor's shot, which `after` gives in turn.
    `others(frame, near)` gives the shapes that other objects hold, without doubt, in or across a box. It may
    be asked only about the frame from which a step starts. With a `correction` the span is run by a
    `CorrectionTracker`, and its anchor is the corrected frame, whose outline may then be empty. With a
    `lookahead` of the span's own, a tracker may begin its next step's work before this one has ended.
    """

    anchor: Anchor
    last: int
    seed: int = 1
    far: Anchor | None = None
    first: Anchor | None = None
    garbage: Outline = Outline.empty()
    hidden: int | None = None
    shots: Shots | None = None
    others: Callable[[int, Box], Sequence[Outline]] = _nobody
    correction: Correction | None = None
    lookahead: Lookahead | None = None

    @property
    def models(self) -> list[Anchor]:
        """The marks that show what the object looks like, the nearest first. There is at least one."""
        least = GLIMPSE * (self.first or self.anchor).outline.area
        marks = {mark.frame: mark for mark in (self.anchor, self.first, self.far) if mark is not None}
        return [mark for mark in marks.values() if mark.outline.area >= least]

    @property
    def direction(self) -> int:
        return 1 if self.last >= self.anchor.frame else -1

    def next_frame(self, frame: int) -> int:
        """`after`, for a step, which is only taken while a frame is left."""
        following = self.after(frame)
        assert following is not None
        return following

    def after(self, frame: int) -> int | None:
        """The next frame that has to be tracked, or None if there is none up to `last`."""
        step = self.direction
        later = range(frame + step, self.last + step, step)
        return next((at for at in later if not self.repeats(at) and self.obstacle(at) is None), None)

    def repeats(self, frame: int) -> bool:
        """Whether a frame shows the same picture as the one before it on the way."""
        return self.shots is not None and self.shots.are_twins(frame, frame - self.direction)

    def obstacle(self, frame: int) -> Reason | None:
        """Why a frame cannot show the object, if it cannot."""
        if self.shots is None:
            return None
        if self.shots.shot[frame] != self.shots.shot[self.anchor.frame]:
            return Reason.OTHER_SHOT
        return Reason.BLANK if self.shots.blank[frame] else None


class Tracker(Protocol):
    """Pure steps over explicit state. A tracker is made for one `Frames`, and may cache work on it.

    State is a NamedTuple tree of arrays and Python numbers whose structure never changes along a span.
    Its field `frame` is the last frame finished. Threads may take steps of different spans at once.
    """

    def outline(self, frame: int, prompt: Prompt, guide: Anchor | None = None) -> Outline:
        """The shape that a prompt means on one frame. `guide` is the object as marked on another frame."""

    def start(self, span: Span) -> Any:
        """The state on the span's anchor, or on its hidden frame."""

    def step(self, span: Span, state: Any) -> tuple[Any, list[Result]]:
        """Finish the next one or more of the frames that `span.after` gives. There is at least one."""


class TopDown(Protocol):
    """A source of the top-down shape P(M|h), with a memory that follows the rules for a tracker's state."""

    def start(self, span: Span) -> Any:
        """The memory on the span's anchor."""

    def look(self, span: Span, memory: Any, frame: int, near: Box) -> tuple[Any, Patch]:
        """float32 probability of the object on `frame`, around a box where it is expected; ½ elsewhere."""
