"""The level-set tracker: register, correct drift, evolve, learn."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from core_jax.levelset import drift
from core_jax.levelset.appearance import Appearance, View, colour_bins, learn, measure, posteriors
from core_jax.levelset.evolution import evolve, evolve_splits
from core_jax.levelset.regions import Embeddings, region_of, sides
from core_jax.levelset.registration import register
from core_jax.levelset.settings import LevelSetSettings
from core_jax.outline import Outline
from core_jax.levelset.drift import redistance
from core_jax.prompt import Prompt
from core_jax.result import Diagnostics, Result
from core_jax.scribble import colour_outline
from core_jax.span import Anchor, Frames, Span, TopDown
from core_jax.window import Box, Patch, coverage, sample

INNER_LINE, OUTER_LINE = 0.5, 0.6
SEARCH = 1.5
SETTLING_ROUNDS, SETTLING_STEPS = 10, 10


class LevelSetState(NamedTuple):
    frame: int
    window: Box
    phi: Embeddings
    appearance: Appearance
    memory: Any


class LevelSetTracker:
    def __init__(self, frames: Frames, settings: LevelSetSettings, top_down: TopDown | None = None) -> None:
        self._frames = frames
        self._settings = settings
        self._top_down = top_down

    def outline(self, frame: int, prompt: Prompt, guide: Anchor | None = None) -> Outline:
        return colour_outline(self._frames(frame), prompt)

    def start(self, span: Span) -> LevelSetState:
        s = self._settings
        picture = self._frames(span.anchor.frame)
        window = Box(*map(float, drift.framing(span.anchor.outline.box, s)))
        contour = redistance(span.anchor.outline.distance(window, (s.grid, s.grid)))
        rows = np.indices(contour.shape, np.float32)[0] + 0.5
        lines = (INNER_LINE, OUTER_LINE) if s.regions == 4 else (2, 2)
        phi = Embeddings(contour, *(line * s.grid - rows for line in lines))
        view = self._view(picture, None, span, window, s.grid)
        phi, appearance = _settle(view, phi, s.smoothness, s.floor, s.blur, s.bins, s.regions == 4)
        memory = self._top_down.start(span) if self._top_down else ()
        return LevelSetState(span.anchor.frame, window, jax.device_get(phi), appearance, memory)

    def step(self, span: Span, state: LevelSetState) -> tuple[LevelSetState, list[Result]]:
        s = self._settings
        frame = state.frame + span.direction
        picture = self._frames(frame)
        memory, shape = state.memory, None
        if self._top_down:
            near = drift.extent_of(state.phi.contour > 0, state.window)
            memory, shape = self._top_down.look(span, memory, frame, near)
        size = s.grid, s.grid
        cells = round(SEARCH * s.grid)
        area = state.window.scaled(cells / s.grid)
        contour = drift.continued(state.phi.contour, state.window, picture.shape)
        outer = Patch(state.window, state.phi.outer)
        rd = redistance if s.redist & 1 else (lambda x: x)
        phi = Embeddings(rd(contour), state.phi.inner, outer.resample(area, (cells, cells)))
        view = self._view(picture, shape, span, area, cells)
        scale, down, across = _register(view, phi, state.appearance, s.floor, s.registration_steps).tolist()
        w = state.window
        moved = w.scaled(scale).shifted(down * w.height / s.grid, across * w.width / s.grid)
        window = drift.corrected(moved, contour, picture.shape, s)
        phi = Embeddings(
            drift.carried(Patch(moved, phi.contour), window, size, s.redist & 1),
            drift.carried(Patch(moved, phi.inner), window, size, s.redist & 2),
            drift.carried(Patch(moved, outer.values) if s.bmove else outer, window, size, s.redist & 2),
        )
        view = self._view(picture, shape, span, window, s.grid)
        phi, appearance, belief, regions = _segment(
            view,
            phi,
            state.appearance,
            s.floor,
            s.blur,
            s.evolution_steps,
            s.smoothness,
            s.object_rate,
            s.background_rate,
            s.bins,
            s.regions == 4,
        )
        phi, belief, regions = jax.device_get((phi, belief, regions))
        inside = (phi.contour > 0) & view.seen
        support = belief[inside].mean() if inside.sum() > 8 else 0.0
        if support < s.absent:
            return state._replace(frame=frame, memory=memory), [
                Result.judged(frame, Outline.empty(), 1 - support, state.window)
            ]
        outline = Outline.from_field(Patch(window, phi.contour), picture.shape)
        maps = {"regions": Patch(window, regions), "confidence": Patch(window, 2 * belief - 1)}
        result = Result.judged(frame, outline, support, window, Diagnostics(maps))
        return LevelSetState(frame, window, phi, appearance, memory), [result]

    def _view(self, picture: np.ndarray, shape: Patch | None, span: Span, window: Box, cells: int) -> View:
        size = cells, cells
        return View(
            colour_bins(sample(picture, window, size), self._settings.bins, self._settings.space),
            shape.resample(window, size, outside=0.5) if shape else np.full(size, 0.5, np.float32),
            coverage(picture.shape, window, size) & (span.garbage.distance(window, size) <= 0),
        )


@partial(jax.jit, static_argnames=("bins", "split"))
def _settle(view, phi, smoothness, floor, blur, bins, split):
    def refit(_, phi):
        known = posteriors(view, measure(view, phi, bins, blur), floor)
        return jax.lax.fori_loop(0, SETTLING_STEPS, lambda _, phi: evolve_splits(phi, known, smoothness), phi)

    if split:
        phi = jax.lax.fori_loop(0, SETTLING_ROUNDS, refit, phi)
    return phi, measure(view, phi, bins, blur)


@jax.jit
def _register(view, phi, appearance, floor, steps):
    return register(phi, posteriors(view, appearance, floor), steps)


@partial(jax.jit, static_argnames=("bins", "split"))
def _segment(view, phi, appearance, floor, blur, steps, smoothness, fr, br, bins, split):
    known = posteriors(view, appearance, floor)
    phi = evolve(phi, known, steps=steps, smoothness=smoothness, split=split)
    inside, outside = sides(phi, known)
    return (
        phi,
        learn(appearance, measure(view, phi, bins, blur), fr, br),
        inside / (inside + outside),
        (region_of(phi) + 1).astype(jnp.uint8),
    )
