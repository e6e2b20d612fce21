"""From clicks, a box or strokes to a shape, with the network."""

from __future__ import annotations

import functools

import cv2
import numpy as np

from core_jax.contracts.prompt import Click, Prompt
from core_jax.contracts.span import Anchor
from core_jax.fused.detector import Detection, Detector
from core_jax.fused.grid import FAR_OUTSIDE
from core_jax.fused.parts import changed, clicks_in, covers, dots, holds
from core_jax.fused.refinement import Refinement
from core_jax.fused.settings import AutoSettings
from core_jax.image.outline import Outline
from core_jax.image.window import Box, Patch, bounds
from core_jax.scribble import stroked, touching
from core_jax.shape import Prediction

ZOOM_MARGIN = 0.6
"""Room left around what a first click finds, so that later clicks can stay in the same window."""
WORTH_ZOOMING = 0.4
"""The network looks again, closer, if that window is under this share of the frame."""
CLICKS_A_STROKE = 3
MOST_STROKES = 8
"""Strokes past this many on a frame change only their own pixels."""
SIZE_BONUS = 0.8
"""A lone click or box mostly means a whole thing. The largest candidate gains this over a speck."""
BOX_FIT = 1.0
"""What a candidate gains if the box around it is the user's."""
KEEPING = 1.0
"""What a candidate gains for holding all of a thing that its window had cut off."""


class Prompter:
    """Answers are kept, and each click refines the one before it, so a further click costs one decoding."""

    def __init__(self, detector: Detector, settings: AutoSettings) -> None:
        self._detector = detector
        self._settings = settings
        self._refined = functools.lru_cache(maxsize=64)(self._refined_by_last_click)

    def outline(self, frame: int, prompt: Prompt, guide: Anchor | None) -> Outline:
        """A box, or a first click, finds the object afresh. Any other hint changes only the part under it."""
        size = self._detector.frames(frame).shape
        inside, outside = stroked(prompt, size)
        hints = [
            *((click,) for click in prompt.clicks),
            *_along(prompt.inside, True),
            *_along(prompt.outside, False),
        ]
        clicks = tuple(click for hint in hints for click in hint)
        first = next((i for i, click in enumerate(clicks) if click.positive), None)
        found, kept = prompt.prior, tuple(click for click in clicks if click.positive)
        if prompt.box is not None or (found.is_empty and first is not None):
            if prompt.box is None and first:
                clicks = (clicks[first], *clicks[:first], *clicks[first + 1 :])
            found = self._settled(self._fresh(frame, prompt.box, clicks))
            if kept != clicks:
                # The network may answer a negative click with a mere hole around it.
                whole = self._settled(self._fresh(frame, prompt.box, kept))
                found = found.without(whole.without(self._obeying(Anchor(frame, whole), hints, guide)))
        found = self._obeying(Anchor(frame, found), hints, guide)
        return found.joined(inside).without(outside)

    def _obeying(self, shape: Anchor, hints: list[tuple[Click, ...]], guide: Anchor | None) -> Outline:
        """A shape, changed under each hint that it does not yet obey."""
        for hint in hints:
            if not all(covers(shape.outline, click) == click.positive for click in hint):
                opposed = [click for other in hints for click in other if click.positive != hint[0].positive]
                shape = shape._replace(
                    outline=changed(self._detector, self._settled, shape, hint, opposed, guide)
                )
        return shape.outline

    def _fresh(self, frame: int, box: Box | None, clicks: tuple[Click, ...]) -> Detection:
        detection = None
        for count in range(0 if box else 1, len(clicks) + 1):
            detection = self._refined(frame, box, clicks[:count])
        assert detection is not None
        return detection

    def _refined_by_last_click(self, frame: int, box: Box | None, clicks: tuple[Click, ...]) -> Detection:
        """The window stays as it was, unless the click or the answer lies beyond it."""
        detector, before = self._detector, None
        if box is not None and not clicks:
            window = detector.window(box, frame)
            return self._answer(frame, window, box, clicks, self._answer(frame, window, box, clicks, None))
        dot = Box(clicks[-1].row, clicks[-1].column, 1, 1)
        if box is None and len(clicks) == 1:
            window = self._roomy(
                self._answer(frame, detector.whole(frame), None, clicks, None).box, dot, frame
            )
        else:
            before = self._refined(frame, box, clicks[:-1])
            window = before.logits.box
            if clicks[-1].positive and not holds(window, clicks[-1]):
                window = self._roomy(before.box, dot, frame)
        detection = self._answer(frame, window, box, clicks, before)
        if box is None and (spilt := detector.spill(detection.box, window, frame)):
            return self._answer(frame, self._roomy(spilt, dot, frame), box, clicks, detection)
        return detection

    def _roomy(self, box: Box, dot: Box, frame: int) -> Box:
        window = self._detector.window(box.union(dot) if box.area else dot, frame, ZOOM_MARGIN)
        whole = self._detector.whole(frame)
        return whole if window.area > WORTH_ZOOMING * whole.area else window

    def _answer(
        self, frame: int, window: Box, box: Box | None, clicks: tuple[Click, ...], before: Detection | None
    ) -> Detection:
        detector, prior = self._detector, None
        if before is not None:
            prior = before.logits.resample(window, detector.mask_size, outside=FAR_OUTSIDE)
        local = None if box is None else box.seen_from(window, detector.size)
        encoding = detector.encode(frame, window)
        prediction = detector.network.decode(encoding, clicks_in(clicks, window, detector.size), local, prior)
        return _best(prediction, frame, window, clicks, _fitness(prediction, window, box, clicks, prior))

    def _settled(self, detection: Detection) -> Outline:
        if not detection.found:
            return Outline.empty()
        return Refinement.alone(self._detector.frames, self._settings, detection).result(0).outline


