"""The contract between a tracker and whatever drives it."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from core_jax.outline import Outline
from core_jax.prompt import Prompt
from core_jax.result import Result
from core_jax.window import Box, Patch

Frames = Callable[[int], np.ndarray]
"""Frame index to (H, W, 3) uint8 RGB, under one mapping for the whole clip. Safe to call from threads."""

GLIMPSE = 0.3
"""A mark under this share of the first mark's area may show only a sliver of the object."""


class Anchor(NamedTuple):
    """A frame on which the object's shape is settled and not empty, with the user's box if one was drawn."""

    frame: int
    outline: Outline
    box: Box | None = None


class Span(NamedTuple):
    """One object, followed from an anchor up to and including frame `last`, forward or backward.

    The frames between two anchors are two spans that meet, each knowing the other's
    anchor as `far`. `first` is the object's first mark, where that is not `anchor` itself.
    `seed` is the object's number. The object never enters `garbage`. `hidden` is a frame on the way that does
    not show the object: only later frames are wanted, so a tracker may begin there with the object lost.
    """

    anchor: Anchor
    last: int
    seed: int = 1
    far: Anchor | None = None
    first: Anchor | None = None
    garbage: Outline = Outline.empty()
    hidden: int | None = None

    @property
    def models(self) -> list[Anchor]:
        """The marks that show what the object looks like, the nearest first. There is at least one."""
        least = GLIMPSE * (self.first or self.anchor).outline.area
        marks = {mark.frame: mark for mark in (self.anchor, self.first, self.far) if mark is not None}
        return [mark for mark in marks.values() if mark.outline.area >= least]

    @property
    def direction(self) -> int:
        return 1 if self.last >= self.anchor.frame else -1


class Tracker(Protocol):
    """Pure steps over explicit state. A tracker is made for one `Frames`, and may cache work on it.

    State is a NamedTuple tree of arrays and Python numbers whose structure never changes along a span.
    Its field `frame` is the last frame finished.
    """

    def outline(self, frame: int, prompt: Prompt, guide: Anchor | None = None) -> Outline:
        """The shape that a prompt means on one frame. `guide` is the object as marked on another frame."""

    def start(self, span: Span) -> Any:
        """The state on the span's anchor, or on its hidden frame."""

    def step(self, span: Span, state: Any) -> tuple[Any, list[Result]]:
        """Finish the next one or more frames, in order, never past `span.last`."""


class TopDown(Protocol):
    """A source of the top-down shape P(M|h), with a memory that follows the rules for a tracker's state."""

    def start(self, span: Span) -> Any:
        """The memory on the span's anchor."""

    def look(self, span: Span, memory: Any, frame: int, near: Box) -> tuple[Any, Patch]:
        """float32 probability of the object on `frame`, around a box where it is expected; ½ elsewhere."""


class SpanRun:
    """A span under way. Resuming from a `checkpoint` gives the same results as never stopping."""

    def __init__(self, tracker: Tracker, span: Span, checkpoint: bytes | None = None) -> None:
        self.tracker = tracker
        self.span = span
        self._state = tracker.start(span)
        if checkpoint is not None:
            self._state = _restored(checkpoint, like=self._state)

    @property
    def frame(self) -> int:
        """The last frame finished."""
        return int(self._state.frame)

    @property
    def done(self) -> bool:
        return self.frame == self.span.last

    def advance(self) -> list[Result]:
        self._state, results = self.tracker.step(self.span, self._state)
        return [_outside_garbage(result, self.span.garbage) for result in results]

    def checkpoint(self) -> bytes:
        """The state as plain arrays, valid for the same span, tracker, settings and program version."""
        import jax

        buffer = io.BytesIO()
        np.savez(buffer, *jax.tree.leaves(self._state), allow_pickle=False)
        return buffer.getvalue()


def follow(tracker: Tracker, span: Span) -> Iterator[Result]:
    """Every frame of a span after its anchor."""
    run = SpanRun(tracker, span)
    while not run.done:
        yield from run.advance()


def _outside_garbage(result: Result, garbage: Outline) -> Result:
    outline = result.outline.without(garbage)
    if outline is result.outline:
        return result
    return Result.judged(result.frame, outline, result.confidence, result.window, result.diagnostics)


def _restored(checkpoint: bytes, like: Any) -> Any:
    import jax

    models, structure = jax.tree.flatten(like)
    with np.load(io.BytesIO(checkpoint), allow_pickle=False) as stored:
        arrays = [stored[name] for name in stored.files]
    leaves = [
        array.item() if type(model) in (bool, int, float) else array
        for model, array in zip(models, arrays, strict=True)
    ]
    return jax.tree.unflatten(structure, leaves)
