"""Adding or removing the thing under a click or a stroke, and nothing else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from core_jax.contracts.prompt import Click
from core_jax.contracts.span import Anchor
from core_jax.fused.detector import Detection, Detector, MemoryBank, as_logits
from core_jax.fused.identity import Identity, identify_on_whole_frame
from core_jax.image.outline import Outline, signed_distance
from core_jax.image.window import Box, Patch, bounds
from core_jax.scribble import touching

LARGEST_PART, LARGEST_STROKED = 0.5, 0.85
"""A change of more than this share of the shape is made only if the shape is not the object."""
SIZE_BONUS = 0.6
"""A lone click mostly means a whole thing. The largest part gains this in expected overlap over a speck."""
FIT_BONUS = 1.0
"""A stroke runs along much of what it means. A part that is as long as that suggests gains this."""
STROKE_SHARE = 0.45
"""The outer clicks along a stroke usually span this share of the part's length."""
SPANNED = 0.5
"""A stroke that fits a large part this well adds it with no further proof."""
STROKE_DEPTH = 0.5
"""A stroke means a thing only if it goes this far into it, as a share of its depth."""
FRINGE = 2.5
"""What is left of a shape within this many cells of a removed thing, and is that thin, is its fringe."""


class _Proposal(NamedTuple):
    """A detection, and the bool cells of its grid that it would change: outside it, if `inverse`."""

    detection: Detection
    part: np.ndarray
    inverse: bool


def changed(
    detector: Detector,
    settle: Callable[[Detection], Outline],
    shape: Anchor,
    hint: Sequence[Click],
    opposed: Sequence[Click],
    guide: Anchor | None,
) -> Outline:
    """A shape with the thing under some clicks added, if they are positive, or else removed.

    The network proposes things under the clicks, and shapes of the object that obey them. The change is the
    best proposal's difference from the shape, as far as that hangs together with the clicks.

    Parameters
    ----------
    settle
        Turns a detection into an outline.
    opposed
        Clicks of the other sign, which the change must leave alone.
    guide
        The object as marked on another frame.
    """
    adding, frame = hint[0].positive, detector.frames(shape.frame).shape
    proposals = [
        proposal
        for proposal in _proposals(detector, shape, hint, guide)
        if proposal.part.any()
        and not (proposal.part & dots(opposed, proposal.detection.logits)).any()
        and (len(hint) == 1 or _runs_through(hint, proposal))
    ]
    # A stroke's length says how much it means, so it may take out more than a click.
    most = (LARGEST_STROKED if len(hint) > 1 and not adding else LARGEST_PART) * shape.outline.area
    best = _best([proposal for proposal in proposals if _area(proposal) < most], hint)
    if whole := _best([proposal for proposal in proposals if _area(proposal) >= most], hint):
        # Clicks on what is to stay, or a stroke all along a part, have already said whose it is.
        said = shape.outline.is_empty or (opposed and not adding) or (adding and _fit(hint, whole) > SPANNED)
        is_object = adding if said else _is_object(detector, whole, guide)
        if is_object is adding or (not best and (is_object is None or not adding)):
            best = whole
    if best is None:
        return shape.outline
    window, found = best.detection.logits.box, settle(best.detection)
    near = Outline.from_field(Patch(window, signed_distance(best.part) + np.float32(1.5)), frame)
    change = near.without(found) if best.inverse else near.without(near.without(found))
    if adding:
        return shape.outline.joined(change)
    return _less_fringe(
        shape.outline.without(change), change, FRINGE * window.area**0.5 / len(best.part), frame
    )


def _proposals(
    detector: Detector, shape: Anchor, hint: Sequence[Click], guide: Anchor | None
) -> list[_Proposal]:
    frame, outline, adding = shape.frame, shape.outline, hint[0].positive
    pixels = [Box(click.row, click.column, 1, 1) for click in hint]
    region = pixels[0] if outline.is_empty else outline.box
    for click, pixel in zip(hint, pixels, strict=True):
        if not holds(region.padded(0.1 * region.area**0.5), click):
            region = region.union(pixel)
    window = detector.window(region, frame)
    encoding, local = detector.encode(frame, window), clicks_in(hint, window, detector.size)
    logits = as_logits(outline, window, detector.mask_size)
    answers = [(detector.network.decode(encoding, [click._replace(positive=True) for click in local]), False)]
    if not outline.is_empty:
        recalled = detector.recalled(encoding, window, region, MemoryBank([detector.marked(guide or shape)]))
        answers.append((detector.network.decode(recalled, local, prior=4 * logits.clip(-2, 2)), not adding))
    seeds, proposals = dots(hint, Patch(window, logits)), []
    for prediction, inverse in answers:
        for index, drawn in enumerate(prediction.logits):
            differs = ((drawn > 0) != inverse) & ((logits > 0) != adding)
            proposals.append(
                _Proposal(
                    Detection.of(frame, window, prediction, index), _hanging_together(differs, seeds), inverse
                )
            )
    return proposals