def _best(
    prediction: Prediction, frame: int, window: Box, clicks: tuple[Click, ...], bonuses: np.ndarray
) -> Detection:
    """Of the network's candidates, the one that it trusts most among those that fit the hints."""
    inside = prediction.logits > 0
    merits = prediction.ious + bonuses + 0.03 * (np.arange(len(inside)) == prediction.choice)
    local = clicks_in(clicks, window, inside.shape[1:])
    for click in local:
        merits += (
            0.5 / len(local) * (inside[:, int(click.row + 0.5), int(click.column + 0.5)] == click.positive)
        )
    return Detection.of(frame, window, prediction, int(merits.argmax()))


def _fitness(
    prediction: Prediction, window: Box, box: Box | None, clicks: tuple[Click, ...], prior: np.ndarray | None
) -> np.ndarray:
    """What each candidate gains for filling the box and, after a single hint, for being a whole thing."""
    masks = prediction.logits > 0
    if box is not None:
        fits = BOX_FIT * np.array([bounds(mask).placed_in(window, mask.shape).overlap(box) for mask in masks])
        return fits if clicks else fits + _for_size(masks.mean((1, 2)))
    if len(clicks) > 1:
        return np.zeros(len(masks))
    # Over half of the window is the scenery, and only what hangs together with the click is its thing.
    seeds = dots(clicks, Patch(window, masks[0]))
    joined = np.array([touching(mask, seeds).mean() for mask in masks])
    bonuses = _for_size(joined * (masks.mean((1, 2)) < 0.5))
    if prior is None:
        return bonuses
    # The same click is asked again in a wider window to find the rest of its thing, and not a part.
    return bonuses + KEEPING * masks[:, prior > 0].sum(1) / max(int(np.sum(prior > 0)), 1)


def _for_size(shares: np.ndarray) -> np.ndarray:
    return SIZE_BONUS * np.sqrt(shares / max(shares.max(), 1e-9))


def _along(strokes: Outline, positive: bool) -> list[tuple[Click, ...]]:
    """For each connected stroke, a few clicks spread along it."""
    if strokes.is_empty:
        return []
    count, parts = cv2.connectedComponents((strokes.steps > 0).view(np.uint8))
    hints = []
    for part in range(1, min(count, MOST_STROKES + 1)):
        pixels = np.argwhere(parts == part) + np.array([strokes.top, strokes.left])
        along = pixels[np.argsort(pixels[:, np.ptp(pixels, axis=0).argmax()], kind="stable")]
        chosen = along[((np.arange(CLICKS_A_STROKE) + 0.5) / CLICKS_A_STROKE * len(along)).astype(int)]
        hints.append(tuple(Click(float(row), float(column), positive) for row, column in chosen))
    return hints
