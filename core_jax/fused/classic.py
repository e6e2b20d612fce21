"""The fused tracker without the network: its top-down shape is the last mask, carried by optical flow."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np

from core_jax.cut import contrast_weights, min_cut
from core_jax.flow import camera_flow, carried, dense_flow
from core_jax.fused import histograms as H
from core_jax.fused.locate import matched_move
from core_jax.fused.settings import ClassicSettings
from core_jax.fused.view import View, window_around
from core_jax.outline import Outline
from core_jax.prompt import Prompt
from core_jax.result import Result
from core_jax.scribble import colour_outline
from core_jax.span import Anchor, Frames, Span
from core_jax.window import Patch

P = dict(
    margin=0.3,
    rate=0.1,
    w=np.array(
        [0.5, 0.45, 1.75, -0.3, 0.27, -0.08, 0.75, -0.2, 0.0, 0.45, 0.6, -0.4, -0.3, -0.55], np.float32
    ),
    hook=None,
)


class ClassicState(NamedTuple):
    frame: int
    outline: Outline
    velocity: np.ndarray
    marked: np.ndarray
    recent: np.ndarray


@jax.jit
def _colours(picture, distance, seen):
    return H.normalised(H.local_counts(H.colour_bins(picture), distance > 0, seen * 1.0, H.COLOUR_BINS))


@jax.jit
def _cues(
    picture,
    seen,
    before,
    seen_before,
    distance,
    shape,
    error,
    still_error,
    still_shape,
    motion,
    marked,
    recent,
):
    index = H.colour_bins(picture)
    counts = H.local_counts(
        H.colour_bins(before),
        distance > 0,
        seen_before * jnp.minimum(jnp.abs(distance) / 2, 1),
        H.COLOUR_BINS,
    )
    match = 1 / (1 + (error / 10) ** 2)
    near, far = jnp.clip(shape / 3, -1, 1), jnp.clip(shape / 16, -1, 1)
    weight = seen * jnp.minimum(jnp.abs(shape) / 4, 1)
    speed = jnp.log2(1 + 2 * jnp.hypot(motion[..., 0], motion[..., 1])) / 6
    moving = H.binned([speed, jnp.log2(1 + still_error / 2) / 6], (10, 8))
    mcounts = H.local_counts(moving, shape > 0, weight, (10, 8))
    still = (still_shape < 0) * jnp.clip(jnp.log((still_error + 3) / (error + 3)), -1.5, 1.5)
    cues = jnp.stack(
        [
            near * match,
            near * (1 - match),
            far * match,
            far * (1 - match),
            H.local_odds(counts, index, 0.7, 2e-4),
            H.local_odds(counts, index, 2.0, 1e-4),
            H.global_odds(jnp.stack([recent[0], marked[1]]), index),
            H.global_odds(recent, index),
            H.local_odds(mcounts, moving, 1.5, 2e-3),
            H.global_odds(H.normalised(mcounts), moving),
            still,
            (still_shape > 0) * (1 - match),
            jnp.clip(-shape / 16 - 1, 0, 3),
            jnp.ones_like(near),
        ]
    )
    return cues, contrast_weights(picture), H.normalised(counts)


def mismatch(a, b):
    d = cv2.transform(cv2.absdiff(a, b).astype(np.float32), np.full((1, 3), 1 / 3, np.float32))
    return cv2.blur(d, (3, 3))


class ClassicTracker:
    def __init__(self, frames: Frames, settings: ClassicSettings) -> None:
        self.frames = frames
        self.settings = settings

    def outline(self, frame: int, prompt: Prompt, guide: Anchor | None = None) -> Outline:
        return colour_outline(self.frames(frame), prompt)

    def start(self, span: Span) -> ClassicState:
        anchor = span.anchor
        view = View.of(
            self.frames(anchor.frame), window_around(anchor.outline.box, P["margin"], 64), self.settings.grid
        )
        colours = np.asarray(_colours(view.picture, view.distance(anchor.outline), view.seen))
        return ClassicState(anchor.frame, anchor.outline, np.zeros(2), colours, colours)

    def step(self, span: Span, state: ClassicState) -> tuple[ClassicState, list[Result]]:
        frame, side = state.frame + span.direction, self.settings.grid
        if state.outline.is_empty:
            return state._replace(frame=frame), [Result.judged(frame, state.outline, 0.5)]
        last, picture = self.frames(state.frame), self.frames(frame)
        move = matched_move(last, picture, state.outline, state.velocity)
        window = window_around(state.outline.box, P["margin"], 64)
        before, view = (
            View.of(last, window, side),
            View.of(picture, window.shifted(move.rows, move.columns), side),
        )
        distance = before.distance(state.outline)
        flow = dense_flow(view.picture, before.picture)
        shape = carried(distance, flow)
        camera = camera_flow(flow, view.seen & (shape < -6))
        cues, weights, colours = _cues(
            view.picture,
            view.seen,
            before.picture,
            before.seen,
            distance,
            shape,
            mismatch(view.picture, carried(before.picture, flow)),
            mismatch(view.picture, carried(before.picture, camera)),
            carried(distance, camera),
            flow - camera,
            state.marked,
            state.recent,
        )
        cues = np.asarray(cues)
        odds = np.einsum("c,chw->hw", P["w"], cues)
        if P["hook"]:
            P["hook"](frame, view, cues, shape)
        mask = min_cut(odds, self.settings.smoothness * np.asarray(weights), np.abs(odds) < 4)
        field = cv2.GaussianBlur(mask.astype(np.float32) - 0.5, (0, 0), 0.7)
        outline = Outline.from_field(Patch(view.box, field), picture.shape)
        recent = state.recent + P["rate"] * (np.asarray(colours) - state.recent)
        velocity = 0.5 * state.velocity + 0.5 * np.array(move[:2])
        return ClassicState(frame, outline, velocity, state.marked, recent), [
            Result.judged(frame, outline, 0.9, view.box)
        ]