def _hanging_together(differs: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The differing cells that are joined to a seed other than by the slivers along an outline."""
    square = np.ones((3, 3), np.uint8)
    reach = cv2.dilate(seeds.view(np.uint8), square) > 0
    thick = touching(cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_OPEN, square[1:, 1:]) > 0, reach)
    rows, columns = np.nonzero(seeds)
    between = np.zeros(seeds.shape, np.uint8)
    cv2.polylines(between, [np.column_stack([columns, rows]).astype(np.int32)], False, 1)
    return touching(differs & (cv2.dilate(thick.view(np.uint8) | between, square, iterations=2) > 0), reach)


def _runs_through(stroke: Sequence[Click], proposal: _Proposal) -> bool:
    """Whether a stroke goes well into a part. One along its rim only trims an edge."""
    depth = signed_distance(proposal.part)
    return bool(depth[dots(stroke, proposal.detection.logits)].max() + 0.25 >= STROKE_DEPTH * depth.max())


def _best(proposals: Sequence[_Proposal], hint: Sequence[Click]) -> _Proposal | None:
    if not proposals:
        return None
    largest = max(map(_area, proposals))

    def merit(proposal: _Proposal) -> float:
        logits = proposal.detection.logits
        seeds = dots(hint, logits)
        merit = proposal.detection.quality + float(proposal.part[seeds].mean())
        if len(hint) == 1:
            return merit + SIZE_BONUS * (_area(proposal) / largest) ** 0.5
        return merit + FIT_BONUS * _fit(hint, proposal)

    return max(proposals, key=merit)


def _fit(hint: Sequence[Click], proposal: _Proposal) -> float:
    """How nearly a part is as long as a stroke suggests, in 0..1."""
    meant = max(np.hypot(*np.ptp([click[:2] for click in hint], axis=0)), 1) / STROKE_SHARE
    length = np.hypot(
        *bounds(proposal.part).placed_in(proposal.detection.logits.box, proposal.part.shape)[2:]
    )
    return float(min(length / meant, meant / length))


def _is_object(detector: Detector, proposal: _Proposal, guide: Anchor | None) -> bool | None:
    """Whether a proposal's part is the marked object; None if there is no mark to tell by."""
    if guide is None:
        return None
    part = proposal.detection if proposal.inverse else proposal.detection.without(~proposal.part)
    same = identify_on_whole_frame(detector, part, detector.at_anchor(guide)) is Identity.SAME
    return None if proposal.inverse else same


def _less_fringe(shape: Outline, removed: Outline, reach: float, frame: tuple[int, ...]) -> Outline:
    """A shape less the thin remnants that lie along a removed thing."""
    if shape.is_empty or removed.is_empty:
        return shape
    crop = shape.crop
    inside = shape.steps > 0
    beside = signed_distance(removed.steps_in(crop) > 0) > -reach
    body = signed_distance(signed_distance(inside) > reach / 2) > -reach
    return shape.without(Outline.from_crop(inside & beside & ~body, crop, frame))


def _area(proposal: _Proposal) -> float:
    return float(proposal.part.mean()) * proposal.detection.logits.box.area


def dots(clicks: Sequence[Click], grid: Patch) -> np.ndarray:
    """The bool cells of a grid that lie under some clicks."""
    dots = np.zeros(grid.values.shape, bool)
    for click in clicks_in(clicks, grid.box, dots.shape):
        dots[int(click.row + 0.5), int(click.column + 0.5)] = True
    return dots


def covers(shape: Outline, click: Click) -> bool:
    return bool(shape.steps_in(Box(round(click.row), round(click.column), 1, 1)).item() > 0)


def holds(window: Box, click: Click) -> bool:
    return window.top <= click.row < window.bottom - 0.5 and window.left <= click.column < window.right - 0.5


def clicks_in(clicks: Sequence[Click], window: Box, size: tuple[int, ...]) -> list[Click]:
    """Those of some clicks that lie in a window, in the pixels of a grid laid over it."""
    held = [click for click in clicks if holds(window, click)]
    centres = [Box(click.row, click.column, 1, 1).seen_from(window, size).centre for click in held]
    return [
        Click(row - 0.5, column - 0.5, click.positive)
        for click, (row, column) in zip(held, centres, strict=True)
    ]
