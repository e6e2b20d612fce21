"""The fused tracker with the network: its top-down shape comes from keyframes on both sides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from core_jax.contracts.lookahead import cores
from core_jax.contracts.prompt import Prompt
from core_jax.contracts.result import Reason, Result
from core_jax.contracts.span import Anchor, Frames, Span
from core_jax.fused.detector import Detector
from core_jax.fused.interval import Interval
from core_jax.fused.keyframe_state import KeyframeState, Leg, first_state
from core_jax.fused.keyframes import KeyframeSearch
from core_jax.fused.neighbours import Followers
from core_jax.fused.prompting import Prompter
from core_jax.fused.refinement import Refinement
from core_jax.fused.settings import AutoSettings
from core_jax.image.outline import Outline
from core_jax.shape import Network

MOST_THREADS = 4
"""The frames between two keyframes are finished side by side."""
NEAR = 2.0
"""Other objects count as neighbours within this many of the object's mean sides."""
LEAST_AGREEMENT = 0.3
"""Below this agreement, the shape on one keyframe says nothing of the next."""
UNSURE = 0.5
"""The confidence in an absence beside a keyframe that shows the object."""


class AutoState(NamedTuple):
    """`frame` is always a keyframe."""

    frame: int
    keyframes: KeyframeState


class AutoTracker:
    """A `Tracker` that runs the network on some frames, and carries its answers to the rest."""

    def __init__(self, frames: Frames, settings: AutoSettings, network: Network) -> None:
        self.settings, network = settings, network.lean if settings.lean else network
        self._usual = _AtOneSize(frames, settings, network)
        self._closer = _AtOneSize(frames, settings.closer(), network)

    def outline(self, frame: int, prompt: Prompt, guide: Anchor | None = None) -> Outline:
        # All that follows rests on a mark, so first marks get the closer look too.
        tracker = self._closer if prompt.rough and self.settings.care else self._usual
        return tracker.prompter.outline(frame, prompt, guide)

    def start(self, span: Span) -> AutoState:
        return self._for(span).start(span)

    def step(self, span: Span, state: AutoState) -> tuple[AutoState, list[Result]]:
        return self._for(span).step(span, state)

    def _for(self, span: Span) -> _AtOneSize:
        corrected = span.first is not None or span.far is not None or span.correction is not None
        short = abs(span.last - span.anchor.frame) <= self.settings.care
        return self._closer if corrected and short else self._usual


class _AtOneSize:
    """The tracker with one size of the network's window."""

    def __init__(self, frames: Frames, settings: AutoSettings, network: Network) -> None:
        self._frames, self._settings = frames, settings
        self._detector = Detector(
            frames, network, settings.detector_sides, settings.memories, settings.closer().detector_size
        )
        self._followers = Followers(frames)
        self.prompter = Prompter(
            Detector(frames, network, [settings.detector_size], settings.memories), settings
        )

    def start(self, span: Span) -> AutoState:
        keyframes = first_state(self._detector, self._settings, span)
        return AutoState(keyframes.last.detection.frame, keyframes)

    def step(self, span: Span, state: AutoState) -> tuple[AutoState, list[Result]]:
        last = state.keyframes.last.detection
        near = last.box.padded(NEAR * last.box.area**0.5) if last.found else self._detector.whole(last.frame)
        others = span.others(last.frame, near)
        search = partial(self._search, span, state.keyframes, others)
        if span.lookahead is None or others:
            keyframes, leg = search()
        else:
            # An object that is alone is likely to stay so. The network goes on while this leg is refined.
            keyframes, leg = span.lookahead.take(state.keyframes, search)
            if span.after(leg.route[-1]) is not None:
                span.lookahead.begin(keyframes, partial(self._search, span, keyframes, ()))
        with ThreadPoolExecutor(min(cores(), MOST_THREADS)) as pool:
            jobs = [
                pool.submit(job)
                for index in range(1, len(leg.keyframes))
                for job in self._jobs(span, leg, index)
            ]
        return AutoState(leg.route[-1], keyframes), [job.result() for job in jobs]

    def _search(
        self, span: Span, state: KeyframeState, others: Sequence[Outline]
    ) -> tuple[KeyframeState, Leg]:
        return KeyframeSearch(self._detector, self._settings, self._followers, span, state, others).run()

    def _jobs(self, span: Span, leg: Leg, index: int) -> list[Callable[[], Result]]:
        """What finishes each frame after one keyframe, up to the next."""
        start, end = leg.keyframes[index - 1 : index + 1]
        before, after, proven = start.detection, end.detection, _proven(leg, index)
        steps = slice(leg.route.index(before.frame), leg.route.index(after.frame) + 1)
        route = leg.route[steps]
        if not after.found:
            sure = UNSURE if before.found else 1.0
            return [partial(Result.absent, frame, Reason.NONE, sure) for frame in route[1:]]
        if not before.found or end.agreement < LEAST_AGREEMENT:
            unseen = [partial(Result.absent, frame, Reason.NONE, UNSURE) for frame in route[1:-1]]
            alone = Refinement.alone(self._frames, self._settings, after)
            return [*unseen, partial(_finished, alone, 0, after.quality, proven)]
        interval = Interval.between(self._frames, route, before.box, after.box, leg.path[steps])
        refinement = Refinement(interval, self._settings, before, after, span)
        qualities = np.linspace(before.quality, after.quality, len(route)).tolist()
        return [
            partial(_finished, refinement, step, qualities[step], proven) for step in range(1, len(route))
        ]


def _proven(leg: Leg, index: int) -> bool:
    """A proof also holds for the keyframes that led up to it without a break."""
    later = leg.keyframes[index:]
    for keyframe, following in pairwise(later):
        if keyframe.proven or not following.detection.found or following.agreement < LEAST_AGREEMENT:
            return keyframe.proven
    return later[-1].proven


def _finished(refinement: Refinement, step: int, quality: float, proven: bool) -> Result:
    result = refinement.result(step)
    confidence = quality * result.confidence**0.5
    reason = Reason.NONE if proven else Reason.UNPROVEN
    return Result.judged(result.frame, result.outline, confidence, result.window, result.diagnostics, reason)
