"""Judging every frame of any tracker: a fitted confidence, and the reason for a doubt or an absence."""

from __future__ import annotations

import json
import logging
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from core_jax.contracts.prompt import Prompt
from core_jax.contracts.result import DOUBTFUL_BELOW, Reason, Result
from core_jax.contracts.span import Anchor, Frames, Span, Tracker
from core_jax.fused.cues import REASONS, Cues, Trail, cues_of
from core_jax.fused.identity import Identity, identify_by_matching
from core_jax.fused.locate import Silhouette
from core_jax.image.outline import Outline

log = logging.getLogger(__name__)

EXPLAINED = 0.8
"""The most confidence in an absence that the object's leaving or hiding explains."""
UNEXPLAINED = 0.3
"""The most confidence in any other absence, and in an object that was taken up again without proof."""
DWINDLED = 0.5
"""An object has gone behind something if it was last seen at under this share of its usual area."""
AREA_RATE = 0.1


class Calibration(NamedTuple):
    """A method's logistic model of whether a frame is right. `fits/confidence.py` fits them."""

    bias: float
    weights: Cues

    @classmethod
    def of(cls, method: str) -> Calibration:
        fitted = json.loads(resources.files(__package__).joinpath("confidence.json").read_bytes())[method]
        return cls(fitted.pop("bias"), Cues(**fitted))


class JudgedState(NamedTuple):
    """`tracked` is the method's own state, and `usual_area` a running mean of the object's area."""

    frame: int
    tracked: Any
    trail: Trail
    usual_area: float
    present: bool
    proven: bool = True


class JudgedTracker:
    """A `Tracker` that passes on another's outlines, with a confidence that means the same for all methods.

    If the tracker `proves` the identity of what it finds again, it gives the reason UNPROVEN where it cannot.
    For any other, a find is followed back by its pixels.
    """

    def __init__(self, frames: Frames, tracker: Tracker, calibration: Calibration, *, proves: bool) -> None:
        self._frames, self._tracker = frames, tracker
        self._calibration, self._proves = calibration, proves

    def outline(self, frame: int, prompt: Prompt, guide: Anchor | None = None) -> Outline:
        return self._tracker.outline(frame, prompt, guide)

    def start(self, span: Span) -> JudgedState:
        tracked, trail = self._tracker.start(span), Trail.start(self._frames, span.anchor, span.models[0])
        return JudgedState(tracked.frame, tracked, trail, trail.area, tracked.frame == span.anchor.frame)

    def step(self, span: Span, state: JudgedState) -> tuple[JudgedState, list[Result]]:
        tracked, results = self._tracker.step(span, state.tracked)
        state, judged = state._replace(frame=tracked.frame, tracked=tracked), []
        for result in results:
            result = result.without(span.garbage)
            state, result = (self._absence if result.outline.is_empty else self._presence)(
                state, result, span
            )
            if result.needs_look:
                log.info("object %d, frame %d needs a look: %s", span.seed, result.frame, result.reason.text)
            judged.append(result)
        return state, judged

    def _presence(self, state: JudgedState, result: Result, _: Span) -> tuple[JudgedState, Result]:
        frames, last, proven = self._frames, state.trail, state.proven
        if self._proves:
            proven = result.reason is not Reason.UNPROVEN
        elif proven and not state.present:
            find = Silhouette.of(result.outline)
            proven = (
                identify_by_matching(frames, result.frame, find, last.frame, last.outline.box)
                is Identity.SAME
            )
        trail, cues = cues_of(frames, last, result, resumed=not state.present)
        doubts = np.multiply(self._calibration.weights, cues)
        confidence = float(1 / (1 + np.exp(doubts.sum() - self._calibration.bias)))
        reason = REASONS[doubts.argmax()] if confidence < DOUBTFUL_BELOW else Reason.NONE
        if not proven:
            confidence, reason = min(confidence, UNEXPLAINED), Reason.UNPROVEN
        usual = state.usual_area + AREA_RATE * (result.outline.area - state.usual_area)
        diagnostics = result.diagnostics._replace(cues=cues._asdict())
        return (
            state._replace(trail=trail, usual_area=usual, present=True, proven=proven),
            Result.judged(result.frame, result.outline, confidence, result.window, diagnostics, reason),
        )

    def _absence(self, state: JudgedState, result: Result, span: Span) -> tuple[JudgedState, Result]:
        last = state.trail.outline
        if result.reason is Reason.GARBAGE:
            reason: Reason = result.reason
        elif last.box.at_edge(self._frames(result.frame).shape, 0.1 * last.box.area**0.5 + 2):
            reason = Reason.LEFT
        elif last.area < DWINDLED * state.usual_area or (
            span.hidden is not None and state.trail.frame == span.anchor.frame
        ):
            reason = Reason.HIDDEN
        else:
            reason = Reason.VANISHED
        confidence = min(result.confidence, UNEXPLAINED if reason is Reason.VANISHED else EXPLAINED)
        if confidence < DOUBTFUL_BELOW and reason is not Reason.VANISHED:
            reason = Reason.GLIMPSED
        return state._replace(present=False), result._replace(confidence=confidence, reason=reason)
