"""Where the object has moved to, as a whole."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from core_jax.contracts.span import Frames
from core_jax.image.outline import Outline
from core_jax.image.window import Box, Patch, coverage, sample

TEMPLATE_SIDE = 36
"""Mean side of the object, in pixels, at the scale at which it is matched."""
SEARCH = 22
"""How far from its predicted place the object is sought, in the same pixels."""
INERTIA = 1.5
"""A match at the rim of the search must be better than one at its centre by this ratio, plus one."""
LEAST_SEARCH = 0.05
"""Small things move many times their size: the search spans at least this share of the frame's diagonal."""
STILL_GRID = 64
STILL_LEVELS = 4
"""Nothing has moved in a window if no cell of a grid over it has changed by more than this."""


class Move(NamedTuple):
    """A (2,) shift in frame pixels, and the mean squared difference in levels that remains after it."""

    shift: np.ndarray
    residual: float


class Silhouette(NamedTuple):
    """A float32 field that is positive on an object, and the box around that."""

    field: Patch
    box: Box

    @classmethod
    def of(cls, outline: Outline) -> Silhouette:
        return cls(Patch(outline.crop, outline.steps.astype(np.float32)), outline.box)

    def shifted(self, shift: np.ndarray) -> Silhouette:
        rows, columns = shift.tolist()
        field = self.field._replace(box=self.field.box.shifted(rows, columns))
        return Silhouette(field, self.box.shifted(rows, columns))


class Template(NamedTuple):
    """An object's pixels over `box`, one every `step` frame pixels: (h, w, 3) uint8, and (h, w) bool."""

    box: Box
    step: float
    picture: np.ndarray
    inside: np.ndarray

    @classmethod
    def of(cls, frame: np.ndarray, shape: Silhouette, step: float) -> Template:
        size = max(round(shape.box.height / step), 1), max(round(shape.box.width / step), 1)
        box = Box.around(*shape.box.centre, size[0] * step, size[1] * step)
        inside = (shape.field.resample(box, size) > 0) & coverage(frame.shape, box, size)
        return cls(box, step, sample(frame, box, size), inside)

    def errors(self, frame: np.ndarray, shift: np.ndarray, search: int) -> np.ndarray:
        """The object's mean squared difference from a frame, at each step within `search` of a (2,) shift."""
        # A rim of background ties down an object of one flat colour.
        weights = np.maximum(self.inside, np.float32(0.02))
        around = self.box.shifted(*shift).padded(search * self.step)
        size = weights.shape[0] + 2 * search, weights.shape[1] + 2 * search
        scene, own = sample(frame, around, size).astype(np.float32) - 128, self.picture - np.float32(128)
        # Σ w·(scene − own)², as one correlation over the scene's three colours and its energy.
        weighted = weights[..., None] * own
        energy = np.einsum("hwc,hwc->hw", scene, scene)
        sums = cv2.matchTemplate(
            np.dstack([scene, energy]), np.dstack([-2 * weighted, weights]), cv2.TM_CCORR
        )
        return np.maximum(sums + np.vdot(weighted, own), 0) / (3 * weights.sum())


def matched_move(before: np.ndarray, after: np.ndarray, shape: Silhouette, expected: np.ndarray) -> Move:
    """Match the object's own pixels, and none of its background, around the `expected` (2,) shift.

    That is taken in whole pixels, so that a still object's window stands still.
    """
    side, expected = shape.box.area**0.5, np.trunc(expected)
    widest = min(side / 10, LEAST_SEARCH * math.hypot(*after.shape[:2]) / SEARCH)
    step = max(side / TEMPLATE_SIDE, widest, 0.75)
    errors = Template.of(before, shape, step).errors(after, expected, SEARCH)
    offsets = np.indices(errors.shape) - SEARCH
    cost = (errors + 10) * (1 + INERTIA * (offsets**2).sum(0) / SEARCH**2)
    row, column = np.unravel_index(cost.argmin(), cost.shape)
    return Move(expected + offsets[:, row, column] * step, float(errors[row, column]))


def unchanged(before: np.ndarray, later: Iterable[np.ndarray], window: Box) -> bool:
    """Whether some frames all show the same in a window as one before them, but for grain."""

    def seen(frame: np.ndarray) -> np.ndarray:
        return cv2.blur(sample(frame, window, (STILL_GRID, STILL_GRID)), (3, 3))

    first = seen(before)
    return all(cv2.absdiff(first, seen(frame)).max() <= STILL_LEVELS for frame in later)


def matched_path(frames: Frames, route: Sequence[int], shape: Silhouette) -> np.ndarray:
    """(frames, 2): how far a shape on a route's first frame has moved, on each frame of the route."""
    path, velocity = [np.zeros(2)], np.zeros(2)
    for before, after in pairwise(route):
        velocity = matched_move(frames(before), frames(after), shape.shifted(path[-1]), velocity).shift
        path.append(path[-1] + velocity)
    return np.array(path)
