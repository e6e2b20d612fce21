"""From clicks, a box or strokes to a shape, with the network."""

from __future__ import annotations

import cv2
import numpy as np

from core_jax.fused import evidence
from core_jax.fused.detector import Bank, Detector, Sighting, as_logits, extent
from core_jax.fused.settings import AutoSettings
from core_jax.fused.settle import settled
from core_jax.fused.stretch import LEAST_WINDOW, MARGIN, seen_in
from core_jax.fused.view import window_around
from core_jax.outline import Outline
from core_jax.prompt import Click, Prompt
from core_jax.scribble import stroked, touching
from core_jax.shape import Prediction
from core_jax.span import Anchor
from core_jax.window import Box, Patch

ZOOM_MARGIN = 0.6
"""Room left around what a first click finds, so that later clicks can stay in the same window."""
WORTH_ZOOMING = 0.4
"""The network looks again, closer, if that window is under this share of the frame."""
CLICKS_A_STROKE = 3
P = dict(prior=True, guide=True, whole=False, refine=False)


def prompted(detector: Detector, frame: int, prompt: Prompt, guide: Anchor | None, settings: AutoSettings) -> Outline:
    """The shape that a prompt means. Windows follow from its earliest hints, so later ones cost only the decoder."""
    picture = detector.frames(frame)
    inside, outside = stroked(prompt, picture.shape)
    clicks = (*prompt.clicks, *_along(prompt.inside, True), *_along(prompt.outside, False))
    if prompt.box is None and not prompt.prior.is_empty:
        answer = _outline(detector, _corrected(detector, frame, prompt.prior, clicks, guide), settings)
        found = answer if P["whole"] else _near_strokes(prompt.prior, answer, inside, outside, picture.shape)
    elif prompt.box is not None or any(click.positive for click in clicks):
        found = _outline(detector, _fresh(detector, frame, prompt.box, clicks), settings)
    else:
        found = Outline.empty()
    return found.joined(inside).without(outside)


def _fresh(detector: Detector, frame: int, box: Box | None, clicks: tuple[Click, ...]) -> Sighting:
    whole = detector.whole(frame)

    def answer(window: Box, clicks: tuple[Click, ...]) -> Sighting:
        local = None if box is None else box.seen_from(window, detector.size)
        prediction = detector.network.decode(detector.encode(frame, window), _in(clicks, window, detector), local)
        return _best(prediction, frame, window, clicks, box)

    if box is not None:
        window = detector.window(box, frame)
    else:
        first = next(click for click in clicks if click.positive)
        rough = answer(whole, (first,)).box.union(Box(first.row, first.column, 1, 1))
        window = detector.window(rough, frame, ZOOM_MARGIN)
        if window.area > WORTH_ZOOMING * whole.area:
            window = whole
    if all(_holds(window, click) for click in clicks if click.positive):
        sighting = answer(window, clicks)
        if box is not None or detector.spill(sighting.box, window, frame) is None:
            return sighting
    return answer(whole, clicks)


def _corrected(detector: Detector, frame: int, prior: Outline, clicks: tuple[Click, ...], guide: Anchor | None) -> Sighting:
    region = prior.box
    for click in clicks:
        if click.positive and not _holds(region.padded(0.1 * region.area**0.5), click):
            region = region.union(Box(click.row, click.column, 1, 1))
    window = detector.window(region, frame)
    if guide is None or not P["guide"]:
        encoding = detector.encode(frame, window)
    else:
        encoding = detector.recalled(frame, window, region, Bank([detector.marked(guide)]))
    quarter = detector.size[0] // 4
    before = 4 * as_logits(prior, window, (quarter, quarter)).clip(-2, 2)
    prediction = detector.network.decode(encoding, _in(clicks, window, detector), prior=before if P["prior"] else None)
    return _best(prediction, frame, window, clicks, None)


def _best(prediction: Prediction, frame: int, window: Box, clicks: tuple[Click, ...], box: Box | None) -> Sighting:
    """Of the network's candidates, the one that it trusts most among those that fit the hints."""
    prediction = prediction._replace(presence=np.array(10.0))
    side = prediction.logits.shape[-1]
    sightings, merits = [], []
    for candidate, (logits, quality) in enumerate(zip(prediction.logits, prediction.ious.tolist(), strict=True)):
        found = extent(prediction, window, candidate)
        obeyed = [
            (logits[int(local.row + 0.5), int(local.column + 0.5)] > 0) == local.positive
            for local in (_click_in(click, window, side) for click in clicks if _holds(window, click))
        ]
        fit = 0.0 if box is None else 2 * found.overlap(box)
        merits.append(quality + fit + 0.5 * sum(obeyed) / max(len(obeyed), 1) + 0.03 * (candidate == prediction.choice))
        sightings.append(Sighting(frame, Patch(window, logits), found, quality, 10.0))
    return sightings[int(np.argmax(merits))]


def _outline(detector: Detector, sighting: Sighting, settings: AutoSettings) -> Outline:
    if not sighting.found:
        return Outline.empty()
    window = window_around(sighting.box, MARGIN, LEAST_WINDOW)
    view, logits = seen_in(detector.frames, sighting, window, settings.grid)
    odds = evidence.on_detector_frame(view.picture, view.seen, logits, settings.colour)
    return settled(odds, view, detector.frames(sighting.frame), settings)


def _near_strokes(prior: Outline, answer: Outline, inside: Outline, outside: Outline, frame: tuple[int, ...]) -> Outline:
    """The prior with only those of the answer's changes that a stroke touches: the rest was not in question."""
    crop = prior.joined(answer).crop
    before, after = prior.steps_in(crop) > 0, answer.steps_in(crop) > 0
    added = touching(after & ~before, inside.steps_in(crop) > 0)
    removed = touching(before & ~after, outside.steps_in(crop) > 0)
    return Outline.from_crop((before | added) & ~removed, crop, frame)


def _along(strokes: Outline, positive: bool) -> list[Click]:
    """A few clicks spread over stroked pixels."""
    if strokes.is_empty:
        return []
    count, parts = cv2.connectedComponents((strokes.steps > 0).view(np.uint8))
    clicks = []
    for part in range(1, min(count, 5)):
        pixels = np.argwhere(parts == part)
        along = pixels[np.argsort(pixels[:, np.ptp(pixels, axis=0).argmax()], kind="stable")]
        for row, column in along[((np.arange(CLICKS_A_STROKE) + 0.5) / CLICKS_A_STROKE * len(along)).astype(int)]:
            clicks.append(Click(float(row + strokes.top), float(column + strokes.left), positive))
    return clicks


def _holds(window: Box, click: Click) -> bool:
    return window.top <= click.row < window.bottom - 0.5 and window.left <= click.column < window.right - 0.5


def _in(clicks: tuple[Click, ...], window: Box, detector: Detector) -> list[Click]:
    return [_click_in(click, window, detector.size[0]) for click in clicks if _holds(window, click)]


def _click_in(click: Click, window: Box, side: int) -> Click:
    local = Box(click.row, click.column, 1, 1).seen_from(window, (side, side))
    return Click(local.centre[0] - 0.5, local.centre[1] - 0.5, click.positive)
