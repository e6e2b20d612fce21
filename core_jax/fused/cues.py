"""What can be told of a tracked frame without knowing the truth, whichever method tracked it."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from core_jax.contracts.result import Reason, Result
from core_jax.contracts.span import Anchor, Frames
from core_jax.fused.grid import window_around
from core_jax.fused.likeness import colours_of, likeness
from core_jax.fused.locate import Silhouette
from core_jax.fused.propagation import mismatch
from core_jax.image.flow import carried, dense_flow
from core_jax.image.outline import Outline
from core_jax.image.view import View
from core_jax.image.window import Box, Patch

GRID = 96
MARGIN = 0.15
LEAST_WINDOW = 24
MATCH = 12.0
"""A pixel is still in view if the flow finds it again within this many levels."""
FADING = 0.85
"""The share of a sudden change that still casts doubt on the next frame."""
CHANGE = np.ones((5, 5), np.uint8)
"""A sudden change is at least this thick on the grid. Flow cannot follow thin, fast limbs more closely."""
PART = np.ones((3, 3), np.uint8)
"""A lost part is at least this thick on the grid. Anything thinner is the outline's jitter."""


class Cues(NamedTuple):
    """Each is 0 on a perfect frame, and rises with the chance that the frame is wrong.

    Attributes
    ----------
    unclear
        From the method's own score.
    unlike
        How far the object's colours are from the marked ones.
    sudden
        How far the shape is from the last one, carried by optical flow, now or lately.
    missing
        From the share of the object that was left out while it stayed in view.
    grown, shrunk
        From the ratio of its area to the marked one, as far as the flow or the frame's edge does not
        explain it.
    """

    unclear: float
    unlike: float
    sudden: float
    missing: float
    grown: float
    shrunk: float


REASONS = (
    Reason.UNCLEAR,
    Reason.UNLIKE,
    Reason.SUDDEN_CHANGE,
    Reason.MISSING_PART,
    Reason.GROWN,
    Reason.MISSING_PART,
)
"""What to tell the user when a cue weighs the most."""


class Trail(NamedTuple):
    """What the cues of one frame need of the frames before it.

    `outline` is the object's latest shape, on `frame`, and `lost` the parts that it has left out there.
    `colours` and `area` are those of the mark. `gained` is the logarithm of the growth since then that the
    flow has not explained.
    """

    frame: int
    outline: Outline
    lost: np.ndarray
    window: Box
    sudden: float
    colours: np.ndarray
    area: float
    gained: float = 0.0

    @classmethod
    def start(cls, frames: Frames, anchor: Anchor, model: Anchor) -> Trail:
        colours = colours_of(frames(model.frame), Silhouette.of(model.outline))
        nothing = np.zeros((GRID, GRID), np.float32)
        return cls(
            anchor.frame, anchor.outline, nothing, anchor.outline.box, 0.0, colours, float(model.outline.area)
        )


def cues_of(frames: Frames, trail: Trail, result: Result, *, resumed: bool) -> tuple[Trail, Cues]:
    """The cues of a frame that shows the object. If it has `resumed`, it was absent on the frame before."""
    picture, outline, size = frames(result.frame), result.outline, (GRID, GRID)
    box, before = outline.box, trail.outline.box
    lost, window, sudden = np.zeros(size, np.float32), box, 0.0
    gained = trail.gained
    if not resumed:
        move = np.subtract(box.centre, before.centre)
        near = before.intersection(box.padded(0.5 * box.area**0.5)).area > 0
        window = window_around(before.union(box.shifted(*-move)), 2 * MARGIN, LEAST_WINDOW)
        source, target = (
            View.of(frames(trail.frame), window, GRID),
            View.of(picture, window.shifted(*move), GRID),
        )
        flow = dense_flow(target.picture, source.picture, rough=True)
        was = (carried(trail.outline.distance(window, size), flow) > 0) & target.seen
        now = (outline.distance(target.box, size) > 0) & target.seen
        changed = cv2.morphologyEx((was ^ now).view(np.uint8), cv2.MORPH_OPEN, CHANGE)
        sudden = float(changed.sum() / max(np.sum(was | now), 1)) if near else 1.0
        gained += float(np.log((now.sum() + 1) / (was.sum() + 1)))
        left_out = was | (
            carried(Patch(trail.window, trail.lost).resample(window, size, outside=0.0), flow) > 0.5
        )
        in_view = target.seen & (mismatch(target.picture, carried(source.picture, flow)) < MATCH)
        lost = cv2.morphologyEx((left_out & in_view & ~now).view(np.uint8), cv2.MORPH_OPEN, PART).astype(
            np.float32
        )
        window = target.box
    sudden = max(sudden, FADING * trail.sudden)
    ratio = np.log(outline.area / trail.area)
    cut_off = box.at_edge(picture.shape)
    cues = Cues(
        unclear=float(-np.log(max(result.confidence, 0.02))),
        unlike=max(1 - likeness(colours_of(picture, Silhouette.of(outline)), trail.colours), 0) ** 0.5,
        sudden=sudden,
        missing=min(float(lost.mean()) * window.area / outline.area, 1) ** 0.5,
        grown=float(np.clip(min(ratio, gained), 0, 1)),
        shrunk=0.0 if cut_off else float(np.clip(-ratio, 0, 1)),
    )
    return trail._replace(
        frame=result.frame, outline=outline, lost=lost, window=window, sudden=sudden, gained=gained
    ), cues
